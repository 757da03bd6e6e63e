//! What it costs to find bad records by halving, against being told which they are.

use std::time::Duration;

use serde_json::json;
use weir_tests::kafka::{Kafka, Topic};
use weir_tests::sidecar::Stage;
use weir_tests::wait::until;
use weir_tests::worker::{Batch, Record, Reply, Worker};

const PARTITIONS: i32 = 4;
const EACH: usize = 60_000;
const HANDLER: Duration = Duration::from_millis(50);
const WARM_UP: Duration = Duration::from_secs(5);
const WINDOW: Duration = Duration::from_secs(15);

fn is_bad(record: &Record) -> bool {
    record.fields["value"] == "bad"
}

fn name_the_bad(batch: &Batch) -> Reply {
    let results = batch.records.iter().map(
        |record| json!({"id": record.id, "status": if is_bad(record) { "retry" } else { "done" }}),
    );
    Reply::with(
        200,
        json!({"weirResults": Vec::from_iter(results)}).to_string(),
    )
}

fn fail_the_batch(batch: &Batch) -> Reply {
    Reply::status(if batch.records.iter().any(is_bad) {
        500
    } else {
        200
    })
}

/// Different good records a second, in batches that the app accepted.
fn measure(topic: &Topic, answer: fn(&Batch) -> Reply) -> f64 {
    let worker = Worker::start(move |batch| Reply {
        after: HANDLER,
        ..answer(batch)
    });
    let dead = Kafka::shared().topic(1);
    let policy = json!({"batch": {"size": 100}, "retry": {"deadLetterTopic": dead.name}});
    let stage = Stage::new(topic, worker.port(), policy);
    let _sidecar = stage.start();
    until("the first batch", || worker.count() > 0);
    std::thread::sleep(WARM_UP + WINDOW);

    let deliveries = worker.deliveries();
    let start = deliveries[0].arrived + WARM_UP;
    let (mut seen, mut good) = (std::collections::HashSet::new(), 0);
    for delivery in deliveries.iter().filter(|each| each.status == Some(200)) {
        let records = delivery.batch.records.iter();
        let new = records
            .filter(|record| !is_bad(record) && seen.insert(&record.id))
            .count();
        good += new * usize::from((start..start + WINDOW).contains(&delivery.arrived));
    }
    assert!(
        seen.len() < EACH * PARTITIONS as usize * 9 / 10,
        "the backlog ran out"
    );
    good as f64 / WINDOW.as_secs_f64()
}

pub(crate) fn run() {
    println!("| Keys | Named in `weirResults` | 500 for the batch | Ratio |\n|---|---|---|---|");
    for keys in [200, 2_000] {
        let (topic, mut random) = (
            Kafka::shared().topic(PARTITIONS),
            fastrand::Rng::with_seed(1),
        );
        for partition in 0..PARTITIONS {
            let record = |number: usize| {
                let key = number % (keys / PARTITIONS as usize);
                (
                    key.to_string(),
                    if random.u8(..100) < 5 { "bad" } else { "good" },
                )
            };
            topic.produce(partition, (0..EACH).map(record));
        }
        let [named, halved] = [name_the_bad, fail_the_batch].map(|answer| measure(&topic, answer));
        println!(
            "| {keys} | {named:.0} | {halved:.0} | {:.2} |",
            halved / named
        );
        topic.delete();
    }
}
