//! How much of the cap a killed replica takes with it.

use std::time::Instant;

use serde_json::{Value, json};
use weir_policy::status::Limit;
use weir_tests::kafka::Topic;
use weir_tests::sidecar::{Sidecar, Stage};
use weir_tests::wait::until;
use weir_tests::worker::{Reply, Worker};

use crate::topic_with;

/// Its claims outlive any test.
fn slow_stage(topic: &Topic, worker: &Worker, reclaim_after: Value) -> Stage {
    let patch = json!({
        "messageTimeout": "10m", "kafka": {"properties": {"session.timeout.ms": "2000"}},
        "flowControl": {"maxInFlight": 100, "resumeThreshold": 90, "reclaimAfter": reclaim_after},
    });
    Stage::new(topic, worker.port(), patch)
}

fn start(stage: &Stage) -> Sidecar {
    stage.start_with(&["--pod-name", "indexer-0"])
}

#[test]
fn a_replica_that_is_killed_while_idle_locks_one_batch() {
    let (topic, worker) = (topic_with(&[0]), Worker::start(|_| Reply::held()));
    let stage = slow_stage(&topic, &worker, Value::Null);
    let first = start(&stage);
    first.await_status("some slots", |now| {
        now.flow.limit == Limit::Idle
            && now
                .flow
                .ledger
                .as_ref()
                .is_some_and(|ledger| ledger.slots > 0)
    });
    drop(first);

    topic.fill(0, 1_000);
    let second = start(&stage);
    until("the rest of the cap to fill", || worker.count() == 90);
    second.await_status("the locked slots to be named", |now| {
        now.flow.reason.contains("went silent still hold 10")
    });
}

#[test]
fn with_reclaim_after_a_busy_replicas_slots_return_long_before_its_deadlines() {
    let started = Instant::now();
    let (topic, worker) = (topic_with(&[1_000]), Worker::start(|_| Reply::held()));
    let stage = slow_stage(&topic, &worker, "10s".into());
    let first = start(&stage);
    until("the cap to fill", || worker.count() == 100);
    drop(first);

    let _second = start(&stage);
    until("the cap to fill again", || worker.count() == 200);
    assert_eq!(worker.peak_in_flight(started), 100);
}
