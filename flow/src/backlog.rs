//! What has been read from Kafka and is not settled.
//!
//! A record is read into its [`partition`], where it waits in one of the [`lanes`] that keep order.
//! With a [`hold`] it first waits on disk for its group's trigger, and with [`tenants`] or behind a failing
//! record it may be parked there ([`parking`]). It leaves in a batch, and comes
//! back to be settled or to wait in [`retries`]. Settled offsets make the next [`Checkpoint`].
//! Throughout, its memory is counted in the one [`buffer`].

mod buffer;
mod checkpoint;
mod delay;
mod group_batches;
mod hold;
mod lanes;
mod offsets;
mod pace;
mod parked;
mod parked_keys;
mod parking;
mod parking_status;
mod partition;
mod pass_rate;
mod pending;
mod pending_batch;
mod plain;
mod progress;
mod queue;
mod reader;
mod refusals;
mod retries;
mod size_limit;
mod source;
mod space;
mod storage;
mod tenant_queues;
mod tenant_reader;
mod tenants;
mod unwanted;
mod waits;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::SHORT_BACKOFF;
use weir_policy::internal::status::{HoldStatus, ParkingStatus};

use self::buffer::Buffer;
pub use self::checkpoint::Checkpoint;
pub(crate) use self::checkpoint::MAX_METADATA;
pub(crate) use self::group_batches::GroupBatchId;
pub(crate) use self::lanes::{Amount, Lanes};
use self::pace::Pace;
pub use self::parking::{Disk, DiskRead};
pub(crate) use self::partition::{Partition, Truncated};
pub(crate) use self::pending::{Lane, LaneId, Pending, by_partition, by_tenant};
pub(crate) use self::pending_batch::PendingBatch;
use self::progress::Progress;
pub(crate) use self::queue::Queue;
pub(crate) use self::reader::{Downstream, ReadError};
use self::reader::{Reader, Stop};
use self::source::Source;
pub(crate) use self::space::{GroupEvent, Space};
use self::tenant_reader::TenantReader;
pub(crate) use self::unwanted::Unwanted;
use self::waits::Waits;
use crate::lag::Oldest;
use crate::protocol::Tally;
use crate::record::{KnownTenants, PartitionId, Record, ReleasedBy};
use crate::stage::{QueueId, Stage};
use crate::time::{Time, earliest};
use crate::wall_clock::WallClock;
use crate::worklist::Worklist;

/// How soon reading goes on if it stopped only to give the driver a turn.
const YIELD_FOR: Duration = Duration::from_millis(1);

/// Delayed records that are due within one of these are read together.
const DELAY_STEP: Duration = Duration::from_millis(4);

/// A longer delay is looked at this often, since the wall clock may be set meanwhile.
const DELAY_REVIEW: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Backlog {
    stage: Arc<Stage>,
    queues: Vec<Queue>,
    buffer: Buffer,
    space: Space,
    known_tenants: KnownTenants,
    pace: Pace,
    /// Those whose second cursor may have work.
    to_reread: Worklist,
    read_again_at: Option<Time>,
    /// When to read the partitions whose next record is not due.
    delayed: BTreeSet<(Time, PartitionId)>,
    clock: WallClock,
    /// Whether the driver has what it takes for retries to outlast it.
    may_keep_waits: bool,
}

impl Backlog {
    pub(crate) fn new(stage: Arc<Stage>, buffer_bytes: u64) -> Self {
        let mut backlog = Self {
            stage: stage.clone(),
            queues: stage
                .queues()
                .iter()
                .map(|plan| Queue::new(plan.clone(), stage.plan().ordering))
                .collect(),
            buffer: Buffer::new(buffer_bytes),
            space: Space::new(None, 0, u32::MAX),
            known_tenants: KnownTenants::default(),
            pace: Pace::default(),
            to_reread: Worklist::default(),
            read_again_at: None,
            delayed: BTreeSet::new(),
            clock: WallClock::default(),
            may_keep_waits: false,
        };
        backlog.reconfigure(stage);
        backlog
    }

    pub(crate) fn reconfigure(&mut self, stage: Arc<Stage>) {
        let batch_bytes = stage.queues().iter().map(|plan| plan.batch_max_bytes.get());
        self.buffer.fit_batches_of(batch_bytes.max().unwrap_or(0));
        self.stage = stage;
        let keeps_waits = self.keeps_waits();
        for (queue, plan) in self.queues.iter_mut().zip(self.stage.queues()) {
            queue.reconfigure(plan, self.stage.plan().suspend, keeps_waits);
        }
    }

    /// Before the first assignment.
    pub(crate) fn set_hold_space(&mut self, space: Space) {
        self.space = space;
    }

    /// Before the first assignment too.
    pub(crate) fn allow_lasting_waits(&mut self) {
        self.may_keep_waits = true;
    }

    pub(crate) fn clock(&self) -> WallClock {
        self.clock
    }

    pub(crate) fn set_clock(&mut self, clock: WallClock) {
        self.clock = clock;
        self.queues
            .iter_mut()
            .for_each(|queue| queue.set_clock(clock));
    }

    pub(crate) fn assign(&mut self, id: PartitionId, resume: Option<Checkpoint>, now: Time) {
        let (progress, failing) = Progress::resume(id, resume, &self.stage, self.may_keep_waits);
        let waits = Waits::new(&failing, self.keeps_waits());
        let queue = &mut self.queues[self.stage.queue_of(id.topic)];
        queue.assign(id, || {
            Partition::new(progress, waits, &mut self.buffer, now)
        });
    }

    pub(crate) fn revoke(&mut self, ids: &BTreeSet<PartitionId>) {
        self.queues.iter_mut().for_each(|queue| queue.revoke(ids));
    }

    pub(crate) fn unassign(&mut self, id: PartitionId) {
        self.to_reread.remove(id);
        if let Some(partition) = self.queues[self.stage.queue_of(id.topic)].unassign(id) {
            partition.close(&mut self.buffer, &mut self.space);
        }
    }

    pub(crate) fn queue(&self, queue: QueueId) -> &Queue {
        &self.queues[queue]
    }

    pub(crate) fn queue_mut(&mut self, queue: QueueId) -> &mut Queue {
        &mut self.queues[queue]
    }

    pub(crate) fn partitions(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.queues.iter().flat_map(Queue::partitions)
    }

    pub(crate) fn partition(&self, id: PartitionId) -> Option<&Partition> {
        self.queues
            .get(self.stage.queue_of(id.topic))?
            .partition(id)
    }

    /// Whether a partition is assigned, and not being handed over.
    pub(crate) fn keeps(&self, id: PartitionId) -> bool {
        self.partition(id)
            .is_some_and(|partition| !partition.is_revoked())
    }

    /// Takes a partition's next records from `next`, until it has enough or `next` has no more.
    /// Those of expired groups that are to be dead-lettered go to `expired`.
    pub(crate) fn read(
        &mut self,
        id: PartitionId,
        downstream: Downstream,
        expired: &mut Vec<(Pending, ReleasedBy)>,
        tally: &mut Tally,
        now: Time,
        next: impl FnMut(Option<i64>) -> Option<Record>,
    ) -> Result<(), ReadError> {
        let stop = if self.stage.tenants_by().is_some() {
            (self.tenant_reader(id, now))
                .map(|reader| reader.read(downstream.may_send, tally, next))
        } else {
            (self.reader(id, downstream, expired, tally, now)).map(|reader| reader.read(next))
        };
        self.note_stop(id, stop.transpose()?, now);
        Ok(())
    }

    /// The same for the second cursor.
    pub(crate) fn reread(
        &mut self,
        id: PartitionId,
        now: Time,
        mut next: impl FnMut(Option<i64>) -> Option<Record>,
    ) -> Result<(), ReadError> {
        let mut has_read = false;
        let next = |seek| next(seek).inspect(|_| has_read = true);
        let stop = if self.stage.tenants_by().is_some() {
            self.tenant_reader(id, now)
                .map(|reader| reader.reread(next))
        } else {
            self.reader(
                id,
                Downstream::default(),
                &mut Vec::new(),
                &mut Tally::default(),
                now,
            )
            .map(|reader| reader.reread(next))
        };
        let Some(stop) = stop.transpose()? else {
            return Ok(());
        };
        if stop != Stop::Waiting {
            self.to_reread.push(id);
        }
        // What it has parked may be wanted at once.
        if has_read {
            self.read_again_at = Some(now + YIELD_FOR);
        }
        self.queues[self.stage.queue_of(id.topic)].read_again(id);
        Ok(())
    }

    /// Notes that there is no further record below `position` for the second cursor.
    pub(crate) fn advance_reread(&mut self, id: PartitionId, position: i64, now: Time) {
        let queue = self.queues.get_mut(self.stage.queue_of(id.topic));
        let Some(partition) = queue.and_then(|queue| queue.partition_mut(id)) else {
            return;
        };
        if partition.advance_reread(position, &mut self.buffer, &mut self.space, now) {
            self.to_reread.push(id);
            self.read_again_at = Some(now + YIELD_FOR);
        }
    }

    /// Has a partition whose next record waits for its schema read in each of the driver's turns.
    pub(crate) fn await_schema(&mut self, id: PartitionId) {
        let queue = &mut self.queues[self.stage.queue_of(id.topic)];
        if let Some(partition) = queue.partition_mut(id) {
            partition.note_awaited_schema();
            queue.read_again(id);
        }
    }

    /// The same for its second cursor.
    pub(crate) fn await_schema_to_reread(&mut self, id: PartitionId) {
        self.to_reread.push(id);
    }

    pub(crate) fn keeps_second_cursor(&self, id: PartitionId) -> bool {
        self.partition(id)
            .is_some_and(|partition| partition.progress().keeps_second_cursor())
    }

    pub(crate) fn take_to_reread(&mut self, into: &mut Vec<PartitionId>) {
        into.extend(self.to_reread.drain());
    }

    pub(crate) fn take_to_read(&mut self, into: &mut Vec<PartitionId>) {
        let has_tenants = self.stage.tenants_by().is_some();
        (self.queues.iter_mut()).for_each(|queue| queue.take_to_read(has_tenants, into));
    }

    /// Notes that it is not for Kafka that a partition waits.
    pub(crate) fn postpone(&mut self, id: PartitionId, now: Time) {
        if let Some(partition) = self.partition_mut(id) {
            partition.log_mut().restart_wait(now);
        }
    }

    pub(crate) fn note_prefetch_dropped(&mut self, id: PartitionId) {
        if let Some(partition) = self.partition_mut(id) {
            partition.set_needs_refetch(true);
        }
    }

    pub(crate) fn bound(&mut self, id: PartitionId, end: i64) {
        if let Some(partition) = self.partition_mut(id) {
            partition.bound(end);
        }
    }

    pub(crate) fn set_replay(&mut self, id: PartitionId, offsets: Range<i64>) {
        if let Some(partition) = self.partition_mut(id) {
            partition.set_replay(offsets);
        }
    }

    /// Notes that there is no further record below `position`.
    pub(crate) fn advance(&mut self, id: PartitionId, position: i64, now: Time) {
        if let Some(partition) = self
            .partition_mut(id)
            .filter(|partition| !partition.is_revoked())
        {
            partition.advance(position, now);
        }
    }

    pub(crate) fn note_end_of_log(&mut self, id: PartitionId, now: Time) {
        let Some(partition) = self.partition_mut(id) else {
            return;
        };
        partition.note_end_of_log(now);
        if let Some(hold) = partition.hold_mut() {
            hold.note_end_of_log();
            // It may have been waiting for that to go back.
            self.read_again_at = Some(now + YIELD_FOR);
        }
    }

    /// Takes in where a log started and ended at `asked_at`. Returns whether it still has a job's
    /// range, and the offsets that were deleted unread.
    pub(crate) fn measure(
        &mut self,
        id: PartitionId,
        log: Range<i64>,
        asked_at: Time,
    ) -> (Result<(), Truncated>, Option<Range<i64>>) {
        let wall_clock = self.clock.at(asked_at);
        let queue = self.queues.get_mut(self.stage.queue_of(id.topic));
        let Some(partition) = queue.and_then(|queue| queue.partition_mut(id)) else {
            return (Ok(()), None);
        };
        let range = partition.end_if_exhausted(&log, &self.stage, asked_at);
        (
            range,
            partition.measure(log, &self.stage, asked_at, wall_clock),
        )
    }

    /// Settles records that were taken. Each partition's must be together.
    pub(crate) fn settle(&mut self, records: &[Pending]) {
        let before = self.buffer.used();
        for (id, records) in by_partition(records) {
            let queue = &mut self.queues[self.stage.queue_of(id.topic)];
            if let Some(partition) = queue.partition_mut(id) {
                partition.settle(records, &mut self.buffer, &mut self.space);
                queue.touch(id);
            }
        }
        self.pace.note_settled(before - self.buffer.used());
    }

    /// Until this record is settled, makes a next owner deliver all that follows it again.
    pub(crate) fn fence(&mut self, pending: &Pending) {
        if let Some(partition) = self.partition_mut(pending.partition()) {
            partition.fence(pending);
        }
    }

    /// Whether some record could be sent that has not failed on its own.
    pub(crate) fn has_untested(&self) -> bool {
        (self.queues.iter()).any(|queue| queue.has_untested(&self.stage))
    }

    /// The next thing that has happened to a held group.
    pub(crate) fn next_group_event(&mut self) -> Option<GroupEvent> {
        let event = self.space.next_event()?;
        if let GroupEvent::Vanished {
            partition, records, ..
        } = event
            && let Some(partition) = self.partition_mut(partition)
        {
            partition.note_skipped(records);
        }
        Some(event)
    }

    /// When the driver should read again although Kafka has nothing new.
    pub(crate) fn next_deadline(&self) -> Option<Time> {
        earliest(self.read_again_at, self.delayed.first().map(|&(at, _)| at))
    }

    pub(crate) fn expire(&mut self, now: Time) {
        self.read_again_at.take_if(|at| *at <= now);
        while let Some(&(_, id)) = self.delayed.first().filter(|(at, _)| *at <= now) {
            self.delayed.pop_first();
            self.queues[self.stage.queue_of(id.topic)].read_again(id);
            self.read_again_at.get_or_insert(now + YIELD_FOR);
        }
    }

    /// The records that a last owner has left waiting and that have just been read, each with when it
    /// is due.
    pub(crate) fn take_resumed(
        &mut self,
        id: PartitionId,
    ) -> impl Iterator<Item = (Pending, Time)> + use<> {
        let clock = self.clock;
        let resumed = self
            .partition_mut(id)
            .map(|partition| partition.waits_mut().take_resumed());
        (resumed.into_iter().flatten()).map(move |(pending, due)| (pending, clock.time_of(due)))
    }

    /// How old each partition's unsettled records are. `elsewhere` are those that have left the backlog.
    pub(crate) fn oldest<'a>(
        &'a self,
        elsewhere: impl Iterator<Item = &'a Pending>,
        now: Time,
    ) -> BTreeMap<PartitionId, Oldest> {
        let source = |id: PartitionId| Source::new(&self.stage, id.topic, self.clock, now);
        let mut all = BTreeMap::from_iter(
            self.partitions()
                .map(|(id, partition)| (id, partition.oldest(&source(id)))),
        );
        for pending in elsewhere.chain(self.queues.iter().flat_map(Queue::records_out_of_lanes)) {
            if let Some(oldest) = all.get_mut(&pending.partition()) {
                source(pending.partition()).note_age(pending, oldest);
            }
        }
        all
    }

    pub(crate) fn buffered_bytes(&self) -> u64 {
        self.buffer.used()
    }

    pub(crate) fn hold_status(&self, now: Time) -> Option<HoldStatus> {
        self.stage
            .queues()
            .iter()
            .find(|plan| plan.hold.is_some())?;
        let holds = self.partitions().filter_map(|(id, partition)| {
            Some((
                self.stage.topic_name(id.topic),
                partition.progress().hold()?,
            ))
        });
        Some(hold::status(
            &Vec::from_iter(holds),
            &self.space,
            self.clock.at(now),
        ))
    }

    pub(crate) fn parking_status(&self) -> Option<ParkingStatus> {
        let partitions = Vec::from_iter(self.partitions().map(|(_, partition)| partition));
        parking_status::status(&partitions, &self.space, &self.stage)
    }

    fn reader<'a>(
        &'a mut self,
        id: PartitionId,
        downstream: Downstream,
        expired: &'a mut Vec<(Pending, ReleasedBy)>,
        tally: &'a mut Tally,
        now: Time,
    ) -> Option<Reader<'a>> {
        let (partition, group_batches) =
            self.queues[self.stage.queue_of(id.topic)].for_reading(id)?;
        Some(Reader {
            id,
            stage: &self.stage,
            source: Source::new(&self.stage, id.topic, self.clock, now)
                .replaying(partition.replay()),
            partition,
            group_batches,
            buffer: &mut self.buffer,
            space: &mut self.space,
            expired,
            tally,
            downstream,
            now,
            wall_clock: self.clock.at(now),
        })
    }

    fn tenant_reader(&mut self, id: PartitionId, now: Time) -> Option<TenantReader<'_>> {
        let (partition, _) = self.queues[self.stage.queue_of(id.topic)].for_reading(id)?;
        Some(TenantReader {
            source: Source::new(&self.stage, id.topic, self.clock, now)
                .replaying(partition.replay()),
            partition,
            buffer: &mut self.buffer,
            space: &mut self.space,
            known: &mut self.known_tenants,
            pace: &mut self.pace,
            now,
        })
    }

    fn note_stop(&mut self, id: PartitionId, stop: Option<Stop>, now: Time) {
        let queue = &mut self.queues[self.stage.queue_of(id.topic)];
        if matches!(stop, Some(Stop::Yielded | Stop::ForSpace)) {
            queue.read_again(id);
        }
        if stop == Some(Stop::Yielded) {
            self.read_again_at = Some(now + YIELD_FOR);
        }
        let Some(partition) = queue.partition(id) else {
            return;
        };
        if partition.progress().wants_reread() {
            self.to_reread.push(id);
        }
        if let Some(due) = partition.delayed_until() {
            self.delayed.insert((
                due.next_multiple_of(DELAY_STEP)
                    .min(now.next_multiple_of(DELAY_REVIEW)),
                id,
            ));
        }
    }

    fn partition_mut(&mut self, id: PartitionId) -> Option<&mut Partition> {
        let queue = self.queues.get_mut(self.stage.queue_of(id.topic))?;
        queue.partition_mut(id)
    }

    pub(crate) fn keeps_waits(&self) -> bool {
        self.may_keep_waits && self.stage.plan().retry.max_backoff > SHORT_BACKOFF
    }
}
