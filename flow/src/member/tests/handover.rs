//! Partitions that come and go.

use super::kafka::{Kafka, commit, p};
use super::rig::{Rig, ids, plan};
use crate::member::{Cause, Notice, Rebalance, Request};

#[test]
fn a_partition_starts_at_its_commit_or_else_at_its_first_record() {
    let mut rig = Rig::new(plan("Earliest"), Kafka::new(&[0..3, 5..6]));
    rig.kafka.commits.insert(p(0), commit(2, ""));
    rig.assign(&[0, 1]);
    rig.delivered.sort_unstable();
    assert_eq!(rig.delivered, [(0, 2), (1, 5)]);
    assert_eq!(rig.accepted, [Rebalance::Assign(ids(&[0, 1]))]);
}

#[test]
fn an_empty_assignment_is_accepted_too() {
    let mut rig = Rig::new(plan("Earliest"), Kafka::new(&[0..1, 0..1]));
    rig.assign(&[]);
    assert_eq!(rig.accepted, [Rebalance::Assign(ids(&[]))]);
}

#[test]
fn latest_commits_the_ends_of_an_unread_topic_for_every_member() {
    let mut rig = Rig::new(plan("Latest"), Kafka::new(&[0..3, 0..7]));
    rig.assign(&[0]);
    assert_eq!(rig.delivered, []);
    assert_eq!(rig.kafka.committed(0), Some(3));
    assert_eq!(rig.kafka.committed(1), Some(7));
}

#[test]
fn latest_reads_all_of_a_partition_that_was_added() {
    let mut rig = Rig::new(plan("Latest"), Kafka::new(&[0..3, 0..1]));
    rig.kafka.commits.insert(p(0), commit(3, "weir1:3:"));
    rig.assign(&[1]);
    assert_eq!(rig.delivered, [(1, 0)]);
}

#[test]
fn latest_reads_all_of_a_topic_that_was_seen_to_be_missing() {
    let mut rig = Rig::new(plan("Latest"), Kafka::new(&[0..1, 0..1]));
    rig.member.handle_missing_topics([p(0).topic].into());
    rig.assign(&[0]);
    assert_eq!(rig.delivered, [(0, 0)]);
}

#[test]
fn an_edit_of_start_from_applies_to_the_next_assignment() {
    let mut rig = Rig::new(plan("Latest"), Kafka::new(&[0..1, 0..1]));
    rig.member.reconfigure(&plan("Earliest"));
    rig.assign(&[0]);
    assert_eq!(rig.delivered, [(0, 0)]);
}

#[test]
fn latest_commits_again_at_a_handover_since_another_member_may_have_overwritten_it() {
    let mut rig = Rig::new(plan("Latest"), Kafka::new(&[0..3, 0..3]));
    rig.assign(&[0]);
    rig.kafka.commits.insert(p(0), commit(9, ""));
    rig.revoke(&[0]);
    assert_eq!(rig.kafka.committed(0), Some(3));
}

#[test]
fn starts_are_looked_for_again_after_a_pause() {
    let mut rig = Rig::new(plan("Earliest"), Kafka::new(&[0..1, 0..1]));
    rig.kafka.is_down = true;
    rig.assign(&[0]);
    rig.kafka.is_down = false;
    rig.run(199);
    assert_eq!(rig.accepted, []);
    rig.run(1);
    assert_eq!(rig.delivered, [(0, 0)]);
}

#[test]
fn it_leaves_after_ten_failures_in_a_row_to_find_starts() {
    let mut rig = Rig::new(plan("Earliest"), Kafka::new(&[0..0, 0..0]));
    rig.kafka.is_down = true;
    rig.assign(&[0]);
    rig.run(1_600);
    rig.kafka.is_down = false;
    rig.run(200);
    assert_eq!(rig.assigned(), [0]);

    rig.kafka.is_down = true;
    rig.assign(&[1]);
    rig.run(1_799);
    assert_eq!(rig.notices, []);
    rig.run(1);
    assert_eq!(rig.notices[0], Notice::Leaving(Cause::StartsUnknown));
    assert!(rig.has_left());
}

#[test]
fn a_revocation_waits_for_the_app_and_then_for_the_commit() {
    let mut rig = Rig::busy();
    rig.revoke(&[0]);
    rig.kafka.logs.insert(p(0), 0..9);
    rig.settle(0, [0]);
    rig.run(20_000);
    assert_eq!(rig.notices, [Notice::Revoked(ids(&[0]))]);

    rig.is_slow = true;
    rig.settle(0, [1]);
    assert_eq!(rig.accepted, []);
    rig.catch_up();
    assert_eq!(rig.kafka.committed(0), Some(2));
    assert_eq!(rig.notices[1..], [Notice::Unassigned(ids(&[0]))]);
    assert_eq!(rig.accepted, [Rebalance::Revoke(ids(&[0]))]);
    assert_eq!(rig.assigned(), [1]);
    assert_eq!(rig.delivered.len(), 4);
}

#[test]
fn a_revocation_waits_five_seconds_for_a_commit_that_fails_or_hangs() {
    for hangs in [false, true] {
        let mut rig = Rig::busy();
        rig.kafka.is_down = true;
        rig.is_slow = hangs;
        rig.revoke(&[0]);
        rig.run(1_050);
        rig.settle(0, 0..2);
        rig.run(4_999);
        assert_eq!(rig.accepted, []);
        rig.run(1);
        assert_eq!(rig.notices[1], Notice::LastCommitMissed);
        assert_eq!(rig.accepted, [Rebalance::Revoke(ids(&[0]))]);
    }
}

#[test]
fn lost_partitions_wait_for_the_app_but_for_no_commit() {
    let mut rig = Rig::busy();
    rig.member.set_assignment_lost(true);
    rig.revoke(&[0, 1]);
    rig.settle(0, 0..2);
    assert_eq!(rig.accepted, []);
    rig.settle(1, 0..2);
    assert_eq!(rig.notices[1], Notice::LastCommitMissed);
    assert_eq!(rig.accepted, [Rebalance::Revoke(ids(&[0, 1]))]);
    assert_eq!(rig.kafka.commit_calls, 0);
}

#[test]
fn a_member_that_has_lost_its_partitions_joins_again_only_when_no_commit_is_out() {
    let mut rig = Rig::busy();
    rig.is_slow = true;
    rig.settle(0, 0..2);
    rig.settle(1, 0..2);
    rig.run(500);
    assert!(matches!(rig.unanswered[..], [Request::Commit(_)]));

    rig.member.set_assignment_lost(true);
    rig.revoke(&[0, 1]);
    rig.run(20_000);
    assert_eq!((rig.assigned(), &rig.accepted), (vec![], &vec![]));
    rig.kafka.is_down = true;
    rig.catch_up();
    assert_eq!(rig.accepted, [Rebalance::Revoke(ids(&[0, 1]))]);
}

#[test]
fn rebalances_are_accepted_in_their_order() {
    let mut rig = Rig::busy();
    rig.revoke(&[0]);
    rig.assign(&[0]);
    assert_eq!(rig.accepted, []);
    rig.settle(0, 0..2);
    let expected = [Rebalance::Revoke(ids(&[0])), Rebalance::Assign(ids(&[0]))];
    assert_eq!(rig.accepted, expected);
    assert_eq!(rig.delivered.len(), 4);
}

#[test]
fn leaving_drains_and_commits_every_partition() {
    let mut rig = Rig::busy();
    rig.leave();
    rig.kafka.logs.insert(p(0), 0..9);
    rig.settle(0, 0..2);
    assert!(!rig.has_left());
    rig.settle(1, 0..2);
    assert!(rig.has_left());
    assert_eq!([0, 1].map(|n| rig.kafka.committed(n)), [Some(2); 2]);
    assert_eq!(rig.notices, [Notice::Unassigned(ids(&[0, 1]))]);
    assert_eq!(rig.accepted, []);
}

#[test]
fn leaving_during_a_revocation_finishes_that_first() {
    let mut rig = Rig::busy();
    rig.revoke(&[0]);
    rig.leave();
    rig.settle(0, 0..2);
    assert_eq!(rig.accepted, [Rebalance::Revoke(ids(&[0]))]);
    assert!(!rig.has_left());
    rig.settle(1, 0..2);
    assert!(rig.has_left());
}

#[test]
fn a_member_that_leaves_takes_on_no_partition_whose_start_was_being_found() {
    let mut rig = Rig::new(plan("Earliest"), Kafka::new(&[0..1, 0..1]));
    rig.is_slow = true;
    rig.assign(&[0]);
    rig.leave();
    assert!(rig.has_left());
    rig.catch_up();
    assert!(rig.has_left());
    assert_eq!(rig.accepted, []);
}
