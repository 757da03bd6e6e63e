//! Memory beside a deep backlog, when the app takes batches and never answers.

use std::time::{Duration, Instant};

use serde_json::json;
use weir_tests::kafka::{Kafka, Topic, compressible};
use weir_tests::process::Process;
use weir_tests::sidecar::Stage;
use weir_tests::wait::eventually;
use weir_tests::worker::{Reply, Worker};

use crate::bare::{self, BATCH};
use crate::{backlog, mib};

/// The peak, once the worker has been reached and it has not grown for ten seconds.
fn settled_peak(process: &Process, worker: &Worker) -> f64 {
    let mut last = (0, Instant::now());
    eventually("memory to settle", || {
        let peak = process.peak_memory();
        if peak != last.0 || worker.count() == 0 {
            last = (peak, Instant::now());
        }
        (last.1.elapsed() > Duration::from_secs(10)).then_some(mib(peak))
    })
}

fn measure(name: &str, topic: &Topic) {
    let worker = Worker::start(|_| Reply::held());
    let bare = settled_peak(&bare::start(topic, worker.port(), None), &worker);
    let worker = Worker::start(|_| Reply::held());
    let stage = Stage::new(topic, worker.port(), json!({"batch": {"size": BATCH}}));
    let weir = settled_peak(&stage.start().process, &worker);
    println!("| {name} | {bare:.0} | {weir:.0} |");
    topic.delete();
}

pub(crate) fn run() {
    println!("| Backlog | Bare loop, MiB | Weir, MiB |\n|---|---|---|");
    for ratio in [16, 67, 400] {
        let topic = Kafka::shared().topic(64).with_batches("zstd", 1_000_000);
        topic.produce_to_each(64, &compressible(8_000, 1_000, ratio));
        measure(&format!("zstd, 1 letter in {ratio} random"), &topic);
    }
    // Last, since deleting so many partitions keeps the broker busy for long.
    for (partitions, records) in [(32, 400_000), (32, 4_000_000), (3_000, 1_500_000)] {
        let topic = backlog(&vec![records / partitions; partitions]);
        measure(
            &format!("{records} records in {partitions} partitions"),
            &topic,
        );
    }
}
