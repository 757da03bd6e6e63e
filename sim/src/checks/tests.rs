//! Each check passes a history that keeps its promise, and fails one that just breaks it.

use std::num::NonZeroU32;
use std::time::Duration;

use weir_flow::internal::{Answer, PartitionId, Time, TopicId};
use weir_policy::internal::{Pipeline, plan};

use super::{Checks, groups};
use crate::app::{App, Behavior, Work};
use crate::events::EventQueue;
use crate::fact::Fact;
use crate::id::{RecordId, ReplicaId, StageId};
use crate::kafka::{Layout, Topics};
use crate::stage::Stage;
use crate::violation::ViolationKind;

const HTTP: &str = "deliver: {http: {port: 8080}}";
const SINGLES: &str = "queues: [{topic: a, batch: {size: 1}}, {topic: b, bypass: true}]";
const DEADLINE: Duration = Duration::from_secs(10);

/// Two replicas of a stage with three keys, which send whatever a test says.
struct History {
    stage: Stage,
    app: App,
    checks: Checks,
    events: EventQueue,
}

fn replica(number: usize) -> ReplicaId {
    ReplicaId::new(number, StageId::new(0))
}

fn record(offset: i64) -> RecordId {
    RecordId {
        stage: StageId::new(0),
        partition: PartitionId {
            topic: TopicId::new(0),
            partition: 0,
        },
        offset,
    }
}

fn work(sender: usize, offsets: impl IntoIterator<Item = i64>) -> Work {
    Work {
        began: Time::ZERO,
        attempts: Vec::new(),
        replica: replica(sender),
        records: offsets.into_iter().map(record).collect(),
        deadline: Time::ZERO + DEADLINE,
        is_bypass: false,
        is_orphaned: false,
    }
}

impl History {
    fn new(fields: &[&str]) -> Self {
        let manifest = format!(
            "{{apiVersion: weir.dev/v1alpha1, kind: Pipeline, metadata: {{name: p}}, spec: {{
               messageTimeout: 10s, kafka: {{bootstrapServers: 'kafka:9092'}},
               stages: [{{name: s, consumerGroup: g, {}}}]}}}}",
            fields.join(", ")
        );
        let mut planned = plan(&Pipeline::from_yaml(&manifest).unwrap()).unwrap();
        let layout = Layout {
            partitions: 1,
            keys: NonZeroU32::new(3).unwrap(),
            record_batch_size: NonZeroU32::new(4).unwrap(),
        };
        let mut stage = Stage::new(
            StageId::new(0),
            planned.stages.remove(0).plan,
            Topics::new(1, layout, false),
        );
        stage
            .topics_mut()
            .produce(record(0).partition, 10, Time::ZERO)
            .unwrap();
        let mut checks = Checks::default();
        let app = App::new(Behavior::steady(DEADLINE), fastrand::Rng::with_seed(0));
        for number in 0..2 {
            checks.observe(Fact::PlanInForce(replica(number), &stage), &app, Time::ZERO);
        }
        Self {
            stage,
            app,
            checks,
            events: EventQueue::default(),
        }
    }

    /// Returns the violations that have been found so far.
    fn send(&mut self, work: Work) -> Vec<ViolationKind> {
        let batch = self.checks.deliveries().len() as u64;
        self.checks
            .check_batch(&work, None, &self.stage, &self.app, self.events.now());
        self.app
            .receive(batch, work, self.stage.topics(), &mut self.events);
        self.found()
    }

    /// Has the app accept a replica's batch, which is named by its place in the history.
    fn accept(&mut self, sender: usize, batch: u64) {
        let accepted = self
            .app
            .answer(replica(sender), batch, Answer::Done, &mut self.events);
        self.app.complete_all(accepted.unwrap().records);
    }

    fn commit(&mut self, offset: i64) -> Vec<ViolationKind> {
        self.checks
            .check_commit(record(offset), &self.stage, self.app.outcomes(), Time::ZERO);
        self.found()
    }

    fn found(&self) -> Vec<ViolationKind> {
        let violations = self.checks.violations().iter();
        violations.map(|violation| violation.kind.clone()).collect()
    }
}

fn capped(delivery: &str) -> History {
    History::new(&[delivery, SINGLES, "flowControl: {maxInFlight: 5}"])
}

fn over_cap(in_flight: usize, allowed: usize) -> [ViolationKind; 1] {
    [ViolationKind::OverCap { in_flight, allowed }]
}

#[test]
fn the_cap_counts_all_replicas_and_no_bypass_queue() {
    let mut history = capped(&format!("{HTTP}, ordering: None"));
    history.send(work(0, 0..3));
    history.send(Work {
        is_bypass: true,
        ..work(0, 0..100)
    });
    assert_eq!(history.send(work(1, 3..5)), []);
    assert_eq!(history.send(work(1, [5])), over_cap(6, 5));
}

#[test]
fn a_deleted_ledger_leaves_each_replica_the_cap_for_one_lifetime() {
    let deleted = || {
        let mut history = capped(&format!("{HTTP}, ordering: None"));
        history
            .checks
            .observe(Fact::LedgerDeleted, &history.app, Time::ZERO);
        history
    };
    let mut history = deleted();
    history.send(work(0, 0..5));
    assert_eq!(history.send(work(1, 5..10)), []);
    assert_eq!(history.send(work(1, [10])), over_cap(6, 5));

    let mut history = deleted();
    history
        .events
        .advance_to(Time::ZERO + Duration::from_secs(15));
    let deadline = history.events.now() + DEADLINE;
    history.send(Work {
        deadline,
        ..work(0, 0..5)
    });
    assert_eq!(
        history.send(Work {
            deadline,
            ..work(1, [5])
        }),
        over_cap(6, 5)
    );
}

#[test]
fn a_proxy_may_exceed_the_cap_by_less_than_a_record_batch() {
    let mut history = capped("deliver: {proxy: {port: 9092}}");
    history
        .checks
        .check_limits(&work(0, 0..8), &history.app, Time::ZERO);
    assert_eq!(history.found(), []);
    history
        .checks
        .check_limits(&work(0, 0..9), &history.app, Time::ZERO);
    assert_eq!(history.found(), over_cap(9, 8));
}

fn rated(rate: &str) -> History {
    History::new(&[
        HTTP,
        SINGLES,
        "ordering: None, flowControl: {maxInFlight: 99}",
        rate,
    ])
}

#[test]
fn the_rate_counts_all_replicas_and_allows_each_a_batch() {
    let mut history = rated("rate: {max: 4}");
    history.send(work(0, 0..20));
    assert_eq!(history.send(work(1, 20..23)), []);
    let kind = ViolationKind::OverRate {
        delivered: 24,
        allowed: 23,
    };
    assert_eq!(history.send(work(1, [23])), [kind]);
}

#[test]
fn a_partitions_rate_counts_for_each_owner() {
    let mut history = rated("rate: {max: 1000, maxPerPartition: 4}");
    history.send(work(0, 0..22));
    assert_eq!(history.send(work(1, 0..22)), []);
    let kind = ViolationKind::OverPartitionRate {
        delivered: 23,
        allowed: 22,
    };
    assert_eq!(history.send(work(1, [22])), [kind]);
}

fn ordered(ordering: &str) -> History {
    History::new(&[HTTP, "queues: [{topic: a, batch: {size: 5}}]", ordering])
}

#[test]
fn a_record_may_not_overtake_one_of_its_key_or_of_its_ordered_partition() {
    for (ordering, offset) in [("ordering: Key", 3), ("ordering: Partition", 1)] {
        assert_eq!(ordered(ordering).send(work(0, [0, offset])), []);
        let kind = ViolationKind::OutOfOrder {
            record: record(offset),
            earlier: record(0),
        };
        assert_eq!(ordered(ordering).send(work(0, [offset])), [kind]);
    }
}

#[test]
fn a_key_may_not_be_in_two_batches_even_in_the_right_order() {
    let repeating = || {
        let mut history = ordered("ordering: Key");
        history.send(work(0, [0]));
        history.accept(0, 0);
        history.send(work(0, [0]));
        assert_eq!(history.send(work(1, [1])), []);
        history
    };
    let kind = ViolationKind::KeyInTwoBatches {
        record: record(3),
        other: record(0),
    };
    assert_eq!(repeating().send(work(1, [3])), [kind]);

    let mut expelled = repeating();
    expelled.app.orphan(replica(0));
    assert_eq!(expelled.send(work(1, [3])), []);
}

#[test]
fn a_commit_may_pass_a_dead_letter_only_once_the_topic_has_it() {
    let mut history = ordered("ordering: Key");
    history.send(work(0, [0]));
    history.accept(0, 0);
    history.app.outcomes_mut().note_dead_letter(record(1));
    history.app.outcomes_mut().note_given_up(record(2));
    assert_eq!(history.commit(2), []);
    assert_eq!(history.commit(3), [ViolationKind::Lost(record(2))]);
}

#[test]
fn a_batch_may_not_go_at_its_deadline() {
    let mut history = ordered("ordering: Key");
    history.events.advance_to(Time::ZERO + DEADLINE);
    assert_eq!(history.send(work(0, [0])), [ViolationKind::Overdue]);
}

#[test]
fn a_batch_is_of_one_group() {
    let history = History::new(&[HTTP, "queues: [{topic: a, batch: {groupBy: header.to}}]"]);
    let check =
        |offsets: [i64; 2]| groups::check_name(&offsets.map(record), Some(b"1"), &history.stage);
    assert_eq!(check([1, 6]), Ok(()));
    assert_eq!(check([1, 2]), Err(ViolationKind::WrongGroup(record(2))));
}

#[test]
fn a_group_waits_for_its_trigger_which_goes_alone_and_last() {
    let mut history = ordered("ordering: Key");
    let check = |history: &History, offsets: &[i64]| {
        let records: Vec<_> = offsets.iter().copied().map(record).collect();
        groups::check_trigger(&records, &history.stage, history.app.outcomes())
    };
    assert_eq!(check(&history, &[0, 3, 6]), Ok(()));
    assert_eq!(
        check(&history, &[1]),
        Err(ViolationKind::ReleasedEarly(record(1)))
    );
    assert_eq!(
        check(&history, &[9]),
        Err(ViolationKind::TriggerNotLast(record(9)))
    );
    history.send(work(0, [0, 3, 6]));
    history.accept(0, 0);
    assert_eq!(check(&history, &[9]), Ok(()));
    assert_eq!(
        check(&history, &[6, 9]),
        Err(ViolationKind::TriggerNotLast(record(9)))
    );
}
