//! How well the budget is shared, in cases with known answers.

use std::ops::Range;

use weir_policy::internal::status::Limit;

use super::app::Habits;
use super::broker::Stage;
use super::referee::Call;
use super::world::World;
use super::{at, ms, plan};
use weir_flow::internal::{LEASE, PartitionId};

const TIMEOUT_SECONDS: u64 = 10;
const BULK: &str = "queues: [{topic: a, batch: {size: 10, timeout: 100ms}}]";
const BULK_AND_URGENT: &str =
    "queues: [{topic: a, minShare: 20, batch: {size: 10}}, {topic: b, priority: 1}]";
const CAP_100: &str = "flowControl: {maxInFlight: 100, resumeThreshold: 90}";
const RATE_200: &str = "flowControl: {maxInFlight: 1000}, rate: {max: 200}";
const URGENT: PartitionId = PartitionId {
    queue: 1,
    partition: 0,
};

fn p(partition: i32) -> PartitionId {
    PartitionId {
        queue: 0,
        partition,
    }
}

/// One stage, with `partitions` in each queue, which are dealt to the replicas in turn.
fn world(fields: [&str; 2], partitions: i32, replicas: usize, handler_millis: u64) -> World {
    let stage = Stage::new(plan("g", TIMEOUT_SECONDS, &fields.join(", ")), partitions);
    World::new(1, vec![stage], replicas, Habits::steady(handler_millis))
}

/// Replicas with a deep backlog in one partition each.
fn busy(fields: [&str; 2], replicas: usize, handler_millis: u64) -> World {
    let mut world = world(fields, replicas as i32, replicas, handler_millis);
    (0..replicas as i32).for_each(|n| world.produce(0, p(n), 50_000));
    world
}

fn calls(world: &World, millis: Range<u64>) -> impl Iterator<Item = &Call> {
    let within = at(millis.start)..at(millis.end);
    (world.referee.calls.iter()).filter(move |call| within.contains(&call.at))
}

fn handed(world: &World, replica: usize, millis: Range<u64>) -> usize {
    let own = calls(world, millis).filter(|call| call.replica == replica);
    own.map(|call| call.records.len()).sum()
}

/// Runs on, and returns the mean number of records at the app.
fn mean_in_flight(world: &mut World, millis: u64) -> usize {
    let sample = |_| {
        world.run(7);
        world.referee.in_flight(world.agenda.now)
    };
    (0..millis / 7).map(sample).sum::<usize>() / (millis / 7) as usize
}

#[test]
fn one_replica_with_all_the_backlog_uses_nine_tenths_of_the_cap() {
    let mut world = world([BULK, CAP_100], 4, 4, 100);
    world.run(2_000);
    world.produce(0, p(2), 50_000);
    world.run(1_000);
    let used = mean_in_flight(&mut world, 10_000);
    assert!(used >= 90, "{used}");
}

#[test]
fn with_fewer_slots_than_replicas_every_partition_progresses() {
    let mut world = busy(
        ["queues: [{topic: a}]", "flowControl: {maxInFlight: 3}"],
        8,
        100,
    );
    world.run(30_000);
    for start in [0, 10_000, 20_000] {
        let each: Vec<_> = (0..8)
            .map(|i| handed(&world, i, start..start + 10_000))
            .collect();
        assert!(each.iter().all(|&records| records >= 10), "{each:?}");
        assert!(each.iter().sum::<usize>() >= 240, "{each:?}");
    }
}

/// Checks the drain of a minute's work on one of 32 live partitions. Returns the others' p99 delay.
fn drain(sharing: &str) -> u128 {
    let (rate, arrivals, backlog) = (400, 5, 24_000);
    let fields =
        format!("sharing: {sharing}, flowControl: {{maxInFlight: 400}}, rate: {{max: {rate}}}");
    let mut world = world([BULK, &fields], 32, 4, 20);
    (0..32).for_each(|n| world.stages[0].log(p(n)).arrivals = arrivals);
    world.run(3_000);
    world.produce(0, p(0), backlog as usize);
    world.run(1_150 * backlog / (rate - 32 * arrivals));
    let logs = &world.stages[0].logs;
    let produced: usize = logs.values().map(|log| log.produced.len()).sum();
    let left = produced - world.referee.complete.len();
    assert!(left as u64 <= 32 * arrivals, "{left} records are left");

    let mut delays = Vec::new();
    for call in &world.referee.calls {
        for (_, id, offset) in call.records.iter().filter(|record| record.1 != p(0)) {
            delays.push(call.at.since(logs[id].produced[*offset as usize]));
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
        let mut world = world([BULK_AND_URGENT, limits], 1, 1, 200);
        world.produce(0, p(0), 50_000);
        world.run(1_000);
        // It joins late, so that it has saved up no rate either.
        world.join(0);
        world.run(1_500 + phase * 37);
        let share = world.status(1).ledger.unwrap();
        assert!(share.slots == 0 || share.rate == Some(0.0), "{share:?}");
        world.produce(0, URGENT, 1);
        world.run(200 + 250);
        let arrived = handed(&world, 1, 0..world.millis());
        assert_eq!(arrived, 1, "phase {phase}: {}", world.status(1).reason);
    }
}

#[test]
fn an_urgent_record_on_a_replica_with_no_share_is_quick_when_the_cap_binds() {
    assert_urgent_records_are_quick(CAP_100);
}

#[test]
fn an_urgent_record_on_a_replica_with_no_share_is_quick_when_the_rate_binds() {
    assert_urgent_records_are_quick(RATE_200);
}

#[test]
fn an_urgent_flood_on_one_replica_leaves_bulk_on_another_its_min_share() {
    for (limits, in_all) in [(CAP_100, 5_000), (RATE_200, 1_000)] {
        let mut world = world([BULK_AND_URGENT, limits], 1, 2, 100);
        world.produce(0, p(0), 50_000);
        world.run(2_000);
        world.produce(0, URGENT, 50_000);
        world.run(7_000);
        let [bulk, urgent] = [0, 1].map(|i| handed(&world, i, 4_000..9_000) * 100 / in_all);
        assert!(
            bulk >= 19 && urgent >= 76,
            "{bulk}% and {urgent}% with {limits}"
        );
    }
}

#[test]
fn a_replica_whose_app_is_absent_leaves_the_budget_to_the_others() {
    for (limits, in_all) in [(CAP_100, 10_000), (RATE_200, 2_000)] {
        let mut world = busy([BULK, limits], 2, 100);
        world.run(2_000);
        world.replicas[0].app_is_absent = true;
        world.run(12_000);
        let percent = handed(&world, 1, 4_000..14_000) * 100 / in_all;
        assert!(percent >= 80, "{percent}% with {limits}");
    }
}

#[test]
fn a_share_returns_at_once_after_a_clean_exit() {
    let mut world = busy([BULK, CAP_100], 2, 100);
    world.run(3_000);
    world.stop(0, 30_000);
    world.run(250);
    assert_eq!(world.running(), [1]);
    let used = mean_in_flight(&mut world, 500);
    assert!(used >= 90, "{used}");
}

#[test]
fn a_share_returns_one_lifetime_after_a_crash() {
    let lifetime = LEASE.as_millis() as u64 + TIMEOUT_SECONDS * 1_000;
    let mut world = busy([BULK, CAP_100], 2, 100);
    world.run(3_000);
    world.crash(0);
    world.run(lifetime - 1_500);
    let locked = mean_in_flight(&mut world, 1_000);
    world.run(800);
    let freed = mean_in_flight(&mut world, 1_000);
    assert!(
        (40..=55).contains(&locked) && freed >= 90,
        "{locked}, then {freed}"
    );
}

#[test]
fn where_stages_limits_differ_the_smallest_hold_and_the_status_says_so() {
    let stage = |group, cap, rate| {
        let limits = format!("{{ledgerTopic: budget, maxInFlight: {cap}}}, rate: {{max: {rate}}}");
        Stage::new(
            plan(group, 10, &format!("{BULK}, flowControl: {limits}")),
            1,
        )
    };
    let stages = vec![stage("narrow", 40, 5_000), stage("slow", 500, 200)];
    let mut world = World::new(1, stages, 1, Habits::steady(10));
    (0..2).for_each(|stage| world.produce(stage, p(0), 50_000));
    world.run(6_000);
    let total: usize = (0..2).map(|i| handed(&world, i, 1_000..6_000)).sum();
    assert!((950..=1_070).contains(&total), "{total}");
    world.habits = Habits::steady(1_000);
    world.run(6_000);
    let peak = calls(&world, 1_000..12_000)
        .map(|call| call.in_flight)
        .max();
    assert_eq!(peak, Some(40));
    for replica in 0..2 {
        let note = world.status(replica).ledger.unwrap().note.unwrap();
        assert!(note.ends_with("40 in flight and 200 a second"), "{note}");
    }
}

#[test]
fn an_unreachable_ledger_stops_admissions_within_a_lease_until_it_is_back() {
    let mut world = busy([BULK, CAP_100], 2, 100);
    world.run(2_000);
    for replica in &mut world.replicas {
        replica.link.no_appends_until = world.agenda.now + ms(20_000);
    }
    world.run(19_000);
    let last = world.referee.calls.last().unwrap().at;
    assert!((at(6_000)..at(2_000) + LEASE).contains(&last), "{last:?}");
    assert_eq!(world.status(0).limit, Limit::Ledger);
    world.run(2_000);
    let used = mean_in_flight(&mut world, 1_000);
    assert!(used >= 85, "{used}");
}

fn assert_few_claims(mut world: World, case: &str) {
    world.habits.handler_millis = 50..=150;
    world.run(2_000);
    let (before, replicas) = (world.ledger.len(), world.replicas.len());
    world.run(2_000);
    let each = (world.ledger.len() - before) as f64 / 2.0 / replicas as f64;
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
        let mut world = world([BULK, limits], replicas, replicas as usize, 100);
        (0..replicas).for_each(|n| world.stages[0].log(p(n)).arrivals = 4);
        world.produce(0, p(0), 50_000);
        assert_few_claims(world, limits);
    }
}
