//! What a sidecar with nothing to deliver costs.

use std::time::Duration;

use serde_json::json;
use weir_policy::status::Limit;
use weir_tests::broker::Broker;
use weir_tests::sidecar::{Stage, await_balance};

use crate::mib;
use crate::sink::Sink;

const WINDOW: Duration = Duration::from_secs(30);

pub(crate) fn run() {
    println!(
        "| Partitions | Requests a second | Of a core | Peak memory, MiB |\n|---|---|---|---|"
    );
    let (broker, sink) = (Broker::start(), Sink::start());
    for partitions in [32, 3_000] {
        let topic = broker.kafka().topic(partitions as i32);
        // As a user leaves it.
        let properties = json!({"heartbeat.interval.ms": null, "session.timeout.ms": null});
        let stage = Stage::new(
            &topic,
            sink.port,
            json!({"kafka": {"properties": properties}}),
        );
        let replicas = stage.start_many(1);
        await_balance(&replicas, partitions);
        replicas[0].await_status("every position to be known", |now| {
            let mut partitions = now.flow.partitions.iter();
            now.flow.limit == Limit::Idle && partitions.all(|each| each.settled_offset.is_some())
        });
        std::thread::sleep(WINDOW / 6);

        let process = &replicas[0].process;
        let (cpu_time, requests) = (process.cpu_time(), broker.relay().requests());
        std::thread::sleep(WINDOW);
        println!(
            "| {partitions} | {:.1} | {:.1}% | {:.0} |",
            (broker.relay().requests() - requests) as f64 / WINDOW.as_secs_f64(),
            100.0 * (process.cpu_time() - cpu_time).div_duration_f64(WINDOW),
            mib(process.peak_memory())
        );
    }
}
