//! What is committed, and when.

use super::kafka::p;
use super::rig::{Rig, plan};
use crate::member::{Cause, Notice};

#[test]
fn what_has_settled_is_committed_twice_a_second_and_only_once() {
    let mut rig = Rig::busy();
    rig.settle(0, [0]);
    rig.run(499);
    assert_eq!(rig.kafka.committed(0), None);
    rig.run(1);
    assert_eq!(rig.kafka.committed(0), Some(1));

    rig.all_committed = 0;
    rig.run(2_000);
    assert_eq!((rig.kafka.commit_calls, rig.all_committed), (1, 4));
}

#[test]
fn the_next_owner_skips_what_settled_beyond_the_commit() {
    let mut rig = Rig::busy();
    rig.settle(0, [1]);
    rig.run(500);
    let mut next = Rig::new(plan("Earliest"), rig.kafka);
    next.assign(&[0]);
    assert_eq!(next.delivered, [(0, 0)]);
}

#[test]
fn one_commit_is_out_at_a_time() {
    let mut rig = Rig::busy();
    rig.is_slow = true;
    rig.settle(0, [0]);
    rig.run(500);
    rig.settle(0, [1]);
    rig.run(5_000);
    assert_eq!(rig.unanswered.len(), 1);
    rig.catch_up();
    assert_eq!(rig.kafka.committed(0), Some(2));
}

#[test]
fn a_failed_commit_is_tried_again_after_a_pause_even_in_a_handover() {
    let mut rig = Rig::busy();
    rig.kafka.is_down = true;
    rig.settle(0, 0..2);
    rig.revoke(&[0]);
    rig.kafka.is_down = false;
    rig.run(199);
    assert_eq!(rig.kafka.committed(0), None);
    rig.run(1);
    assert_eq!((rig.kafka.committed(0), rig.assigned()), (Some(2), vec![1]));
}

#[test]
fn a_first_commit_that_the_broker_left_out_is_tried_again_and_is_no_new_log() {
    let mut rig = Rig::busy();
    rig.kafka.forbidden.insert(p(1));
    rig.settle(1, 0..2);
    rig.run(2_000);
    rig.kafka.forbidden.clear();
    rig.run(500);
    assert_eq!(rig.kafka.committed(1), Some(2));
    assert_eq!(rig.notices, []);
}

#[test]
fn a_commit_that_has_gone_means_a_new_log_once_the_topic_is_back() {
    let mut rig = Rig::busy();
    rig.settle(1, 0..2);
    rig.settle(0, [0]);
    rig.run(500);
    let logs = std::mem::take(&mut rig.kafka.logs);
    rig.kafka.commits.remove(&p(0));
    rig.settle(0, [1]);
    rig.run(2_000);
    assert_eq!((rig.kafka.committed(0), rig.notices.len()), (None, 0));

    rig.kafka.logs = logs;
    rig.run(500);
    let expected = [Notice::Rewinding(p(0), 0), Notice::Leaving(Cause::LogReset)];
    assert_eq!(rig.notices[..2], expected);
    assert_eq!([0, 1].map(|n| rig.kafka.committed(n)), [Some(0), Some(2)]);
    assert!(rig.has_left());
}

#[test]
fn after_a_truncation_it_commits_neither_past_the_new_end_nor_past_what_is_settled() {
    for (continues_at, committed) in [(1, 1), (7, 2)] {
        let mut rig = Rig::busy();
        rig.settle(0, 0..2);
        rig.run(500);
        rig.member
            .handle_log_reset(&mut rig.engine, p(0), continues_at);
        rig.settle(1, 0..2);
        assert_eq!(rig.kafka.committed(0), Some(committed));
        assert!(rig.has_left());
    }
}
