//! The shares of three importers with different weights.

use std::time::{Duration, Instant};

use serde_json::json;
use weir_tests::kafka::Kafka;
use weir_tests::worker::{Reply, Worker, accepted};

use super::{
    HANDLER_MILLIS, PARTITIONS, by_header, import, resume, suspended, tenant_of, with_quiet_tenants,
};

const WEIGHTS: [usize; 3] = [1, 2, 5];
const WARM_UP: Duration = Duration::from_secs(5);
const WINDOW: Duration = Duration::from_secs(30);

pub(crate) fn run() {
    println!(
        "| Their records are | Weight 1, records a second | 2 | 5 | Largest error |\n|---|---|---|---|---|"
    );
    for (name, partitions) in [
        (
            "In one partition, one after another",
            [&[0][..], &[0], &[0]],
        ),
        ("Each on a replica of its own", [&[0], &[1], &[2]]),
        (
            "On four, one and two replicas",
            [&[0, 1, 2, 3], &[0], &[1, 2]],
        ),
    ] {
        let rates = measure(partitions);
        let each = rates.iter().sum::<f64>() / WEIGHTS.iter().sum::<usize>() as f64;
        let errors = rates
            .iter()
            .zip(WEIGHTS)
            .map(|(rate, weight)| (rate / each / weight as f64 - 1.0).abs());
        let [one, two, five] = rates;
        println!(
            "| {name} | {one:.0} | {two:.0} | {five:.0} | {:.1}% |",
            100.0 * errors.fold(0.0, f64::max)
        );
    }
}

fn measure(partitions: [&[i32]; 3]) -> [f64; 3] {
    let (topic, worker) = (
        Kafka::shared().topic(PARTITIONS),
        Worker::start(|_| Reply::after_ms(HANDLER_MILLIS)),
    );
    for (weight, partitions) in WEIGHTS.into_iter().zip(partitions) {
        for &partition in partitions {
            import(&topic, partition, weight..weight + 1, 100_000);
        }
    }
    let names = WEIGHTS.map(|weight| format!("import-{weight}"));
    let overrides = names
        .iter()
        .zip(WEIGHTS)
        .map(|(name, weight)| json!({"name": name, "weight": weight}));
    let (mut stage, replicas) = suspended(&topic, &worker, by_header(overrides.collect()));
    let start = Instant::now() + WARM_UP;
    with_quiet_tenants(&topic, || {
        resume(&mut stage);
        std::thread::sleep(WARM_UP + WINDOW + Duration::from_secs(1));
    });
    drop(replicas);
    topic.delete();
    let deliveries = worker.deliveries();
    names.map(|name| {
        let own = accepted(&deliveries).filter(|(_, record)| tenant_of(record) == name);
        own.filter(|(it, _)| (start..start + WINDOW).contains(&it.arrived))
            .count() as f64
            / WINDOW.as_secs_f64()
    })
}
