//! Batches that the app takes now and answers later.

use weir_flow::{Answer, BatchId, LEASE, Time};

use crate::app::{ms, scripted, silent};
use crate::plans::{in_both_scopes, with_ledger};
use crate::rig::{Rig, p};

/// A second into a deferred batch that fills the cap, with another one waiting.
fn deferred() -> (Rig, BatchId) {
    let mut rig = Rig::new("size: 10", "flowControl: {maxInFlight: 10}");
    rig.app(silent);
    rig.produce(p(0), 20);
    rig.run(1_000);
    let id = rig.calls[0].id;
    rig.engine.handle_deferral(id);
    (rig, id)
}

fn extend(rig: &mut Rig, id: BatchId, millis: u64) -> Option<u64> {
    let deadline = rig.engine.extend_deadline(id, ms(millis), rig.now)?;
    Some(deadline.since(Time::ZERO).as_millis() as u64)
}

#[test]
fn a_deferred_batch_stays_in_flight_until_its_answer() {
    in_both_scopes(|| {
        let (mut rig, id) = deferred();
        rig.run(20_000);
        assert_eq!((rig.calls.len(), rig.status().in_flight), (1, 10));
        rig.answer(id, Answer::Done);
        rig.run(0);
        assert_eq!((rig.calls.len(), rig.commit(p(0))), (2, Some(10)));
    });
}

#[test]
fn an_extension_is_at_most_the_message_timeout_and_never_shortens() {
    in_both_scopes(|| {
        let (mut rig, id) = deferred();
        rig.run(19_000);
        assert_eq!(extend(&mut rig, id, 15_000), Some(35_000));
        assert_eq!(extend(&mut rig, id, 1), Some(35_000));
        assert_eq!(extend(&mut rig, id, 600_000), Some(50_000));
        rig.run(29_999);
        assert_eq!(rig.abandoned, [0; 0]);
        rig.run(1);
        assert_eq!(rig.abandoned, [id]);
        assert_eq!(extend(&mut rig, id, 15_000), None);
    });
}

#[test]
fn an_extension_ends_with_the_lifetime_of_the_last_confirmed_claim() {
    with_ledger(|| {
        let (mut rig, id) = deferred();
        rig.ledger_works = false;
        rig.run(19_000);
        let horizon = 1_000 + 30_000 + LEASE.as_millis() as u64;
        let deadline = extend(&mut rig, id, 30_000).unwrap();
        assert!(
            (horizon - 1_000..=horizon).contains(&deadline),
            "{deadline}"
        );
    });
}

#[test]
fn there_is_no_extension_during_a_handover() {
    let (mut rig, id) = deferred();
    rig.run(19_000);
    rig.revoke(p(0));
    assert_eq!(extend(&mut rig, id, 30_000), Some(30_000));
}

#[test]
fn a_deferred_probe_shows_that_an_absent_app_is_back() {
    let mut rig = Rig::new("size: 1", "flowControl: {maxInFlight: 5}");
    rig.app(scripted(vec![Answer::Absent("refused".into())]));
    rig.produce(p(0), 1);
    rig.run(0);
    rig.app(silent);
    rig.produce(p(0), 10);
    rig.run(3_000);
    assert_eq!(rig.status().in_flight, 1);
    rig.engine.handle_deferral(rig.calls[1].id);
    rig.run(0);
    assert_eq!(rig.status().in_flight, 5);
}
