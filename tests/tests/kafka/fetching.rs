//! What fetching costs the sidecar and the broker.

use serde_json::json;
use weir_policy::status::Limit;
use weir_tests::kafka::{Kafka, compressible, unique};
use weir_tests::sidecar::{Stage, await_balance};
use weir_tests::wait::until;
use weir_tests::wire::set_fetch_quota;
use weir_tests::worker::{Reply, Worker};

use crate::{await_commit, offsets_seen, topic_with, willing_worker};

const MIB: u64 = 1 << 20;

/// The formula of docs/fetching.md. Of its 32 MiB, 24 are an idle sidecar's. A debug build's code is
/// larger, so that `base` is measured.
fn promised_memory(base: u64, buffer: u64, partitions: u64, largest: u64) -> u64 {
    base + 8 * MIB + 4 * buffer + 8 * 1024 * partitions + 4 * largest
}

#[test]
fn memory_keeps_to_the_manuals_formula_however_well_the_batches_compress() {
    const PARTITIONS: i32 = 48;
    for (codec, ratio) in [("none", 1), ("zstd", 16), ("zstd", 400), ("snappy", 16)] {
        let topic = Kafka::shared().topic(PARTITIONS);
        let worker = Worker::start(|_| Reply::held());
        let policy = json!({"batch": {"size": 100, "maxBytes": "128Ki"}, "flowControl": {"maxInFlight": 20_000}});
        let mut stage = Stage::new(&topic, worker.port(), policy);
        let sidecar = stage.start_with(&["--buffer-mib", "4"]);
        sidecar.await_limit(Limit::Idle);
        let base = sidecar.process.peak_memory();

        let writer = topic.with_batches(codec, 1_000_000);
        writer.produce_to_each(PARTITIONS, &compressible(1_900, 1_000, ratio));
        until("a record of every partition", || {
            let partitions = worker.records().into_iter().map(|record| record.partition);
            std::collections::BTreeSet::from_iter(partitions).len() >= 16
        });
        stage.edit(json!({"rate": {"max": 100_000}}));
        worker.answer(|_| Reply::status(200));
        worker.release();
        until("half of the records", || worker.count() > 40_000);

        let (peak, promised) = (
            sidecar.process.peak_memory(),
            promised_memory(base, 4 * MIB, PARTITIONS as u64, MIB),
        );
        assert!(
            peak <= promised,
            "{codec} at {ratio} to 1: {} MiB over a base of {}",
            peak / MIB,
            base / MIB
        );
        topic.delete();
    }
}

#[test]
fn a_record_that_decompresses_past_the_limit_stops_its_partition_and_says_what_to_raise() {
    let (topic, worker) = (topic_with(&[3, 3]), willing_worker());
    let writer = topic.with_batches("zstd", 1_000_000);
    writer.produce(0, [("huge", "x".repeat(40 << 20))]);
    let stage = Stage::new(&topic, worker.port(), json!({}));
    let sidecar = stage.start();

    let status = sidecar.await_status("the batch to be named", |now| now.kafka_error.is_some());
    let error = status.kafka_error.unwrap();
    assert!(
        error.contains(&format!("{}/0", topic.name)) && error.contains("raise --buffer-mib"),
        "{error}"
    );
    topic.fill(1, 3);
    await_commit(&topic, &stage.group, 1, 6);
    await_commit(&topic, &stage.group, 0, 3);
    assert!(sidecar.process.peak_memory() < 64 * MIB);

    sidecar.stop();
    let _sidecar = stage.start_with(&["--buffer-mib", "48"]);
    await_commit(&topic, &stage.group, 0, 4);
}

#[test]
fn a_thousand_backlogs_that_do_not_fit_the_buffer_all_drain_and_none_is_called_stalled() {
    const PARTITIONS: i32 = 1_000;
    let (topic, worker) = (Kafka::shared().topic(PARTITIONS), willing_worker());
    topic.produce_to_each(PARTITIONS, &compressible(100, 200, 1));
    let stage = Stage::new(&topic, worker.port(), json!({"batch": {"size": 100}}));
    let replicas = [stage.start_with(&["--buffer-mib", "4"])];
    await_balance(&replicas, PARTITIONS as usize);
    worker.await_accepted(100 * PARTITIONS as usize);
    assert_eq!(worker.count(), 100 * PARTITIONS as usize);
    assert!(!replicas[0].process.log().contains("check its broker"));
    topic.delete();
}

#[test]
fn a_brokers_quota_slows_it_down_and_loses_nothing() {
    let (topic, worker, client) = (topic_with(&[0]), willing_worker(), unique("client"));
    topic.produce_to_each(1, &compressible(3_000, 1_000, 1));
    set_fetch_quota(&topic.kafka, &client, 150_000);

    let policy = json!({"ordering": "Partition", "flowControl": {"scope": "Pod"}, "batch": {"size": 100}, "kafka": {"properties": {"client.id": client}}});
    let stage = Stage::new(&topic, worker.port(), policy);
    let _sidecar = stage.start();
    await_commit(&topic, &stage.group, 0, 3_000);
    assert!(offsets_seen(&worker).into_iter().eq(0..3_000));
    let deliveries = worker.deliveries();
    let took = deliveries[deliveries.len() - 1].arrived - deliveries[0].arrived;
    assert!(took.as_secs() >= 3, "the quota never bound");
}
