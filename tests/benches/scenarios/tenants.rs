//! Four replicas with a rate of 1,000, 200 quiet tenants with a record a second each, and imports.

pub(crate) mod flood;
pub(crate) mod kill;
pub(crate) mod scale;
pub(crate) mod weights;

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_tests::kafka::Topic;
use weir_tests::sidecar::{Sidecar, Stage, await_balance};
use weir_tests::worker::{Record, Worker};

const REPLICAS: usize = 4;
const PARTITIONS: i32 = 4;
const QUIET: u32 = 200;
const RATE: f64 = 1_000.0;
const HANDLER_MILLIS: u64 = 20;

/// Queues a record of 200 bytes. The key names its tenant too, since not every consumer posts headers.
fn send(topic: &Topic, tenant: &str, partition: i32, key: usize) {
    topic.send_for(
        tenant,
        partition,
        &format!("{tenant}/{key}"),
        &"x".repeat(200),
    );
}

fn tenant_of(record: &Record) -> &str {
    record.text("key").split('/').next().unwrap_or_default()
}

/// Produces so many records, of these tenants in turn, each with a key of its own.
fn import(topic: &Topic, partition: i32, tenants: Range<usize>, records: usize) {
    for (key, tenant) in (0..records).zip(tenants.cycle()) {
        send(topic, &format!("import-{tenant}"), partition, key);
    }
    topic.flush();
}

/// Runs `measure` while the quiet tenants produce, each to one partition.
fn with_quiet_tenants<T>(topic: &Topic, measure: impl FnOnce() -> T) -> T {
    let (running, stop) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let started = Instant::now();
            for number in 0.. {
                let due = started + Duration::from_secs(1) * number / QUIET;
                let wait = due.saturating_duration_since(Instant::now());
                if stop.recv_timeout(wait) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
                let tenant = number % QUIET;
                send(
                    topic,
                    &format!("quiet-{tenant}"),
                    tenant as i32 % PARTITIONS,
                    0,
                );
            }
        });
        let _running = running;
        measure()
    })
}

/// Replicas that have split the partitions, and deliver nothing until [`resume`].
fn suspended(topic: &Topic, worker: &Worker, tenants: Value) -> (Stage, Vec<Sidecar>) {
    let policy = json!({
        "suspend": true,
        "batch": {"size": 100},
        "rate": {"max": RATE as u32},
        "tenants": tenants,
    });
    let stage = Stage::new(topic, worker.port(), policy);
    let replicas = stage.start_many(REPLICAS);
    await_balance(&replicas, PARTITIONS as usize);
    (stage, replicas)
}

fn resume(stage: &mut Stage) {
    stage.edit(json!({"suspend": null}));
}

fn by_header(overrides: Value) -> Value {
    json!({"by": "header.tenant", "overrides": overrides})
}

/// Takes out the replica that has the first partition.
fn owner(replicas: &mut Vec<Sidecar>) -> Sidecar {
    let has_first =
        |replica: &Sidecar| replica.flow().partitions.iter().any(|it| it.partition == 0);
    replicas.remove(replicas.iter().position(has_first).expect("an owner"))
}
