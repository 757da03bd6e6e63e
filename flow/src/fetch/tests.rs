//! A fetcher and an engine, against a model of brokers on a virtual clock.

mod brokers;
mod rig;

use std::time::Duration;

use weir_policy::internal::status::Limit;

use self::brokers::{Brokers, RECORD_BYTES, p};
use self::rig::{BUFFER, Rig};
use crate::backlog::Checkpoint;

const SECOND: Duration = Duration::from_secs(1);

/// So many partitions, each with so many batches of so many records.
fn backlog(partitions: i32, batches: u32, records: u32) -> Brokers {
    let mut brokers = Brokers::new(partitions, 1);
    for partition in 0..partitions {
        (0..batches).for_each(|_| brokers.append(partition, records));
    }
    brokers
}

#[test]
fn whatever_the_brokers_do_each_record_comes_once_in_order_and_within_the_memory() {
    for seed in 0..std::env::var("WEIR_SEEDS").map_or(25, |seeds| seeds.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let partitions = random.choice([1, 5, 40, 200]).unwrap();
        let mut brokers = Brokers::new(partitions, 3);
        brokers.open_bytes = random.choice([0, 50_000, 400_000]).unwrap();
        brokers.has_sessions = random.bool();
        brokers.failure_rate = 0.1;
        let largest = random.choice([3, 60, 400]).unwrap();
        let mut rig = Rig::new(brokers, random.choice([None, Some(3000)]).unwrap(), seed);
        for _ in 0..60 {
            let partition = random.i32(0..partitions);
            match random.u8(..10) {
                0 => rig.brokers.elect(partition, random.i32(0..3), i64::MAX),
                1 => rig.brokers.redirect(partition, random.i32(0..3)),
                2 => rig.brokers.forget_sessions(),
                3 => (0..partitions)
                    .for_each(|each| rig.brokers.append(each, random.u32(1..=largest) / 8 + 1)),
                _ => (0..random.u8(..9))
                    .for_each(|_| rig.brokers.append(partition, random.u32(1..=largest))),
            }
            rig.run(Duration::from_millis(random.u64(..300)));
        }
        rig.run_until_drained();
        assert_eq!(rig.truncations, [], "seed {seed}");
    }
}

#[test]
fn an_idle_replica_asks_once_in_two_seconds_and_lists_no_partition() {
    let mut rig = Rig::new(backlog(500, 0, 0), None, 0);
    rig.run(10 * SECOND);
    let before = (rig.brokers.requests, rig.brokers.partitions_listed);
    rig.run(60 * SECOND);
    assert!(
        rig.brokers.requests - before.0 <= 30,
        "{}",
        rig.brokers.requests - before.0
    );
    assert_eq!(rig.brokers.partitions_listed, before.1);
    assert_eq!(rig.fetcher.watched_log(p(7)), Some(0..0));

    rig.brokers.append(7, 1);
    rig.run(Duration::from_millis(5));
    assert_eq!(rig.delivered(), 1);
}

#[test]
fn a_backlog_does_not_wait_for_the_long_poll_of_its_neighbours() {
    let mut rig = Rig::new(backlog(32, 0, 0), None, 0);
    rig.run(10 * SECOND);
    (0..60).for_each(|_| rig.brokers.append(3, 50));
    rig.run(Duration::from_millis(400));
    assert_eq!(rig.delivered(), 3_000);

    // Nor does a record that comes just after it has caught up.
    rig.brokers.append(3, 1);
    rig.run(Duration::from_millis(5));
    assert_eq!(rig.delivered(), 3_001);
}

#[test]
fn throttled_it_fetches_each_byte_once_while_a_batch_of_each_partition_fits() {
    for (partitions, records) in [(2, 2..40), (8, 50..110), (60, 10..16)] {
        let mut random = fastrand::Rng::with_seed(1);
        let mut brokers = Brokers::new(partitions, 1);
        for partition in (0..partitions).cycle().take(60_000 / records.end as usize) {
            brokers.append(partition, random.u32(records.clone()));
        }
        let mut rig = Rig::new(brokers, Some(400), 0);
        rig.run_until_drained();
        let delivered = rig.delivered() * u64::from(RECORD_BYTES);
        let fetched = rig.brokers.bytes_sent;
        assert!(
            fetched < delivered * 11 / 10,
            "{partitions} partitions: {fetched} for {delivered}"
        );
    }
}

#[test]
fn partitions_that_wait_for_memory_all_get_their_turn_and_none_is_called_stalled() {
    let mut rig = Rig::new(backlog(100, 4, 100), Some(200), 0);
    for _ in 0..120 {
        rig.run(SECOND);
        assert_ne!(rig.status().limit, Limit::Stalled);
        assert!(rig.status().partitions.iter().all(|each| !each.stalled));
    }
    assert!((0..100).all(|partition| rig.next_offset(partition) > 0));
    assert!(rig.delivered() > 23_000, "{}", rig.delivered());
    let spare = rig.brokers.bytes_sent - rig.delivered() * u64::from(RECORD_BYTES);
    assert!(spare < 120 * BUFFER / 4, "{spare}");
}

#[test]
fn the_partition_with_the_lag_does_not_stand_in_line_behind_those_with_little() {
    let mut brokers = backlog(200, 1, 40);
    (0..2000).for_each(|_| brokers.append(0, 40));
    let mut rig = Rig::new(brokers, Some(1000), 0);
    rig.run(20 * SECOND);
    assert!(rig.next_offset(0) > 14_000, "{}", rig.next_offset(0));
}

#[test]
fn a_truncation_below_what_was_fetched_is_found_however_the_log_has_grown_since() {
    let mut rig = Rig::new(backlog(1, 7, 50), Some(10), 0);
    rig.run(2 * SECOND);
    rig.brokers.elect(0, 0, 50);
    rig.brokers.append(0, 400);
    rig.run(15 * SECOND);
    assert_eq!(rig.truncations, [(p(0), 50)]);
    let commit = Checkpoint::from_commit(50, b"");
    assert_eq!(rig.fetcher.epoch_of(p(0), &commit), Some(0));
}

#[test]
fn a_commit_is_held_against_the_log_up_to_the_last_offset_of_its_metadata() {
    let with_gap = Checkpoint::with_ranges(20, std::iter::once(21..350).collect());
    for (commit, epoch, found) in [
        (Checkpoint::from_commit(350, b""), Some(0), Some(300)),
        (with_gap, Some(0), Some(300)),
        (Checkpoint::from_commit(300, b""), Some(0), None),
        (Checkpoint::from_commit(350, b""), Some(1), None),
        // With no epoch only an offset beyond the end shows it, and not where.
        (Checkpoint::from_commit(500, b""), None, Some(0)),
    ] {
        let mut brokers = backlog(1, 7, 50);
        brokers.elect(0, 0, 300);
        brokers.append(0, 100);
        let mut rig = Rig::resuming(brokers, &commit, epoch);
        rig.run(SECOND);
        assert_eq!(
            rig.truncations,
            Vec::from_iter(found.map(|at| (p(0), at))),
            "{commit:?}"
        );
    }
}

#[test]
fn a_partition_that_has_read_nothing_notices_a_truncation_too() {
    let mut rig = Rig::resuming(backlog(1, 7, 50), &Checkpoint::from_commit(350, b""), None);
    rig.run(SECOND);
    rig.brokers.elect(0, 0, 300);
    rig.brokers.append(0, 100);
    rig.run(5 * SECOND);
    assert_eq!(rig.truncations, [(p(0), 300)]);
}

#[test]
fn a_batch_that_cannot_be_read_stops_only_its_partition_and_is_tried_again() {
    let mut brokers = backlog(2, 4, 10);
    brokers.damaged = Some((0, 20));
    let mut rig = Rig::new(brokers, None, 0);
    rig.run(30 * SECOND);
    assert_eq!([0, 1].map(|partition| rig.next_offset(partition)), [20, 40]);
    assert_eq!(rig.fetcher.fault(), Some((p(0), &20)));

    rig.brokers.damaged = None;
    rig.run_until_drained();
    assert_eq!(rig.fetcher.fault(), None);
}
