//! Today's sidecar writes and serves what the release did in the same situation.
//!
//! These scenarios also made the recordings, as `tests/released/README.md` says. So their topics and
//! groups have fixed names, and each runs only once on a broker.

mod recording;

use std::process::Command;

use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use weir_policy::internal;
use weir_policy::status::{Limit, SidecarStatus};
use weir_tests::kafka::{Commit, Kafka, Topic};
use weir_tests::net::free_port;
use weir_tests::sidecar::{Sidecar, Stage};
use weir_tests::wait::{PATIENCE, eventually, until};
use weir_tests::worker::{Reply, Worker};

use self::recording::{Recording, weir};
use crate::{await_commit, willing_worker};

/// The fields of a status whose values depend on timing, ports, wording, or how many spare slots a
/// replica holds.
const VARIES_IN_STATUS: &[&str] = &[
    "revision",
    "reason",
    "share",
    "slots",
    "resumeThreshold",
    "usefulReplicas",
    "bufferedBytes",
    "diskBytes",
    "ageMs",
    "expiresInMs",
];

const VARIES_IN_CLAIM: &[&str] = &["replica", "sequence", "slots", "least", "most"];

const FROM_EARLIEST: &[&str] = &["--from", "Earliest"];

fn topic(name: &str, counts: &[usize]) -> Topic {
    let topic = Kafka::shared().named_topic(name, counts.len() as i32, &[]);
    for (partition, &count) in (0..).zip(counts) {
        topic.produce(partition, (0..count).map(|key| (key.to_string(), "v")));
    }
    topic
}

/// Gives a stage a consumer group with a fixed name.
fn named(group: &str, mut stage: Stage) -> Stage {
    stage.edit(json!({"consumerGroup": group}));
    stage.group = group.to_owned();
    stage
}

/// A `weir run`, and the file that it follows.
struct Run {
    sidecar: Sidecar,
    _manifest: NamedTempFile,
}

impl Run {
    fn start(stage: &Stage, flags: &[&str]) -> Self {
        let manifest = NamedTempFile::new().unwrap();
        std::fs::write(&manifest, stage.manifest()).unwrap();
        let mut command = Command::new(weir());
        command.arg("run").arg(manifest.path());
        Self {
            sidecar: Sidecar::spawn(command.args(["--stage", "work"]).args(flags)),
            _manifest: manifest,
        }
    }

    /// Pins its status once that has `settled`.
    #[track_caller]
    fn pin_status(&self, file: &str, also_varies: &[&str], settled: fn(&SidecarStatus) -> bool) {
        let status = || {
            let text = self.sidecar.get("/status").1;
            settled(&serde_json::from_str(&text).unwrap()).then_some(text)
        };
        Recording::new(file).pin_json(&[VARIES_IN_STATUS, also_varies].concat(), status);
    }
}

/// Pins the newest claim in a stage's ledger once that has `settled`.
#[track_caller]
fn pin_claim(stage: &Stage, file: &str, also_varies: &[&str], settled: fn(&Value) -> bool) {
    let ledger = Kafka::shared().existing_topic(&format!("{}-weir-ledger", stage.group));
    let newest = || {
        let record = ledger.read(0).pop()?;
        assert_eq!(record.key(), None);
        let text = String::from_utf8(record.payload()?.to_vec()).unwrap();
        settled(&serde_json::from_str(&text).unwrap()).then_some(text)
    };
    Recording::new(file).pin_json(&[VARIES_IN_CLAIM, also_varies].concat(), newest);
}

#[track_caller]
fn pin_commit(topic: &Topic, stage: &Stage, file: &str) {
    let commit = || serde_json::to_string(&topic.last_commit(&stage.group, 0)?).ok();
    Recording::new(file).pin_json(&[], commit);
}

#[test]
fn a_stage_at_its_cap_and_its_clean_exit() {
    let (topic, worker) = (topic("capped", &[30]), Worker::start(|_| Reply::held()));
    let limits = json!({
        "flowControl": {"maxInFlight": 20}, "rate": {"max": 1000},
        "batch": {"size": 1}, "messageTimeout": "2m",
    });
    let stage = named("capped", Stage::new(&topic, worker.port(), limits));
    let run = Run::start(&stage, &[]);
    run.pin_status("status/http.json", &[], |status| {
        let flow = &status.flow;
        flow.limit == Limit::MaxInFlight && flow.in_flight == 20 && flow.lag == 10
    });
    pin_claim(&stage, "ledger/plain.json", &[], |claim| {
        claim["demands"][0]["lag"] == 10
    });

    worker.release();
    await_commit(&topic, &stage.group, 0, 30);
    run.sidecar.stop();
    pin_commit(&topic, &stage, "commits/plain.json");
    pin_claim(&stage, "ledger/exit.json", &[], |_| true);
}

#[test]
fn failing_records_and_the_gaps_that_they_leave() {
    let topic = topic("failing", &[300]);
    let worker = Worker::start(|batch| match batch.records[0].offset {
        7 | 200 => Reply::status(500),
        _ => Reply::status(200),
    });
    let patch = json!({"batch": {"size": 1}, "retry": {"backoff": "1m", "maxBackoff": "1m"}});
    let stage = named("failing", Stage::new(&topic, worker.port(), patch));
    let run = Run::start(&stage, &[]);
    worker.await_accepted(298);
    run.pin_status("status/failing.json", &[], |status| {
        status.flow.limit == Limit::Retry && status.flow.in_flight == 0
    });
    run.sidecar.stop();
    pin_commit(&topic, &stage, "commits/gaps.json");
}

#[test]
fn held_groups_among_finished_ones() {
    let (topic, worker) = (topic("holding", &[0]), willing_worker());
    let keys = ["done", "first", "done", "second", "short", "first"];
    let values = ["{}", "{}", r#"{"end": 1}"#, "{}", r#"{"end": 1}"#, "{}"];
    topic.produce(0, keys.into_iter().zip(values));
    let hold =
        json!({"hold": {"trigger": {"field": "value.end", "equals": "1"}, "groupBy": "key"}});
    let stage = named("holding", Stage::new(&topic, worker.port(), hold));
    let run = Run::start(&stage, &[]);
    worker.await_accepted(3);
    run.pin_status("status/hold.json", &[], |status| {
        status.flow.limit == Limit::Hold && status.flow.in_flight == 0
    });
    run.sidecar.stop();
    pin_commit(&topic, &stage, "commits/hold.json");
}

#[test]
fn the_adaptive_claims_of_a_stage_and_of_its_job() {
    let topic = topic("adaptive", &[20_000]);
    let worker = Worker::start(|_| Reply::after_ms(200));
    let limits = json!({
        "flowControl": {"maxInFlight": 20},
        "rate": {"max": 500, "adaptive": {"initial": 30, "min": 10}},
    });
    let stage = named("adaptive", Stage::new(&topic, worker.port(), limits));
    let measured = ["rate", "maxRate", "records", "lag"];

    let live = Run::start(&stage, &[]);
    until("a delivery", || worker.count() > 0);
    pin_claim(&stage, "ledger/adaptive.json", &measured, |claim| {
        claim["estimate"].is_object()
    });
    live.sidecar.stop();

    let _job = Run::start(&stage, FROM_EARLIEST);
    pin_claim(&stage, "ledger/job.json", &measured, |claim| {
        claim["estimate"].is_object() && claim["group"] != "adaptive"
    });
}

#[test]
fn a_job_and_its_range() {
    let (topic, worker) = (topic("ranged", &[15, 5]), Worker::start(|_| Reply::held()));
    topic.delete_records(0, 3);
    let patient = json!({"messageTimeout": "2m"});
    let stage = |group| named(group, Stage::new(&topic, worker.port(), patient.clone()));
    let mut job = Run::start(&stage("ranged"), FROM_EARLIEST);
    job.pin_status("status/job.json", &[], |status| {
        let is_measured = status.job.as_ref().is_some_and(|job| job.total.is_some());
        is_measured && status.flow.in_flight == 17 && status.flow.limit == Limit::Idle
    });
    let name = job.sidecar.status().job.unwrap().name;
    let range_group = |live| format!("{live}.job.{name}.range");
    let recording = Recording::new("commits/range.json");
    recording.pin_json(&[], || {
        let commit = |partition| topic.last_commit(&range_group("ranged"), partition);
        serde_json::to_string(&[commit(0)?, commit(1)?]).ok()
    });
    worker.release();
    assert!(job.sidecar.process.wait().success());

    // A client that finds the recorded range keeps to it, though the log has grown since.
    let recorded: Vec<Commit> = serde_json::from_str(&recording.read()).unwrap();
    for (partition, commit) in (0..).zip(&recorded) {
        topic.store_commit(&range_group("resumed"), partition, commit);
        topic.fill(partition, 10);
    }
    let mut job = Run::start(&stage("resumed"), FROM_EARLIEST);
    assert!(job.sidecar.process.wait().success());
    assert_eq!((worker.accepted().len(), worker.count()), (17, 2 * 17));
}

#[test]
fn a_proxy_whose_app_has_committed_a_part() {
    let (topic, port) = (topic("proxied", &[30]), free_port());
    let patch = json!({"flowControl": {"maxInFlight": 100}, "messageTimeout": "10m"});
    let stage = named("proxied", Stage::proxy(&topic, port, patch));
    let run = Run::start(&stage, &[]);
    run.sidecar.get("/healthz");
    let settings = [("group.id", "proxied"), ("enable.auto.commit", "false")];
    let app: BaseConsumer = Kafka::at(format!("localhost:{port}")).client(&settings);
    let at = |offset| {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&topic.name, 0, offset).unwrap();
        list
    };
    app.assign(&at(Offset::Beginning)).unwrap();
    eventually("the last record", || {
        let record = app.poll(PATIENCE)?.ok()?;
        (record.offset() == 29).then_some(())
    });
    until("the commit", || {
        app.commit(&at(Offset::Offset(10)), CommitMode::Sync)
            .is_ok()
    });
    // The producer chose the record batches, and only whole ones leave flight.
    run.pin_status("status/proxy.json", &["inFlight"], |status| {
        status.flow.limit == Limit::Idle && status.flow.in_flight >= 20
    });
}

#[test]
fn the_metrics_after_each_kind_of_answer() {
    let (topic, dead) = (topic("measured", &[1]), Kafka::shared().topic(1));
    let mut worker = Worker::start(|_| Reply::held());
    let patch = json!({
        "rate": {"max": 1000},
        "deliver": {"http": {"deadLetterOn": [422]}},
        "retry": {"attempts": 20, "backoff": "10ms", "maxBackoff": "50ms", "deadLetterTopic": dead.name},
    });
    let stage = named("measured", Stage::new(&topic, worker.port(), patch));
    let run = Run::start(&stage, &[]);
    until("the first batch", || worker.count() == 1);
    worker.stop();
    run.sidecar.await_limit(Limit::AppAbsent);

    let results = r#"{"weirResults": []}"#;
    let replies = [
        Reply::status(429),
        Reply::status(500),
        Reply::with(200, results),
    ];
    let mut replies = replies.into_iter().chain([413, 422].map(Reply::status));
    worker.answer(move |_| replies.next().unwrap_or_else(|| Reply::status(200)));
    worker.start_again();
    await_commit(&topic, &stage.group, 0, 1);
    topic.fill(0, 1);
    await_commit(&topic, &stage.group, 0, 2);
    run.sidecar.await_limit(Limit::Idle);
    Recording::new("metrics.txt").pin_metrics(|| Some(run.sidecar.get("/metrics").1));
}

#[test]
fn each_recorded_status_is_read_without_loss() {
    for kind in ["http", "failing", "hold", "job", "proxy"] {
        let recording = Recording::new(&format!("status/{kind}.json"));
        let status: internal::status::SidecarStatus =
            serde_json::from_str(&recording.read()).unwrap();
        let lost = recording.lost_in_json(&serde_json::to_string(&status).unwrap(), &[]);
        assert_eq!(lost, [""; 0], "{kind}");
    }
}
