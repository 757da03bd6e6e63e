//! What is committed, and when.

use super::kafka::{Kafka, commit, p};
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

#[test]
fn an_idle_member_commits_again_before_the_shortest_retention_is_over() {
    let mut rig = Rig::busy();
    rig.settle(0, 0..2);
    rig.settle(1, 0..2);
    rig.run(29_000);
    assert_eq!(rig.kafka.commit_calls, 1);
    rig.run(65_000);
    assert_eq!(rig.kafka.commit_calls, 4);
}

#[test]
fn commits_that_vanish_from_the_same_topic_are_all_made_again() {
    let mut rig = Rig::busy();
    rig.kafka.is_same_topic = true;
    rig.settle(1, 0..2);
    rig.settle(0, [0]);
    rig.run(500);
    rig.kafka.commits.clear();
    rig.settle(0, [1]);
    rig.run(1_000);
    assert_eq!([0, 1].map(|n| rig.kafka.committed(n)), [Some(2); 2]);
    assert_eq!(rig.notices, []);
}

#[test]
fn a_partition_that_comes_back_without_its_commit_goes_on_where_it_was() {
    for (is_same_topic, delivered) in [(true, 3..5), (false, 0..5)] {
        let mut rig = Rig::new(plan("Latest"), Kafka::new(&[0..3, 0..0]));
        rig.kafka.is_same_topic = is_same_topic;
        rig.assign(&[0]);
        rig.revoke(&[0]);
        rig.kafka.commits.clear();
        rig.kafka.logs.insert(p(0), 0..5);
        rig.assign(&[0]);
        assert_eq!(rig.delivered, Vec::from_iter(delivered.map(|at| (0, at))));
    }
}

#[test]
fn latest_skips_the_history_of_a_partition_that_an_earlier_app_never_committed() {
    let mut kafka = Kafka::new(&[0..3, 0..50]);
    kafka.commits.insert(p(0), commit(2, ""));
    let mut rig = Rig::new(plan("Latest"), kafka);
    rig.assign(&[0, 1]);
    assert_eq!(rig.delivered, [(0, 2)]);
}

#[test]
fn latest_signs_an_earlier_apps_commits_so_that_an_added_partition_is_read_whole() {
    let mut kafka = Kafka::new(&[0..3, 0..3]);
    kafka.commits = [0, 1].map(|n| (p(n), commit(3, ""))).into();
    let mut rig = Rig::new(plan("Latest"), kafka);
    rig.assign(&[0, 1]);
    rig.run(500);
    rig.kafka.logs.insert(p(2), 0..1);
    let mut next = Rig::new(plan("Latest"), rig.kafka);
    next.assign(&[0, 1, 2]);
    assert_eq!(next.delivered, [(2, 0)]);
}

#[test]
fn metadata_is_cut_to_what_the_broker_takes_and_the_member_says_so() {
    let mut rig = Rig::new(plan("Earliest"), Kafka::new(&[0..1000, 0..0]));
    rig.kafka.max_metadata = Some(200);
    rig.assign(&[0]);
    for offset in (1..1000).step_by(2) {
        rig.settle(0, [offset]);
        rig.run(20);
    }
    let kept = rig.kafka.commits[&p(0)].metadata.len();
    assert!((180..=200).contains(&kept), "it kept {kept} bytes");
    assert!(matches!(
        rig.notices.last(),
        Some(Notice::MetadataLimited(201..220))
    ));
    assert!(rig.kafka.commit_calls < 30, "{}", rig.kafka.commit_calls);
}

#[test]
fn after_a_freeze_nothing_goes_until_a_later_commit_is_taken() {
    let mut rig = Rig::busy();
    rig.is_slow = true;
    rig.settle(0, 0..2);
    rig.run(500);
    rig.freeze(20_000);
    rig.kafka.logs.insert(p(0), 0..3);
    rig.run(0);

    // The commit from before the freeze shows nothing, and nor does one that fails.
    rig.answer_one();
    rig.kafka.is_down = true;
    rig.catch_up();
    rig.run(3_000);
    assert_eq!(rig.delivered.len(), 4);
    rig.kafka.is_down = false;
    rig.run(500);
    assert_eq!(rig.delivered[4..], [(0, 2)]);
}
