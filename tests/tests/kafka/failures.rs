//! Bad records, and an app in trouble.

use std::collections::BTreeSet;
use std::process::Command;

use rdkafka::Message;
use serde_json::json;
use weir_policy::status::Limit;
use weir_tests::kafka::{Kafka, Topic, unique};
use weir_tests::process::binary;
use weir_tests::sidecar::{Sidecar, Stage};
use weir_tests::wait::until;
use weir_tests::worker::{Batch, Reply, Worker};

use crate::{await_commit, topic_with};

fn fail_on_bad(batch: &Batch) -> Reply {
    match batch
        .records
        .iter()
        .any(|record| record.fields["value"] == "bad")
    {
        true => Reply::with(500, "a bad record"),
        false => Reply::status(200),
    }
}

/// A thousand records, of which one in a hundred is bad.
fn topic_with_bad_records(key: impl Fn(usize) -> usize) -> Topic {
    let topic = topic_with(&[0]);
    topic.produce(
        0,
        (0..1000).map(|i| {
            (
                key(i).to_string(),
                if i % 100 == 50 { "bad" } else { "good" },
            )
        }),
    );
    topic
}

#[test]
fn nothing_is_committed_or_dead_lettered_while_the_app_is_miswired_broken_or_gone() {
    let (topic, dead) = (topic_with(&[300]), topic_with(&[0]));
    let mut worker = Worker::start(|_| Reply::status(401));
    let retry = json!({"attempts": 2, "backoff": "10ms", "maxBackoff": "20ms", "deadLetterTopic": dead.name});
    let stage = Stage::new(&topic, worker.port(), json!({"retry": retry}));
    let sidecar = stage.start();

    for (status, limit) in [
        (401, Limit::AppAbsent),
        (404, Limit::AppAbsent),
        (500, Limit::AppDown),
    ] {
        worker.answer(move |_| Reply::status(status));
        sidecar.await_status("the status to name the answer", |now| {
            now.flow.limit == limit && now.flow.reason.contains(&status.to_string())
        });
        let answered = || {
            worker
                .deliveries()
                .iter()
                .filter(|d| d.status == Some(status))
                .count()
        };
        until("many more tries than retry.attempts", || answered() >= 100);
    }
    worker.stop();
    sidecar.await_status("the refusal to show", |now| {
        now.flow.reason.contains("Connection refused")
    });
    assert_eq!(topic.committed(&stage.group, 0).unwrap_or(0), 0);

    worker.answer(|_| Reply::status(200));
    worker.start_again();
    await_commit(&topic, &stage.group, 0, 300);
    assert_eq!(worker.accepted().len(), 300);
    assert_eq!(dead.end(0), 0);
}

#[test]
fn only_the_bad_records_are_dead_lettered_under_each_ordering() {
    let topic = topic_with_bad_records(|i| i % 30);
    for ordering in ["Key", "Partition", "None"] {
        let (dead, worker) = (topic_with(&[0]), Worker::start(fail_on_bad));
        let stage = Stage::new(
            &topic,
            worker.port(),
            json!({
                "ordering": ordering, "batch": {"size": 100},
                "retry": {"attempts": 3, "backoff": "5ms", "deadLetterTopic": dead.name},
            }),
        );
        let _sidecar = stage.start();

        await_commit(&topic, &stage.group, 0, 1000);
        assert_eq!(worker.accepted().len(), 990, "{ordering}");
        let letters = dead.read(0);
        assert_eq!(
            letters
                .iter()
                .map(|l| l.payload().unwrap())
                .collect::<Vec<_>>(),
            [b"bad"; 10]
        );
        let charged = worker
            .records()
            .into_iter()
            .filter(|record| record.attempt > 1);
        assert!(
            charged
                .into_iter()
                .all(|record| record.fields["value"] == "bad")
        );
    }
}

#[test]
fn with_no_dead_letter_topic_other_keys_flow_and_the_status_names_the_blocking_record() {
    let topic = topic_with_bad_records(|i| i % 500);
    let worker = Worker::start(fail_on_bad);
    let stage = Stage::new(
        &topic,
        worker.port(),
        json!({"retry": {"backoff": "10ms", "maxBackoff": "1s"}}),
    );
    let sidecar = stage.start();

    worker.await_accepted(990);
    let blocking = format!("{}/0/50", topic.name);
    let status = sidecar.await_status("the record to be named", |now| {
        now.flow.reason.contains(&blocking)
    });
    assert_eq!(status.flow.failing[0].reason, "HTTP 500: a bad record");
    let offsets: BTreeSet<_> = worker
        .deliveries()
        .iter()
        .filter(|d| d.batch.records.len() == 1)
        .map(|d| d.batch.records[0].offset)
        .collect();
    assert!(
        !offsets.contains(&550),
        "550 must wait behind 50, which has its key"
    );

    // Its successor repeats nothing that was settled beyond the blocking record.
    sidecar.stop();
    assert_eq!(topic.committed(&stage.group, 0), Some(50));
    let before = worker.count();
    worker.answer(|_| Reply::status(200));
    let _successor = stage.start();
    await_commit(&topic, &stage.group, 0, 1000);
    assert_eq!(worker.count() - before, 10);
}

#[test]
fn a_dead_letter_is_not_settled_until_its_topic_exists() {
    let (topic, name) = (topic_with(&[0]), unique("dead"));
    topic.produce(0, [("a", "bad"), ("b", "good")]);
    let worker = Worker::start(fail_on_bad);
    let stage = Stage::new(
        &topic,
        worker.port(),
        json!({"retry": {"attempts": 1, "deadLetterTopic": name}}),
    );
    let sidecar = stage.start();

    sidecar.await_status("the missing topic to be named", |now| {
        now.flow.reason.contains(&name)
    });
    assert_eq!(topic.committed(&stage.group, 0), Some(0));
    let dead = Kafka::shared().named_topic(&name, 1, &[]);
    await_commit(&topic, &stage.group, 0, 2);
    assert_eq!(dead.end(0), 1);
}

#[test]
fn a_redirect_or_a_refused_media_type_shows_a_miswired_app_and_costs_no_record() {
    let (topic, dead) = (topic_with(&[5]), topic_with(&[0]));
    let worker = Worker::start(|_| {
        let mut reply = Reply::status(307);
        reply
            .response
            .headers_mut()
            .insert("location", "/orders/".parse().unwrap());
        reply
    });
    let retry = json!({"attempts": 1, "backoff": "10ms", "deadLetterTopic": dead.name});
    let stage = Stage::new(&topic, worker.port(), json!({"retry": retry}));
    let sidecar = stage.start();
    let await_reason = |text: &str| {
        sidecar.await_status(text, |now| {
            now.flow.limit == Limit::AppAbsent && now.flow.reason.contains(text)
        });
    };

    await_reason("a redirect to /orders/");
    worker.answer(|_| Reply::status(415));
    await_reason("must take application/json");
    worker.answer(|_| Reply::status(200));
    await_commit(&topic, &stage.group, 0, 5);
    assert_eq!((worker.accepted().len(), dead.end(0)), (5, 0));
}

#[test]
fn connections_to_the_app_leave_files_for_kafka_and_the_probes() {
    let (topic, worker) = (topic_with(&[1_000]), Worker::start(|_| Reply::held()));
    let limits =
        json!({"batch": {"size": 1, "timeout": null}, "flowControl": {"maxInFlight": 5_000}});
    let stage = Stage::new(&topic, worker.port(), limits);
    let mut limited = Command::new("prlimit");
    limited.arg("--nofile=256").arg(binary("weir-sidecar"));
    let sidecar = Sidecar::spawn(limited.arg("--policy").arg(stage.policy_path()));

    sidecar.await_status("the limit to be named", |now| {
        now.flow.reason.contains("limit on open files")
    });
    assert!(worker.count() <= 128);
    worker.release();
    await_commit(&topic, &stage.group, 0, 1_000);
    assert_eq!(worker.count(), 1_000);
}
