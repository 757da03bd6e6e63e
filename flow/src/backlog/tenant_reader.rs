//! Reads a partition that has tenants: from the disk, by the lead cursor, and by the second.

use super::buffer::Buffer;
use super::pace::Pace;
use super::partition::Partition;
use super::reader::{ReadError, Stop};
use super::source::Source;
use super::space::Space;
use super::tenants::Room;
use crate::lag::Intake;
use crate::protocol::Tally;
use crate::record::{KnownTenants, Record, Tenant};
use crate::time::Time;

/// A partition is read ahead whatever the pace, once others have settled so many buffers without
/// its being needed. Its own tenants are then limited or starved, and others may wait behind them.
const BUFFERS_UNNEEDED: u64 = 4;

/// One read of one partition, with all that it may touch.
pub(super) struct TenantReader<'a> {
    pub(super) source: Source<'a>,
    pub(super) partition: &'a mut Partition,
    pub(super) buffer: &'a mut Buffer,
    pub(super) space: &'a mut Space,
    pub(super) known: &'a mut KnownTenants,
    pub(super) pace: &'a mut Pace,
    pub(super) now: Time,
}

impl TenantReader<'_> {
    /// Unless the stage `may_send`, nothing is gained by reading ahead.
    pub(super) fn read(
        mut self,
        may_send: bool,
        tally: &mut Tally,
        next: impl FnMut(Option<i64>) -> Option<Record>,
    ) -> Result<Stop, ReadError> {
        self.partition.begin_read(&self.source);
        let burst = self.buffer.burst();
        let Some((tenants, mut storage)) = self.partition.tenants_with(self.buffer, self.space)
        else {
            self.partition.log_mut().stopped_on(Intake::Enough);
            return Ok(Stop::Waiting);
        };
        tenants.set_room(Room::new(self.source.stage(), self.source.plan(), burst));
        if tenants.has_room() {
            tenants.note_needed(self.pace.total());
        }
        let is_unneeded =
            self.pace.total() - tenants.needed_at() > BUFFERS_UNNEEDED * storage.buffer().size();
        let reads_ahead = may_send && (!self.pace.is_fast(self.now) || is_unneeded);
        // First, so that the lead's writes cannot keep the disk from them.
        let waits = (tenants.unpark(&self.source, &mut storage)).map_err(ReadError::Disk)?;
        Ok(match self.lead(reads_ahead, tally, next)? {
            Stop::Waiting if waits => Stop::ForSpace,
            Stop::Waiting
                if self
                    .partition
                    .tenants()
                    .is_some_and(|tenants| tenants.must_unpark()) =>
            {
                Stop::Yielded
            }
            stop => stop,
        })
    }

    pub(super) fn reread(
        mut self,
        mut next: impl FnMut(Option<i64>) -> Option<Record>,
    ) -> Result<Stop, ReadError> {
        for _ in 0..self.pace.burst(self.now) {
            let Some((tenants, mut storage)) = self.partition.tenants_with(self.buffer, self.space)
            else {
                return Ok(Stop::Waiting);
            };
            if storage.must_wait() {
                return Ok(Stop::ForSpace);
            }
            let seek = tenants.resume_reread(self.source.stage(), &mut storage);
            let Some(record) = seek.and_then(&mut next) else {
                return Ok(Stop::Waiting);
            };
            if Some(record.offset()) < tenants.reread_position() {
                return Err(ReadError::Truncated);
            }
            self.pace.note_read();
            (self.partition).advance_reread(record.offset(), self.buffer, self.space, self.now);
            let tenant = self.source.wants(&record).then(|| self.tenant_of(&record));
            if let Some((tenants, mut storage)) =
                self.partition.tenants_with(self.buffer, self.space)
            {
                match tenant {
                    Some(tenant) => tenants.add_again((record, tenant), &self.source, &mut storage),
                    None => tenants.advance_reread(record.offset().saturating_add(1), &mut storage),
                }
            }
        }
        Ok(Stop::Yielded)
    }

    fn lead(
        &mut self,
        reads_ahead: bool,
        tally: &mut Tally,
        mut next: impl FnMut(Option<i64>) -> Option<Record>,
    ) -> Result<Stop, ReadError> {
        for _ in 0..self.pace.burst(self.now) {
            if let Some((intake, stop)) = self.reason_to_stop(reads_ahead) {
                self.partition.log_mut().stopped_on(intake);
                return Ok(stop);
            }
            let Some(record) = self.partition.next(&self.source, &mut next) else {
                return Ok(Stop::Waiting);
            };
            self.pace.note_read();
            if !self.partition.reach(record.offset(), self.now)? {
                return Ok(Stop::Waiting);
            }
            if !self.partition.pass(&record)
                || !self.partition.count_read(&record, &self.source, tally)
            {
                continue;
            }
            let tenant = self.tenant_of(&record);
            if let Some((tenants, mut storage)) =
                self.partition.tenants_with(self.buffer, self.space)
            {
                tenants.add((record, tenant), !reads_ahead, &self.source, &mut storage);
            }
        }
        Ok(Stop::Yielded)
    }

    fn reason_to_stop(&self, reads_ahead: bool) -> Option<(Intake, Stop)> {
        let tenants = self.partition.tenants()?;
        if self.partition.is_at_range_end() || !(reads_ahead || tenants.has_room()) {
            Some((Intake::Enough, Stop::Waiting))
        } else if self.space.spill().is_busy() {
            Some((Intake::Enough, Stop::ForSpace))
        } else if self.space.is_overfull(tenants.parked()) {
            Some((Intake::NoRoom, Stop::ForSpace))
        } else if !reads_ahead && self.partition.room(self.buffer).is_none() {
            Some((Intake::NoRoom, Stop::Waiting))
        } else {
            None
        }
    }

    fn tenant_of(&mut self, record: &Record) -> Tenant {
        let by = self.source.stage().tenants_by();
        self.known.named(&record.group_name(by))
    }
}
