//! HTTP delivery: Weir reads the records, and sends them to the app in batches.
//!
//! Records wait in the [`Backlog`]. [`dispatch`] takes the next batch from there when the budget
//! allows, [`flight`] keeps it while it is at the app, and [`outcomes`] acts on the answer.

mod attribution;
mod bad_keys;
mod batcher;
mod blame;
mod completions;
mod dead_letters;
mod dispatch;
mod draft;
mod eligible;
mod failing;
mod flight;
mod giving_up;
mod outbox;
mod outcomes;
mod parser;
mod parsing;
mod pause;
mod probe;
mod reading;
mod redrive;
mod search;
mod snapshot;
mod tenants;
mod topic_fills;
mod undecodable;
mod verdicts;
mod waiting;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::OnExpire;
use weir_policy::internal::status::Limit;

use self::dispatch::{Dispatcher, Outgoing};
use self::flight::{Flight, Sent};
use self::giving_up::GivingUp;
use self::outbox::Outbox;
use self::outcomes::{Context, Outcomes};
use self::parsing::Cursor;
use self::reading::Reading;
use crate::backlog::{Backlog, Checkpoint, Downstream, GroupEvent, Pending, ReadError};
use crate::budget::{Budget, Wait, Work};
use crate::decoder::Decoder;
use crate::delivery::Delivery;
use crate::protocol::{Action, Answer, Batch, BatchId, Tally};
use crate::record::{Group, PartitionId, Record, RecordId};
use crate::schedule::Scheduler;
use crate::stage::{QueueId, Stage};
use crate::status::Snapshot;
use crate::time::Time;
use crate::wall_clock::WallClock;

/// How soon to poll again after a batch has come to nothing. The driver must be given its turns.
const AFTER_EMPTY_BATCH: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(crate) struct Push {
    stage: Arc<Stage>,
    reading: Reading,
    backlog: Backlog,
    dispatcher: Dispatcher,
    flight: Flight,
    outcomes: Outcomes,
    outbox: Outbox,
    wait: Wait,
    giving_up: GivingUp,
    recent: Recent,
}

/// Counts of records.
#[derive(Debug, Default)]
struct Recent {
    sent: u64,
    filtered: u64,
}

impl Push {
    pub(crate) fn new(stage: Arc<Stage>, buffer_bytes: u64) -> Self {
        Self {
            reading: Reading::new(stage.clone()),
            backlog: Backlog::new(stage.clone(), buffer_bytes),
            dispatcher: Dispatcher::new(stage.clone()),
            flight: Flight::new(stage.queues().len()),
            outcomes: Outcomes::new(stage.clone()),
            outbox: Outbox::new(stage.queues().len()),
            wait: Wait::IDLE,
            giving_up: GivingUp::default(),
            recent: Recent::default(),
            stage,
        }
    }

    pub(crate) fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    /// For news of Kafka's logs that concerns nothing else.
    pub(crate) fn backlog_mut(&mut self) -> &mut Backlog {
        &mut self.backlog
    }

    pub(crate) fn read(
        &mut self,
        id: PartitionId,
        budget: &mut Budget,
        now: Time,
        next: impl FnMut(Option<i64>) -> Option<Record>,
    ) {
        let downstream = Downstream {
            in_flight: budget.in_flight().of_partition(id),
            dead_letters: self.outcomes.dead_letters().unconfirmed(id),
            batch_is_filling: self.dispatcher.is_filling(id.topic, now),
            goes_next: self.dispatcher.goes_next(id),
            may_send: !self.stage.plan().suspend && !budget.grant().has_lapsed(now),
        };
        let mut expired = Vec::new();
        let tally = self.outbox.tally(self.stage.queue_of(id.topic));
        let filtered_before = tally.filtered;
        let outcome = self.reading.read(
            (id, Cursor::Lead),
            &mut self.backlog,
            next,
            |backlog, next| backlog.read(id, downstream, &mut expired, tally, now, next),
        );
        self.recent.filtered += tally.filtered - filtered_before;
        let (outcomes, mut cx) = self.outcomes_with(budget, now);
        for (record, by) in expired {
            let reason = format!("its group had no trigger within hold.{}", by.name());
            outcomes.dead_letter((record, reason), &mut cx);
        }
        self.end_read(id, outcome, budget, now);
    }

    pub(crate) fn reread(
        &mut self,
        id: PartitionId,
        budget: &mut Budget,
        now: Time,
        next: impl FnMut(Option<i64>) -> Option<Record>,
    ) {
        let outcome = self.reading.read(
            (id, Cursor::Second),
            &mut self.backlog,
            next,
            |backlog, next| backlog.reread(id, now, next),
        );
        self.end_read(id, outcome, budget, now);
    }

    pub(crate) fn set_decoder(&mut self, decoder: Box<dyn Decoder>) {
        self.reading.set_decoder(decoder);
    }

    pub(crate) fn checkpoint(&self, id: PartitionId) -> Option<Checkpoint> {
        self.reading.checkpoint(id, &self.backlog)
    }

    /// The share of the records since the last call that went to the app, and were not rejected.
    pub(crate) fn take_wanted_share(&mut self) -> f64 {
        match std::mem::take(&mut self.recent) {
            Recent { filtered: 0, .. } => 1.0,
            Recent { sent, filtered } => sent as f64 / (sent + filtered) as f64,
        }
    }

    pub(crate) fn failing_records(&self) -> Vec<(String, Record)> {
        self.outcomes.failing().records(&self.stage).collect()
    }

    pub(crate) fn handle_deferral(&mut self, id: BatchId) {
        if self.flight.get(id).is_some_and(|sent| !sent.is_probe) {
            self.outcomes.note_deferral();
        }
    }

    pub(crate) fn extend_deadline(
        &mut self,
        id: BatchId,
        by: Duration,
        budget: &Budget,
        now: Time,
    ) -> Option<Time> {
        let sent = self.flight.get(id).filter(|sent| now < sent.deadline)?;
        // A handover waits for the deadline, and the consumer group does not wait for ever.
        if !(sent.batch.records().iter()).all(|record| self.backlog.keeps(record.partition())) {
            return Some(sent.deadline);
        }
        // The records must be left their time to complete.
        let (asked, after) = (
            now + by.min(self.stage.plan().message_timeout),
            self.stage.completion_timeout(),
        );
        let allowed = budget
            .cover(sent.queue, asked + after)
            .since(Time::ZERO + after);
        let deadline = sent.deadline.max(Time::ZERO + allowed);
        self.flight.move_deadline(id, deadline);
        Some(deadline)
    }

    pub(crate) fn handle_answer(
        &mut self,
        id: BatchId,
        answer: Answer,
        budget: &mut Budget,
        now: Time,
    ) {
        if let Some(sent) = self.flight.remove(id, budget, now) {
            let (outcomes, mut cx) = self.outcomes_with(budget, now);
            outcomes.answer(id, sent, answer, &mut cx);
        }
    }

    pub(crate) fn handle_dead_letter(
        &mut self,
        id: RecordId,
        refusal: Option<&str>,
        budget: &mut Budget,
        now: Time,
    ) {
        let (outcomes, mut cx) = self.outcomes_with(budget, now);
        outcomes.confirm_dead_letter(id, refusal, &mut cx);
    }

    pub(crate) fn handle_completion(&mut self, event_id: &[u8], budget: &mut Budget, now: Time) {
        let (outcomes, mut cx) = self.outcomes_with(budget, now);
        outcomes.complete(event_id, &mut cx);
    }

    /// Notes whether completion events are getting through.
    pub(crate) fn set_listening(&mut self, is_listening: bool) {
        self.outcomes.set_listening(is_listening);
    }

    pub(crate) fn set_membership_in_doubt(&mut self, is_in_doubt: bool) {
        self.dispatcher.set_membership_in_doubt(is_in_doubt);
    }

    pub(crate) fn limit_connections(&mut self, connections: u32) {
        self.flight.limit_connections(connections);
    }

    /// Puts a batch in flight.
    fn send(
        &mut self,
        next: Outgoing,
        budget: &mut Budget,
        scheduler: &mut Scheduler,
        now: Time,
    ) -> Batch {
        let Outgoing {
            queue,
            mut batch,
            filled_in,
            is_probe,
            must_be_alone,
        } = next;
        let tally = self.outbox.tally(queue);
        let mut records = Vec::with_capacity(batch.records().len());
        for record in batch.records_mut() {
            tally.delivered += 1;
            if record.was_sent() {
                tally.redelivered += 1;
            }
            record.note_sent();
            records.push((record.record().clone(), record.attempts().saturating_add(1)));
        }
        self.recent.sent += records.len() as u64;
        let first = &batch.records()[0];
        let (topic, group) = (first.partition().topic, self.group_of(first));
        debug_assert!(!batch.mixes_topics(), "the app is told one topic");
        let tenants = (batch.records().iter().map_while(Pending::tenant).cloned()).collect();
        let timeout = self.stage.plan().message_timeout.saturating_sub(filled_in);
        let deadline = budget.cover(queue, now + timeout);
        let id = self.flight.next_id();
        let is_only = (self.outcomes).note_sent(id, &batch, is_probe, must_be_alone);
        let sent = Sent {
            queue,
            batch,
            is_probe,
            is_alone: is_only && self.flight.is_empty(),
            at: now,
            deadline,
        };
        self.flight.add(sent, budget);
        let waiting = self.dispatcher.waiting(&self.backlog, &self.outcomes);
        scheduler.charge_batch(queue, records.len() as u32, budget, &waiting, now);
        let mut batch = Batch {
            id,
            topic,
            redriven_from: None,
            group,
            deadline,
            records,
            tenants,
        };
        if let Some(filter) = self.stage.redrive() {
            redrive::open(&mut batch, filter);
        }
        batch
    }

    /// A tenant's records have no group, but its batch has one if `batch.groupBy` says so.
    fn group_of(&self, first: &Pending) -> Option<Arc<Group>> {
        first.group().cloned().or_else(|| {
            let by = self
                .stage
                .queue_plan(first.partition().topic)
                .group_by
                .as_ref()?;
            Some(first.record().group(Some(by)))
        })
    }

    fn end_read(
        &mut self,
        id: PartitionId,
        outcome: Result<(), ReadError>,
        budget: &mut Budget,
        now: Time,
    ) {
        for (record, due) in self.backlog.take_resumed(id) {
            let (outcomes, mut cx) = self.outcomes_with(budget, now);
            outcomes.resume(record, due, &mut cx);
        }
        match outcome {
            Ok(()) => {}
            Err(ReadError::Truncated) => self.give_up(id, Action::Restart(id)),
            Err(ReadError::SchemaLost) => self.give_up(id, Action::SchemaLost(id)),
            Err(ReadError::Disk(error)) => self.give_up(id, Action::DiskFailed(error.to_string())),
        }
    }

    /// Counts a held group that has ended, and reports what the app will not see of one.
    fn report(&mut self, event: GroupEvent) {
        match event {
            GroupEvent::Ended(group) => {
                let tally = self.outbox.tally(self.stage.queue_of(group.origin.topic));
                tally.groups_ended[group.by as usize] += 1;
                if group.fate == OnExpire::Drop {
                    tally.dropped += group.records;
                }
                if group.fate != OnExpire::Emit {
                    self.outbox.push(Action::ReportExpired(group));
                }
            }
            GroupEvent::Vanished {
                partition,
                group,
                records,
            } => {
                self.outbox
                    .push(Action::ReportVanished(partition, group, records));
            }
        }
    }

    /// Stops a partition that cannot be read on, and tells the driver why.
    fn give_up(&mut self, id: PartitionId, why: Action) {
        self.outbox.push(why);
        self.revoke(&[id].into());
    }

    fn outcomes_with<'a>(
        &'a mut self,
        budget: &'a mut Budget,
        now: Time,
    ) -> (&'a mut Outcomes, Context<'a>) {
        let cx = Context {
            backlog: &mut self.backlog,
            outbox: &mut self.outbox,
            budget,
            now,
        };
        (&mut self.outcomes, cx)
    }
}

impl Delivery for Push {
    fn reconfigure(&mut self, stage: Arc<Stage>) {
        self.reading.reconfigure(stage.clone());
        self.backlog.reconfigure(stage.clone());
        self.dispatcher.reconfigure(stage.clone());
        self.outcomes.reconfigure(stage.clone());
        self.stage = stage;
    }

    fn set_clock(&mut self, clock: WallClock) {
        self.backlog.set_clock(clock);
    }

    fn revoke(&mut self, ids: &BTreeSet<PartitionId>) {
        self.backlog.revoke(ids);
        ids.iter().for_each(|&id| self.dispatcher.revoke(id));
        self.flight.revoke(ids);
        self.outcomes.revoke(ids);
    }

    fn is_drained(&self, id: PartitionId) -> bool {
        self.outcomes.dead_letters().unconfirmed(id) == 0
    }

    fn unassign(&mut self, id: PartitionId) {
        self.reading.unassign(id);
        self.backlog.unassign(id);
        self.dispatcher.revoke(id);
        self.outcomes.unassign(id);
    }

    fn measure(&mut self, id: PartitionId, log: Range<i64>, asked_at: Time) {
        let (range, deleted) = self.backlog.measure(id, log, asked_at);
        if range.is_err() {
            self.give_up(id, Action::Restart(id));
        }
        if let Some(deleted) = deleted {
            self.outbox.push(Action::ReportSkipped(id, deleted));
        }
    }

    fn expire(&mut self, budget: &mut Budget, now: Time) {
        self.backlog.expire(now);
        while let Some(event) = self.backlog.next_group_event() {
            self.report(event);
        }
        while let Some((id, sent)) = self.flight.first_overdue(now) {
            self.outbox.tally(sent.queue).expired += sent.batch.records().len() as u64;
            self.outbox.push(Action::Abandon(id));
            let answer = Answer::Failed("no answer by the deadline".into());
            self.handle_answer(id, answer, budget, now);
        }
        while let Some(horizon) = budget.grant().imminent_reclaim(now)
            && let Some(id) = self.flight.any_beyond(horizon, budget)
            && let Some(sent) = self.flight.remove(id, budget, now)
        {
            self.outbox.push(Action::Abandon(id));
            let (outcomes, mut cx) = self.outcomes_with(budget, now);
            outcomes.withdraw(id, sent, &mut cx);
        }
        let cx = &mut Context {
            backlog: &mut self.backlog,
            outbox: &mut self.outbox,
            budget,
            now,
        };
        self.outcomes.expire(cx);
        (self.giving_up).search(&self.stage, &self.dispatcher, &mut self.outcomes, cx);
    }

    fn poll(
        &mut self,
        budget: &mut Budget,
        scheduler: &mut Scheduler,
        now: Time,
    ) -> Option<Action> {
        if let Some(action) = self.outbox.pop() {
            return Some(action);
        }
        let (backlog, flight, outcomes) = (&mut self.backlog, &self.flight, &self.outcomes);
        let next = (self.dispatcher).next(backlog, flight, outcomes, budget, scheduler, now);
        let cx = &mut Context {
            backlog,
            outbox: &mut self.outbox,
            budget,
            now,
        };
        match next {
            Ok(next) => {
                let next =
                    (self.giving_up).without_unwanted(next, &self.stage, &mut self.outcomes, cx);
                let (stage, parser) = (&self.stage, self.reading.parser_mut());
                let next = next.and_then(|next| {
                    undecodable::take_out(next, stage, parser, &mut self.outcomes, cx)
                });
                if let Some(next) =
                    next.and_then(|next| redrive::cut(next, self.stage.redrive(), cx))
                {
                    return Some(Action::Deliver(self.send(next, budget, scheduler, now)));
                }
                self.wait = Wait::on(Limit::Idle, Some(now + AFTER_EMPTY_BATCH));
            }
            Err(wait) => {
                let is_for_slots = matches!(wait.limit, Limit::MaxInFlight | Limit::AppBusy);
                cx.budget.note_waiting(is_for_slots, now);
                self.wait = wait;
                (self.giving_up).discard(&mut self.dispatcher, scheduler, &mut self.outcomes, cx);
            }
        }
        self.outbox.pop()
    }

    fn wait(&self) -> Wait {
        self.wait
    }

    fn next_deadline(&self) -> Option<Time> {
        let deadlines = [
            self.backlog.next_deadline(),
            self.flight.next_deadline(),
            self.giving_up.next_deadline(&self.stage, &self.backlog),
            self.outcomes.next_deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn last_deadline(&self) -> Option<Time> {
        let answered = self.flight.last_deadline();
        let completed = answered.map(|at| at + self.stage.completion_timeout());
        completed.max(self.outcomes.completions().last_deadline())
    }

    fn is_app_working(&self) -> bool {
        !self.flight.is_empty()
    }

    fn work(&self) -> Box<dyn Work + '_> {
        Box::new(self.dispatcher.waiting(&self.backlog, &self.outcomes))
    }

    fn take_tally(&mut self, queue: QueueId) -> Tally {
        std::mem::take(self.outbox.tally(queue))
    }

    fn snapshot(&self, budget: &Budget, now: Time) -> Snapshot {
        let parts = (&self.backlog, &self.flight, &self.outcomes);
        snapshot::of(parts, &self.reading, &self.stage, budget, now)
    }
}
