//! How much of the cap crashes take, where a claim lives for ten minutes.

use weir_sim::{Behavior, Layout, ViolationKind};

use crate::scenario::{Scenario, at, ms, plan};

fn scenario(flow_control: &str, replicas: usize) -> Scenario {
    let fields = format!(
        "queues: [{{topic: a, batch: {{size: 10, timeout: 100ms}}}}],
         flowControl: {{maxInFlight: 100, resumeThreshold: 90, {flow_control}}}"
    );
    Scenario::new(plan("g", 600, &fields), Layout::new(4), replicas, 1_000)
}

fn crash_and_restart(sim: &mut Scenario, replica: usize) {
    sim.world.crash(sim.replicas[replica]);
    sim.run(500);
    sim.replicas[replica] = sim.world.restart(sim.replicas[replica]);
}

#[test]
fn the_only_replica_is_killed_while_idle_and_its_successor_has_most_of_the_cap() {
    let mut sim = scenario("", 1);
    sim.produce_everywhere(200);
    sim.run(20_000);
    assert!(sim.is_caught_up());
    crash_and_restart(&mut sim, 0);
    sim.produce_everywhere(10_000);
    sim.run(8_000);
    let used = sim.mean_in_flight(1_500);
    assert!(used >= 85, "{used}");
}

#[test]
fn a_crash_loop_leaves_the_healthy_pod_its_part_of_the_cap() {
    let mut sim = scenario("", 2);
    sim.produce_everywhere(10_000);
    for _ in 0..8 {
        sim.run(15_000);
        crash_and_restart(&mut sim, 1);
    }
    sim.run(20_000);
    let end = sim.millis();
    let each_second = sim.delivered_by(0, end - 10_000..end) / 10;
    assert!(each_second >= 40, "{each_second}");
}

fn reclaiming(stops_on_close: bool) -> Scenario {
    let mut sim = scenario("reclaimAfter: 10s", 2);
    sim.world.app_mut().set_behavior(Behavior {
        stops_on_close,
        ..Behavior::steady(ms(300_000))
    });
    sim.run(2_000);
    sim.produce_everywhere(10_000);
    sim.run(28_000);
    assert_eq!(sim.delivered(0..30_000), 100);
    assert!(sim.delivered_by(0, 0..30_000) > 0);
    sim
}

#[test]
fn with_reclaim_after_the_slots_of_a_replica_that_is_killed_or_cut_off_return_after_that() {
    let faults: [fn(&mut Scenario); 2] = [
        |sim| sim.world.crash(sim.replicas[0]),
        |sim| {
            sim.world
                .ledger_mut()
                .block_appends(sim.replicas[0], at(600_000))
        },
    ];
    for fault in faults {
        let mut sim = reclaiming(true);
        fault(&mut sim);
        sim.run(11_000);
        assert_eq!(sim.delivered_by(1, 0..41_000), 100);

        // The cap rests on the app's part of the bargain.
        let mut sim = reclaiming(false);
        fault(&mut sim);
        let violation = sim.world.run(ms(11_000)).unwrap_err();
        assert!(
            matches!(
                violation.kind,
                ViolationKind::OverCap { .. } | ViolationKind::KeyInTwoBatches { .. }
            ),
            "{violation}"
        );
    }
}
