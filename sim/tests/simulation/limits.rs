//! Each kind of limit over several replicas, in cases with known answers.

use std::num::NonZeroU32;

use weir_flow::internal::{PartitionId, TopicId};
use weir_policy::internal::status::Limit;
use weir_sim::{Behavior, Layout};

use crate::scenario::{Scenario, ms, p, plan, plan_with};

const BULK: &str = "{topic: a, batch: {size: 10, timeout: 100ms}}";
const BYPASS: PartitionId = PartitionId {
    topic: TopicId::new(1),
    partition: 0,
};

fn busy(limits: &str, partitions: i32, replicas: usize, handler_millis: u64) -> Scenario {
    let plan = plan("g", 10, &format!("queues: [{BULK}], {limits}"));
    let mut sim = Scenario::new(plan, Layout::new(partitions), replicas, handler_millis);
    sim.produce_everywhere(50_000);
    sim
}

fn busy_proxy(limits: &str, handler_millis: u64) -> Scenario {
    let plan = plan_with(
        "proxy",
        "g",
        10,
        &format!("queues: [{{topic: a}}], {limits}"),
    );
    let layout = Layout {
        record_batch_size: NonZeroU32::new(7).unwrap(),
        ..Layout::new(4)
    };
    let mut sim = Scenario::new(plan, layout, 2, handler_millis);
    sim.produce_everywhere(50_000);
    sim
}

#[test]
fn with_scope_pod_each_replica_has_the_whole_cap() {
    let mut sim = busy("flowControl: {maxInFlight: 40, scope: Pod}", 3, 3, 500);
    sim.run(2_000);
    assert_eq!(sim.peak_in_flight(0..2_000), Some(120));
    assert_eq!(sim.world.ledger().records().len(), 0);
}

#[test]
fn a_bypass_queue_flows_past_a_full_cap_and_a_low_rate_and_takes_none_of_either() {
    let fields = format!(
        "queues: [{BULK}, {{topic: b, bypass: true}}], flowControl: {{maxInFlight: 20}}, rate: {{max: 10}}"
    );
    let mut sim = Scenario::new(plan("g", 10, &fields), Layout::new(1), 2, 8_000);
    sim.produce(p(0), 1_000);
    sim.run(4_000);
    assert_eq!(sim.status(0).limit, Limit::MaxInFlight);
    sim.produce(BYPASS, 200);
    sim.run(500);
    assert_eq!(sim.delivered_of(BYPASS, 4_000..4_500), 200);
    sim.run(7_000);
    assert!(sim.delivered_of(p(0), 8_000..11_500) > 0);
}

#[test]
fn each_partition_gets_its_own_rate_and_no_more() {
    let mut sim = busy(
        "flowControl: {maxInFlight: 1000}, rate: {max: 1000, maxPerPartition: 30}",
        4,
        2,
        20,
    );
    sim.run(22_000);
    for partition in 0..4 {
        let delivered = sim.delivered_of(p(partition), 2_000..22_000);
        assert!((580..=620).contains(&delivered), "{delivered}");
    }
}

#[test]
fn all_replicas_follow_one_adaptive_rate_to_what_the_app_can_do() {
    let limits = "flowControl: {maxInFlight: 100, resumeThreshold: 90},
                  rate: {max: 2000, adaptive: {initial: 20, min: 10}}";
    let mut sim = busy(limits, 3, 3, 250);
    for (handler_millis, capacity) in [(250, 400.0), (1_000, 100.0), (125, 800.0)] {
        sim.world
            .app_mut()
            .set_behavior(Behavior::steady(ms(handler_millis)));
        sim.run(20_000);
        for replica in 0..3 {
            let part = sim.status(replica).rate.unwrap() / capacity;
            assert!((0.85..=1.05).contains(&part), "{part} of {capacity}");
        }
        let now = sim.millis();
        let part = sim.delivered(now - 5_000..now) as f64 / 5.0 / capacity;
        assert!((0.75..=1.05).contains(&part), "{part} of {capacity}");
    }
}

#[test]
fn while_the_ledger_is_deleted_only_bypass_queues_flow_and_then_all_is_as_before() {
    let fields = format!(
        "queues: [{BULK}, {{topic: b, bypass: true}}], flowControl: {{maxInFlight: 100, resumeThreshold: 90}}"
    );
    let mut sim = Scenario::new(plan("g", 10, &fields), Layout::new(2), 2, 100);
    (0..2).for_each(|partition| sim.produce(p(partition), 50_000));
    sim.run(2_000);
    sim.world.delete_ledger(ms(10_000));
    sim.run(6_000);
    sim.produce(BYPASS, 5);
    sim.run(3_900);
    assert_eq!(sim.delivered(7_000..11_900), 5);
    assert_eq!(sim.status(1).limit, Limit::Ledger);
    sim.run(2_000);
    let used = sim.mean_in_flight(10_000);
    assert!(used >= 85, "{used}");
}

#[test]
fn proxies_share_a_rate() {
    let mut sim = busy_proxy("rate: {max: 200}", 20);
    sim.run(22_000);
    for replica in 0..2 {
        let delivered = sim.delivered_by(replica, 2_000..22_000);
        assert!((1_900..=2_100).contains(&delivered), "{delivered}");
    }
}

#[test]
fn proxies_share_a_cap_and_exceed_it_by_less_than_a_record_batch_each() {
    let mut sim = busy_proxy("flowControl: {maxInFlight: 100, resumeThreshold: 90}", 300);
    sim.run(2_000);
    let used = sim.mean_in_flight(5_000);
    assert!(used >= 90, "{used}");
    let peak = sim.peak_in_flight(0..7_000).unwrap();
    assert!((101..=112).contains(&peak), "{peak}");
}
