//! Every second record has one key that always fails, and there are more than the buffer holds.

use weir_policy::internal::StagePlan;
use weir_sim::{Behavior, Layout, Resources};

use crate::scenario::{Scenario, ms, p, plan};

const RECORDS: usize = 40_000;

fn planned(fields: &str) -> StagePlan {
    let fields = format!(
        "queues: [{{topic: a, batch: {{size: 50, timeout: 10ms, maxBytes: 64Ki}}}}], {fields}"
    );
    plan("g", 30, &fields)
}

fn scenario(fields: &str, disk_bytes: u64) -> Scenario {
    let layout = Layout {
        keys: 2.try_into().unwrap(),
        ..Layout::new(1)
    };
    let resources = Resources {
        buffer_bytes: 2 << 20,
        disk_bytes,
        ..Resources::DEFAULT
    };
    let mut sim = Scenario::with_resources(planned(fields), layout, 1, resources);
    sim.world.app_mut().set_behavior(Behavior {
        fails_key: Some(0),
        ..Behavior::steady(ms(2))
    });
    sim.produce(p(0), RECORDS);
    sim.run(20_000);
    sim
}

fn recover(mut sim: Scenario) {
    sim.world.app_mut().set_behavior(Behavior::steady(ms(2)));
    sim.run(60_000);
    assert!(sim.is_caught_up());
    assert_eq!(sim.status(0).buffered_bytes, 0);
}

#[test]
fn the_other_key_goes_on_and_the_stuck_one_follows_in_order() {
    for fields in [
        "",
        "retry: {deadLetterTopic: d}",
        "tenants: {by: header.tenant}",
    ] {
        let sim = scenario(fields, 1 << 30);
        assert_eq!(sim.world.app().outcomes().done(), RECORDS / 2, "{fields}");
        let parking = sim.status(0).parking.unwrap();
        assert_eq!((parking.keys, parking.full), (1, vec![]), "{fields}");
        recover(sim);
    }
}

#[test]
fn a_next_owner_loses_none_of_what_was_parked() {
    for fields in ["", "tenants: {by: header.tenant}"] {
        let mut sim = scenario(fields, 1 << 30);
        sim.world.crash(sim.replicas[0]);
        sim.replicas[0] = sim.world.restart(sim.replicas[0]);
        recover(sim);
    }
}

#[test]
fn beyond_the_disk_they_take_memory_and_the_status_says_so() {
    let sim = scenario("", 256 << 10);
    assert!(sim.world.app().outcomes().done() < RECORDS / 2);
    let full = sim.status(0).parking.unwrap().full;
    assert!(full[0].contains("raise --hold-disk-mib"), "{full:?}");
    recover(sim);
}

#[test]
fn tenants_that_wait_for_room_do_not_keep_back_the_keys_of_those_that_have_it() {
    let fields = "queues: [{topic: a, batch: {size: 10, timeout: 10ms, maxBytes: 300}}],
                  tenants: {by: header.tenant}, retry: {backoff: 1s, maxBackoff: 2s}";
    let layout = Layout {
        keys: 3.try_into().unwrap(),
        ..Layout::new(1)
    };
    // With room for 16 tenants.
    let resources = Resources {
        buffer_bytes: 128 << 10,
        ..Resources::DEFAULT
    };
    let mut sim = Scenario::with_resources(plan("g", 30, fields), layout, 1, resources);
    sim.world.app_mut().set_behavior(Behavior {
        fails_key: Some(0),
        ..Behavior::steady(ms(2))
    });
    for tenants in [0..20, 100..140] {
        sim.world.set_tenants(sim.stage, p(0), tenants).unwrap();
        sim.produce(p(0), 2_000);
        sim.run(10_000);
    }
    assert!(sim.status(0).parking.unwrap().keys >= 16);
    recover(sim);
}

#[test]
fn a_key_whose_turn_came_while_its_tenant_was_suspended_goes_on_afterwards() {
    let with = |suspend: bool| {
        format!("tenants: {{by: header.tenant, overrides: [{{name: '0', suspend: {suspend}}}]}}")
    };
    let mut sim = scenario(&with(false), 1 << 30);
    sim.world.app_mut().set_behavior(Behavior::steady(ms(100)));
    sim.run(35_050);
    assert_eq!(sim.status(0).in_flight, 50);
    for suspend in [true, false] {
        sim.world.edit(sim.stage, planned(&with(suspend)), ms(0));
        sim.run(1_000);
    }
    recover(sim);
}
