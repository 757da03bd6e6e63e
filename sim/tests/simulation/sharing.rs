//! How well the budget is shared, in cases with known answers.

use weir_flow::internal::{LEASE, PartitionId, TopicId};
use weir_policy::internal::status::Limit;
use weir_sim::{Behavior, Layout};

use crate::scenario::{Scenario, at, ms, p, plan};

const TIMEOUT_SECONDS: u64 = 10;
const BULK: &str = "queues: [{topic: a, batch: {size: 10, timeout: 100ms}}]";
const BULK_AND_URGENT: &str =
    "queues: [{topic: a, minShare: 20, batch: {size: 10}}, {topic: b, priority: 1}]";
const CAP_100: &str = "flowControl: {maxInFlight: 100, resumeThreshold: 90}";
const RATE_200: &str = "flowControl: {maxInFlight: 1000}, rate: {max: 200}";
const URGENT: PartitionId = PartitionId {
    topic: TopicId::new(1),
    partition: 0,
};

/// One stage, with `partitions` in each queue.
fn scenario(fields: [&str; 2], partitions: i32, replicas: usize, handler_millis: u64) -> Scenario {
    let plan = plan("g", TIMEOUT_SECONDS, &fields.join(", "));
    Scenario::new(plan, Layout::new(partitions), replicas, handler_millis)
}

/// Replicas with a deep backlog in one partition each.
fn busy(fields: [&str; 2], replicas: usize, handler_millis: u64) -> Scenario {
    let mut sim = scenario(fields, replicas as i32, replicas, handler_millis);
    sim.produce_everywhere(50_000);
    sim
}

#[test]
fn one_replica_with_all_the_backlog_uses_nine_tenths_of_the_cap() {
    let mut sim = scenario([BULK, CAP_100], 4, 4, 100);
    sim.run(2_000);
    sim.produce(p(2), 50_000);
    sim.run(1_000);
    let used = sim.mean_in_flight(10_000);
    assert!(used >= 90, "{used}");
}

#[test]
fn with_fewer_slots_than_replicas_every_partition_progresses() {
    let mut sim = busy(
        ["queues: [{topic: a}]", "flowControl: {maxInFlight: 3}"],
        8,
        100,
    );
    sim.run(30_000);
    for start in [0, 10_000, 20_000] {
        let each: Vec<_> = (0..8)
            .map(|i| sim.delivered_by(i, start..start + 10_000))
            .collect();
        assert!(each.iter().all(|&records| records >= 10), "{each:?}");
        assert!(each.iter().sum::<usize>() >= 240, "{each:?}");
    }
}

/// Checks the drain of a minute's work on one of 32 live partitions. Returns the others' p99 delay.
fn drain(sharing: &str) -> u128 {
    const RATE: u64 = 400;
    const ARRIVALS: u64 = 5;
    const BACKLOG: u64 = 24_000;
    let fields =
        format!("sharing: {sharing}, flowControl: {{maxInFlight: 400}}, rate: {{max: {RATE}}}");
    let mut sim = scenario([BULK, &fields], 32, 4, 20);
    (0..32).for_each(|n| sim.set_arrivals(p(n), ARRIVALS as u32));
    sim.run(3_000);
    sim.produce(p(0), BACKLOG as usize);
    sim.run(1_150 * BACKLOG / (RATE - 32 * ARRIVALS));
    let topics = sim.world.stage(sim.stage).topics();
    let produced: i64 = (0..32).map(|n| topics.end(p(n))).sum();
    let left = produced as usize - sim.world.app().outcomes().done();
    assert!(left as u64 <= 32 * ARRIVALS, "{left} records are left");

    let mut delays = Vec::new();
    for delivery in sim.world.deliveries() {
        for &record in delivery
            .records
            .iter()
            .filter(|record| record.partition != p(0))
        {
            delays.push(delivery.at.since(topics.produced_at(record).unwrap()));
        }
    }
    delays.sort_unstable();
    delays[delays.len() * 99 / 100].as_millis()
}

#[test]
fn a_backlog_among_live_partitions_drains_at_the_whole_spare_rate() {
    drain("Lag");
}

#[test]
fn live_first_keeps_healthy_partitions_within_two_intervals_during_a_drain() {
    let p99 = drain("LiveFirst");
    assert!(p99 < 2_000, "{p99} ms");
}

fn assert_urgent_records_are_quick(limits: &str) {
    for phase in 0..12 {
        let mut sim = scenario([BULK_AND_URGENT, limits], 1, 1, 200);
        sim.produce(p(0), 50_000);
        sim.run(1_000);
        // It joins late, so that it has saved up no rate either.
        sim.start();
        sim.run(1_500 + phase * 37);
        let share = sim.status(1).ledger.unwrap();
        assert!(share.slots == 0 || share.rate == Some(0.0), "{share:?}");
        sim.produce(URGENT, 1);
        sim.run(200 + 250);
        let arrived = sim.delivered_by(1, 0..sim.millis());
        assert_eq!(arrived, 1, "phase {phase}: {}", sim.status(1).reason);
    }
}

#[test]
fn an_urgent_record_on_a_replica_with_no_share_is_quick_when_the_cap_binds() {
    assert_urgent_records_are_quick(CAP_100);
}

#[test]
fn an_urgent_record_on_a_replica_with_no_share_is_quick_when_the_rate_binds() {
    assert_urgent_records_are_quick(RATE_200);
    // What it needs is then a hundredth of the other's share.
    assert_urgent_records_are_quick("flowControl: {maxInFlight: 1000}, rate: {max: 2000}");
}

#[test]
fn an_urgent_flood_on_one_replica_leaves_bulk_on_another_its_min_share() {
    for (limits, in_all) in [(CAP_100, 5_000), (RATE_200, 1_000)] {
        let mut sim = scenario([BULK_AND_URGENT, limits], 1, 2, 100);
        sim.produce(p(0), 50_000);
        sim.run(2_000);
        sim.produce(URGENT, 50_000);
        sim.run(7_000);
        let [bulk, urgent] = [0, 1].map(|i| sim.delivered_by(i, 4_000..9_000) * 100 / in_all);
        assert!(
            bulk >= 19 && urgent >= 76,
            "{bulk}% and {urgent}% with {limits}"
        );
    }
}

#[test]
fn a_replica_whose_app_is_absent_leaves_the_budget_to_the_others() {
    for (limits, in_all) in [(CAP_100, 10_000), (RATE_200, 2_000)] {
        let mut sim = busy([BULK, limits], 2, 100);
        sim.run(2_000);
        sim.world.app_mut().make_absent(sim.replicas[0]);
        sim.run(12_000);
        let percent = sim.delivered_by(1, 4_000..14_000) * 100 / in_all;
        assert!(percent >= 80, "{percent}% with {limits}");
    }
}

#[test]
fn a_share_returns_at_once_after_a_clean_exit() {
    let mut sim = busy([BULK, CAP_100], 2, 100);
    sim.run(3_000);
    sim.world.stop(sim.replicas[0], ms(30_000));
    sim.run(250);
    assert_eq!(sim.world.running(), [sim.replicas[1]]);
    let used = sim.mean_in_flight(500);
    assert!(used >= 90, "{used}");
}

#[test]
fn a_share_returns_one_lifetime_after_a_crash() {
    let lifetime = LEASE.as_millis() as u64 + TIMEOUT_SECONDS * 1_000;
    let mut sim = busy([BULK, CAP_100], 2, 100);
    sim.run(3_000);
    sim.world.crash(sim.replicas[0]);
    // Its last claim may be 2 s old.
    sim.run(lifetime - 3_000);
    let locked = sim.mean_in_flight(1_000);
    sim.run(2_300);
    let freed = sim.mean_in_flight(1_000);
    assert!(
        (40..=55).contains(&locked) && freed >= 90,
        "{locked}, then {freed}"
    );
}

#[test]
fn where_stages_limits_differ_the_smallest_hold_and_the_status_says_so() {
    let limited = |group, cap, rate| {
        let limits = format!("{{ledgerTopic: budget, maxInFlight: {cap}}}, rate: {{max: {rate}}}");
        plan(group, 10, &format!("{BULK}, flowControl: {limits}"))
    };
    let mut sim = Scenario::new(limited("narrow", 40, 5_000), Layout::new(1), 1, 10);
    sim.produce(p(0), 50_000);
    let slow = sim
        .world
        .add_stage(limited("slow", 500, 200), Layout::new(1))
        .unwrap();
    sim.replicas.push(sim.world.start(slow));
    sim.world.produce(slow, p(0), 50_000).unwrap();
    sim.run(6_000);
    let total = sim.delivered(1_000..6_000);
    assert!((950..=1_070).contains(&total), "{total}");
    sim.world
        .app_mut()
        .set_behavior(Behavior::steady(ms(1_000)));
    sim.run(6_000);
    assert_eq!(sim.peak_in_flight(1_000..12_000), Some(40));
    for replica in 0..2 {
        let note = sim.status(replica).ledger.unwrap().note.unwrap();
        assert!(note.ends_with("40 in flight and 200 a second"), "{note}");
    }
}

#[test]
fn an_unreachable_ledger_stops_admissions_within_a_lease_until_it_is_back() {
    let mut sim = busy([BULK, CAP_100], 2, 100);
    sim.run(2_000);
    for replica in sim.world.running() {
        sim.world.ledger_mut().block_appends(replica, at(22_000));
    }
    sim.run(19_000);
    let last = sim.world.deliveries().last().unwrap().at;
    assert!((at(4_900)..at(2_000) + LEASE).contains(&last), "{last:?}");
    assert_eq!(sim.status(0).limit, Limit::Ledger);
    sim.run(2_000);
    let used = sim.mean_in_flight(1_000);
    assert!(used >= 85, "{used}");
}

fn assert_few_claims(mut sim: Scenario, case: &str) {
    sim.world.app_mut().set_behavior(Behavior {
        handler_time: ms(50)..=ms(150),
        ..Behavior::steady(ms(0))
    });
    sim.run(2_000);
    let before = sim.world.ledger().records().len();
    sim.run(2_000);
    let claims = sim.world.ledger().records().len() - before;
    let replicas = sim.replicas.len();
    let each = claims as f64 / 2.0 / replicas as f64;
    println!("{each:.1} claims a second by each of {replicas} with {case}");
    assert!(each <= 10.0);
}

#[test]
fn replicas_with_backlogs_claim_only_a_few_times_a_second() {
    for (replicas, limits) in [(4, CAP_100), (4, RATE_200), (30, CAP_100), (30, RATE_200)] {
        assert_few_claims(busy([BULK, limits], replicas, 100), limits);
    }
}

#[test]
fn live_replicas_beside_a_backlog_claim_only_a_few_times_a_second() {
    for (replicas, limits) in [(4, CAP_100), (4, RATE_200), (30, CAP_100), (30, RATE_200)] {
        let mut sim = scenario([BULK, limits], replicas, replicas as usize, 100);
        (0..replicas).for_each(|n| sim.set_arrivals(p(n), 4));
        sim.produce(p(0), 50_000);
        assert_few_claims(sim, limits);
    }
}

#[test]
fn a_hundred_replicas_each_read_little_of_the_ledger_and_use_the_cap_under_skew() {
    let limits = "flowControl: {maxInFlight: 2000, resumeThreshold: 1990}";
    let mut sim = scenario([BULK, limits], 100, 100, 1_000);
    (0..100).for_each(|n| sim.produce(p(n), if n < 5 { 40_000 } else { 2_000 }));
    sim.run(5_000);
    let before = sim.world.ledger().bytes();
    let used = sim.mean_in_flight(6_000);
    let each_second = (sim.world.ledger().bytes() - before) / 6;
    assert!(
        each_second <= 30_000 && used >= 1_900,
        "{each_second} bytes a second, {used} in flight"
    );
}
