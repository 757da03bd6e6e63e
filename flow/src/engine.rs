//! The order in which the engine's parts are called.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::StagePlan;
use weir_policy::internal::status::FlowStatus;

use crate::backlog::{Backlog, Checkpoint, Disk, Space};
use crate::budget::{Appended, Budget, Rule};
use crate::decoder::Decoder;
use crate::delivery::Delivery;
use crate::protocol::{Action, Answer, BatchId, FetchId, FetchPart, Tally};
use crate::pull::Pull;
use crate::push::Push;
use crate::record::{PartitionId, Record, TopicId};
use crate::schedule::Scheduler;
use crate::stage::Stage;
use crate::status::{Ages, Load, flow_status};
use crate::time::Time;
use crate::topics::TopicTable;
use crate::wall_clock::WallClock;

/// One replica of one stage.
///
/// It has no I/O and no clock. A driver does the I/O, and passes the time, which must never go back.
/// The driver's loop is:
///
/// 1. Tell it what has happened, through the `handle_*` methods.
/// 2. Offer it records: [`read`](Self::read) and [`reread`](Self::reread) each partition, or with a proxy
///    [`offer_fetch`](Self::offer_fetch) each fetch that has come.
/// 3. Carry out what [`poll_action`](Self::poll_action) returns, and go back to 2 until that is
///    `None`. With a proxy, then answer each fetch that [`is_fetch_due`](Self::is_fetch_due).
/// 4. Sleep until something happens, or at most until [`next_deadline`](Self::next_deadline).
///
/// Besides that, once an [`interval`](Self::interval) it needs the ends of the partitions' logs in
/// [`handle_logs`](Self::handle_logs), by which it splits the budget. A stage with patterns also needs
/// Kafka's topics every few seconds, in [`handle_topics`](Self::handle_topics).
///
/// A partition is [`assign`](Self::assign)ed, later [`revoke`](Self::revoke)d, and once it
/// [`is_drained`](Self::is_drained) and its [`checkpoint`](Self::checkpoint) is committed,
/// [`unassign`](Self::unassign)ed. [`member`](crate::internal::member) does all that for a consumer
/// group, and [`fetch`](crate::internal::fetch) does the reading. With a proxy the engine does it by itself, going by what the app fetches.
///
/// Methods for HTTP delivery do nothing with a proxy, and the other way round.
#[derive(Debug)]
pub struct Engine {
    stage: Arc<Stage>,
    budget: Budget,
    scheduler: Scheduler,
    mode: Mode,
    load: Load,
    ages: Ages,
    clock: WallClock,
}

#[derive(Debug)]
enum Mode {
    Push(Box<Push>),
    Pull(Box<Pull>),
}

impl Mode {
    fn delivery(&self) -> &dyn Delivery {
        match self {
            Self::Push(push) => &**push,
            Self::Pull(pull) => &**pull,
        }
    }

    fn delivery_mut(&mut self) -> &mut dyn Delivery {
        match self {
            Self::Push(push) => &mut **push,
            Self::Pull(pull) => &mut **pull,
        }
    }
}

/// The plan, and the driver's loop.
impl Engine {
    /// An engine with no partitions, whose unsettled records may take about `buffer_bytes`.
    ///
    /// `replica` names it in the ledger, so it must be random and never used again.
    pub fn new(plan: StagePlan, replica: u64, buffer_bytes: u64, now: Time) -> Self {
        let stage = Arc::new(Stage::new(plan));
        let budget = Budget::new(stage.clone(), replica);
        let mode = if stage.is_proxy() {
            Mode::Pull(Box::new(Pull::new(stage.clone())))
        } else {
            Mode::Push(Box::new(Push::new(stage.clone(), buffer_bytes)))
        };
        let mut engine = Self {
            scheduler: Scheduler::new(stage.clone(), &budget, now),
            load: Load::default(),
            ages: Ages::default(),
            clock: WallClock::default(),
            stage,
            budget,
            mode,
        };
        engine.announce(now);
        engine.budget.apply_grant(now);
        engine
    }

    /// Gives parked records `disk_bytes` of a disk, and room for so many held groups or parked tenants.
    /// Call it before the first assignment. Without it every parked record is read from Kafka twice.
    #[must_use]
    pub fn with_hold_space(mut self, disk: Box<dyn Disk>, disk_bytes: u64, groups: u32) -> Self {
        self.tell_backlog(|backlog| {
            backlog.set_hold_space(Space::new(Some(disk), disk_bytes, groups))
        });
        self
    }

    /// Lets records that wait for a long retry outlast it, in its checkpoints. The driver must then
    /// give it the wall clock, and [`reread`](Self::reread) partitions. Call it before the first assignment.
    #[must_use]
    pub fn with_lasting_retries(mut self) -> Self {
        self.tell_backlog(Backlog::allow_lasting_waits);
        self
    }

    /// Lets it read the queues that have `decode`. Without it their records wait.
    #[must_use]
    pub fn with_decoder(mut self, decoder: Box<dyn Decoder>) -> Self {
        if let Mode::Push(push) = &mut self.mode {
            push.set_decoder(decoder);
        }
        self
    }

    /// Keeps the batches at the app, which each take a connection, to so many.
    #[must_use]
    pub fn with_max_connections(mut self, connections: u32) -> Self {
        if let Mode::Push(push) = &mut self.mode {
            push.limit_connections(connections);
        }
        self
    }

    /// Puts a new plan in force, unless it changes how the records already read are kept and
    /// counted: topics, bypass, ordering, groups, triggers, the tenants' field, the ledger, completion's sources or a
    /// job's range. That needs a drain and a new engine.
    #[must_use]
    pub fn reconfigure(&mut self, plan: &StagePlan, now: Time) -> bool {
        let stage = Stage::with_topics(plan.clone(), self.stage.topics().clone());
        let can_become = self.stage.can_become(&stage);
        if can_become {
            self.put_in_force(stage, now);
        }
        can_become
    }

    /// Each queue's topic or pattern, in the order of their places.
    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.stage.queues().iter().map(|queue| queue.topic.as_str())
    }

    /// The topics that it knows now.
    pub fn topic_table(&self) -> &Arc<TopicTable> {
        self.stage.topics()
    }

    /// Takes a later form of that table, which must still have the topic of each assigned partition.
    pub fn handle_topics(&mut self, topics: Arc<TopicTable>, now: Time) {
        debug_assert!(self.partitions().all(|id| topics.has(id.topic)));
        self.ages.retain_topics(|topic| topics.has(topic));
        self.put_in_force(Stage::with_topics(self.stage.plan().clone(), topics), now);
    }

    /// The next thing to do. Offer the engine records before each call, so that every batch is
    /// drawn from all the partitions that have any.
    pub fn poll_action(&mut self, now: Time) -> Option<Action> {
        let delivery = self.mode.delivery_mut();
        delivery.expire(&mut self.budget, now);
        self.budget.apply_grant(now);
        if let Some(action) = delivery.poll(&mut self.budget, &mut self.scheduler, now) {
            return Some(action);
        }
        if (self.budget.grant().ledger()).is_some_and(|ledger| ledger.review_is_due(now)) {
            self.budget.review(&*self.mode.delivery().work(), now);
        }
        let delivery = self.mode.delivery();
        if let Some(claim) = self.budget.poll_claim(delivery.last_deadline(), now) {
            return Some(Action::Claim(claim));
        }
        (self.load).note_wait(
            delivery.wait().limit,
            delivery.is_app_working(),
            &self.budget,
            now,
        );
        None
    }

    /// When to poll again if nothing happens, as of the poll that last returned `None`.
    pub fn next_deadline(&self) -> Option<Time> {
        let (delivery, ledger) = (self.mode.delivery(), self.budget.grant().ledger());
        let deadlines = [
            delivery.wait().until,
            delivery.next_deadline(),
            ledger.and_then(|ledger| ledger.next_deadline()),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// How often the driver should call [`Self::handle_logs`].
    pub fn interval(&self) -> Duration {
        self.stage.interval()
    }

    /// Takes in where partitions' logs start and end, and splits the budget anew. A partition
    /// that is left out keeps its last figures.
    pub fn handle_logs(&mut self, logs: Vec<(PartitionId, Range<i64>)>, asked_at: Time, now: Time) {
        for (id, log) in logs {
            self.mode.delivery_mut().measure(id, log, asked_at);
        }
        if let Mode::Pull(pull) = &mut self.mode {
            for id in pull.find_abandoned(self.budget.in_flight(), now) {
                self.unassign(id);
            }
        }
        let work = self.mode.delivery().work();
        self.budget.adapt(&*work, now);
        self.scheduler.begin_interval(&self.budget, &*work, now);
    }

    /// Takes in the milliseconds since the Unix epoch, which records' timestamps are held against.
    pub fn handle_wall_clock(&mut self, millis: i64, now: Time) {
        self.clock = WallClock::showing(millis, now);
        self.mode.delivery_mut().set_clock(self.clock);
    }

    pub(crate) fn wall_clock(&self) -> WallClock {
        self.clock
    }

    /// Takes in after how long Kafka deletes a topic's records, if it does.
    pub fn handle_retention(&mut self, topic: TopicId, retention: Option<Duration>) {
        self.ages.set_retention(topic, retention);
    }

    /// Takes in the time for which the driver has worked, and not waited, since the last call.
    pub fn handle_own_work(&mut self, worked: Duration, now: Time) {
        // Reading past what a filter rejects is no reason to add a replica.
        let worked = match &mut self.mode {
            Mode::Push(push) => worked.mul_f64(push.take_wanted_share()),
            Mode::Pull(_) => worked,
        };
        self.load.note_own_work(worked, &self.budget, now);
    }

    /// The state of the flow, as of the last poll.
    pub fn status(&self, now: Time) -> FlowStatus {
        let delivery = self.mode.delivery();
        let (snapshot, wait) = (delivery.snapshot(&self.budget, now), delivery.wait().limit);
        flow_status(
            snapshot,
            wait,
            &self.stage,
            &self.budget,
            &self.scheduler,
            (&self.load, &self.ages, self.clock),
            now,
        )
    }

    /// The records that the status lists as failing, each with its id.
    pub fn failing_records(&self) -> Vec<(String, Record)> {
        match &self.mode {
            Mode::Push(push) => push.failing_records(),
            Mode::Pull(_) => Vec::new(),
        }
    }

    /// What has happened to each queue's records since the last call.
    pub fn take_tallies(&mut self) -> impl Iterator<Item = (&str, Tally)> {
        let queues = self.stage.queues().iter().enumerate();
        queues.map(|(queue, plan)| {
            (
                plan.topic.as_str(),
                self.mode.delivery_mut().take_tally(queue),
            )
        })
    }

    fn put_in_force(&mut self, stage: Stage, now: Time) {
        let stage = Arc::new(stage);
        self.budget.reconfigure(stage.clone());
        self.scheduler.reconfigure(stage.clone());
        self.mode.delivery_mut().reconfigure(stage.clone());
        self.stage = stage;
        for id in self.scheduler.partitions() {
            self.budget.pace_partition(id, now);
        }
        self.announce(now);
        self.budget.apply_grant(now);
    }

    fn announce(&mut self, now: Time) {
        self.budget.announce(&*self.mode.delivery().work(), now);
    }

    fn tell_backlog(&mut self, tell: impl FnOnce(&mut Backlog)) {
        if let Mode::Push(push) = &mut self.mode {
            tell(push.backlog_mut());
        }
    }
}

/// Partitions.
impl Engine {
    /// Takes on a partition, from its last commit if it has one.
    pub fn assign(&mut self, id: PartitionId, resume: Option<Checkpoint>, now: Time) {
        if !self.stage.has_topic(id.topic) {
            return;
        }
        match &mut self.mode {
            Mode::Push(push) => push.backlog_mut().assign(id, resume, now),
            Mode::Pull(pull) => pull.assign(id, now),
        }
        self.scheduler.assign(id);
        self.budget.pace_partition(id, now);
    }

    /// Makes a partition that has just been assigned end before `end`. Its last batch then goes
    /// without waiting, and groups that are still held there expire.
    pub fn bound(&mut self, id: PartitionId, end: i64) {
        self.tell_backlog(|backlog| backlog.bound(id, end));
    }

    /// Exempts these offsets of a partition that has just been assigned from `expire`.
    pub(crate) fn replay(&mut self, id: PartitionId, offsets: Range<i64>) {
        self.tell_backlog(|backlog| backlog.set_replay(id, offsets));
    }

    /// Begins a handover: nothing more of these partitions is admitted or retried.
    pub fn revoke(&mut self, ids: &BTreeSet<PartitionId>) {
        self.mode.delivery_mut().revoke(ids);
    }

    /// Whether nothing of this partition is at the app or on its way to the dead-letter topic.
    pub fn is_drained(&self, id: PartitionId) -> bool {
        !self.scheduler.has(id)
            || (self.budget.in_flight().of_partition(id) == 0
                && self.mode.delivery().is_drained(id))
    }

    /// Ends the handover of a revoked and drained partition.
    pub fn unassign(&mut self, id: PartitionId) {
        if self.scheduler.has(id) {
            self.mode.delivery_mut().unassign(id);
            self.scheduler.unassign(id);
            self.budget.unassign(id);
        }
    }

    /// The partitions that are assigned, revoked or not.
    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.scheduler.partitions()
    }

    /// What may be committed for a partition now.
    pub fn checkpoint(&self, id: PartitionId) -> Option<Checkpoint> {
        match &self.mode {
            Mode::Push(push) => push.checkpoint(id),
            Mode::Pull(_) => None,
        }
    }
}

/// The ledger.
impl Engine {
    /// Takes in the ledger's next record. They must come in the log's order, from far enough back
    /// to cover every claim that could be live. Reading some again does no harm.
    ///
    /// Given their offsets, its claims tell a new replica how far back that is.
    pub fn handle_ledger_record(
        &mut self,
        value: &[u8],
        offset: Option<i64>,
        appended: Appended,
        now: Time,
    ) {
        if let Some(ledger) = self.budget.ledger_mut() {
            ledger.read(value, offset, appended, now);
        }
    }

    /// Has its claims name its pod, which answers for the slots that its crashes lock.
    #[must_use]
    pub fn in_pod(mut self, name: Option<String>) -> Self {
        if let Some(ledger) = self.budget.ledger_mut() {
            ledger.set_pod(name);
        }
        self
    }

    /// The claim that gives its share back at once. It must make none after that.
    pub fn leave(&mut self, now: Time) -> Option<Vec<u8>> {
        (self.budget).last_claim(self.mode.delivery().last_deadline(), now)
    }

    /// Switches a rule of the ledger off, so that a simulation can show that it is needed.
    pub fn break_rule(&mut self, rule: Rule) {
        if let Some(ledger) = self.budget.ledger_mut() {
            ledger.break_rule(rule);
        }
    }
}

/// HTTP delivery.
impl Engine {
    /// Takes a partition's next records from `next`, until it has enough or `next` has no more.
    ///
    /// Given an offset, `next` must go there first. A hold that has reached a limit asks that, and so
    /// does a partition with tenants, for where its last owner was.
    pub fn read(
        &mut self,
        id: PartitionId,
        now: Time,
        next: impl FnMut(Option<i64>) -> Option<Record>,
    ) {
        if let Mode::Push(push) = &mut self.mode
            && self.stage.has_queue_for(id.topic)
        {
            push.read(id, &mut self.budget, now, next);
        }
    }

    /// Adds the partitions that may want more records than when they were last read. A driver
    /// that reads only these must also read a partition when it has new records for it, and all
    /// that have any a few times a second.
    pub fn take_partitions_to_read(&mut self, into: &mut Vec<PartitionId>) {
        self.tell_backlog(|backlog| backlog.take_to_read(into));
    }

    /// The same as [`read`](Self::read), from a second cursor. Tenants and long retries need one for the
    /// records that it has passed over. Its first call gives an offset.
    pub fn reread(
        &mut self,
        id: PartitionId,
        now: Time,
        next: impl FnMut(Option<i64>) -> Option<Record>,
    ) {
        if let Mode::Push(push) = &mut self.mode
            && self.stage.has_queue_for(id.topic)
        {
            push.reread(id, &mut self.budget, now, next);
        }
    }

    /// Adds the partitions whose second cursor may be wanted now. A driver must also reread one when
    /// it has new records for it.
    pub fn take_partitions_to_reread(&mut self, into: &mut Vec<PartitionId>) {
        self.tell_backlog(|backlog| backlog.take_to_reread(into));
    }

    /// Whether a partition's second cursor will be wanted again from where it is.
    pub fn keeps_second_cursor(&self, id: PartitionId) -> bool {
        matches!(&self.mode, Mode::Push(push) if push.backlog().keeps_second_cursor(id))
    }

    /// The same as [`handle_position`](Self::handle_position), for the second cursor.
    pub fn handle_reread_position(&mut self, id: PartitionId, position: i64, now: Time) {
        self.tell_backlog(|backlog| backlog.advance_reread(id, position, now));
    }

    /// A partition's share of the records of one interval.
    pub fn share(&self, id: PartitionId) -> u32 {
        if self.scheduler.has(id) {
            self.scheduler.turn(id).share()
        } else {
            0
        }
    }

    /// Notes that a partition's records wait for the driver's memory. That is no stall.
    pub fn postpone(&mut self, id: PartitionId, now: Time) {
        self.tell_backlog(|backlog| backlog.postpone(id, now));
    }

    /// While the consumer group may have given the partitions to others, nothing is delivered.
    pub fn set_membership_in_doubt(&mut self, is_in_doubt: bool) {
        if let Mode::Push(push) = &mut self.mode {
            push.set_membership_in_doubt(is_in_doubt);
        }
    }

    /// Notes that the driver has dropped a partition's prefetch, and will fetch again when it is next
    /// read. So that is put off until the records in hand have run out, or a batch waits for more.
    pub fn handle_prefetch_dropped(&mut self, id: PartitionId) {
        self.tell_backlog(|backlog| backlog.note_prefetch_dropped(id));
    }

    /// Notes that every record below `position` has been read, which may be past the last one. It must
    /// follow a read in which `next` had no more, since the engine may otherwise still hold one back.
    pub fn handle_position(&mut self, id: PartitionId, position: i64, now: Time) {
        self.tell_backlog(|backlog| backlog.advance(id, position, now));
    }

    /// Notes that Kafka has no record after the last one read.
    pub fn handle_end_of_log(&mut self, id: PartitionId, now: Time) {
        self.tell_backlog(|backlog| backlog.note_end_of_log(id, now));
    }

    /// Notes that the app has taken a batch and will answer later.
    pub fn handle_deferral(&mut self, id: BatchId) {
        if let Mode::Push(push) = &mut self.mode {
            push.handle_deferral(id);
        }
    }

    /// Moves a batch's deadline to `by` from now, as far as the message timeout and the ledger
    /// allow. Returns the deadline, or `None` if the batch is no longer in flight.
    pub fn extend_deadline(&mut self, id: BatchId, by: Duration, now: Time) -> Option<Time> {
        match &mut self.mode {
            Mode::Push(push) => push.extend_deadline(id, by, &self.budget, now),
            Mode::Pull(_) => None,
        }
    }

    /// Takes in how a delivery ended. An answer after the deadline is ignored.
    pub fn handle_answer(&mut self, id: BatchId, answer: Answer, now: Time) {
        if let Mode::Push(push) = &mut self.mode {
            push.handle_answer(id, answer, &mut self.budget, now);
        }
    }

    /// Takes in whether the broker confirmed a dead letter, or why it did not.
    pub fn handle_dead_letter(
        &mut self,
        id: PartitionId,
        offset: i64,
        outcome: Result<(), impl Display>,
        now: Time,
    ) {
        if let Mode::Push(push) = &mut self.mode {
            let refusal = outcome.err().map(|error| error.to_string());
            push.handle_dead_letter((id, offset), refusal.as_deref(), &mut self.budget, now);
        }
    }

    /// Notes that from now on every event of the completion topics will be reported.
    pub fn handle_completions_open(&mut self) {
        if let Mode::Push(push) = &mut self.mode {
            push.set_listening(true);
        }
    }

    /// Notes that events are not getting through. Until they are, nothing is handed out, and a
    /// timeout says nothing about its record.
    pub fn handle_completions_closed(&mut self) {
        if let Mode::Push(push) = &mut self.mode {
            push.set_listening(false);
        }
    }

    /// Takes in a completion event. It completes the records with this id that have been handed
    /// out, so a repeated or unknown one frees nothing.
    pub fn handle_completion(&mut self, id: &[u8], now: Time) {
        if let Mode::Push(push) = &mut self.mode {
            push.handle_completion(id, &mut self.budget, now);
        }
    }
}

/// Proxy delivery.
impl Engine {
    /// Takes in a fetch that waits until [`Self::withdraw_fetch`]. Poll next.
    pub fn offer_fetch(&mut self, parts: Vec<FetchPart>, now: Time) -> FetchId {
        let mut has_new_partition = false;
        for part in &parts {
            if self.stage.is_proxy() && !self.scheduler.has(part.id) {
                self.assign(part.id, None, now);
                has_new_partition = true;
            }
        }
        let Mode::Pull(pull) = &mut self.mode else {
            return 0;
        };
        let id = pull.offer_fetch(parts, &mut self.budget, now);
        if has_new_partition {
            self.scheduler.reallocate(&self.budget, &*pull.work(), now);
        }
        id
    }

    /// Whether the fetch has been given something, and should be answered now.
    pub fn is_fetch_due(&self, id: FetchId) -> bool {
        matches!(&self.mode, Mode::Pull(pull) if pull.is_fetch_due(id))
    }

    /// Ends a fetch's wait. Returns how many record batches of each of its parts go to the app.
    pub fn withdraw_fetch(&mut self, id: FetchId) -> Vec<usize> {
        match &mut self.mode {
            Mode::Pull(pull) => pull.withdraw_fetch(id),
            Mode::Push(_) => Vec::new(),
        }
    }

    /// Takes in a commit of the stage's consumer group that the broker has accepted.
    pub fn handle_commit(&mut self, id: PartitionId, offset: i64, now: Time) {
        if let Mode::Pull(pull) = &mut self.mode {
            pull.handle_commit(id, offset, &mut self.budget, now);
        }
    }

    /// Gives no fetch anything from now on.
    pub fn close_fetches(&mut self) {
        if let Mode::Pull(pull) = &mut self.mode {
            pull.close();
        }
    }

    /// Frees the slots of an app that is known to have gone.
    pub fn forget_fetched(&mut self, now: Time) {
        if let Mode::Pull(pull) = &mut self.mode {
            pull.forget_fetched(&mut self.budget, now);
        }
    }
}
