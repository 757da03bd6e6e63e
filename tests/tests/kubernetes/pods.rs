//! How labelled pods that cannot work are reported.

use serde_json::json;
use weir_tests::wait::until;

use crate::release::{Release, pod};
use crate::{ORDERS, await_event, text};

#[test]
fn a_pod_without_its_sidecar_its_stage_or_its_pipeline_is_reported_until_it_is_gone() {
    let release = Release::install(&[]);
    let (operator, apps) = (release.start(), &release.apps);
    let pods = |state: &str| {
        let pipeline = format!(r#"pipeline_namespace="{}",pipeline="orders""#, apps.name());
        operator.metric(&format!(
            r#"weir_operator_pods{{{pipeline},state="{state}"}}"#
        ))
    };
    let (mut bare, mut lost) = (pod("bare"), pod("lost"));
    bare["metadata"]["labels"]["weir.dev/inject"] = json!("false");
    lost["metadata"]["labels"]["weir.dev/stage"] = json!("indx");

    apps.apply(&bare.to_string());
    let event = await_event(apps, "PipelineMissing", "apply it");
    assert_eq!(
        [&event["involvedObject"]["name"], &event["type"]],
        ["bare", "Warning"]
    );
    assert_eq!(pods("unknown_stage"), Some(1.0));

    apps.apply(ORDERS);
    let (_, condition) = apps.await_condition("orders", "InSync", "SidecarMissing");
    assert_eq!(condition["status"], "False");
    assert!(text(&condition["message"]).starts_with("Pod bare: "));
    apps.await_reason("orders", "Published");

    apps.apply(&lost.to_string());
    apps.await_condition("orders", "InSync", "UnknownStage");
    await_event(apps, "UnknownStage", "This pod");
    assert_eq!([pods("no_sidecar"), pods("unknown_stage")], [Some(1.0); 2]);

    apps.kubectl(&["delete", "pods", "--all"]);
    apps.await_condition("orders", "InSync", "NoSidecars");
    let events = apps.list("events");
    let on_pods = events
        .iter()
        .filter(|event| event["involvedObject"]["kind"] == "Pod");
    assert_eq!(on_pods.count(), 3, "each fault once");

    apps.kubectl(&["delete", "pipeline", "orders"]);
    until("its series to end", || pods("no_sidecar").is_none());
}
