//! How far a partition has been read and settled: by offset, or with a hold by group.

use std::ops::Range;

use super::checkpoint::Checkpoint;
use super::hold::{Hold, Space};
use super::offsets::Offsets;
use super::pending::Pending;

#[derive(Debug)]
pub(crate) enum Progress {
    Plain(Offsets),
    Held(Box<Hold>),
}

impl Progress {
    pub(crate) fn hold(&self) -> Option<&Hold> {
        match self {
            Self::Plain(_) => None,
            Self::Held(hold) => Some(hold),
        }
    }

    pub(super) fn hold_mut(&mut self) -> Option<&mut Hold> {
        match self {
            Self::Plain(_) => None,
            Self::Held(hold) => Some(hold),
        }
    }

    /// Whether this offset comes out of turn, as only one of a truncated log can.
    pub(super) fn has_passed(&self, offset: i64) -> bool {
        match self {
            Self::Plain(offsets) => offsets.next().is_some_and(|next| offset < next),
            Self::Held(hold) => offset < hold.cursor().position(),
        }
    }

    /// Notes that there is no further record below `position`, and returns the gap up to it.
    pub(super) fn advance(&mut self, position: i64) -> Option<Range<i64>> {
        match self {
            Self::Plain(offsets) => offsets.advance(position),
            Self::Held(hold) => hold.advance(position),
        }
    }

    pub(super) fn settle(&mut self, records: &[Pending], space: &mut Space) {
        match self {
            Self::Plain(offsets) => offsets.settle(records.iter().map(Pending::offset)),
            Self::Held(hold) => hold.settle(records, space),
        }
    }

    /// How many offsets of this log are still to be read and delivered, at most.
    pub(super) fn unread(&self, log: Range<i64>) -> u64 {
        match self {
            Self::Plain(offsets) => offsets.unread(log.start, log.end),
            Self::Held(hold) => hold.unread(log),
        }
    }

    /// The offset below which everything is settled.
    pub(crate) fn settled_offset(&self) -> Option<i64> {
        match self {
            Self::Plain(offsets) => offsets.settled_offset(),
            Self::Held(hold) => hold.settled_offset(),
        }
    }

    pub(crate) fn checkpoint(&self) -> Option<Checkpoint> {
        match self {
            Self::Plain(offsets) => offsets.checkpoint(),
            Self::Held(hold) => hold.checkpoint(),
        }
    }
}
