//! A member that is a job's client.

use std::ops::Range;

use weir_policy::internal::Moment;

use super::kafka::{Kafka, commit, p};
use super::rig::{Rig, plan, run_plan};
use crate::member::{Cause, Notice, Progress};

/// A client of a job whose range is all of these logs.
fn client(logs: &[Range<i64>]) -> Rig {
    let mut plan = plan("Earliest");
    plan.job = Some(run_plan(Moment::Earliest, Moment::Latest));
    Rig::new(plan, Kafka::new(logs))
}

#[test]
fn an_assignment_waits_for_the_range_which_is_tried_each_second() {
    let mut rig = client(&[0..1, 0..0]);
    rig.range_group.is_down = true;
    rig.assign(&[0]);
    rig.range_group.is_down = false;
    rig.run(999);
    assert_eq!(rig.accepted, []);
    rig.run(1);
    let ranges = [(p(0), 0..1), (p(1), 0..0)];
    assert_eq!(rig.notices, [Notice::RangeFixed(ranges.into())]);
    assert_eq!(rig.delivered, [(0, 0)]);
}

#[test]
fn only_what_is_left_of_the_range_is_delivered() {
    let mut rig = client(&[4..6, 4..6, 4..6]);
    rig.kafka = Kafka::new(&[0..9, 0..9, 0..9, 0..9]);
    rig.kafka.commits.insert(p(1), commit(2, ""));
    rig.kafka.commits.insert(p(2), commit(5, ""));
    rig.assign(&[0, 1, 2, 3]);
    rig.delivered.sort_unstable();
    assert_eq!(rig.delivered, [(0, 4), (0, 5), (1, 4), (1, 5), (2, 5)]);
    assert_eq!(rig.progress, Some(Progress { total: 6, done: 1 }));
}

#[test]
fn it_is_finished_only_when_every_clients_partitions_are_committed() {
    let mut rig = client(&[3..5, 0..4]);
    rig.assign(&[0]);
    rig.settle(0, 3..5);
    rig.run(2_000);
    assert_eq!(rig.progress, Some(Progress { total: 6, done: 2 }));
    assert!(!rig.has_left());

    rig.kafka.commits.insert(p(1), commit(99, ""));
    rig.kafka.is_down = true;
    rig.run(1_000);
    assert!(!rig.has_left());
    rig.kafka.is_down = false;
    rig.run(1_000);
    assert_eq!(rig.notices[1], Notice::Leaving(Cause::Finished));
    assert!(rig.has_left());
}

#[test]
fn a_range_that_kafka_has_dropped_is_stored_again_within_ten_minutes() {
    let mut rig = client(&[0..1, 0..2]);
    rig.run(0);
    let stored = std::mem::take(&mut rig.range_group.commits);
    rig.range_group.logs.insert(p(0), 0..50);
    rig.run(599_999);
    assert!(rig.range_group.commits.is_empty());
    rig.run(1);
    assert_eq!(rig.range_group.commits, stored);
    assert_eq!(rig.notices.len(), 1);
}

#[test]
fn a_log_that_is_reset_ends_the_job_and_rewinds_nothing() {
    let mut rig = client(&[0..2, 0..2]);
    rig.assign(&[0]);
    rig.member.handle_log_reset(&mut rig.engine, p(0), 0);
    rig.settle(0, 0..2);
    assert_eq!(rig.notices[1], Notice::Leaving(Cause::RangeOutdated(p(0))));
    assert_eq!(rig.kafka.committed(0), Some(2));
}

#[test]
fn a_client_that_was_asked_to_leave_does_not_say_that_it_has_finished() {
    let mut rig = client(&[0..1, 0..0]);
    rig.run(0);
    rig.is_slow = true;
    rig.run(1_000);
    rig.kafka.commits.insert(p(0), commit(1, ""));
    rig.leave();
    rig.catch_up();
    assert_eq!(rig.progress, Some(Progress { total: 1, done: 1 }));
    assert_eq!(rig.notices[1..], []);
}
