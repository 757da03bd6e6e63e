//! Mistakes in a workload.

use crate::{folder_with, pipeline, weir_in};

#[test]
fn each_is_refused_with_its_line_and_its_fix() {
    const START: &str = "stage: s\nduration: 1m\n";
    const TOPIC: &str = "stage: s\nduration: 1m\ntopics: [{topic: a, partitions: 2}]\n";
    let cases = [
        ("", "# nothing", "w.yaml: error: is empty"),
        ("", "[1]", "w.yaml:1: error: must be a map"),
        (
            "",
            &*pipeline("p", ""),
            "w.yaml: error: is a Kubernetes object",
        ),
        (TOPIC, "---\nstage: s", "w.yaml:5: error: a second workload"),
        (START, "", "error: topics: is required"),
        (
            TOPIC,
            "replica: 2",
            "w.yaml:4: error: replica: unknown field; did you mean replicas?",
        ),
        (
            TOPIC,
            "batchTime: 1s",
            "w.yaml:4: error: batchTime: unknown field; it belongs under app",
        ),
        (TOPIC, "app: {batchTime: 200}", "200 has no unit"),
        (TOPIC, "app: {failures: 5}", "must be a number from 0 to 1"),
        (TOPIC, "replicas: 0", "from 1 to 100"),
        (
            TOPIC,
            "pipeline: q",
            "w.yaml:4: error: pipeline: the files have no such Pipeline; use one of p",
        ),
        (
            TOPIC,
            "events: [{at: 1m, crash: 1}]",
            "is not before the end",
        ),
        (TOPIC, "events: [{at: 1s}]", "needs exactly one of"),
        (
            TOPIC,
            "events: [{at: 1s, burst: {records: 1, topic: b}}]",
            "one of the workload's topics; use a",
        ),
        (
            TOPIC,
            "events: [{at: 1s, burst: {records: 1, partition: 2}}]",
            "must be below the topic's partitions, 2",
        ),
        (
            TOPIC,
            "alongside: [{stage: s, topics: [{topic: a}]}]",
            "is in the workload twice",
        ),
        (
            START,
            "topics:\n- topic: b",
            "w.yaml:4: error: topics[0].topic: the stage has no queue \"b\"; use a",
        ),
        (START, "topics: [{topic: a}, {topic: a}]", "is listed twice"),
        (
            START,
            "topics: [{topic: a, arrivals: 9000000}]",
            "w.yaml:2: error: duration: comes to 540000000 records",
        ),
        (
            "",
            "{stage: s, duration: 24h, replicas: 100, topics: [{topic: a}]}",
            "is too long for",
        ),
        (
            "",
            "{stage: t, duration: 1m, topics: [{topic: a}]}",
            "there is no stage \"t\"; use s",
        ),
    ]
    .map(|(start, rest, expected)| (format!("{start}{rest}"), expected));
    for (workload, expected) in cases {
        let folder = folder_with(&[("p.yaml", &pipeline("p", "")), ("w.yaml", &workload)]);
        let ran = weir_in(&folder, "simulate p.yaml --workload w.yaml");
        assert_eq!((ran.code, &*ran.stdout), (Some(1), ""), "{workload}");
        assert!(ran.stderr.contains(expected), "{workload}\n{}", ran.stderr);
    }
}

#[test]
fn a_stage_that_a_later_definition_of_its_pipeline_lacks_is_gone() {
    let both = pipeline("p", "") + &pipeline("p", "name: t");
    let workload = "{stage: s, duration: 1s, topics: [{topic: a}]}";
    let folder = folder_with(&[("p.yaml", &both), ("w.yaml", workload)]);
    let ran = weir_in(&folder, "simulate p.yaml --workload w.yaml");
    assert!(
        ran.stderr.contains("there is no stage \"s\"; use t"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_workload_means_the_same_however_it_was_saved() {
    let workload = "stage: s\nduration: 5s\ntopics:\n- {topic: a, arrivals: 50}\n";
    let windows = format!("\u{feff}{}", workload.replace('\n', "\r\n"));
    let json = r#"{"stage": "s", "duration": "5s", "topics": [{"topic": "a", "arrivals": 50.0, "partitions": 1.0}]}"#;
    let run = |workload: &str| {
        let folder = folder_with(&[("p.yaml", &pipeline("p", "")), ("w", workload)]);
        weir_in(&folder, "simulate p.yaml --workload w").stdout
    };
    assert!(run(workload).contains("Delivered"));
    for other in [&windows, json, &format!("---\n{workload}---\n")] {
        assert_eq!(run(other), run(workload), "{other}");
    }
}
