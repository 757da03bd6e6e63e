//! One tenant's trouble is its own, and the app's is nobody's fault.

use weir_flow::internal::Answer;
use weir_policy::internal::status::{Limit, TenantLimit};
use weir_sim::{Behavior, Resources};

use super::{QUIET, RATE, scenario, with_resources};
use crate::scenario::{ms, plan};

#[test]
fn whatever_the_app_says_to_an_importer_delays_nobody_else() {
    for (answer, limit) in [
        (Answer::Failed("500".into()), Some(TenantLimit::Failing)),
        (Answer::CutOff("reset".into()), Some(TenantLimit::Failing)),
        (Answer::Absent("404".into()), Some(TenantLimit::Failing)),
        (Answer::Busy("429".into(), None), Some(TenantLimit::Busy)),
        (
            Answer::Busy("429".into(), Some(ms(60_000))),
            Some(TenantLimit::Busy),
        ),
        (Answer::Rejected("422".into()), None),
    ] {
        println!("{answer:?}");
        let mut sim = scenario(RATE, "");
        sim.world.app_mut().trouble_tenant(1, Some(answer));
        sim.import(0, 1..2, 20_000);
        sim.run(20_000);
        sim.assert_quiet_are_prompt(2_000..21_000);
        let letters = sim.world.app().outcomes().dead_letters();
        assert!(letters.iter().all(|&letter| sim.tenant_of(letter) == 1));
        if let Some(limit) = limit {
            assert_eq!(sim.furthest_behind(0).limit, limit);
            assert!(sim.delivered_to(1, 12_000..22_000) < 2_500);
        }
        sim.world.app_mut().mend_tenants();
        sim.finish();
    }
}

#[test]
fn a_tenant_that_hangs_keeps_only_its_own_slots() {
    let mut sim = scenario(RATE, "maxInFlight: 200");
    sim.world.app_mut().trouble_tenant(1, None);
    sim.import(0, 1..2, 20_000);
    sim.run(60_000);
    // Those that shared its first batches wait for their deadline.
    sim.assert_quiet_are_prompt(3_000..61_000);
    assert_eq!(sim.furthest_behind(0).limit, TenantLimit::Failing);
}

#[test]
fn a_tenant_that_has_paused_sends_one_batch_at_a_time_on_a_bypass_queue_too() {
    let fields =
        "queues: [{topic: a, bypass: true, batch: {timeout: 50ms}}], tenants: {by: header.tenant}";
    let mut sim = with_resources(plan("g", 10, fields), Resources::DEFAULT);
    (sim.world.app_mut()).trouble_tenant(1, Some(Answer::Busy("429".into(), Some(ms(1_000)))));
    sim.import(0, 1..2, 20_000);
    sim.run(20_000);
    let delivered = sim.delivered_to(1, 12_000..22_000);
    assert!(
        (1..=1_100).contains(&delivered),
        "{delivered} in ten pauses"
    );
}

#[test]
fn retry_after_holds_for_its_tenant() {
    let mut sim = scenario(RATE, "");
    (sim.world.app_mut()).trouble_tenant(1, Some(Answer::Busy("429".into(), Some(ms(20_000)))));
    sim.import(0, 1..2, 2_000);
    sim.run(1_000);
    sim.world.app_mut().mend_tenants();
    sim.run(25_000);
    assert_eq!(sim.delivered_to(1, 3_000..22_000), 0);
    assert!(sim.delivered_to(1, 22_000..28_000) >= 2_000);
}

#[test]
fn many_failing_tenants_delay_nobody_else() {
    let mut sim = scenario(RATE, "");
    for tenant in 1..51 {
        sim.world
            .app_mut()
            .trouble_tenant(tenant, Some(Answer::Failed("500".into())));
    }
    sim.import(0, 1..51, 50_000);
    sim.run(30_000);
    sim.assert_quiet_are_prompt(5_000..31_000);
}

#[test]
fn an_outage_of_the_whole_app_dead_letters_nothing_and_ends_soon_after_it() {
    for answer in [
        Answer::Failed("500".into()),
        Answer::Absent("refused".into()),
        Answer::Busy("503".into(), None),
    ] {
        println!("{answer:?}");
        let mut sim = scenario(RATE, "");
        sim.import(0, 1..2, 5_000);
        sim.run(1_000);
        for tenant in QUIET.chain([1]) {
            sim.world
                .app_mut()
                .trouble_tenant(tenant, Some(answer.clone()));
        }
        sim.run(60_000);
        let limit = sim.status(1).limit;
        assert!(
            matches!(limit, Limit::AppDown | Limit::AppAbsent | Limit::AppBusy),
            "{limit:?}"
        );
        assert!(sim.deliveries(33_000..63_000).count() < 4 * 30 * 5);
        sim.world.app_mut().mend_tenants();
        sim.run(60_000);
        assert!(sim.world.app().outcomes().dead_letters().is_empty());
        sim.assert_quiet_are_prompt(113_000..122_000);
    }
}

#[test]
fn bad_records_are_dead_lettered_and_no_others() {
    let mut sim = scenario(RATE, "");
    sim.world.app_mut().set_behavior(Behavior {
        rejects_every: 501.try_into().ok(),
        ..Behavior::steady(ms(10))
    });
    sim.import(0, 1..3, 10_000);
    sim.finish();
    let letters = sim.world.app().outcomes().dead_letters();
    assert!(letters.len() >= 20 && letters.iter().all(|letter| letter.offset % 501 == 0));
}
