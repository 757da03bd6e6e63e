//! What the ledger costs replicas that run, and one that starts.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_policy::internal::{Pipeline, plan};
use weir_sim::{Behavior, Layout, World};
use weir_tests::claims::{IN_AN_HOUR, write_history};
use weir_tests::kafka::{Kafka, Topic};
use weir_tests::sidecar::{Stage, await_balance};
use weir_tests::wait::until;
use weir_tests::worker::{Reply, Worker};

use crate::{backlog, quantile};

const HANDLER_MS: u64 = 1_000;
const WARM_UP: Duration = Duration::from_secs(5);
const WINDOW: Duration = Duration::from_secs(20);

/// A batch's framing in Kafka's log.
const FRAMING: usize = 70;

/// Two batches for each replica.
fn cap(replicas: usize) -> usize {
    20 * replicas
}

fn limits(replicas: usize) -> Value {
    json!({"flowControl": {"maxInFlight": cap(replicas), "resumeThreshold": cap(replicas) - 10}})
}

/// One partition in twenty has twenty times the backlog.
fn skewed(partition: usize) -> usize {
    if partition.is_multiple_of(20) {
        60_000
    } else {
        3_000
    }
}

fn print_row(name: &str, replicas: usize, bytes: usize, in_flight: f64) {
    let each = bytes as f64 / 1e3 / WINDOW.as_secs_f64();
    let (all, used) = (
        each * replicas as f64,
        100.0 * in_flight / cap(replicas) as f64,
    );
    println!("| {replicas}{name} | {each:.1} | {all:.0} | {used:.1}% |");
}

fn real(replicas: usize) {
    let worker = Worker::start(|_| Reply::after_ms(HANDLER_MS));
    let topic = backlog(&Vec::from_iter((0..replicas).map(skewed)));
    let stage = Stage::new(&topic, worker.port(), limits(replicas));
    let running = stage.start_many(replicas);
    await_balance(&running, replicas);
    std::thread::sleep(WARM_UP);

    let ledger = topic
        .kafka
        .existing_topic(&format!("{}-weir-ledger", stage.group));
    let start = ledger.end(0) as usize;
    std::thread::sleep(WINDOW);
    let (end, in_flight) = (ledger.end(0) as usize, worker.mean_in_flight(WINDOW));
    drop(running);
    let size = |claim| rdkafka::Message::payload(claim).map_or(0, <[u8]>::len) + FRAMING;
    print_row(
        "",
        replicas,
        ledger.read(0)[start..end].iter().map(size).sum(),
        in_flight,
    );
}

fn simulated(replicas: usize) {
    const SAMPLES: u32 = 2_857;
    let manifest = Stage::new(&Kafka::shared().topic(1), 8080, limits(replicas)).manifest();
    let planned = Pipeline::from_yaml(&manifest).and_then(|pipeline| plan(&pipeline));
    let plan = planned.expect("a valid Pipeline").stages.remove(0).plan;
    let mut world = World::new(1, Behavior::steady(Duration::from_millis(HANDLER_MS)));
    let stage = world
        .add_stage(plan, Layout::new(replicas as i32))
        .expect("one ledger");
    for (number, id) in world
        .stage(stage)
        .topics()
        .partitions()
        .into_iter()
        .enumerate()
    {
        world
            .produce(stage, id, skewed(number))
            .expect("its own partition");
        world.start(stage);
    }
    world.run(WARM_UP).expect("no violation");
    let before = world.ledger().bytes();
    let sample = |_| {
        world.run(WINDOW / SAMPLES).expect("no violation");
        world.app().records_in_flight(world.now()) as f64
    };
    let in_flight = (0..SAMPLES).map(sample).sum::<f64>() / f64::from(SAMPLES);
    print_row(
        ", simulated",
        replicas,
        world.ledger().bytes() - before,
        in_flight,
    );
}

pub(crate) fn traffic() {
    println!(
        "| Replicas | Read by each, kB a second | By all | Of the cap in use |\n|---|---|---|---|"
    );
    real(16);
    real(32);
    simulated(32);
    simulated(100);
}

/// Seconds from a replica's start to its first batch.
fn first_delivery(topic: &Topic, claims: i64, names_offsets: bool) -> f64 {
    let ledger = topic.kafka.topic(1);
    write_history(&ledger, claims, names_offsets);
    let worker = Worker::start(|_| Reply::held());
    let stage = Stage::new(
        topic,
        worker.port(),
        json!({"flowControl": {"ledgerTopic": ledger.name}}),
    );
    let (started, _sidecar) = (Instant::now(), stage.start());
    until("the first batch", || worker.count() > 0);
    (worker.deliveries()[0].arrived - started).as_secs_f64()
}

pub(crate) fn newcomer() {
    println!("| The ledger has | First delivery, s | Ratio |\n|---|---|---|");
    let cases = [
        ("Nothing", 0, true),
        ("An hour of 30 replicas' claims", IN_AN_HOUR, true),
        ("As many that name no offset", IN_AN_HOUR, false),
    ];
    let topic = backlog(&[100]);
    let round =
        |_| cases.map(|(_, claims, names_offsets)| first_delivery(&topic, claims, names_offsets));
    let rounds = Vec::from_iter((0..5).map(round));
    let median = |case: usize| quantile(rounds.iter().map(|round| round[case]).collect(), 0.5);
    for (case, (name, ..)) in cases.iter().enumerate() {
        println!(
            "| {name} | {:.2} | {:.2} |",
            median(case),
            median(case) / median(0)
        );
    }
}
