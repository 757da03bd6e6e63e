//! One of 32 live partitions is a minute's work behind. Five ways to spend the same rate run at
//! the same time on the same topic, each in a consumer group of its own.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_tests::kafka::{Kafka, Topic};
use weir_tests::sidecar::{Sidecar, Stage, await_balance};
use weir_tests::worker::{Delivery, Reply, Worker, accepted, busiest};

use crate::bare::{self, BATCH};
use crate::{plot, quantile};

const PARTITIONS: usize = 32;
const REPLICAS: usize = 4;
const RATE: usize = 4_000;
const BACKLOG: usize = 60 * RATE;

/// Each partition gets a record this often.
const ARRIVAL_GAP: Duration = Duration::from_millis(40);
const ARRIVALS: f64 = PARTITIONS as f64 / ARRIVAL_GAP.as_secs_f64();
const IDEAL_SECONDS: f64 = BACKLOG as f64 / (RATE as f64 - ARRIVALS);
const RUN_SECONDS: f64 = 1.25 * IDEAL_SECONDS;

struct Contender {
    name: &'static str,
    worker: Worker,
    stage: Stage,
    _replicas: Vec<Sidecar>,
}

fn worker() -> Worker {
    Worker::start(|_| Reply::after_ms(10))
}

fn suspended(name: &'static str, topic: &Topic, policy: Value) -> Contender {
    let worker = worker();
    let mut stage = Stage::new(
        topic,
        worker.port(),
        json!({"suspend": true, "batch": {"size": BATCH, "timeout": "200ms"}}),
    );
    stage.edit(policy);
    let replicas = stage.start_many(REPLICAS);
    await_balance(&replicas, PARTITIONS);
    Contender {
        name,
        worker,
        stage,
        _replicas: replicas,
    }
}

pub(crate) fn run() {
    let topic = Kafka::shared().topic(PARTITIONS as i32);
    topic.produce(0, (0..BACKLOG).map(|i| (i.to_string(), "v")));
    let per_pod = json!({"scope": "Pod"});
    let mut contenders = [
        suspended("Weir, `Lag`", &topic, json!({"rate": {"max": RATE}})),
        suspended(
            "Weir, `LiveFirst`",
            &topic,
            json!({"rate": {"max": RATE}, "sharing": "LiveFirst"}),
        ),
        suspended(
            "Equal limit for each partition",
            &topic,
            json!({"rate": {"maxPerPartition": RATE / PARTITIONS}, "flowControl": per_pod}),
        ),
        suspended(
            "Equal limit for each pod",
            &topic,
            json!({"rate": {"max": RATE / REPLICAS}, "flowControl": per_pod, "sharing": "LiveFirst"}),
        ),
    ];
    let plain_worker = worker();
    let _plain = bare::start(&topic, plain_worker.port(), Some(RATE));
    let start = Instant::now();
    for contender in &mut contenders {
        contender.stage.edit(json!({"suspend": false}));
    }
    for round in 0..(RUN_SECONDS / ARRIVAL_GAP.as_secs_f64()) as u32 {
        std::thread::sleep((start + ARRIVAL_GAP * round).saturating_duration_since(Instant::now()));
        let key = format!("live-{round}");
        (0..PARTITIONS as i32).for_each(|partition| {
            topic.send(
                topic
                    .record(partition)
                    .key(key.as_bytes())
                    .payload(&b"v"[..]),
            )
        });
    }

    println!(
        "The least possible drain time is {IDEAL_SECONDS:.0} s, and the run took {RUN_SECONDS:.0} s.\n"
    );
    println!(
        "| Policy | Drain time | Over the least | Healthy partitions' p99 delay | Busiest 5 s over the rate |"
    );
    println!("|---|---|---|---|---|");
    let workers = contenders.iter().map(|each| (each.name, &each.worker));
    let logs: Vec<_> = workers
        .chain([("One plain consumer", &plain_worker)])
        .map(|(name, w)| (name, w.deliveries()))
        .collect();
    draw(&logs, start);
    for (name, deliveries) in logs {
        let (seconds, note) = drain_time(&deliveries, start);
        let busiest = busiest(&deliveries, Duration::from_secs(5)) as f64 / (5 * RATE) as f64;
        let delay = healthy_delay(&deliveries);
        println!(
            "| {name} | {seconds:.0} s{note} | {:.2} | {delay:.2} s | {busiest:.3} |",
            seconds / IDEAL_SECONDS
        );
    }
}

/// Writes docs/skew.svg.
fn draw(logs: &[(&str, Vec<Delivery>)], start: Instant) {
    let behind = |deliveries: &[Delivery], second: u32| {
        let until = start + Duration::from_secs(second.into());
        let arrived = deliveries.iter().take_while(|it| it.arrived <= until);
        let records = arrived.flat_map(|it| &it.batch.records);
        let delivered = records.filter(|it| it.partition != 0).count();
        let each = f64::from(second) / ARRIVAL_GAP.as_secs_f64();
        (each * (PARTITIONS - 1) as f64 - delivered as f64).max(0.0)
    };
    let line = |(name, deliveries): &(&str, Vec<_>)| {
        let values = (0..RUN_SECONDS as u32).map(|second| behind(deliveries, second));
        (name.replace('`', ""), values.collect())
    };
    let lines: Vec<(_, Vec<_>)> = logs.iter().map(line).collect();
    let most = (lines.iter().flat_map(|(_, it)| it)).fold(0.0, |most, it| it.max(most));
    let top = (most / 4_000.0).ceil() * 4_000.0;
    let svg = plot::over_time("Records waiting in the healthy partitions", top, &lines);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/skew.svg");
    std::fs::write(path, svg).expect("to write the plot");
}

/// When the worker was first less than half a second of arrivals behind. If it never was, when it
/// would have been at the pace that it kept.
fn drain_time(deliveries: &[Delivery], start: Instant) -> (f64, &'static str) {
    let (mut delivered, mut seconds, mut behind) = (0, 0.0, 0.0);
    for delivery in deliveries {
        delivered += delivery.batch.records.len();
        seconds = (delivery.arrived.saturating_duration_since(start)).as_secs_f64();
        behind = BACKLOG as f64 + ARRIVALS * seconds - delivered as f64;
        if behind < ARRIVALS / 2.0 {
            return (seconds, "");
        }
    }
    (
        seconds * BACKLOG as f64 / (BACKLOG as f64 - behind),
        ", projected",
    )
}

/// From a record's timestamp to its arrival, in seconds.
fn healthy_delay(deliveries: &[Delivery]) -> f64 {
    let healthy = accepted(deliveries).filter(|(_, record)| record.partition != 0);
    quantile(
        healthy
            .map(|(delivery, record)| delivery.delay_of(record))
            .collect(),
        0.99,
    )
}
