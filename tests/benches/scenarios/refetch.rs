//! How many bytes the broker sends for each that a throttled stage delivers.

use std::time::Duration;

use serde_json::json;
use weir_tests::broker::Broker;
use weir_tests::kafka::compressible;
use weir_tests::sidecar::Stage;

use crate::sink::Sink;

const RECORD_BYTES: usize = 1_000;

/// The partitions, the bytes of a producer's batch, the records of each partition, and the rate.
const CASES: [(i32, usize, usize, u32); 4] = [
    (32, 16 << 10, 3_000, 4_000),
    (24, 1_000_000, 4_000, 4_000),
    (400, 64 << 10, 250, 4_000),
    (2_000, 64 << 10, 120, 4_000),
];

pub(crate) fn run() {
    println!(
        "| Partitions | Producer's batch | One of each, MiB | Fetched for each byte | Requests a second |\n|---|---|---|---|---|"
    );
    let broker = Broker::start();
    for (partitions, batch, each, rate) in CASES {
        let topic = broker.kafka().topic(partitions).with_batches("none", batch);
        topic.produce_to_each(partitions, &compressible(each, RECORD_BYTES, 1));
        let (sink, relay) = (Sink::start(), broker.relay());
        let stage = Stage::new(
            &topic,
            sink.port,
            json!({"batch": {"size": 100}, "rate": {"max": rate}}),
        );
        let (bytes, requests) = (relay.bytes_returned(), relay.requests());
        let sidecar = stage.start();
        let records = each * partitions as usize;
        let (_, per_second) = sink.rate_of(records);
        let took = Duration::from_secs_f64(records as f64 / per_second);
        println!(
            "| {partitions} | {} kB | {} | {:.2} | {:.0} |",
            batch / 1000,
            (batch * partitions as usize) >> 20,
            (relay.bytes_returned() - bytes) as f64 / (records * RECORD_BYTES) as f64,
            (relay.requests() - requests) as f64 / took.as_secs_f64(),
        );
        sidecar.stop();
        topic.delete();
    }
}
