//! `weir plan --against`.

use serde_json::{Value, json};

use crate::{Ran, folder_with, pipeline, weir_in};

fn compare(old: &str, new: &str, flags: &str) -> Ran {
    let folder = folder_with(&[("old.yaml", old), ("new.yaml", new)]);
    weir_in(&folder, &format!("plan new.yaml --against old.yaml{flags}"))
}

fn affected(old: &str, new: &str) -> Vec<Value> {
    let edit = compare(old, new, " -o json").json();
    edit["affected"].as_array().unwrap().clone()
}

fn kinds(entry: &Value) -> String {
    let effects = entry["effects"].as_array().unwrap().iter();
    Vec::from_iter(effects.map(|effect| effect["kind"].as_str().unwrap())).join(" ")
}

#[test]
fn each_edit_is_told_with_what_it_causes() {
    const TENANTS: &str = "tenants: {by: header.t}";
    const SEEK: &str =
        "seek: {serial: 1, to: '2026-01-01T00:00:00Z', notAfter: '2099-01-01T00:00:00Z'";
    let seek = |more: &str| format!("{SEEK}{more}}}");
    let cases = [
        ("", "rate: {max: 5}", ""),
        ("", "flowControl: {maxInFlight: 500}", ""),
        ("", "ordering: None", "Rebalance"),
        ("", "suspend: true", "Stop"),
        (
            "",
            "consumerGroup: other",
            "Replay Access Access Limit Rebalance",
        ),
        (
            "",
            "consumerGroup: other, startFrom: Latest",
            "Skip Access Access Limit Rebalance",
        ),
        ("", "queues: [{topic: b}]", "Replay Access Rebalance Stop"),
        ("", "flowControl: {scope: Pod}", "Limit Rebalance"),
        ("", "retry: {deadLetterTopic: d}", "Access"),
        ("", "deliver: {proxy: {}}", "Restart Rebalance"),
        ("", "deliver: null", "Restart"),
        (
            "deliver: null",
            "deliver: null, flowControl: {maxInFlight: 500}",
            "Restart",
        ),
        ("", TENANTS, "Restart Rebalance"),
        (TENANTS, "", "Replay Rebalance"),
        (
            TENANTS,
            "tenants: {by: header.t, overrides: [{name: x, weight: 2}]}",
            "",
        ),
        (
            TENANTS,
            "tenants: {by: header.t, overrides: [{name: x, discard: Drop}]}",
            "Skip",
        ),
        (
            "",
            "queues: [{topic: a, expire: {after: 1h, action: Drop}}]",
            "Skip Restart",
        ),
        (
            "",
            "queues: [{topic: a, filter: [{field: key, operator: Exists}]}]",
            "Skip Restart Rebalance",
        ),
        (
            "queues: [{topic: 'a.*', exclude: [a.b]}]",
            "queues: [{topic: 'a.*', exclude: [a.c]}]",
            "Replay Rebalance Stop",
        ),
        ("skip: [a/0/1]", "skip: [a/0/2]", "Skip"),
        ("", &seek(""), "Replay Restart"),
        ("", &seek(", discard: true"), "Skip Replay Restart"),
        (&seek(""), &seek(", discard: true"), ""),
        (&seek(""), "", ""),
        (
            &seek(", discard: true"),
            &(seek(", discard: true") + ", consumerGroup: other"),
            "Skip Replay Replay Access Access Limit Rebalance",
        ),
        (
            "skip: [a/0/1], retry: {deadLetterTopic: d}",
            "skip: [a/0/1]",
            "Skip",
        ),
        (
            "deliver: {proxy: {}}, rate: {max: 5}",
            "deliver: {proxy: {}}",
            "Rebalance",
        ),
    ];
    for (old, new, expected) in cases {
        let affected = affected(&pipeline("p", old), &pipeline("p", new));
        assert_eq!(affected.len(), 1, "{old} to {new}");
        assert_eq!(
            kinds(&affected[0]),
            expected,
            "{old} to {new}: {affected:#?}"
        );
        assert_eq!(affected[0]["state"], "Changed", "{old} to {new}");
    }
}

#[test]
fn the_same_policy_in_other_words_changes_nothing() {
    let old = pipeline("p", "queues: [{topic: a}, {topic: b}]");
    let new = pipeline(
        "p",
        "ordering: Key, queues: [{topic: b, batch: {size: 100}}, {topic: a}]",
    );
    assert_eq!(compare(&old, &new, "").stdout, "Nothing changes.\n");
}

#[test]
fn a_derived_value_is_shown_in_each_stage_that_it_changes_in() {
    let old = include_str!("../../../examples/enrichment.yaml");
    let new = old.replace("messageTimeout: 30s", "messageTimeout: 1m");
    let told = compare(old, &new, "").stdout;
    assert_eq!(
        told.matches("batchTimeout: 7s → 14s\n").count(),
        2,
        "{told}"
    );
    let change = json!({"field": "messageTimeoutMs", "old": 30_000, "new": 60_000});
    assert!(
        affected(old, &new)[0]["changes"]
            .as_array()
            .unwrap()
            .contains(&change)
    );
}

#[test]
fn a_stage_whose_file_is_the_same_is_told_of_its_neighbour_s_limit() {
    let both = |rate: u32| {
        let sharer = |name, rate| {
            pipeline(
                name,
                &format!("flowControl: {{ledgerTopic: db}}, rate: {{max: {rate}}}"),
            )
        };
        sharer("edited", rate) + &sharer("other", 100)
    };
    let lowered = affected(&both(100), &both(10));
    assert_eq!(lowered[1]["state"], "Unchanged");
    assert_eq!(
        lowered[1]["effects"][0]["message"],
        "the rate.max of its shared ledger goes from 100 to 10, as stage s of Pipeline edited sets it"
    );
    let raised = compare(&both(100), &both(500), "").stdout;
    assert!(
        raised.contains("stays at 100, as stage s of Pipeline other sets it"),
        "{raised}"
    );
    assert!(!raised.contains("Affects"), "{raised}");
}

#[test]
fn the_first_pipeline_may_be_added_and_the_last_removed() {
    let one = pipeline("p", "");
    assert_eq!(affected("", &one)[0]["state"], "Added");
    assert_eq!(affected(&one, "")[0]["state"], "Removed");
    assert!(compare("", "", "").stderr.contains("no Pipeline found"));
}

fn job(fields: &str) -> String {
    "---\n{apiVersion: weir.dev/v1alpha1, kind: PipelineJob, metadata: {name: j},\n".to_owned()
        + &format!("spec: {{pipeline: p, stage: s, deployment: d, {fields}}}}}\n")
}

#[test]
fn each_field_of_a_job_is_named_when_it_changes_even_without_its_pipeline() {
    for (fields, name) in [
        ("activeDeadline: 6h", "activeDeadlineMs"),
        ("discoveryTimeout: 1h", "discoveryTimeoutMs"),
        ("minShare: 50", "minShare"),
        ("priority: 7", "priority"),
        ("nodeSelector: {disk: fast}", "nodeSelector.disk"),
        ("podLabels: {team: a}", "podLabels.team"),
        ("afterwards: {command: [notify]}", "afterwards.command"),
        ("range: {from: -1h}", "from"),
        ("resetToken: again", "resetToken"),
    ] {
        let affected = affected(&job(""), &job(fields));
        let named = affected.first().map(|entry| &entry["changes"][0]["field"]);
        assert_eq!(named, Some(&json!(name)), "{fields}");
    }
}

#[test]
fn a_job_that_is_left_out_for_want_of_its_pipeline_is_warned_of() {
    let folder = folder_with(&[("job.yaml", &job(""))]);
    let ran = weir_in(&folder, "render job.yaml");
    assert_eq!((ran.code, &*ran.stdout), (Some(0), ""));
    assert!(
        ran.stderr.contains("PipelineJob j is left out"),
        "{}",
        ran.stderr
    );
}

#[test]
fn an_empty_selection_of_dead_letters_is_refused() {
    for field in ["reason", "tenant"] {
        let folder = folder_with(&[("job.yaml", &job(&format!("deadLetters: {{{field}: ''}}")))]);
        let ran = weir_in(&folder, "plan job.yaml");
        assert_eq!(ran.code, Some(1));
        assert!(
            ran.stderr.contains(&format!("deadLetters.{field}")),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn a_job_replays_when_it_is_new_or_reset_and_only_then() {
    let with_job = |fields: &str| pipeline("p", "") + &job(fields);
    for (old, new, expected) in [
        (pipeline("p", ""), with_job(""), "Replay"),
        (with_job(""), with_job("resetToken: again"), "Replay"),
        (with_job(""), with_job("range: {from: -1h}"), "Restart"),
        (with_job(""), with_job("minShare: 50"), ""),
        (
            with_job("activeDeadline: 6h"),
            with_job("activeDeadline: 12h"),
            "",
        ),
    ] {
        let affected = affected(&old, &new);
        assert_eq!(
            (affected.len(), &*kinds(&affected[0])),
            (1, expected),
            "{new}"
        );
    }
}

#[test]
fn a_tenant_s_name_cannot_act_on_the_terminal() {
    let new = pipeline(
        "p",
        r#"tenants: {by: key, overrides: [{name: "\e[2J", suspend: true}]}"#,
    );
    let told = compare(&pipeline("p", "tenants: {by: key}"), &new, "").stdout;
    assert!(told.contains("[2J") && !told.contains('\u{1b}'), "{told}");
}
