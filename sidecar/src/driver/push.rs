//! HTTP delivery: feeds the engine from the consumer group, and carries out what it asks for.

mod batches;
mod dead_letters;
mod fetches;
mod membership;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use futures::future::OptionFuture;
use rdkafka::error::KafkaResult;
use tokio::sync::mpsc;
use tracing::error;
use weir_flow::internal::{Action, Engine, PartitionId, Time, TopicId};
use weir_policy::internal::{HttpPlan, StagePlan};

use self::batches::{BatchEvent, Batches};
use self::dead_letters::{Confirmation, DeadLetters};
use self::fetches::Fetches;
use self::membership::{Membership, Outcome};
use super::delivery::{Delivery, Handles, MAX_WAITING_EVENTS, Turn};
use super::ending::{Ending, JobError};
use super::snapshots::{SnapshotError, Snapshots};
use crate::decode::Registry;
use crate::kafka::{Cluster, CompletionNotice, EventIds, Ledger, Topics, follow_completions};
use crate::telemetry::Source;

pub(super) struct Push {
    membership: Membership,
    fetches: Fetches,
    /// A hold's expiry and a job's end rest on a log's end at a known time, which must be asked for.
    needs_timed_logs: bool,
    batches: Batches,
    dead_letters: DeadLetters,
    completions: mpsc::Receiver<CompletionNotice>,
    snapshots: Option<Snapshots>,
    ledger: Option<Ledger>,
    topics: Topics,
}

pub(super) enum Event {
    Batch(BatchEvent),
    DeadLetter(Confirmation),
    Completion(CompletionNotice),
    Membership(Outcome),
    Fetch(fetches::Outcome),
    Snapshot(Result<(), SnapshotError>),
}

impl Push {
    /// Starts to join the group. It blocks.
    pub(super) fn open(
        plan: &StagePlan,
        http: &HttpPlan,
        snapshots: Option<Snapshots>,
        cluster: Arc<Cluster>,
        buffer_bytes: u64,
        handles: &Handles,
    ) -> KafkaResult<Self> {
        let Handles {
            clients, topics, ..
        } = handles;
        let (sender, completions) = mpsc::channel(MAX_WAITING_EVENTS);
        if let Some(completion) = &plan.completion {
            let decoder = handles.registry.as_ref().map(Registry::decoder);
            let fields = (&completion.record_id, &completion.event_id);
            let ids = EventIds::new(fields, plan.decodes(), decoder);
            follow_completions(clients, &completion.topics, ids, sender)?;
        }
        Ok(Self {
            membership: Membership::join(plan, cluster.clone(), handles)?,
            fetches: Fetches::new(cluster, topics, buffer_bytes),
            needs_timed_logs: plan.job.is_some()
                || plan.queues.iter().any(|queue| queue.hold.is_some()),
            batches: Batches::new(plan, http, topics, handles.clock),
            dead_letters: DeadLetters::new(clients, topics, plan.redrive().is_some()),
            completions,
            snapshots,
            ledger: handles.ledger.clone(),
            topics: topics.clone(),
        })
    }

    fn carry_out(&mut self, action: Action, turn: &mut Turn<'_>) {
        match action {
            Action::Deliver(batch) => self.batches.deliver(batch, turn.engine, turn.now),
            Action::Abandon(id) => self.batches.abandon(id),
            Action::DeadLetter(letter) => {
                turn.report.dead_letter(&letter.reason);
                self.dead_letters.send(letter);
            }
            Action::Claim(claim) => {
                if let Some(ledger) = &self.ledger {
                    ledger.append(claim);
                }
            }
            // The fetcher never goes back by itself, so this is a job whose range its log has lost.
            Action::Restart(id) => self
                .membership
                .handle_log_reset(id, 0, &mut self.fetches, turn),
            Action::ReportSkipped(id, offsets) => {
                turn.report
                    .skipped(&self.topics.name(id.topic), id.partition, &offsets);
            }
            Action::ReportExpired(group) => {
                turn.report
                    .expired(&self.topics.name(group.origin.topic), &group);
            }
            Action::ReportVanished(id, group, records) => {
                let topic = self.topics.name(id.topic);
                turn.report.vanished(&topic, id.partition, &group, records);
            }
            Action::SchemaLost(id) => {
                error!(
                    partition = self.topics.describe([id]),
                    "the schema registry no longer has the schema of a waiting record; reading again from the last commit"
                );
                self.membership.end(Ending::Fault, turn);
            }
            Action::DiskFailed(error) => {
                error!(
                    error,
                    "cannot read held or parked records back; they will be read from Kafka again"
                );
                self.membership.end(Ending::Fault, turn);
            }
        }
    }

    /// The last is taken as the job finishes, before its partitions are unassigned.
    fn poll_snapshots(&mut self, turn: &mut Turn<'_>) {
        let (Some(snapshots), Some(ranges)) = (&mut self.snapshots, self.membership.ranges())
        else {
            return;
        };
        match turn.shutdown.ending() {
            None => snapshots.take_if_due(turn.engine, ranges, turn.now),
            Some((Ending::Finished, _)) => snapshots.take_last(turn.engine, ranges, turn.now),
            Some(_) => {}
        }
    }
}

impl Delivery for Push {
    type Event = Event;

    fn tick(&mut self, turn: &mut Turn<'_>) {
        self.membership.tick(turn);
        self.fetches.tick(turn.engine, turn.report, turn.now);
    }

    fn poll(&mut self, turn: &mut Turn<'_>) -> Option<Time> {
        self.membership.begin_turn(turn);
        loop {
            self.fetches.feed(turn.engine, turn.now);
            match turn.engine.poll_action(turn.now) {
                Some(action) => self.carry_out(action, turn),
                None => break,
            }
        }
        self.poll_snapshots(turn);
        while let Some((id, offset)) = self.fetches.poll(turn.engine, turn.now) {
            self.membership
                .handle_log_reset(id, offset, &mut self.fetches, turn);
        }
        self.membership.poll_member(&mut self.fetches, turn);
        let deadlines = [
            turn.engine.next_deadline(),
            self.membership.next_deadline(),
            self.fetches.next_deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    async fn next_event(&mut self) -> Event {
        let snapshot = OptionFuture::from(self.snapshots.as_mut().map(Snapshots::written));
        tokio::select! {
            event = self.batches.next_event() => Event::Batch(event),
            confirmation = self.dead_letters.next_confirmation() => Event::DeadLetter(confirmation),
            Some(notice) = self.completions.recv() => Event::Completion(notice),
            outcome = self.membership.next_outcome() => Event::Membership(outcome),
            outcome = self.fetches.next_outcome() => Event::Fetch(outcome),
            Some(outcome) = snapshot => Event::Snapshot(outcome),
        }
    }

    fn handle(&mut self, event: Event, turn: &mut Turn<'_>) {
        match event {
            Event::Batch(event) => self.batches.handle(event, turn.engine, turn.report),
            Event::DeadLetter(confirmation) => {
                self.dead_letters
                    .handle(confirmation, turn.engine, turn.now)
            }
            Event::Completion(first) => {
                let waiting = std::iter::from_fn(|| self.completions.try_recv().ok());
                for notice in [first].into_iter().chain(waiting).take(MAX_WAITING_EVENTS) {
                    handle_completion_notice(notice, turn);
                }
            }
            Event::Membership(outcome) => self.membership.handle(outcome, &mut self.fetches, turn),
            Event::Fetch(outcome) => self.fetches.handle(outcome, turn.patterns, turn.now),
            Event::Snapshot(Ok(())) => {}
            Event::Snapshot(Err(error)) => {
                self.membership
                    .end(Ending::Failed(JobError::Snapshot(error)), turn);
            }
        }
    }

    fn known_log(&self, id: PartitionId) -> Option<Range<i64>> {
        self.fetches
            .watched_log(id)
            .filter(|_| !self.needs_timed_logs)
    }

    fn handle_missing_topics(&mut self, missing: BTreeSet<TopicId>) {
        self.membership.handle_missing_topics(missing);
    }

    fn holds_topic(&self, topic: &str) -> bool {
        self.membership.holds_topic(topic)
    }

    fn follow_topics(&mut self) {
        self.membership.follow_topics();
    }

    fn can_follow(&self, plan: &StagePlan) -> bool {
        plan.http().is_some() && self.membership.is_for(plan.job.as_ref())
    }

    fn follow(&mut self, plan: &StagePlan) {
        self.membership.follow(plan);
        if let Some(http) = plan.http() {
            self.batches.follow(plan, http);
        }
    }

    fn drain(&mut self, engine: &mut Engine) {
        self.membership.leave(engine);
    }

    fn is_drained(&mut self, turn: &mut Turn<'_>) -> bool {
        self.membership.has_left(turn.engine)
            && self.snapshots.as_ref().is_none_or(Snapshots::is_idle)
    }

    async fn close(self, _: &Ending) {
        self.membership.close().await;
    }
}

fn handle_completion_notice(notice: CompletionNotice, turn: &mut Turn<'_>) {
    match notice {
        CompletionNotice::Event(id) => turn.engine.handle_completion(&id, turn.now),
        CompletionNotice::Unparsed(topic, event) => turn.report.unparsed(&topic, event, turn.now),
        CompletionNotice::Topics(Ok(())) => {
            turn.engine.handle_completions_open();
            turn.report.clear_error(Source::Completion);
        }
        CompletionNotice::Topics(Err(error)) => {
            turn.engine.handle_completions_closed();
            turn.report.set_error(Source::Completion, error);
        }
    }
}
