//! HTTP delivery: feeds the engine from the consumer group, and carries out what it asks for.

mod batches;
mod dead_letters;
mod membership;

use std::collections::BTreeSet;

use futures::future::OptionFuture;
use rdkafka::error::KafkaResult;
use tokio::sync::mpsc;
use tracing::error;
use weir_flow::internal::{Action, Engine, Time, TopicId};
use weir_policy::internal::{HttpPlan, StagePlan};

use self::batches::{BatchEvent, Batches};
use self::dead_letters::{Confirmation, DeadLetters};
use self::membership::{Membership, Outcome};
use super::delivery::{Delivery, Handles, MAX_WAITING_EVENTS, Turn};
use super::ending::{Ending, JobError};
use super::snapshots::{SnapshotError, Snapshots};
use crate::kafka::{CompletionNotice, Ledger, Topics, follow_completions};
use crate::telemetry::Source;

pub(super) struct Push {
    membership: Membership,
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
    Snapshot(Result<(), SnapshotError>),
}

impl Push {
    /// Starts to join the group. It blocks.
    pub(super) fn open(
        plan: &StagePlan,
        http: &HttpPlan,
        snapshots: Option<Snapshots>,
        handles: &Handles,
    ) -> KafkaResult<Self> {
        let Handles {
            clients, topics, ..
        } = handles;
        let (sender, completions) = mpsc::channel(MAX_WAITING_EVENTS);
        if let Some(completion) = &plan.completion {
            follow_completions(clients, completion, sender)?;
        }
        Ok(Self {
            membership: Membership::join(plan, clients, topics, &handles.wake)?,
            batches: Batches::new(http, topics, handles.clock),
            dead_letters: DeadLetters::new(clients, topics),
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
            Action::DeadLetter(letter) => self.dead_letters.send(letter),
            Action::Claim(claim) => {
                if let Some(ledger) = &self.ledger {
                    ledger.append(claim);
                }
            }
            Action::Restart(id) => self.membership.handle_log_reset(id, turn),
            Action::ReportSkipped(id, offsets) => {
                turn.report
                    .skipped(self.topics.name(id.topic), id.partition, &offsets);
            }
            Action::ReportExpired(group) => {
                turn.report
                    .expired(self.topics.name(group.origin.topic), &group);
            }
            Action::ReportVanished(id, group, records) => {
                let topic = self.topics.name(id.topic);
                turn.report.vanished(topic, id.partition, &group, records);
            }
            Action::DiskFailed(error) => {
                error!(
                    error,
                    "cannot read held records back; they will be read from Kafka again"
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
        self.membership.tick(turn.report);
    }

    fn poll(&mut self, turn: &mut Turn<'_>) -> Option<Time> {
        self.membership.poll_group(turn);
        loop {
            self.membership.feed(turn.engine, turn.now);
            match turn.engine.poll_action(turn.now) {
                Some(action) => self.carry_out(action, turn),
                None => break,
            }
        }
        self.poll_snapshots(turn);
        self.membership.poll_member(turn);
        let deadlines = [turn.engine.next_deadline(), self.membership.next_deadline()];
        deadlines.into_iter().flatten().min()
    }

    async fn next_event(&mut self) -> Event {
        let snapshot = OptionFuture::from(self.snapshots.as_mut().map(Snapshots::written));
        tokio::select! {
            event = self.batches.next_event() => Event::Batch(event),
            confirmation = self.dead_letters.next_confirmation() => Event::DeadLetter(confirmation),
            Some(notice) = self.completions.recv() => Event::Completion(notice),
            outcome = self.membership.next_outcome() => Event::Membership(outcome),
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
            Event::Membership(outcome) => self.membership.handle(outcome, turn),
            Event::Snapshot(Ok(())) => {}
            Event::Snapshot(Err(error)) => {
                self.membership
                    .end(Ending::Failed(JobError::Snapshot(error)), turn);
            }
        }
    }

    fn handle_measurement(&mut self, missing: BTreeSet<TopicId>, turn: &mut Turn<'_>) {
        self.membership
            .handle_measurement(missing, turn.engine, turn.now);
    }

    fn can_follow(&self, plan: &StagePlan) -> bool {
        http_of(plan).is_some() && self.membership.is_for(plan.job.as_ref())
    }

    fn follow(&mut self, plan: &StagePlan) {
        self.membership.follow(plan);
        if let Some(http) = http_of(plan) {
            self.batches.follow(http);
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

fn http_of(plan: &StagePlan) -> Option<&HttpPlan> {
    plan.delivery.as_ref()?.http.as_ref()
}

fn handle_completion_notice(notice: CompletionNotice, turn: &mut Turn<'_>) {
    match notice {
        CompletionNotice::Event(id) => turn.engine.handle_completion(&id, turn.now),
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
