//! A claim must outlive its records' work downstream, in cases too narrow for random faults.

use super::agenda::News;
use super::app::Habits;
use super::broker::Stage;
use super::world::World;
use super::{at, ms, plan};
use weir_flow::internal::PartitionId;

/// One replica with the only slot. The app takes 18 s, and so do the services after it.
fn world(timeout_seconds: u64) -> World {
    let fields =
        "queues: [{topic: a, batch: {timeout: 10ms}}], flowControl: {maxInFlight: 1, completion:
        {topics: [done], recordId: header.id, eventId: header.id, timeout: 20s, onTimeout: Retry}}";
    let stage = Stage::new(plan("g", timeout_seconds, fields), 1);
    let mut world = World::new(1, vec![stage], 1, Habits::steady(18_000));
    world.run(1_500);
    world
}

fn produce(world: &mut World) {
    world.produce(
        0,
        PartitionId {
            queue: 0,
            partition: 0,
        },
        1,
    );
}

fn edit_timeout(world: &mut World, seconds: u64) {
    world.stages[0].plan.message_timeout = ms(seconds * 1_000);
    world.agenda.tell(0, News::Edit);
}

/// Kills replica 0. Its successor must get the slot, but only once it is free.
fn crash_and_take_over(world: &mut World) {
    world.crash(0);
    world.join(0);
    world.run(90_000);
    assert!(world.referee.calls.iter().any(|call| call.replica == 1));
}

#[test]
fn a_lowered_timeout_leaves_a_record_that_is_out_its_time_to_complete() {
    let mut world = world(20);
    produce(&mut world);
    world.run(1_000);
    edit_timeout(&mut world, 3);
    world.run(100);
    crash_and_take_over(&mut world);
}

#[test]
fn a_raised_timeout_admits_nothing_until_a_claim_covers_it() {
    let mut world = world(3);
    world.replicas[0].link.no_appends_until = at(1_000_000);
    edit_timeout(&mut world, 20);
    produce(&mut world);
    world.run(1_000);
    crash_and_take_over(&mut world);
}

#[test]
fn an_extension_leaves_time_to_complete_while_the_ledger_is_unreachable() {
    let mut world = world(3);
    produce(&mut world);
    world.run(1_000);
    world.replicas[0].link.no_appends_until = at(1_000_000);
    let (_, batch) = *world.referee.at_app.keys().next().unwrap();
    world.agenda.tell(0, News::Extend(batch));
    world.run(17_000);
    crash_and_take_over(&mut world);
}
