//! What a million records of one tenant do to the quiet tenants behind them.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use weir_tests::kafka::{Kafka, Topic, unique};
use weir_tests::worker::{Reply, Worker, accepted};

use super::{HANDLER_MILLIS, PARTITIONS, QUIET, RATE, REPLICAS};
use super::{by_header, import, owner, resume, suspended, tenant_of, with_quiet_tenants};
use crate::drain::start_parallel;
use crate::quantile;

const IMPORT: usize = 1_000_000;
const IMPORTER: &str = "import-0";

/// For the first quiet record.
const PATIENCE: Duration = Duration::from_secs(30);
const WINDOW: Duration = Duration::from_secs(20);

/// What has not come this long after the window counts as never.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) fn run() {
    println!(
        "| The importer is | First quiet record | Then median | p99 | Of the rate in use | Peak memory, MiB |\n\
         |---|---|---|---|---|---|"
    );
    let importer = |field: &str, value: Value| by_header(json!([{"name": IMPORTER, field: value}]));
    let unlimited = || by_header(json!([]));
    weir("Unlimited", unlimited(), Twist::None);
    weir(
        "Limited to 50 a second",
        importer("rate", json!(50)),
        Twist::None,
    );
    weir("Suspended", importer("suspend", json!(true)), Twist::None);
    weir("Answered with 500", unlimited(), Twist::Failure);
    weir(
        "Unlimited, from a handover on",
        unlimited(),
        Twist::Handover,
    );
    weir("Unlimited, without `tenants`", Value::Null, Twist::None);
    parallel();
}

#[derive(Clone, Copy, PartialEq)]
enum Twist {
    None,
    Failure,
    Handover,
}

fn flooded() -> Topic {
    let topic = Kafka::shared().topic(PARTITIONS);
    import(&topic, 0, 0..1, IMPORT);
    topic
}

fn weir(name: &str, tenants: Value, twist: Twist) {
    let topic = flooded();
    let worker = Worker::start(move |batch| {
        let fails =
            twist == Twist::Failure && batch.records.iter().any(|it| tenant_of(it) == IMPORTER);
        Reply {
            after: Duration::from_millis(HANDLER_MILLIS),
            ..Reply::status(if fails { 500 } else { 200 })
        }
    });
    let (mut stage, mut replicas) = suspended(&topic, &worker, tenants);
    let figures = with_quiet_tenants(&topic, || {
        resume(&mut stage);
        if twist == Twist::Handover {
            first_quiet(&worker, Instant::now());
            std::thread::sleep(Duration::from_secs(3));
            owner(&mut replicas).stop();
        }
        measure(&worker)
    });
    let memory = replicas.iter().map(|it| it.process.peak_memory()).max();
    println!(
        "| {name} | {figures} | {:.0} |",
        crate::mib(memory.unwrap_or(0))
    );
    drop(replicas);
    topic.delete();
}

/// It has no rate, so the worker keeps to that.
fn parallel() {
    let (topic, group, mut free_at) = (flooded(), unique("parallel"), Instant::now());
    let worker = Worker::start(move |batch| {
        let now = Instant::now();
        free_at = free_at.max(now) + Duration::from_secs_f64(batch.records.len() as f64 / RATE);
        Reply {
            after: free_at - now,
            ..Reply::status(200)
        }
    });
    let replicas = [(); REPLICAS].map(|()| start_parallel(&topic, &group, worker.port()));
    weir_tests::wait::until("the group", || {
        topic.members(&group).len() == REPLICAS && worker.count() > 0
    });
    let figures = with_quiet_tenants(&topic, || measure(&worker));
    let memory = replicas.iter().map(|it| it.peak_memory()).max();
    println!(
        "| Unlimited, with Parallel Consumer | {figures} | {:.0} |",
        crate::mib(memory.unwrap_or(0))
    );
    drop(replicas);
    topic.delete();
}

/// When each quiet record of the flooded partition was produced, and when it arrived.
fn quiet_records(worker: &Worker) -> Vec<(Instant, Instant)> {
    let (deliveries, now, wall_clock) = (worker.deliveries(), Instant::now(), Timestamp::now());
    let quiet =
        accepted(&deliveries).filter(|(_, it)| it.partition == 0 && tenant_of(it) != IMPORTER);
    let times = quiet.map(|(delivery, record)| {
        let age =
            wall_clock.as_millisecond() - record.fields["timestamp"].as_i64().expect("a timestamp");
        (
            now - Duration::from_millis(age.unsigned_abs()),
            delivery.arrived,
        )
    });
    times.collect()
}

fn first_quiet(worker: &Worker, since: Instant) -> Option<Instant> {
    while since.elapsed() < PATIENCE {
        let arrivals = quiet_records(worker)
            .into_iter()
            .map(|(_, arrived)| arrived);
        if let Some(first) = arrivals.filter(|&at| at >= since).min() {
            return Some(first);
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    None
}

/// The cells of a row, from now on.
fn measure(worker: &Worker) -> String {
    let started = Instant::now();
    let Some(first) = first_quiet(worker, started) else {
        let used = used(worker, Instant::now() - GRACE - WINDOW);
        return format!("none in {} s | | | {used:.1}%", PATIENCE.as_secs());
    };
    std::thread::sleep((first + WINDOW + GRACE).saturating_duration_since(Instant::now()));
    let within = quiet_records(worker)
        .into_iter()
        .filter(|(produced, _)| (first..first + WINDOW).contains(produced));
    let mut delays =
        Vec::from_iter(within.map(|(produced, arrived)| (arrived - produced).as_secs_f64() * 1e3));
    let expected = (QUIET / PARTITIONS as u32) as usize * WINDOW.as_secs() as usize;
    delays.resize(expected.max(delays.len()), f64::INFINITY);
    format!(
        "{:.1} s | {:.0} ms | {:.0} ms | {:.1}%",
        (first - started).as_secs_f64(),
        quantile(delays.clone(), 0.5),
        quantile(delays, 0.99),
        used(worker, first),
    )
}

/// The percentage of the rate that the worker has accepted, over a window.
fn used(worker: &Worker, from: Instant) -> f64 {
    let deliveries = worker.deliveries();
    let within =
        accepted(&deliveries).filter(|(it, _)| (from..from + WINDOW).contains(&it.arrived));
    100.0 * within.count() as f64 / WINDOW.as_secs_f64() / RATE
}
