//! Seeded schedules of faults, and the proof that they notice the loss of each ledger rule.

mod plans;
mod repairs;
mod schedule;

use std::ops::Range;
use std::panic::{RefUnwindSafe, catch_unwind};

use weir_flow::internal::Rule;
use weir_sim::{Behavior, Layout, ViolationKind, World};

use self::plans::Variety;
use self::schedule::Schedule;
use crate::scenario::{ms, plan};

const QUICK_SEEDS: u64 = 16;

/// The search for a seed that needs a rule ends at the first, so it can afford more.
const SEARCHED_SEEDS: u64 = 300;

#[test]
fn any_schedule_keeps_the_cap_the_rate_and_the_order_and_loses_nothing() {
    survive_every_seed(Variety::Plain);
}

#[test]
fn any_schedule_with_a_batch_for_each_group_does_too() {
    survive_every_seed(Variety::GroupBy);
}

#[test]
fn any_schedule_with_a_hold_does_too_and_sends_each_trigger_last() {
    survive_every_seed(Variety::Hold);
}

#[test]
fn any_schedule_with_dead_letters_does_too() {
    survive_every_seed(Variety::DeadLetters);
}

#[test]
fn any_schedule_with_bypass_partition_rates_an_adaptive_rate_and_a_deleted_ledger_does_too() {
    survive_every_seed(Variety::AllLimits);
}

#[test]
fn any_schedule_with_a_job_does_too() {
    survive_every_seed(Variety::Job);
}

#[test]
fn any_schedule_with_a_proxy_keeps_the_cap_and_the_rates() {
    survive_every_seed(Variety::Proxy);
}

#[test]
fn any_schedule_with_tenants_does_too() {
    survive_every_seed(Variety::Tenants);
}

#[test]
fn any_schedule_with_long_retries_a_delay_and_an_expiry_does_too() {
    survive_every_seed(Variety::Time);
}

#[test]
fn any_schedule_with_seeks_and_skips_does_too_and_replays_all_from_the_last_target() {
    let varieties = [
        Variety::GroupBy,
        Variety::Hold,
        Variety::Tenants,
        Variety::Time,
    ];
    survive(|seed| Schedule::play_with_repairs(seed, varieties[seed as usize % varieties.len()]));
}

#[test]
fn any_schedule_with_decoding_and_a_filter_does_too_and_delivers_nothing_rejected() {
    let varieties = [
        Variety::Plain,
        Variety::GroupBy,
        Variety::Hold,
        Variety::DeadLetters,
        Variety::Job,
        Variety::Tenants,
        Variety::Time,
    ];
    survive(|seed| Schedule::play_with_decoding(seed, varieties[seed as usize % varieties.len()]));
}

#[test]
fn a_seed_gives_the_same_run_each_time() {
    for variety in [
        Variety::Hold,
        Variety::DeadLetters,
        Variety::Proxy,
        Variety::Tenants,
    ] {
        let [first, second] = [(); 2].map(|()| Schedule::play(3, variety, None));
        assert!(!first.world().deliveries().is_empty());
        assert!(first.world().deliveries() == second.world().deliveries());
    }
}

fn survive_every_seed(variety: Variety) {
    survive(|seed| Schedule::play(seed, variety, None));
}

fn survive(play: impl Fn(u64) -> Schedule + RefUnwindSafe) {
    let fails = |&seed: &u64| catch_unwind(|| play(seed).recover()).is_err();
    let failed: Vec<_> = seeds(QUICK_SEEDS).filter(fails).collect();
    if let Some(seed) = failed.first() {
        panic!(
            "seeds {failed:?} failed; rerun one with WEIR_SEED={seed} cargo test -p weir-sim any_schedule"
        );
    }
}

#[test]
fn claiming_less_than_is_in_flight_breaks_the_cap() {
    assert_needed(Rule::CoverInFlight);
}

#[test]
fn ignoring_earlier_claims_breaks_the_cap() {
    assert_needed(Rule::YieldToEarlierClaims);
}

#[test]
fn admitting_beyond_a_claim_sent_since_the_grant_breaks_the_cap() {
    assert_needed(Rule::HonourOwnClaims);
}

#[test]
fn a_grant_that_never_lapses_breaks_the_cap() {
    assert_needed(Rule::Lapse);
}

#[test]
fn forgetting_a_claim_before_its_lifetime_ends_breaks_the_cap() {
    assert_needed(Rule::OutliveItsRecords);
}

fn assert_needed(rule: Rule) {
    let overshoots =
        |seed, broken| has_overshot(Schedule::play(seed, Variety::Plain, broken).world());
    let enough = number("WEIR_SEEDS").map_or(1, |_| usize::MAX);
    let caught = seeds(SEARCHED_SEEDS).filter(|&seed| overshoots(seed, Some(rule)));
    let caught: Vec<_> = caught.take(enough).collect();
    println!("{} seeds need {rule:?}: {caught:?}", caught.len());
    assert!(!caught.is_empty(), "no seed needs {rule:?}");
    for seed in caught {
        assert!(!overshoots(seed, None), "seed {seed} fails with every rule");
    }
}

/// A replica claims only what looks free, so random faults seldom make two claims cross.
#[test]
fn of_two_claims_that_cross_the_later_must_yield() {
    let overshoots = |broken: Option<Rule>| {
        let mut world = World::new(1, Behavior::steady(ms(3_000)));
        if let Some(rule) = broken {
            world.break_rule(rule);
        }
        let fields = "queues: [{topic: a}], flowControl: {maxInFlight: 10}";
        let stage = world
            .add_stage(plan("g", 10, fields), Layout::new(2))
            .unwrap();
        for id in world.stage(stage).topics().partitions() {
            world.produce(stage, id, 100).unwrap();
        }
        let first = world.start(stage);
        while world.ledger().records().len() == 0 {
            world.run(ms(1)).unwrap();
        }
        let now = world.now();
        world.ledger_mut().block_appends(first, now + ms(2_000));
        world.run(ms(500)).unwrap();
        world.ledger_mut().block_reads(first, now + ms(2_100));
        world.start(stage);
        world.run(ms(1_600)).unwrap();
        // One fetch brings both claims, so there is no time to back off in between.
        world.fetch_ledger(first);
        world.run(ms(500)).is_err() && has_overshot(&world)
    };
    assert!(overshoots(Some(Rule::YieldToEarlierClaims)));
    assert!(!overshoots(None));
}

fn has_overshot(world: &World) -> bool {
    let mut kinds = world.violations().iter().map(|violation| &violation.kind);
    kinds.any(|kind| matches!(kind, ViolationKind::OverCap { .. }))
}

fn number(variable: &str) -> Option<u64> {
    Some(std::env::var(variable).ok()?.parse().unwrap())
}

fn seeds(by_default: u64) -> Range<u64> {
    let first = number("WEIR_SEED");
    let count = number("WEIR_SEEDS").unwrap_or(first.map_or(by_default, |_| 1));
    let first = first.unwrap_or(0);
    first..first + count
}
