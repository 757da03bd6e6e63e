//! Handovers, commits, dead letters and jobs, in cases with known answers.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use weir_policy::internal::{Moment, Run};
use weir_sim::{Behavior, Layout};

use crate::scenario::{Scenario, ms, p, plan};

const QUEUE: &str = "queues: [{topic: a, batch: {size: 5, timeout: 50ms}}]";

/// Four partitions of 20 keys, and an app that takes up to half a second.
fn keyed(fields: &str, replicas: usize) -> Scenario {
    let layout = Layout {
        keys: NonZeroU32::new(20).unwrap(),
        ..Layout::new(4)
    };
    let mut sim = Scenario::new(
        plan("g", 10, &format!("{QUEUE}, {fields}")),
        layout,
        replicas,
        0,
    );
    sim.world.app_mut().set_behavior(uneven());
    sim
}

fn uneven() -> Behavior {
    Behavior {
        handler_time: ms(10)..=ms(500),
        ..Behavior::steady(ms(0))
    }
}

/// Replaces each replica in turn, and lets the new one join first.
fn roll(sim: &mut Scenario) {
    for old in sim.world.running() {
        sim.start();
        sim.run(2_000);
        sim.world.stop(old, ms(30_000));
        sim.run(2_000);
    }
}

#[test]
fn a_rollout_under_load_repeats_nothing() {
    let mut sim = keyed("rate: {max: 100}", 3);
    sim.produce_everywhere(500);
    roll(&mut sim);
    assert!(!sim.is_caught_up());
    sim.run(30_000);
    assert!(sim.is_caught_up());
    assert_eq!(sim.delivered(0..sim.millis()), 2_000);
}

#[test]
fn a_handover_that_cannot_commit_goes_ahead_and_only_repeats_records() {
    let mut sim = keyed("rate: {max: 100}", 1);
    sim.produce_everywhere(500);
    sim.run(2_000);
    sim.world.fail_coordinator(sim.stage, ms(9_000));
    sim.run(1_000);
    sim.world.stop(sim.replicas[0], ms(30_000));
    sim.run(6_000);
    assert_eq!(sim.world.running(), []);
    sim.start();
    sim.run(40_000);
    assert!(sim.is_caught_up());
    let repeats = sim.delivered(0..sim.millis()) - 2_000;
    assert!((50..=200).contains(&repeats), "{repeats}");
}

#[test]
fn an_edit_that_needs_a_new_engine_repeats_nothing() {
    let mut sim = keyed("rate: {max: 100}", 2);
    sim.produce_everywhere(250);
    sim.run(3_000);
    let unordered = plan("g", 10, &format!("{QUEUE}, ordering: None"));
    sim.world.edit(sim.stage, unordered, ms(1_000));
    sim.run(20_000);
    let running = sim.world.running();
    assert!(running.iter().map(|replica| replica.number()).eq([2, 3]));
    assert!(sim.is_caught_up());
    assert_eq!(sim.delivered(0..sim.millis()), 1_000);
}

#[test]
fn exactly_the_bad_records_become_dead_letters_and_no_commit_passes_a_refused_one() {
    let mut sim = keyed(
        "retry: {backoff: 50ms, maxBackoff: 1s, deadLetterTopic: dead}",
        2,
    );
    sim.world.app_mut().set_behavior(Behavior {
        rejects_every: NonZeroU32::new(37),
        ..uneven()
    });
    sim.world.refuse_dead_letters(ms(12_000));
    sim.produce_everywhere(200);
    roll(&mut sim);
    assert_eq!(
        sim.world.stage(sim.stage).consumer_group().committed(p(0)),
        Some(0)
    );
    sim.run(60_000);
    assert!(sim.is_caught_up());

    let outcomes = sim.world.app().outcomes();
    let letters = outcomes.dead_letters().iter();
    let letters: Vec<_> = letters
        .map(|record| (record.partition, record.offset))
        .collect();
    let bad = (0..4).flat_map(|partition| {
        (0..200)
            .step_by(37)
            .map(move |offset| (p(partition), offset))
    });
    assert_eq!(letters, Vec::from_iter(bad));
    assert_eq!(outcomes.done(), 800 - letters.len());
}

#[test]
fn a_jobs_clients_deliver_exactly_its_range_through_a_crash_and_then_exit() {
    let live = plan("g", 10, &format!("{QUEUE}, rate: {{max: 20}}"));
    let run = Run::between(Moment::Ago(ms(25_000)), Moment::Ago(ms(5_000)));
    let mut sim = Scenario::new(run.plan(&live).unwrap(), Layout::new(2), 0, 100);
    for _ in 0..3 {
        sim.produce_everywhere(50);
        sim.run(10_000);
    }
    // The range's end is a time after the last record, so it is where the log ends now.
    (0..2).for_each(|_| sim.start());
    sim.run(2_000);
    sim.produce_everywhere(50);
    sim.world.crash(sim.replicas[0]);
    sim.start();
    sim.run(40_000);
    assert_eq!(sim.world.running(), []);

    let records = sim
        .world
        .deliveries()
        .iter()
        .flat_map(|delivery| &delivery.records);
    let delivered: BTreeSet<_> = records
        .map(|record| (record.partition, record.offset))
        .collect();
    let range = (0..2).flat_map(|partition| (50..150).map(move |offset| (p(partition), offset)));
    assert_eq!(delivered, range.collect());
}
