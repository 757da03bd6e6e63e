//! `weir simulate`, on workloads whose outcome can be worked out by hand.

use std::fs;

use serde_json::{Value, json};

use crate::{REPOSITORY, Ran, folder_with, pipeline, weir_in};

fn simulate(policy: &str, workload: &str, flags: &str) -> Ran {
    let workload = format!("{{stage: s, {workload}}}");
    let folder = folder_with(&[("p.yaml", policy), ("w.yaml", &workload)]);
    weir_in(
        &folder,
        &format!("simulate p.yaml --workload w.yaml{flags}"),
    )
}

fn figures(stage: &str, workload: &str) -> Value {
    simulate(&pipeline("p", stage), workload, " -o json").json()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    let found = found
        .as_f64()
        .unwrap_or_else(|| panic!("{found} is no number"));
    assert!(
        (found / expected - 1.0).abs() < 0.06,
        "{found} is not near {expected}"
    );
}

const BACKLOG: &str = "duration: 30s, replicas: 2,
    topics: [{topic: a, partitions: 4, backlog: [{partition: 1, records: 10000}]}]";

#[test]
fn a_backlog_drains_as_fast_as_the_limit_that_is_named_allows() {
    for (stage, app, limit) in [
        ("rate: {max: 500}", "{}", "Rate"),
        (
            "flowControl: {maxInFlight: 100, resumeThreshold: 0}",
            "{batchTime: 200ms}",
            "MaxInFlight",
        ),
        (
            "flowControl: {maxInFlight: 200, resumeThreshold: 100}",
            "{recordTime: 2ms, concurrency: 1}",
            "MaxInFlight",
        ),
        ("ordering: Partition", "{batchTime: 200ms}", "Ordering"),
        ("tenants: {by: value.customer, rate: 500}", "{}", "Tenant"),
        ("deliver: {proxy: {}}, rate: {max: 500}", "{}", "Rate"),
        (
            "flowControl: {maxInFlight: 100, resumeThreshold: 0, completion: {topics: [done], recordId: key}}",
            "{completionTime: 200ms}",
            "MaxInFlight",
        ),
    ] {
        let run = figures(stage, &format!("{BACKLOG}, app: {app}"));
        assert_eq!(
            (&run["limit"], &run["delivered"]),
            (&json!(limit), &json!(10_000)),
            "{stage}"
        );
        assert_near(&run["drainSeconds"], 20.0);
        assert_eq!(
            run["p99DelaySeconds"],
            Value::Null,
            "a backlog has not arrived during the run"
        );
    }
}

#[test]
fn a_stage_that_cannot_keep_up_never_drains_and_fails_its_expectations() {
    let workload = "duration: 40s, topics: [{topic: a, arrivals: 200}],
        expect: {drainWithin: 1m, p99Delay: 5s, peakInFlight: 1000}";
    let ran = simulate(&pipeline("p", "rate: {max: 100}"), workload, " -o json");
    let run = ran.json();
    assert_eq!((ran.code, &run["drainSeconds"]), (Some(1), &Value::Null));
    assert_near(&run["lag"], 4_000.0);
    assert_near(&run["p99DelaySeconds"], 20.0);
    let holds = run["expect"]
        .as_array()
        .unwrap()
        .iter()
        .map(|each| &each["holds"]);
    assert_eq!(Vec::from_iter(holds), [false, false, true]);
}

#[test]
fn the_records_in_flight_are_the_rate_times_the_app_s_time() {
    let run = figures(
        "",
        "duration: 10s, app: {batchTime: 130ms}, topics: [{topic: a, arrivals: 1000}]",
    );
    assert_near(&run["points"][5]["rate"], 1_000.0);
    assert_near(&run["points"][5]["inFlight"], 130.0);
}

#[test]
fn a_lone_record_waits_for_its_batch_unless_that_is_eager() {
    let trickle = "duration: 2m, topics: [{topic: a, arrivals: 0.05}]";
    assert_near(
        &figures("queues: [{topic: a}]", trickle)["p99DelaySeconds"],
        14.0,
    );
    let eager = figures(
        "queues: [{topic: a, batch: {eager: true}, delay: 10s}]",
        trickle,
    );
    assert!(eager["p99DelaySeconds"].as_f64().unwrap() < 0.05, "{eager}");
    assert_eq!(eager["limit"], "Delay");
    assert!(
        eager["drainSeconds"].as_f64().unwrap() < 1.0,
        "what is not due is no lag"
    );
}

#[test]
fn priorities_and_tenants_keep_fresh_records_ahead_of_an_import() {
    let p99 = |stage: &str, topics| {
        let run = figures(
            &format!("rate: {{max: 1000}}, {stage}"),
            &format!("duration: 20s, topics: {topics}"),
        );
        run["p99DelaySeconds"].as_f64().unwrap()
    };
    let flood =
        "[{topic: a, arrivals: 100, tenants: 20, backlog: [{records: 15000, tenant: acme}]}]";
    assert!(p99("", flood) > 10.0);
    assert!(p99("tenants: {by: header.customer}", flood) < 0.3);
    let two = "[{topic: a, backlog: [{records: 15000}]}, {topic: b, arrivals: 100}]";
    assert!(p99("queues: [{topic: a}, {topic: b, priority: 1}]", two) < 0.3);
    assert!(p99("queues: [{topic: a, priority: 1}, {topic: b}]", two) > 10.0);
}

#[test]
fn an_override_applies_to_the_tenant_of_its_name() {
    let workload = "duration: 10s, topics: [{topic: a, tenants: 2, backlog: [{records: 100, tenant: acme}, {records: 20}]}]";
    let run = figures(
        "retry: {deadLetterTopic: d}, tenants: {by: key, overrides: [{name: acme, discard: Drop}, {name: tenant-2, discard: DeadLetter}]}",
        workload,
    );
    let counts = ["dropped", "deadLettered", "delivered", "lag"].map(|name| &run[name]);
    assert_eq!(counts, [100, 10, 10, 0]);
}

#[test]
fn stages_on_one_ledger_share_its_rate() {
    let fields = "flowControl: {ledgerTopic: db}, rate: {max: 1000}";
    let load = "topics: [{topic: a, backlog: [{records: 10000}]}]";
    let workload = format!(
        "pipeline: p, duration: 30s, {load}, alongside: [{{stage: s, pipeline: q, {load}}}]"
    );
    let run = simulate(
        &(pipeline("p", fields) + &pipeline("q", fields)),
        &workload,
        " -o json",
    )
    .json();
    assert_near(&run["drainSeconds"], 20.0);
    assert_near(&run["alongside"][0]["drainSeconds"], 20.0);

    let apart = simulate(
        &(pipeline("p", "rate: {max: 1000}") + &pipeline("q", fields)),
        &workload,
        " -o json",
    );
    assert!(
        apart.stderr.contains("shares no ledger"),
        "{}",
        apart.stderr
    );
    assert_near(&apart.json()["drainSeconds"], 10.0);
}

#[test]
fn events_happen_at_their_time() {
    let with = |event: &str| {
        let workload = format!(
            "duration: 90s, replicas: 2, topics: [{{topic: a, partitions: 4, arrivals: 100}}], events: [{{at: 5s, {event}}}]"
        );
        figures("rate: {max: 600}", &workload)
    };
    assert_near(&with("burst: {records: 10000}")["drainSeconds"], 20.0);
    let longest = with("outage: 20s")["maxDelaySeconds"].as_f64().unwrap();
    assert!((20.0..25.0).contains(&longest), "{longest}");
    // The group waits for a session timeout.
    assert_near(&with("crash: 1")["maxDelaySeconds"], 45.0);
    let stopped = with("replicas: 0");
    assert_eq!(
        (&stopped["limit"], &stopped["drainSeconds"]),
        (&json!("Unassigned"), &Value::Null)
    );
    let scaled = with("replicas: 4");
    assert_eq!(
        (&scaled["repeated"], &scaled["drainSeconds"]),
        (&json!(0), &json!(0.0))
    );
}

#[test]
fn a_seed_gives_the_same_run_and_another_gives_another() {
    let workload = "duration: 20s, app: {failures: 0.01}, topics: [{topic: a, arrivals: 200}]";
    let run = |seed| simulate(&pipeline("p", ""), workload, &format!(" --seed {seed}")).stdout;
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn a_pattern_counts_as_one_topic() {
    let run = figures(
        "queues: [{topic: 'b.*', batch: {eager: true}}, {topic: a}]",
        "duration: 5s, topics: [{topic: 'b.*', partitions: 3, arrivals: 100}]",
    );
    assert_near(&run["delivered"], 500.0);
    assert_eq!(run["topics"][0]["topic"], "b.*");
    assert!(run["notModelled"][0].as_str().unwrap().contains("pattern"));
}

#[test]
fn what_is_not_modelled_is_said() {
    let stage = "queues: [{topic: a, hold: {trigger: {field: key, equals: end}}, filter: [{field: key, operator: Exists}]}]";
    let told = simulate(
        &pipeline("p", stage),
        "duration: 1s, topics: [{topic: a}]",
        "",
    )
    .stdout;
    assert!(
        told.contains("Not modelled: hold") && told.contains("Not modelled: filter"),
        "{told}"
    );
}

fn read(path: &str) -> String {
    fs::read_to_string(format!("{REPOSITORY}/{path}")).unwrap()
}

/// What it prints and what it draws for an example, against the same without one line.
fn beside_old(example: &str, line: &str, workload: &str) -> (String, String) {
    let new = read(&format!("examples/{example}"));
    let folder = folder_with(&[
        ("new.yaml", &new),
        ("old.yaml", &new.replace(line, "")),
        ("w.yaml", &read(&format!("examples/workloads/{workload}"))),
    ]);
    let ran = weir_in(
        &folder,
        "simulate new.yaml --workload w.yaml --against old.yaml --plot run.svg",
    );
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    let drawn = fs::read_to_string(folder.path().join("run.svg")).unwrap();
    (ran.stdout, drawn)
}

#[test]
fn the_manual_shows_what_it_prints_and_draws() {
    let (printed, drawn) = beside_old("search.yaml", "sharing: LiveFirst", "backlog.yaml");
    assert!(
        read("docs/simulate.md").contains(&printed),
        "docs/simulate.md should show:\n{printed}"
    );
    assert!(
        drawn == read("docs/simulate.svg"),
        "draw docs/simulate.svg again"
    );
}

#[test]
fn the_readme_shows_the_flood_as_it_is_drawn() {
    let (_, drawn) = beside_old(
        "demo-tenants.yaml",
        "tenants: {by: value.tenant}",
        "flood.yaml",
    );
    assert!(drawn == read("docs/flood.svg"), "draw docs/flood.svg again");
}
