//! Takes a partition's records from Kafka, only as far ahead as batching needs and memory allows.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use weir_policy::internal::{OnExpire, Ordering, QueuePlan};

use super::buffer::Buffer;
use super::group_batches::GroupBatches;
use super::hold::{Hold, Released};
use super::parked_keys::ParkedKeys;
use super::partition::{Partition, Truncated};
use super::pending::{LaneId, Pending, lane_of};
use super::source::Source;
use super::space::Space;
use super::unwanted::Unwanted;
use crate::lag::Intake;
use crate::protocol::Tally;
use crate::record::{Group, PartitionId, Record, Release, ReleasedBy};
use crate::stage::Stage;
use crate::time::Time;

/// Of one partition's expired records, on their way to the dead-letter topic.
const MAX_DEAD_LETTERS_OUT: u32 = 1000;

/// So many are read ahead while the first is unwanted, since those go faster than any batch.
const MAX_UNWANTED: u32 = 1000;

/// A record that the filter rejects is little work, so a turn has room for more of those.
const REJECTIONS_FOR_A_RECORD: u64 = 8;

const MIN_BURST: u32 = 64;

/// What a read needs to know of the partition's records that have left the backlog.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Downstream {
    pub(crate) in_flight: u32,
    /// Those that the broker has yet to confirm.
    pub(crate) dead_letters: u32,
    /// Whether its queue's next batch waits for more records.
    pub(crate) batch_is_filling: bool,
    /// Whether it may read a whole batch beyond its part of the buffer, since that is about to go.
    pub(crate) goes_next: bool,
    /// Whether the stage may send anything at all.
    pub(crate) may_send: bool,
}

/// Why a partition can be read no further.
#[derive(Debug)]
pub(crate) enum ReadError {
    Truncated,
    Disk(io::Error),
    SchemaLost,
}

impl From<Truncated> for ReadError {
    fn from(_: Truncated) -> Self {
        Self::Truncated
    }
}

/// What a read ended on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
    /// Something must happen before there is more to do.
    Waiting,
    /// Records that take no memory could be read without end, so the driver gets a turn.
    Yielded,
    /// It waits for the disk, or for what all partitions share, so it is read in each of the driver's turns.
    ForSpace,
}

/// One read of one partition, with all that it may touch.
pub(super) struct Reader<'a> {
    pub(super) id: PartitionId,
    pub(super) stage: &'a Stage,
    pub(super) source: Source<'a>,
    pub(super) partition: &'a mut Partition,
    pub(super) group_batches: &'a mut GroupBatches,
    pub(super) buffer: &'a mut Buffer,
    pub(super) space: &'a mut Space,
    /// Gets the records of expired groups that are to be dead-lettered.
    pub(super) expired: &'a mut Vec<(Pending, ReleasedBy)>,
    pub(super) tally: &'a mut Tally,
    pub(super) downstream: Downstream,
    pub(super) now: Time,
    /// The same moment, in milliseconds since the Unix epoch.
    pub(super) wall_clock: i64,
}

impl Reader<'_> {
    pub(super) fn read(
        mut self,
        next: impl FnMut(Option<i64>) -> Option<Record>,
    ) -> Result<Stop, ReadError> {
        // Keys behind a failing record stay locked for long, so then only memory ends the search.
        let lookahead = if self.partition.has_failures(self.downstream.in_flight) {
            u32::MAX
        } else {
            self.stage.lookahead()
        };
        if self.partition.progress().hold().is_some() {
            self.read_held(lookahead, next)
        } else {
            self.partition.begin_read(&self.source);
            self.unpark()?;
            let mut rejected = 0..0;
            let stop = self.read_plain(lookahead, &mut rejected, next);
            self.settle_rejected(rejected);
            Ok(match stop? {
                Stop::Waiting if self.has_due_keys() => Stop::ForSpace,
                stop => stop,
            })
        }
    }

    /// Brings in the records of the keys that a last owner's commit names.
    pub(super) fn reread(
        mut self,
        mut next: impl FnMut(Option<i64>) -> Option<Record>,
    ) -> Result<Stop, ReadError> {
        let plan = self.source.plan();
        for _ in 0..self.burst() {
            let Some((plain, _, storage)) = self.partition.plain_with(self.buffer, self.space)
            else {
                return Ok(Stop::Waiting);
            };
            let Some(position) = plain.reread_position() else {
                return Ok(Stop::Waiting);
            };
            if storage.must_wait() {
                return Ok(Stop::ForSpace);
            }
            let Some(record) = next(plain.take_reread_seek()) else {
                return Ok(Stop::Waiting);
            };
            if record.offset() < position {
                return Err(ReadError::Truncated);
            }
            (self.partition).advance_reread(record.offset(), self.buffer, self.space, self.now);
            let Some((plain, lanes, mut storage)) =
                self.partition.plain_with(self.buffer, self.space)
            else {
                continue;
            };
            if !self.source.wants(&record) {
                plain.advance_reread(record.offset().saturating_add(1));
            } else if let Some(record) = plain.add_again(record, lanes, plan, &mut storage) {
                self.add(record);
            }
        }
        Ok(Stop::Yielded)
    }

    fn has_due_keys(&self) -> bool {
        self.partition.parked_keys().is_some_and(ParkedKeys::is_due)
    }

    fn unpark(&mut self) -> Result<(), ReadError> {
        if self.has_due_keys()
            && let Some((plain, lanes, mut storage)) =
                self.partition.plain_with(self.buffer, self.space)
        {
            let records = plain.unpark(lanes, self.source.plan(), &mut storage);
            (records.map_err(ReadError::Disk)?.into_iter()).for_each(|record| self.add(record));
        }
        Ok(())
    }

    /// `rejected` is the last run of records that the filter rejects, which is settled in one step.
    fn read_plain(
        &mut self,
        lookahead: u32,
        rejected: &mut Range<i64>,
        mut next: impl FnMut(Option<i64>) -> Option<Record>,
    ) -> Result<Stop, ReadError> {
        let plan = self.stage.queue_plan(self.id.topic);
        if plan.group_by.is_some() && !self.partition.is_revoked() {
            self.group_batches
                .gather(self.partition, None, plan, self.now);
        }
        let unwanted = Unwanted::of(
            self.stage,
            self.stage.queue_of(self.id.topic),
            self.wall_clock,
        );
        // A record may begin to wait in the middle of a read, if a last owner has left it so.
        let has_failures = lookahead == u32::MAX || self.partition.waits().len() > 0;
        let (mut passed_over, max_passed_over) = (0, self.burst() * REJECTIONS_FOR_A_RECORD);
        loop {
            if let Some(intake) = self.reason_to_stop(lookahead, unwanted) {
                self.partition.log_mut().stopped_on(intake);
                return Ok(Stop::Waiting);
            }
            // Keys are parked only behind a failure, so most reads skip all that.
            let may_park = self.stage.plan().ordering == Ordering::Key
                && (has_failures || self.partition.parked() > 0);
            if may_park && self.space.spill().is_busy() {
                self.partition.log_mut().stopped_on(Intake::Enough);
                return Ok(Stop::ForSpace);
            }
            self.partition.set_needs_refetch(false);
            let Some(record) = self.partition.next(&self.source, &mut next) else {
                return Ok(Stop::Waiting);
            };
            if !self.partition.reach(record.offset(), self.now)? {
                return Ok(Stop::Waiting);
            }
            let offset = record.offset();
            if !self.partition.pass(&record) {
                passed_over += REJECTIONS_FOR_A_RECORD;
            } else if !self.partition.count_read(&record, &self.source, self.tally) {
                if rejected.end != offset {
                    self.settle_rejected(std::mem::replace(rejected, offset..offset));
                }
                rejected.end = offset.saturating_add(1);
                passed_over += 1;
            } else if let Some(record) = self.park_if_stuck(record, may_park) {
                self.add(record);
            } else {
                passed_over += REJECTIONS_FOR_A_RECORD;
            }
            if passed_over > max_passed_over {
                return Ok(Stop::Yielded);
            }
        }
    }

    fn settle_rejected(&mut self, offsets: Range<i64>) {
        if !offsets.is_empty()
            && let Some((plain, ..)) = self.partition.plain_with(self.buffer, self.space)
        {
            plain.settle_rejected(offsets);
        }
    }

    /// Gives back a record that has been passed, unless it is now parked.
    fn park_if_stuck(&mut self, record: Record, may_park: bool) -> Option<Record> {
        let Some(lane) = may_park.then(|| lane_of(&record, Ordering::Key)).flatten() else {
            return Some(record);
        };
        let (plain, lanes, mut storage) = self.partition.plain_with(self.buffer, self.space)?;
        plain.park((record, lane), lanes, &mut storage)
    }

    fn add(&mut self, record: Record) {
        let source = self.source;
        let group_by = source.plan().group_by.as_ref();
        let group = group_by.map(|by| record.group(Some(by)));
        let pending = source.pending(record, group);
        let grown = pending.stage_lane();
        self.partition.count_in(&pending, self.buffer);
        self.partition.admit(pending);
        if group_by.is_some() {
            (self.group_batches).gather(self.partition, grown, source.plan(), self.now);
        }
    }

    fn reason_to_stop(&self, lookahead: u32, unwanted: Option<Unwanted<'_>>) -> Option<Intake> {
        let (plan, partition) = (self.stage.queue_plan(self.id.topic), &*self.partition);
        let eligible = partition.lanes().eligible();
        let is_grouped = plan.group_by.is_some();
        // A fetch of its own is put off while its records in hand will do.
        let can_do_without = partition.needs_refetch()
            && eligible.records > 0
            && !self.downstream.batch_is_filling
            && !is_grouped;
        let is_clearing = unwanted.is_some_and(|unwanted| {
            partition.lanes().waiting() < MAX_UNWANTED
                && partition
                    .lanes()
                    .peek()
                    .is_some_and(|head| unwanted.has(head))
        });
        if partition.is_revoked() || partition.is_at_range_end() {
            Some(Intake::Enough)
        } else if is_clearing && partition.room(self.buffer).is_some() {
            None
        } else if can_do_without
            || eligible.records / 2 >= plan.batch_size.get()
            || eligible.bytes / 2 >= plan.batch_max_bytes.get()
            || (is_grouped && self.group_batches.has_enough(self.id))
        {
            Some(Intake::Enough)
        } else if partition.lanes().unstuck() >= lookahead {
            Some(Intake::Blocked)
        } else if partition.room(self.buffer).is_none() && !self.may_finish_batch(plan) {
            Some(Intake::NoRoom)
        } else {
            None
        }
    }

    fn may_finish_batch(&self, plan: &QueuePlan) -> bool {
        self.downstream.goes_next && {
            let eligible = self.partition.lanes().eligible();
            eligible.records < plan.batch_size.get()
                && eligible.bytes < plan.batch_max_bytes.get()
                && self.buffer.used() < self.buffer.size()
        }
    }

    fn read_held(
        &mut self,
        lookahead: u32,
        mut next: impl FnMut(Option<i64>) -> Option<Record>,
    ) -> Result<Stop, ReadError> {
        let is_stopped = self.partition.is_revoked() || self.stage.plan().suspend;
        let mut may_have_released = true;
        for _ in 0..self.burst() {
            let Some(hold) = self.partition.hold_mut().filter(|_| !is_stopped) else {
                self.partition.log_mut().stopped_on(Intake::Enough);
                return Ok(Stop::Waiting);
            };
            hold.catch_up(self.space);
            if !hold.wants_record(lookahead, self.buffer.own_part(), self.space) {
                if !std::mem::take(&mut may_have_released) {
                    return Ok(Stop::Waiting);
                }
                self.partition.log_mut().stopped_on(Intake::Enough);
                self.take_released(lookahead)?;
                continue;
            }
            let seek = hold.seek(self.space);
            if seek.is_none() && self.partition.is_at_range_end() {
                self.partition.log_mut().stopped_on(Intake::Enough);
                self.take_released(lookahead)?;
                return Ok(Stop::Waiting);
            }
            let Some(record) = next(seek) else {
                self.partition.log_mut().saw_no_record(self.now);
                self.take_released(lookahead)?;
                return Ok(Stop::Waiting);
            };
            if self.partition.reach(record.offset(), self.now)? {
                self.hold(record);
            }
            may_have_released = true;
        }
        self.take_released(lookahead)?;
        Ok(Stop::Yielded)
    }

    fn hold(&mut self, record: Record) {
        let hold = self.partition.progress().hold();
        let is_wanted = if hold.is_some_and(|hold| hold.has_seen(record.offset())) {
            self.source.wants(&record)
        } else {
            self.partition.count_read(&record, &self.source, self.tally)
        };
        if let Some(hold) = self.partition.hold_mut() {
            hold.take(record, is_wanted, self.wall_clock, self.space);
        }
    }

    /// Takes released records out of the hold, only as far ahead as batching needs.
    fn take_released(&mut self, lookahead: u32) -> Result<(), ReadError> {
        let plan = self.stage.queue_plan(self.id.topic);
        let size = plan.batch_size.get();
        while self
            .partition
            .progress()
            .hold()
            .is_some_and(Hold::has_batch)
            && self.partition.gathered() / 2 < size
            && self.partition.lanes().waiting() < lookahead
            && self.downstream.dead_letters + (self.expired.len() as u32) < MAX_DEAD_LETTERS_OUT
        {
            let Some(room) = self.partition.room(self.buffer) else {
                self.partition.log_mut().stopped_on(Intake::NoRoom);
                break;
            };
            let bytes = plan.batch_max_bytes.get().min(room);
            let batch =
                (self.partition.hold_mut()).map(|hold| hold.next_batch(size, bytes, self.space));
            match batch.transpose().map_err(ReadError::Disk)?.flatten() {
                Some(released) => self.add_released(released),
                // The driver reads again once the disk has answered.
                None => return Ok(()),
            }
        }
        if let Some(hold) = self.partition.hold_mut() {
            hold.drop_loaded();
        }
        Ok(())
    }

    fn add_released(&mut self, released: Released) {
        let (stage, plan) = (self.stage.plan(), self.stage.queue_plan(self.id.topic));
        let (Some(hold), Some(first)) = (&plan.hold, released.records.first()) else {
            return;
        };
        let name = Box::<[u8]>::from(first.group_name(hold.group_by.as_ref()));
        // An edit may have taken the topic away since, and without one nothing is ever dropped.
        let is_dead_letter =
            released.fate == OnExpire::DeadLetter && stage.retry.dead_letter_topic.is_some();
        // One lane keeps the group in order, and its first key's lane keeps that key to one batch.
        let own_lane = LaneId::from(u32::from_le_bytes(released.id.short()));
        let lane = lane_of(first, stage.ordering).unwrap_or(own_lane);
        let lane = Some(lane).filter(|_| stage.ordering != Ordering::None && !is_dead_letter);

        let mut group = None::<Arc<Group>>;
        for record in released.records {
            let release = Release {
                by: released.by,
                partition: self.id,
                id: released.id,
                part: (plan.group_by.as_ref()).map(|by| record.group_name(Some(by)).into()),
            };
            if group.as_ref().and_then(|group| group.release()) != Some(&release) {
                group = Some(Arc::new(Group::new(name.clone(), Some(release))));
            }
            let pending = Pending::new(self.id.topic, record, lane, group.clone(), self.now);
            self.partition.count_in(&pending, self.buffer);
            if is_dead_letter {
                self.expired.push((pending, released.by));
            } else {
                self.partition.admit(pending);
            }
        }
        let grown = lane.map(|lane| (self.id, lane));
        self.group_batches
            .gather(self.partition, grown, plan, self.now);
    }

    /// The records to read before the driver gets a turn.
    fn burst(&self) -> u64 {
        self.buffer.burst().max(MIN_BURST).into()
    }
}
