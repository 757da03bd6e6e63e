//! Apps that are flapping or overloaded, and many records that are bad.

use std::collections::BTreeSet;

use weir_flow::Answer;
use weir_policy::status::Limit;

use crate::app::{Item, choking, failed, ms, scripted};
use crate::plans::{ORDERINGS, plan};
use crate::rig::{Rig, p};

const DEAD: &str = "retry: {deadLetterTopic: dead}";
const RECORDS: i64 = 1_000;

fn busy() -> Answer {
    Answer::Busy("503".into(), None)
}

/// So many of a hundred records, at random, and never one of the first batch.
fn is_bad(offset: i64, percent: u8) -> bool {
    offset >= 10 && fastrand::Rng::with_seed(offset as u64).u8(..100) < percent
}

/// A backlog with 200 keys, of which the first records have been delivered.
fn working(ordering: &str, size: u32) -> Rig {
    let batch = format!("size: {size}, timeout: 100ms");
    let mut rig = Rig::new(&batch, &format!("ordering: {ordering}, {DEAD}"));
    rig.produce_keyed(p(0), 10, 200);
    rig.finish(1);
    rig.produce_keyed(p(0), RECORDS as usize - 10, 200);
    rig
}

/// Runs until all is settled, and returns the limits that showed meanwhile.
#[track_caller]
fn limits_until_finished(rig: &mut Rig, seconds: u64) -> Vec<Limit> {
    let mut limits = Vec::new();
    for _ in 0..seconds * 10 {
        rig.run(100);
        limits.push(rig.status().limit);
        if rig.commit(p(0)) == Some(RECORDS) {
            break;
        }
    }
    rig.finish(1);
    limits.dedup();
    limits
}

#[test]
fn however_many_records_are_bad_the_app_is_never_called_down_and_only_those_are_dead_lettered() {
    for percent in [1, 5, 33, 60, 90] {
        for (ordering, size) in [("Key", 100), ("Key", 1), ("None", 100), ("Partition", 100)] {
            let case = format!("{percent}% bad, ordering {ordering}, batches of {size}");
            let mut rig = working(ordering, size);
            rig.app(choking(failed(), move |item| is_bad(item.offset, percent)));
            let limits = limits_until_finished(&mut rig, 10_000);
            assert!(!limits.contains(&Limit::AppDown), "{case}");
            let bad = (0..RECORDS).filter(|&offset| is_bad(offset, percent));
            assert_eq!(rig.dead_offsets(), Vec::from_iter(bad), "{case}");
        }
    }
}

#[test]
fn only_backoffs_delay_the_good_records_of_a_key() {
    // Each key has five records, and a bad one's four backoffs take 3 s.
    for (percent, seconds) in [(5, 10), (33, 15)] {
        let mut rig = working("Key", 100);
        rig.app(choking(failed(), move |item| is_bad(item.offset, percent)));
        rig.finish(seconds);
    }
}

#[test]
fn an_app_that_keeps_going_down_and_coming_back_loses_no_record() {
    for ordering in ORDERINGS {
        for (up, down) in [(500, 1_000), (2_000, 5_000), (1_000, 60_000)] {
            let mut rig = working(ordering, 10);
            let fields = format!("ordering: {ordering}, rate: {{max: 200}}, {DEAD}");
            rig.edit(plan(&["size: 10, timeout: 100ms"], &fields));
            // An outage must fail 20 records to show, so the backlog outlasts the last one.
            rig.produce_keyed(p(0), 5_000, 200);
            rig.app(move |call| match call.millis() % (up + down) < up {
                true => (Answer::Done, ms(10)),
                false => (failed(), ms(10)),
            });
            rig.run(10 * (up + down));
            assert_eq!(
                rig.dead_offsets(),
                [0; 0],
                "{ordering}, {up} ms up, {down} ms down"
            );
            rig.app(scripted(Vec::new()));
            rig.finish(60);
        }
    }
}

#[test]
fn an_app_that_has_room_for_few_batches_is_busy_and_no_record_is_blamed() {
    for ordering in ["Key", "None"] {
        let mut rig = working(ordering, 10);
        let mut ends = Vec::new();
        rig.app(move |call| {
            ends.retain(|&end| end > call.millis());
            if ends.len() >= 3 {
                return (busy(), ms(1));
            }
            ends.push(call.millis() + 50);
            (Answer::Done, ms(50))
        });
        let limits = limits_until_finished(&mut rig, 60);
        assert!(limits.contains(&Limit::AppBusy), "{limits:?}");
        assert!(!limits.contains(&Limit::AppDown), "{limits:?}");
        assert!(rig.items().all(|item| item.attempt == 1) && rig.dead_letters.is_empty());
    }
}

#[test]
fn a_key_that_always_draws_a_busy_answer_is_named_and_holds_no_other_up() {
    let mut rig = Rig::new("size: 2, timeout: 100ms", DEAD);
    rig.app(choking(busy(), |item| item.offset == 0));
    rig.produce(p(0), 2);
    for _ in 0..30 {
        rig.run(1_000);
        rig.produce(p(0), 1);
    }
    assert!(rig.referee.is_settled(p(0), 1));
    let failing = rig.status().failing;
    assert_eq!(
        (failing.len(), &*failing[0].id, &*failing[0].reason),
        (1, "a/0/0", "503")
    );
    assert!(rig.items().all(|item| item.attempt == 1) && rig.dead_letters.is_empty());
    let tries = rig.items().filter(|item| item.offset == 0).count();
    assert!(
        tries < 20 && rig.referee.settled() >= 29,
        "{:?}",
        rig.timeline()
    );
}

#[test]
fn one_busy_answer_pauses_the_replica_briefly_however_long_the_backoff_is() {
    let mut rig = Rig::new(
        "size: 1",
        "ordering: Partition, retry: {backoff: 10m, maxBackoff: 1h}",
    );
    rig.app(scripted(vec![busy(); 10]));
    rig.produce(p(0), 1);
    rig.finish(120);
    let waits = rig
        .calls
        .windows(2)
        .map(|pair| pair[1].millis() - pair[0].millis());
    assert!(waits.eq([
        200, 400, 800, 1_600, 3_200, 6_400, 12_800, 25_600, 30_000, 30_000
    ]));
}

#[test]
fn a_limit_on_the_size_of_a_body_costs_none_of_the_rate_and_is_tried_again_each_minute() {
    let mut rig = Rig::new("size: 100", "rate: {max: 900}");
    rig.app(|call| match call.items.len() {
        ..=45 => (Answer::Done, ms(10)),
        _ => (Answer::TooLarge("413".into()), ms(1)),
    });
    rig.produce(p(0), 130_000);
    rig.run(70_000);
    assert!(
        rig.referee.settled() >= 70 * 890,
        "{}",
        rig.referee.settled()
    );
    let refused = rig.calls.iter().filter(|call| call.items.len() > 45);
    let seconds = BTreeSet::from_iter(refused.map(|call| call.millis() / 1_000));
    assert_eq!(Vec::from_iter(seconds), [0, 60]);

    rig.app(scripted(Vec::new()));
    rig.run(55_000);
    assert!(rig.calls.last().unwrap().items.len() > 45);
}

#[test]
fn after_a_keys_dead_letter_its_next_records_get_every_attempt_but_not_every_backoff() {
    let is_bad = |item: &Item| item.key == Some(0);
    for (max_backoff, letters) in [("30s", 150..=500), ("31s", 5..=20)] {
        let retry = format!("retry: {{deadLetterTopic: dead, maxBackoff: {max_backoff}}}");
        let mut rig = Rig::new("size: 10, timeout: 100ms", &retry);
        rig.app(choking(failed(), is_bad));
        for _ in 0..500 {
            rig.produce_keyed(p(0), 2, 2);
            rig.run(80);
        }
        rig.run(5_000);
        assert!(
            letters.contains(&rig.dead_letters.len()),
            "{}",
            rig.dead_letters.len()
        );
        assert!(rig.dead_letters.iter().all(|letter| letter.attempts == 5));
    }
}

#[test]
fn an_app_that_only_answers_repeats_from_its_cache_loses_no_backlog() {
    let mut rig = working("Key", 10);
    rig.app(choking(failed(), |item| item.offset >= 10));
    rig.run(300_000);
    assert_eq!(rig.dead_offsets(), [0; 0]);
    rig.app(scripted(Vec::new()));
    rig.finish(60);
}

#[test]
fn a_bad_key_backs_off_again_once_an_edit_takes_the_dead_letter_topic_away() {
    let mut rig = Rig::new("size: 1", DEAD);
    rig.app(choking(failed(), |_| true));
    rig.produce_keyed(p(0), 1, 1);
    rig.finish(5);
    rig.edit(plan(&["size: 1"], ""));
    rig.produce_keyed(p(0), 1, 1);
    rig.run(10_000);
    assert!(
        rig.handed(4_000..20_000).count() < 10,
        "{:?}",
        rig.timeline()
    );
}

#[test]
fn the_halves_of_a_batch_that_is_refused_for_itself_wait_as_long_as_the_app_asks() {
    let mut rig = Rig::new("size: 8, timeout: 100ms", DEAD);
    let refusal = Answer::Busy("429".into(), Some(ms(2_000)));
    rig.app(choking(refusal, |item| item.offset == 0));
    rig.produce(p(0), 8);
    for _ in 0..30 {
        rig.run(1_000);
        rig.produce(p(0), 1);
    }
    let tries = rig.calls.iter().filter(|call| call.items[0].offset == 0);
    let tries = Vec::from_iter(tries.map(|call| call.millis()));
    assert!(
        tries.windows(2).all(|pair| pair[1] - pair[0] >= 2_000),
        "{tries:?}"
    );
    assert!(rig.referee.is_settled(p(0), 1));
}
