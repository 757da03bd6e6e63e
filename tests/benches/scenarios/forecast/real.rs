//! Plays a workload with real sidecars on Apache Kafka. It shares no code with the simulation.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use weir_policy::internal::workload::{TopicPlan, WorkloadPlan};
use weir_tests::kafka::{Kafka, Topic};
use weir_tests::sidecar::{Stage, await_balance};
use weir_tests::worker::{Delivery, Reply, Worker, accepted};

use crate::quantile;

const PRODUCE_INTERVAL: Duration = Duration::from_millis(5);

/// The drain time, and the p99 delay of the arrivals. It plays backlogs in one partition, and no events.
pub(super) fn run(fields: &Value, plan: &WorkloadPlan) -> (Option<Duration>, Option<Duration>) {
    let load = &plan.loads[0];
    let topics = Vec::from_iter(load.topics.iter().map(|topic| (topic, with_backlog(topic))));
    let mut fields = fields.clone();
    for (queue, (_, topic)) in (0..).zip(&topics) {
        fields["queues"][queue]["topic"] = json!(topic.name);
    }
    fields["suspend"] = json!(true);
    let after = load.app.batch_time;
    let worker = Worker::start(move |_| Reply {
        after,
        ..Reply::status(200)
    });
    let mut stage = Stage::new(&topics[0].1, worker.port(), fields);
    let replicas = stage.start_many(load.replicas as usize);
    await_balance(
        &replicas,
        load.topics
            .iter()
            .map(|topic| topic.partitions as usize)
            .sum(),
    );

    let revision = stage.edit(json!({"suspend": null}));
    replicas
        .iter()
        .for_each(|replica| replica.await_revision(&revision));
    let start = Instant::now();
    let mut sent = vec![0; topics.len()];
    while start.elapsed() < plan.duration {
        for ((plan, topic), sent) in topics.iter().zip(&mut sent) {
            let due = (plan.arrivals * start.elapsed().as_secs_f64()) as u32;
            (std::mem::replace(sent, due)..due).for_each(|number| arrive(topic, plan, number));
        }
        std::thread::sleep(PRODUCE_INTERVAL);
    }
    // For the last arrivals, which the simulation counts with their age.
    std::thread::sleep(Duration::from_secs(2));
    drop(replicas);
    topics.iter().for_each(|(_, topic)| topic.delete());
    let deliveries = worker.deliveries();
    (drain_time(&deliveries, plan, start), p99_delay(&deliveries))
}

fn with_backlog(plan: &TopicPlan) -> Topic {
    let (topic, value) = (
        Kafka::shared().topic(plan.partitions as i32),
        "x".repeat(200),
    );
    for records in &plan.backlog {
        let (tenant, partition) = (
            records.tenant.as_deref().unwrap_or_default(),
            records.partition.unwrap_or(0),
        );
        for number in 0..records.count {
            topic.send_for(tenant, partition as i32, &format!("old-{number}"), &value);
        }
    }
    topic.flush();
    topic
}

fn arrive(topic: &Topic, plan: &TopicPlan, number: u32) {
    let tenant = plan.tenants.map_or(0, |tenants| number % tenants);
    let partition = (number % plan.partitions) as i32;
    topic.send_for(
        tenant.to_string(),
        partition,
        &format!("new-{number}"),
        &"x".repeat(200),
    );
}

fn drain_time(deliveries: &[Delivery], plan: &WorkloadPlan, start: Instant) -> Option<Duration> {
    let topics = &plan.loads[0].topics;
    let arrivals: f64 = topics.iter().map(|topic| topic.arrivals).sum();
    let backlogs = topics.iter().flat_map(|topic| &topic.backlog);
    let mut backlog: f64 = backlogs.map(|records| f64::from(records.count)).sum();
    deliveries.iter().find_map(|delivery| {
        backlog -= delivery.batch.records.len() as f64;
        let elapsed = delivery.arrived.saturating_duration_since(start);
        (backlog + arrivals * elapsed.as_secs_f64() < arrivals.max(1.0)).then_some(elapsed)
    })
}

fn p99_delay(deliveries: &[Delivery]) -> Option<Duration> {
    let fresh = accepted(deliveries).filter(|(_, record)| record.text("key").starts_with("new-"));
    let delays = Vec::from_iter(fresh.map(|(delivery, record)| delivery.delay_of(record)));
    (!delays.is_empty()).then(|| Duration::from_secs_f64(quantile(delays, 0.99).max(0.0)))
}
