//! The released engine: the current one, behind the released types.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use weir_policy::StagePlan;
use weir_policy::status::FlowStatus;

use super::disk::{Blocking, Disk};
use super::protocol::{Action, Answer, FetchPart, PartitionId, Tally};
use super::record::Record;
use crate::backlog::Checkpoint;
use crate::budget::Appended;
use crate::protocol::{BatchId, FetchId};
use crate::time::Time;
use crate::{engine, stage};

/// The longest that a record can be in flight without an extension.
pub fn longest_flight(plan: &StagePlan) -> Duration {
    stage::longest_flight(&plan.clone().into())
}

/// One replica of one stage.
#[derive(Debug)]
pub struct Engine(engine::Engine);

impl Engine {
    /// An engine with no partitions, whose unsettled records may take about `buffer_bytes`.
    ///
    /// `replica` names it in the ledger, so it must be random and never used again.
    pub fn new(plan: StagePlan, replica: u64, buffer_bytes: u64, now: Time) -> Self {
        Self(engine::Engine::new(plan.into(), replica, buffer_bytes, now))
    }

    /// Puts a new plan in force, unless it changes how the records already read are kept and
    /// counted: topics, bypass, ordering, groups, triggers, the ledger, completion's sources or a
    /// job's range. That needs a drain and a new engine.
    #[must_use]
    pub fn reconfigure(&mut self, plan: &StagePlan, now: Time) -> bool {
        self.0.reconfigure(&plan.clone().into(), now)
    }

    /// The stage's topics, in the order of [`PartitionId::queue`].
    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.0.topics()
    }

    /// Takes on a partition, from its last commit if it has one.
    pub fn assign(&mut self, id: PartitionId, resume: Option<Checkpoint>, now: Time) {
        self.0.assign(id.into(), resume, now);
    }

    /// Begins a handover: nothing more of these partitions is admitted or retried.
    pub fn revoke(&mut self, ids: &BTreeSet<PartitionId>) {
        self.0.revoke(&ids.iter().map(|&id| id.into()).collect());
    }

    /// Whether nothing of this partition is at the app or on its way to the dead-letter topic.
    pub fn is_drained(&self, id: PartitionId) -> bool {
        self.0.is_drained(id.into())
    }

    /// Ends the handover of a revoked and drained partition.
    pub fn release(&mut self, id: PartitionId) {
        self.0.unassign(id.into());
    }

    /// The partitions that are assigned and not yet released.
    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.0.partitions().map(Into::into)
    }

    /// What may be committed for a partition now.
    pub fn checkpoint(&self, id: PartitionId) -> Option<Checkpoint> {
        self.0.checkpoint(id.into())
    }

    /// The next thing to do. Offer the engine records before each call, so that every batch is
    /// drawn from all the partitions that have any.
    pub fn poll_action(&mut self, now: Time) -> Option<Action> {
        self.0.poll_action(now).map(Into::into)
    }

    /// When to poll again if nothing happens, as of the poll that last returned `None`.
    pub fn next_deadline(&self) -> Option<Time> {
        self.0.next_deadline()
    }

    /// What has happened to each topic's records since the last call.
    pub fn take_tallies(&mut self) -> impl Iterator<Item = (&str, Tally)> {
        self.0
            .take_tallies()
            .map(|(topic, tally)| (topic, tally.into()))
    }

    /// Notes that the app has taken a batch and will answer later.
    pub fn handle_deferral(&mut self, id: BatchId) {
        self.0.handle_deferral(id);
    }

    /// Takes in how a delivery ended. An answer after the deadline is ignored.
    pub fn handle_answer(&mut self, id: BatchId, answer: Answer, now: Time) {
        self.0.handle_answer(id, answer.into(), now);
    }

    /// Takes in the ledger's next record. They must come in the log's order, from far enough back
    /// to cover every claim that could be live. Reading some again does no harm.
    pub fn handle_ledger_record(&mut self, value: &[u8], appended: Appended, now: Time) {
        self.0.handle_ledger_record(value, None, appended, now);
    }

    /// The claim that gives its share back at once. It must make none after that.
    pub fn leave(&mut self, now: Time) -> Option<Vec<u8>> {
        self.0.leave(now)
    }

    /// Notes that from now on every event of the completion topics will be reported.
    pub fn handle_completions_open(&mut self) {
        self.0.handle_completions_open();
    }

    /// Notes that events are not getting through. Until they are, nothing is handed out, and a
    /// timeout says nothing about its record.
    pub fn handle_completions_closed(&mut self) {
        self.0.handle_completions_closed();
    }

    /// Takes in a completion event. It completes the records with this id that have been handed
    /// out, so a repeated or unknown one frees nothing.
    pub fn handle_completion(&mut self, id: &[u8], now: Time) {
        self.0.handle_completion(id, now);
    }

    /// Takes in whether the broker confirmed a [`DeadLetter`], or why it did not.
    pub fn handle_dead_letter(
        &mut self,
        id: PartitionId,
        offset: i64,
        outcome: Result<(), String>,
        now: Time,
    ) {
        self.0.handle_dead_letter(id.into(), offset, outcome, now);
    }

    /// Takes in a fetch that waits until [`Self::withdraw_fetch`]. Poll next.
    pub fn offer_fetch(&mut self, parts: Vec<FetchPart>, now: Time) -> FetchId {
        self.0
            .offer_fetch(parts.into_iter().map(Into::into).collect(), now)
    }

    /// Whether the fetch has been given something, and should be answered now.
    pub fn is_released(&self, id: FetchId) -> bool {
        self.0.is_fetch_due(id)
    }

    /// Ends a fetch's wait. Returns how many batches of each of its parts go to the app.
    pub fn withdraw_fetch(&mut self, id: FetchId) -> Vec<usize> {
        self.0.withdraw_fetch(id)
    }

    /// Takes in a commit of the stage's group that the broker has accepted.
    pub fn handle_commit(&mut self, id: PartitionId, offset: i64, now: Time) {
        self.0.handle_commit(id.into(), offset, now);
    }

    /// Gives no fetch anything from now on.
    pub fn close_fetches(&mut self) {
        self.0.close_fetches();
    }

    /// Frees the slots of an app that is known to have gone.
    pub fn forget_fetched(&mut self, now: Time) {
        self.0.forget_fetched(now);
    }

    /// Moves a batch's deadline to `by` from now, as far as the message timeout and the ledger
    /// allow. Returns the deadline, or `None` if the batch is no longer in flight.
    pub fn extend_deadline(&mut self, id: BatchId, by: Duration, now: Time) -> Option<Time> {
        self.0.extend_deadline(id, by, now)
    }

    /// Gives holds `disk_bytes` of a disk, and room for so many groups. Call it before the first
    /// assignment. Without it every held record is read from Kafka twice.
    #[must_use]
    pub fn with_hold_space(self, disk: Box<dyn Disk>, disk_bytes: u64, groups: u32) -> Self {
        Self(
            self.0
                .with_hold_space(Box::new(Blocking(disk)), disk_bytes, groups),
        )
    }

    /// Takes in the milliseconds since the Unix epoch, by which held groups expire.
    pub fn handle_wall_clock(&mut self, millis: i64, now: Time) {
        self.0.handle_wall_clock(millis, now);
    }

    /// Takes a partition's next records from `next`, until it has enough or `next` has no more.
    ///
    /// Given an offset, `next` must go there first. Only a hold that has reached a limit asks that.
    pub fn read(
        &mut self,
        id: PartitionId,
        now: Time,
        mut next: impl FnMut(Option<i64>) -> Option<Record>,
    ) {
        let next = |seek| next(seek).as_ref().map(Into::into);
        self.0.read(id.into(), now, next);
    }

    /// Notes that the driver has dropped a partition's prefetch, and will fetch again when it is next
    /// read. So that is put off until the records in hand have run out, or a batch waits for more.
    pub fn park(&mut self, id: PartitionId) {
        self.0.handle_prefetch_dropped(id.into());
    }

    /// Notes that every record below `position` has been read, which may be past the last one.
    pub fn handle_position(&mut self, id: PartitionId, position: i64, now: Time) {
        self.0.handle_position(id.into(), position, now);
    }

    /// Notes that Kafka has no record after the last one read.
    pub fn handle_end_of_log(&mut self, id: PartitionId, now: Time) {
        self.0.handle_end_of_log(id.into(), now);
    }

    /// Makes a partition that has just been assigned end before `end`. Its last batch then goes
    /// without waiting, and groups that are still held there expire.
    pub fn bound(&mut self, id: PartitionId, end: i64) {
        self.0.bound(id.into(), end);
    }

    /// Takes in the time for which the driver has worked, and not waited, since the last call.
    pub fn handle_own_work(&mut self, worked: Duration, now: Time) {
        self.0.handle_own_work(worked, now);
    }

    /// How often the driver should call [`Engine::handle_logs`].
    pub fn interval(&self) -> Duration {
        self.0.interval()
    }

    /// Takes in where partitions' logs start and end, and splits the budget anew. A partition
    /// that is left out keeps its last figures.
    pub fn handle_logs(&mut self, logs: Vec<(PartitionId, Range<i64>)>, asked_at: Time, now: Time) {
        let logs = logs.into_iter().map(|(id, log)| (id.into(), log));
        self.0.handle_logs(logs.collect(), asked_at, now);
    }

    /// The state of the flow, as of the last poll.
    pub fn status(&self, now: Time) -> FlowStatus {
        self.0.status(now).into()
    }
}

/// It was released as both, and a trait object in it could take either away unnoticed.
const _: fn() = || {
    fn is_send_and_sync<T: Send + Sync>() {}
    is_send_and_sync::<Engine>();
};
