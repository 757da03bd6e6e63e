//! Seeded schedules of faults, and the proof that they notice the loss of each ledger rule.

use std::ops::Range;
use std::panic::catch_unwind;

use fastrand::Rng;
use weir_policy::internal::StagePlan;

use super::agenda::{Event, News};
use super::app::Habits;
use super::broker::Stage;
use super::world::World;
use super::{ms, plan};
use weir_flow::internal::Rule;

const QUICK_SEEDS: u64 = 16;

/// The search for a seed that needs a rule ends at the first, so it can afford more.
const SEARCHED_SEEDS: u64 = 60;

const FAULTS: usize = 20;

#[test]
fn any_schedule_keeps_the_cap_the_rate_and_the_order_and_loses_nothing() {
    survive_every_seed(Grouping::None);
}

#[test]
fn any_schedule_with_a_batch_for_each_group_does_too() {
    survive_every_seed(Grouping::Batches);
}

#[test]
fn any_schedule_with_a_hold_does_too_and_sends_each_trigger_last() {
    survive_every_seed(Grouping::Hold);
}

#[derive(Clone, Copy)]
enum Grouping {
    None,
    Batches,
    Hold,
}

fn survive_every_seed(grouping: Grouping) {
    let fails = |&seed: &u64| catch_unwind(|| recover(suffer(seed, grouping, None))).is_err();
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
    let overshoots = |seed, broken| {
        suffer(seed, Grouping::None, broken)
            .referee
            .overshoot
            .is_some()
    };
    let enough = number("WEIR_SEEDS").map_or(1, |_| usize::MAX);
    let caught = seeds(SEARCHED_SEEDS).filter(|&seed| overshoots(seed, Some(rule)));
    let caught: Vec<_> = caught.take(enough).collect();
    println!("{} seeds need {rule:?}: {caught:?}", caught.len());
    assert!(!caught.is_empty(), "no seed needs {rule:?}");
    for seed in caught {
        assert!(!overshoots(seed, None), "seed {seed} fails with every rule");
    }
}

fn number(variable: &str) -> Option<u64> {
    Some(std::env::var(variable).ok()?.parse().unwrap())
}

fn seeds(by_default: u64) -> Range<u64> {
    let all = 0..number("WEIR_SEEDS").unwrap_or(by_default);
    number("WEIR_SEED").map_or(all, |seed| seed..seed + 1)
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Plays a seed's faults, up to the first breach of the cap.
fn suffer(seed: u64, grouping: Grouping, broken: Option<Rule>) -> World {
    let rng = &mut Rng::with_seed(seed);
    let shapes: Vec<_> = (0..pick(rng, &[1, 1, 2]))
        .map(|_| (rng.u64(..), grouping))
        .collect();
    let stage = |(index, &shape)| Stage {
        keys: pick(rng, &[3, 50, i64::MAX]),
        ..Stage::new(any_plan(index, shape, rng), 4)
    };
    let stages = shapes.iter().enumerate().map(stage).collect();
    let habits = Habits {
        handler_millis: 20..=pick(rng, &[200, 1_500, 9_000]),
        fails: pick(rng, &[0, 5]),
        is_silent: pick(rng, &[0, 3]),
        defers: pick(rng, &[0, 10]),
    };
    let mut world = World::lacking(
        broken,
        seed,
        stages,
        rng.usize(2..=4) / shapes.len(),
        habits,
    );
    for replica in &mut world.replicas {
        replica.link.delay = pick(rng, &[5, 50, 1_000]);
    }
    for _ in 0..FAULTS {
        for stage in 0..shapes.len() {
            let ids: Vec<_> = world.stages[stage].logs.keys().copied().collect();
            world.stages[stage].log(pick(rng, &ids)).arrivals = pick(rng, &[0, 0, 3]);
        }
        for _ in 0..3 {
            let stage = rng.usize(..shapes.len());
            let id = *rng.choice(world.stages[stage].logs.keys()).unwrap();
            world.produce(stage, id, pick(rng, &[1, 30, 100]));
            world.advance(rng.u64(..1_500));
        }
        if world.referee.overshoot.is_some() {
            break;
        }
        strike(&mut world, &shapes, rng);
    }
    world
}

fn strike(world: &mut World, shapes: &[(u64, Grouping)], rng: &mut Rng) {
    let (running, now) = (world.running(), world.agenda.now);
    let stage = rng.usize(..shapes.len());
    if running.len() < 2 {
        return world.join(stage);
    }
    let victim = pick(rng, &running);
    let millis = pick(rng, &[300, 3_000, 8_000, 25_000]);
    match rng.u8(..14) {
        0 => world.crash(victim),
        1 => world.freeze(victim, millis),
        2 => world.stop(victim, pick(rng, &[100, 30_000])),
        3 | 4 => world.join(stage),
        5 => world.stages[stage].rebalance(rng.usize(..4), &mut world.agenda),
        6 => world.replicas[victim].link.delay = pick(rng, &[5, 200, 2_000]),
        7 => world.replicas[victim].link.no_reads_until = now + ms(millis),
        8 => world.replicas[victim].link.no_appends_until = now + ms(millis),
        9 => {
            for replica in &mut world.replicas {
                replica.link.no_appends_until = now + ms(millis / 3);
                replica.link.no_reads_until = now + ms(millis / 3);
            }
        }
        10 | 11 => {
            let link = &mut world.replicas[victim].link;
            link.no_appends_until = now + ms(millis * 2);
            link.no_reads_until = link.no_appends_until;
        }
        12 => {
            world.stages[stage].plan = any_plan(stage, shapes[stage], rng);
            for index in running {
                let edit = Event::Tell(index, News::Edit);
                world.agenda.after(ms(rng.u64(..2_000)), edit);
            }
        }
        _ => {
            // A copy of an old claim is what a producer's retry leaves.
            let old = rng.choice(&world.ledger).map(|(bytes, _)| bytes.clone());
            let old = old.unwrap_or_default();
            world.append(old[..old.len() / 2].to_vec());
            world.append(old);
        }
    }
}

/// Ends the faults, after which every record must be done and committed.
fn recover(mut world: World) {
    world.habits = Habits::steady(10);
    for replica in &mut world.replicas {
        replica.link.delay = 5;
    }
    for stage in 0..world.stages.len() {
        world.join(stage);
        for log in world.stages[stage].logs.values_mut() {
            log.arrivals = 0;
        }
    }
    for _ in 0..300 {
        world.run(1_000);
        let mut logs = world.stages.iter().flat_map(|stage| stage.logs.values());
        if logs.all(|log| log.resume().map_or(0, |at| at.offset) == log.end()) {
            return;
        }
    }
    let reasons = world.running().into_iter().map(|i| world.status(i).reason);
    panic!("no progress: {:#?}", reasons.collect::<Vec<_>>());
}

/// `shape` decides what a running engine cannot change, and `rng` the rest.
fn any_plan(stage: usize, (shape, grouping): (u64, Grouping), rng: &mut Rng) -> StagePlan {
    let shape = &mut Rng::with_seed(shape);
    let ordering = pick(shape, &["Key", "Key", "Partition", "None"]);
    let completion = "completion: {topics: [done], recordId: header.id, eventId: header.id,
                                   timeout: 8s, onTimeout: Retry},";
    let completion = pick(shape, &["", "", completion]);
    let urgent = pick(shape, &["", ", {topic: b, priority: 1}"]);
    let cap = pick(rng, &[3, 12, 40]);
    let (group_by, hold) = match grouping {
        Grouping::None => ("", ""),
        Grouping::Batches => ("groupBy: header.to", ""),
        Grouping::Hold => (
            "",
            "hold: {trigger: {field: header.end, equals: 'true'}, groupBy: key, maxAge: 9s}",
        ),
    };
    let fields = format!(
        "queues: [{{topic: a, minShare: {}, batch: {{size: {}, timeout: 100ms, {group_by}}}, {hold}}}{urgent}],
         flowControl: {{{completion} ledgerTopic: budget, maxInFlight: {cap}, resumeThreshold: {}}},
         ordering: {ordering}, sharing: {}, retry: {{backoff: 50ms, maxBackoff: 1s}}, {}",
        pick(rng, &[0, 20]),
        pick(rng, &[1, 3, 10]).min(cap),
        rng.u32(..cap),
        pick(rng, &["Lag", "LiveFirst"]),
        pick(rng, &["", "rate: {max: 25}", "rate: {max: 100}"]),
    );
    plan(&format!("g{stage}"), pick(rng, &[3, 10, 15]), &fields)
}

/// A replica claims only what looks free, so random faults seldom make two claims cross.
#[test]
fn of_two_claims_that_cross_the_later_must_yield() {
    let overshoots = |broken| {
        let fields = "queues: [{topic: a}], flowControl: {maxInFlight: 10}";
        let stage = Stage::new(plan("g", 10, fields), 2);
        let ids: Vec<_> = stage.logs.keys().copied().collect();
        let mut world = World::lacking(broken, 1, vec![stage], 1, Habits::steady(3_000));
        ids.into_iter().for_each(|id| world.produce(0, id, 100));
        while world.ledger.is_empty() {
            world.advance(1);
        }
        world.replicas[0].link.no_appends_until = world.agenda.now + ms(2_000);
        world.advance(500);
        world.replicas[0].link.no_reads_until = world.agenda.now + ms(1_600);
        world.join(0);
        world.advance(1_600);
        // One fetch brings both claims, so there is no time to back off in between.
        world.agenda.tell(0, News::Ledger(world.ledger.len()));
        world.advance(500);
        world.referee.overshoot.is_some()
    };
    assert!(overshoots(Some(Rule::YieldToEarlierClaims)));
    assert!(!overshoots(None));
}
