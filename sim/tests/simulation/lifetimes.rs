//! A claim must outlive its records' work downstream, in cases too narrow for random faults.

use weir_sim::Layout;

use crate::scenario::{Scenario, at, ms, p, plan};

/// One replica with the only slot. The app takes 18 s, and so do the services after it.
fn scenario(timeout_seconds: u64) -> Scenario {
    let fields =
        "queues: [{topic: a, batch: {timeout: 10ms}}], flowControl: {maxInFlight: 1, completion:
        {topics: [done], recordId: header.id, eventId: header.id, timeout: 20s, onTimeout: Retry}}";
    let mut sim = Scenario::new(
        plan("g", timeout_seconds, fields),
        Layout::new(1),
        1,
        18_000,
    );
    sim.run(1_500);
    sim
}

fn edit_timeout(sim: &mut Scenario, seconds: u64) {
    let mut plan = sim.world.stage(sim.stage).plan().clone();
    plan.message_timeout = ms(seconds * 1_000);
    sim.world.edit(sim.stage, plan, ms(0));
}

fn block_claims(sim: &mut Scenario) {
    sim.world
        .ledger_mut()
        .block_appends(sim.replicas[0], at(1_000_000));
}

/// Kills the replica. Its successor must get the slot, but only once it is free.
fn crash_and_take_over(sim: &mut Scenario) {
    sim.world.crash(sim.replicas[0]);
    sim.start();
    sim.run(90_000);
    assert!(sim.delivered_by(1, 0..sim.millis()) > 0);
}

#[test]
fn a_lowered_timeout_leaves_a_record_that_is_out_its_time_to_complete() {
    let mut sim = scenario(20);
    sim.produce(p(0), 1);
    sim.run(1_000);
    edit_timeout(&mut sim, 3);
    sim.run(100);
    crash_and_take_over(&mut sim);
}

#[test]
fn a_raised_timeout_admits_nothing_until_a_claim_covers_it() {
    let mut sim = scenario(3);
    block_claims(&mut sim);
    edit_timeout(&mut sim, 20);
    sim.produce(p(0), 1);
    sim.run(1_000);
    crash_and_take_over(&mut sim);
}

#[test]
fn an_extension_leaves_time_to_complete_while_the_ledger_is_unreachable() {
    let mut sim = scenario(3);
    sim.produce(p(0), 1);
    sim.run(1_000);
    block_claims(&mut sim);
    assert_eq!(sim.world.app().records_in_flight(sim.world.now()), 1);
    sim.world.ask_for_more_time(sim.replicas[0]);
    sim.run(17_000);
    crash_and_take_over(&mut sim);
}
