//! What pods and Pipelines say, before any sidecar is asked.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;
use weir_policy::internal::sidecar::{INJECT_LABEL, Sidecar};
use weir_policy::internal::sidecar::{is_over, unscheduled};
use weir_policy::internal::{JOB_LABEL, PIPELINE_LABEL, STAGE_LABEL};

use crate::cluster::Namespaces;
use crate::top::observed::{Contact, Declared, Observed, Replica, StageName};

/// Every new pod passes through these states. One that stays there lacks something.
const STARTING: [&str; 3] = ["Pending", "ContainerCreating", "PodInitializing"];
const TIME_TO_START: SignedDuration = SignedDuration::from_mins(1);

pub(super) fn observe(
    pods: &[Pod],
    pipelines: &[DynamicObject],
    namespaces: &Namespaces,
    now: Timestamp,
) -> Observed {
    let shown = |namespace: Option<String>| namespace.filter(|_| *namespaces == Namespaces::All);
    let mut declared = Vec::new();
    let mut config_map_only = Vec::new();
    for pipeline in pipelines {
        for stage in items(&pipeline.data["spec"]["stages"]) {
            let declaration = declare(shown(pipeline.namespace()), pipeline, stage);
            if stage["deliver"].is_null() {
                config_map_only.push(declaration.name);
            } else {
                declared.push(declaration);
            }
        }
    }
    let replicas = pods
        .iter()
        .filter_map(|pod| replica(shown(pod.namespace()), pod, &config_map_only, now));
    Observed {
        namespaces: Some(namespaces.clone()),
        replicas: replicas.collect(),
        declared,
        ..Observed::default()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn declare(namespace: Option<String>, pipeline: &DynamicObject, stage: &Value) -> Declared {
    let status = &pipeline.data["status"];
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let published = items(&status["stages"]).find(|entry| entry["name"] == stage["name"]);
    let is_stalled = |entry: &&Value| entry["type"] == "Stalled" && entry["status"] == "True";
    let stalled = items(&status["conditions"]).find(is_stalled);
    Declared {
        name: StageName {
            namespace,
            pipeline: pipeline.name_any(),
            stage: text(&stage["name"]).unwrap_or_default(),
            job: None,
        },
        revision: published.and_then(|entry| text(&entry["revision"])),
        is_adaptive: !stage["rate"]["adaptive"].is_null(),
        has_dead_letter_topic: !stage["retry"]["deadLetterTopic"].is_null(),
        stalled: stalled.and_then(|condition| text(&condition["message"])),
    }
}

/// Nothing for a pod that has ended, or that is meant to have no sidecar.
fn replica(
    namespace: Option<String>,
    pod: &Pod,
    config_map_only: &[StageName],
    now: Timestamp,
) -> Option<Replica> {
    if is_over(pod) {
        return None;
    }
    let label = |key: &str| pod.labels().get(key).cloned().unwrap_or_default();
    let stage = StageName {
        namespace,
        pipeline: label(PIPELINE_LABEL),
        stage: label(STAGE_LABEL),
        job: pod.labels().get(JOB_LABEL).cloned(),
    };
    let created = pod.metadata.creation_timestamp.as_ref();
    let is_new = created.is_some_and(|time| now.duration_since(time.0) < TIME_TO_START);
    let sidecar = Sidecar::of(pod);
    let contact = match sidecar {
        Some(sidecar) => match why_not_running(pod, sidecar) {
            None => Contact::Connecting,
            Some(why) if is_new && STARTING.contains(&why.as_str()) => Contact::Starting,
            Some(why) => Contact::NotRunning(why),
        },
        None if label(INJECT_LABEL) == "false" || config_map_only.contains(&stage) => return None,
        None => Contact::NoSidecar,
    };
    Some(Replica {
        name: pod.name_any(),
        stage,
        is_terminating: pod.metadata.deletion_timestamp.is_some(),
        pod_port: sidecar.map(Sidecar::status_port),
        contact,
    })
}

fn why_not_running(pod: &Pod, sidecar: Sidecar) -> Option<String> {
    let state = sidecar.state().cloned().unwrap_or_default();
    if state.running.is_some() {
        return None;
    }
    let waiting = state.waiting.and_then(|waiting| waiting.reason);
    let terminated = state.terminated.and_then(|terminated| terminated.reason);
    let reason = waiting
        .or(terminated)
        .or_else(|| unscheduled(pod)?.reason.clone());
    Some(reason.unwrap_or_else(|| "Pending".to_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn pod(stage: &str, spec: Value, status: Value) -> Pod {
        let labels = json!({PIPELINE_LABEL: "orders", STAGE_LABEL: stage});
        from_value(json!({"metadata": {"labels": labels}, "spec": spec, "status": status})).unwrap()
    }

    fn injected(phase: &str, state: Value) -> Pod {
        let spec = json!({"initContainers": [{"name": "weir"}], "containers": [{"name": "app"}]});
        let sidecar = json!({"name": "weir", "state": state});
        let status = json!({"phase": phase, "initContainerStatuses": [sidecar]});
        pod("index", spec, status)
    }

    fn pipeline() -> DynamicObject {
        from_value(json!({
            "metadata": {"name": "orders"},
            "spec": {"stages": [
                {"name": "storm"},
                {"name": "index", "deliver": {}, "rate": {"adaptive": {}}},
            ]},
            "status": {
                "stages": [{"name": "storm", "revision": "a"}, {"name": "index", "revision": "b"}],
                "conditions": [
                    {"type": "Ready", "status": "True", "message": "fine"},
                    {"type": "Stalled", "status": "True", "message": "bad edit"},
                ],
            },
        }))
        .unwrap()
    }

    fn contact(pod: Pod) -> Option<Contact> {
        Some(
            observe(
                &[pod],
                &[pipeline()],
                &Namespaces::All,
                Timestamp::UNIX_EPOCH,
            )
            .replicas
            .pop()?
            .contact,
        )
    }

    #[test]
    fn a_sidecar_is_read_when_it_runs_whatever_the_rest_of_its_pod_does() {
        let early = contact(injected("Pending", json!({"running": {}})));
        assert!(matches!(early, Some(Contact::Connecting)));
        let crashing = json!({"waiting": {"reason": "CrashLoopBackOff"}});
        let crashing = contact(injected("Running", crashing));
        assert!(matches!(crashing, Some(Contact::NotRunning(why)) if why == "CrashLoopBackOff"));
        assert!(contact(injected("Failed", json!({}))).is_none());
    }

    #[test]
    fn a_pod_gets_a_minute_to_start_unless_something_fails() {
        let is_starting = |reason, age: i64| {
            let mut pod = injected("Pending", json!({"waiting": {"reason": reason}}));
            pod.metadata.creation_timestamp = Some(Timestamp::from_second(-age).unwrap().into());
            matches!(contact(pod), Some(Contact::Starting))
        };
        assert!(is_starting("PodInitializing", 5));
        assert!(!is_starting("PodInitializing", 90) && !is_starting("ErrImagePull", 5));
    }

    #[test]
    fn a_sidecar_of_another_name_is_known_by_its_port() {
        let spec = json!({"containers": [{"name": "own", "ports": [{"containerPort": 9470}]}]});
        let status = json!({"containerStatuses": [{"name": "own", "state": {"running": {}}}]});
        let found = contact(pod("index", spec, status));
        assert!(matches!(found, Some(Contact::Connecting)));
    }

    #[test]
    fn a_sidecar_is_read_on_the_port_that_it_names() {
        let ports = json!([{"name": "weir-status", "containerPort": 81}]);
        let spec = json!({"containers": [{"name": "own", "ports": ports}]});
        let observed = observe(
            &[pod("index", spec, json!({}))],
            &[],
            &Namespaces::All,
            Timestamp::UNIX_EPOCH,
        );
        assert_eq!(observed.replicas[0].pod_port, Some(81));
    }

    #[test]
    fn a_sidecar_is_missed_only_where_one_is_wanted() {
        let bare = |stage| pod(stage, json!({"containers": [{"name": "app"}]}), json!({}));
        assert!(matches!(contact(bare("index")), Some(Contact::NoSidecar)));
        assert!(contact(bare("storm")).is_none());
        let mut opted_out = bare("index");
        (opted_out.labels_mut()).insert(INJECT_LABEL.into(), "false".into());
        assert!(contact(opted_out).is_none());
    }

    #[test]
    fn a_pipeline_declares_the_stages_that_deliver() {
        let expected = Declared {
            name: crate::top::fixtures::name("index"),
            revision: Some("b".into()),
            is_adaptive: true,
            has_dead_letter_topic: false,
            stalled: Some("bad edit".into()),
        };
        assert_eq!(
            observe(&[], &[pipeline()], &Namespaces::All, Timestamp::UNIX_EPOCH).declared,
            [expected]
        );
    }
}
