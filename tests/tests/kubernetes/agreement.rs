//! The cluster and the CLI give the same answers.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};
use weir_tests::corpus::cases;
use weir_tests::kube::Namespace;
use weir_tests::process::binary;
use weir_tests::wait::eventually;

use crate::{ENRICHMENT, pipeline, text};

fn weir(command: &str, manifest: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, manifest).unwrap();
    let output = Command::new(binary("weir"))
        .arg(command)
        .arg(file.path())
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn contents(namespace: &Namespace) -> BTreeMap<String, Value> {
    let content = |map: &Value| {
        let metadata = &map["metadata"];
        (
            text(&metadata["name"]).to_owned(),
            json!([metadata["labels"], map["data"]]),
        )
    };
    namespace.list("configmaps").iter().map(content).collect()
}

#[test]
fn kubectl_apply_refuses_most_mistakes_with_a_message() {
    let namespace = Namespace::create();
    let mut surprises = Vec::new();
    for case in cases() {
        let Some(expected) = case.apply_error else {
            continue;
        };
        match namespace.try_apply(&case.manifest) {
            Err(refusal) if refusal.contains(expected) => {}
            outcome => surprises.push(format!("{}: {outcome:?}", case.name)),
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[test]
fn the_operator_reports_the_other_mistakes_in_the_words_of_weir_plan() {
    let namespace = Namespace::create();
    let _operator = namespace.start_operator();
    for case in cases() {
        let (Some(expected), None) = (case.plan_error, case.apply_error) else {
            continue;
        };
        namespace.apply(&case.manifest);
        let status = namespace.await_reason(case.name, "InvalidSpec");
        let message = text(&status["conditions"][0]["message"]);
        assert!(message.contains(expected), "{}: {message}", case.name);
    }
    assert_eq!(contents(&namespace), BTreeMap::new());
}

#[test]
fn what_weir_render_prints_becomes_through_kubectl_what_the_operator_writes() {
    let (operated, rendered) = (Namespace::create(), Namespace::create());
    let _operator = operated.start_operator();
    for case in cases().iter().filter(|case| case.plan_error.is_none()) {
        operated.apply(&case.manifest);
        rendered.apply(&weir("render", &case.manifest));
        operated.await_reason(case.name, "Published");
    }
    let written = contents(&operated);
    assert!(written.contains_key("weir.names-that-look-like-other-types.no.env"));
    assert_eq!(written, contents(&rendered));
}

#[test]
fn weir_plan_reads_what_kubectl_get_prints() {
    let namespace = Namespace::create();
    let _operator = namespace.start_operator();
    namespace.apply(ENRICHMENT);
    namespace.await_reason("enrichment", "Published");
    let expected = weir("plan", ENRICHMENT).replace(
        "Pipeline enrichment",
        &format!("Pipeline {}/enrichment", namespace.name()),
    );
    for format in ["-o=yaml", "-o=json"] {
        let get = [
            "get",
            "pipelines,configmaps",
            "--show-managed-fields",
            format,
        ];
        assert_eq!(weir("plan", &namespace.kubectl(&get)), expected);
    }
}

#[test]
fn the_largest_pipeline_fits_the_api_server_s_budget_for_rules() {
    let name = |stage: usize| format!("s{stage:062}");
    let stage = |stage: usize| {
        let queues =
            (0..256).map(|n| json!({"topic": format!("t{n}"), "batch": {"timeout": "1ms"}}));
        json!({
            "name": name(stage),
            "upstream": (0..stage).map(name).collect::<Value>(),
            "queues": queues.collect::<Value>(),
            "flowControl": {"maxInFlight": 100},
        })
    };
    let stages: Value = (0..64).map(stage).collect();
    let namespace = Namespace::create();
    let _operator = namespace.start_operator();
    let manifest = pipeline("largest", &format!("stages: {stages}"));
    namespace.try_kubectl(&["create", "-f-"], manifest).unwrap();
    let ready = "-o=jsonpath={.status.conditions[0].reason}";
    let reason = eventually("a verdict", || {
        Some(namespace.kubectl(&["get", "pipeline", "largest", ready]))
            .filter(|reason| !reason.is_empty())
    });
    assert_eq!(reason, "Published");
}

#[test]
fn kubectl_explain_describes_enum_values() {
    let namespace = Namespace::create();
    for (field, line) in [
        ("ordering", "- Partition: A partition"),
        ("formats", "- Storm: The key"),
    ] {
        let field = format!("pipeline.spec.stages.{field}");
        let explained = eventually("the schema to be published", || {
            namespace.try_kubectl(&["explain", &field], "").ok()
        });
        assert!(explained.contains(line), "{explained}");
    }
}

#[test]
fn kubectl_reads_any_text_that_weir_writes_as_that_text() {
    let texts = [
        "no",
        "Y",
        "off",
        "~",
        "010",
        "1_0",
        "0o7",
        "1e3",
        ".inf",
        "1:30",
        "2026-01-05",
        "<<",
        "=",
        "",
        " a",
        "a: b",
        "a #b",
        "- a",
        "a\n b\n\n",
        "\n",
        "Zoë\u{85}\u{2028}\u{1b}🙂",
        "\\0é",
    ];
    let fields: Value = texts.iter().map(|text| (*text, json!([text]))).collect();
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}, "texts": fields});
    let as_json = [
        "create",
        "--dry-run=client",
        "--validate=false",
        "-o=json",
        "-f-",
    ];
    let read = Namespace::create().try_kubectl(&as_json, weir_policy::to_yaml(&object));
    let read: Value = serde_json::from_str(&read.unwrap()).unwrap();
    assert_eq!(read["texts"], fields);
}
