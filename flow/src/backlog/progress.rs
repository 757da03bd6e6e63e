//! How far a partition has been read and settled: by offset, with a hold by group, or by tenant.

use std::ops::Range;

use weir_policy::internal::Ordering;

use super::checkpoint::{Checkpoint, Failing};
use super::hold::Hold;
use super::plain::Plain;
use super::storage::Storage;
use super::tenants::Tenants;
use crate::record::{PartitionId, Record};
use crate::stage::Stage;

#[derive(Debug)]
pub(crate) enum Progress {
    Plain(Box<Plain>),
    Held(Box<Hold>),
    Tenants(Box<Tenants>),
}

impl Progress {
    /// From a last commit, as far as this stage can go by it. Also gives the records that it leaves waiting.
    pub(super) fn resume(
        id: PartitionId,
        resume: Option<Checkpoint>,
        stage: &Stage,
        may_keep_waits: bool,
    ) -> (Self, Vec<Failing>) {
        let ordering = stage.plan().ordering;
        let (hold, by) = (
            stage.queue_plan(id.topic).hold.clone(),
            stage.tenants_by().cloned(),
        );
        // A redrive's queue decodes nothing itself, so it goes by no commit that names decoded tenants.
        let decode = stage.queue_plan(id.topic).decode;
        let (mut resume, mut failing) = resume
            .map(|last| last.for_reader(decode))
            .map(Checkpoint::split)
            .map_or_else(Default::default, |(rest, list)| (Some(rest), list));
        if !(may_keep_waits && ordering == Ordering::Key && hold.is_none() && by.is_none())
            && let Some(first) = failing.iter().find(|each| each.key.is_some())
        {
            // It has no way to read only those keys again.
            resume = resume.map(|rest| rest.before(first.offset));
            failing.iter_mut().for_each(|each| each.key = None);
        }
        let progress = match (hold, by) {
            (Some(plan), _) => Self::Held(Box::new(Hold::new(
                id,
                plan,
                decode,
                ordering != Ordering::None,
                resume,
            ))),
            (None, Some(by)) => {
                let of_letters = stage.redrive().map(|_| stage.plan().decodes());
                Self::Tenants(Box::new(Tenants::new(
                    by,
                    of_letters.unwrap_or(decode),
                    resume,
                )))
            }
            (None, None) => Self::Plain(Box::new(Plain::new(resume, &failing))),
        };
        (progress, failing)
    }

    pub(super) fn plain(&self) -> Option<&Plain> {
        match self {
            Self::Plain(plain) => Some(plain),
            Self::Held(_) | Self::Tenants(_) => None,
        }
    }

    pub(crate) fn hold(&self) -> Option<&Hold> {
        match self {
            Self::Plain(_) | Self::Tenants(_) => None,
            Self::Held(hold) => Some(hold),
        }
    }

    pub(super) fn hold_mut(&mut self) -> Option<&mut Hold> {
        match self {
            Self::Plain(_) | Self::Tenants(_) => None,
            Self::Held(hold) => Some(hold),
        }
    }

    pub(super) fn close(self, storage: &mut Storage<'_>) {
        match self {
            Self::Plain(plain) => plain.close(storage),
            Self::Held(hold) => hold.close(storage.space_mut()),
            Self::Tenants(tenants) => tenants.close(storage),
        }
    }

    /// Whether this offset comes out of turn, as only one of a truncated log can.
    pub(super) fn has_passed(&self, offset: i64) -> bool {
        match self {
            Self::Plain(plain) => Some(offset) < plain.offsets().next(),
            Self::Held(hold) => offset < hold.cursor().position(),
            Self::Tenants(tenants) => Some(offset) < tenants.lead(),
        }
    }

    /// Without a hold: the offset that the driver must go to before it gives a record.
    pub(super) fn take_seek(&mut self) -> Option<i64> {
        match self {
            Self::Plain(plain) => plain.take_seek(),
            Self::Held(_) => None,
            Self::Tenants(tenants) => tenants.take_seek(),
        }
    }

    /// Notes that there is no further record below `position`, and returns the gap up to it.
    pub(super) fn advance(&mut self, position: i64) -> Option<Range<i64>> {
        match self {
            Self::Plain(plain) => plain.advance(position),
            Self::Held(hold) => hold.advance(position),
            Self::Tenants(tenants) => tenants.advance(position),
        }
    }

    /// Without a hold: moves past the record that it has reached, and says whether that still needs
    /// delivering.
    #[inline]
    pub(super) fn pass(&mut self, record: &Record) -> bool {
        match self {
            Self::Plain(plain) => plain.pass(record),
            Self::Held(_) => true,
            Self::Tenants(tenants) => tenants.pass(record),
        }
    }

    /// Whether the second cursor will be wanted again from where it is.
    pub(super) fn keeps_second_cursor(&self) -> bool {
        match self {
            Self::Plain(plain) => plain.keeps_second_cursor(),
            Self::Held(_) => false,
            Self::Tenants(tenants) => tenants.keeps_second_cursor(),
        }
    }

    pub(super) fn wants_reread(&self) -> bool {
        match self {
            Self::Plain(plain) => plain.reread_position().is_some(),
            Self::Held(_) => false,
            Self::Tenants(tenants) => tenants.wants_reread(),
        }
    }

    /// Notes that there is no further record below `position` for the second cursor, and returns the
    /// gap up to it.
    pub(super) fn advance_reread(
        &mut self,
        position: i64,
        storage: &mut Storage<'_>,
    ) -> Option<Range<i64>> {
        let (before, lead) = match self {
            Self::Plain(plain) => (plain.reread_position()?, plain.offsets().next()?),
            Self::Held(_) => return None,
            Self::Tenants(tenants) => (tenants.reread_position()?, tenants.lead()?),
        };
        match self {
            _ if position <= before => return None,
            Self::Plain(plain) => plain.advance_reread(position),
            Self::Held(_) => {}
            Self::Tenants(tenants) => tenants.advance_reread(position, storage),
        }
        Some(before..lead.min(position))
    }

    /// How many offsets of this log are still to be read and delivered, at most.
    pub(super) fn unread(&self, log: Range<i64>) -> u64 {
        match self {
            Self::Plain(plain) => plain.offsets().unread(log.start, log.end),
            Self::Held(hold) => hold.unread(log),
            Self::Tenants(tenants) => tenants.unread(log),
        }
    }

    /// The records that wait outside memory for their tenant or their key, as far as they are known.
    pub(super) fn parked(&self) -> u64 {
        match self {
            Self::Plain(plain) => plain.parked().records(),
            Self::Held(_) => 0,
            Self::Tenants(tenants) => tenants.parked_records(),
        }
    }

    /// The offset below which everything is settled.
    pub(super) fn settled_offset(&self) -> Option<i64> {
        match self {
            Self::Plain(plain) => plain.settled_offset(),
            Self::Held(hold) => hold.settled_offset(),
            Self::Tenants(tenants) => tenants.settled_offset(),
        }
    }

    /// What is settled, but for the keys that come with it.
    pub(super) fn checkpoint(&self) -> Option<(Checkpoint, Vec<Failing>)> {
        match self {
            Self::Plain(plain) => plain.checkpoint(),
            Self::Held(hold) => Some((hold.checkpoint()?, Vec::new())),
            Self::Tenants(tenants) => Some((tenants.checkpoint()?, Vec::new())),
        }
    }
}
