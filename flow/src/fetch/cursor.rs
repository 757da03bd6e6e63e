//! Where a partition is fetched next, from which broker, and what must be found out before that.

use std::ops::Range;
use std::time::Duration;

use super::epochs::Epochs;
use super::protocol::{BrokerId, Epoch, EpochEnd, Leader, Target, Wanted};
use crate::record::PartitionId;
use crate::time::Time;

/// After this the leader is asked again which replica is nearest.
const FOLLOWER_LIFETIME: Duration = Duration::from_mins(5);

/// What a cursor needs next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Need {
    Leader,
    LogStart(BrokerId),
    /// To compare the new leader's log with what was read.
    EpochEnd(BrokerId),
    /// Records that are there.
    Backlog(BrokerId),
    /// Records that have yet to be written.
    News(BrokerId),
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    FindStart,
    Behind,
    CaughtUp,
    Stopped,
}

#[derive(Debug)]
pub(super) struct Cursor {
    id: PartitionId,
    step: Step,
    /// `None` until the log's start is known, if there was no commit.
    next: Option<i64>,
    leader: Option<Leader>,
    is_leader_in_doubt: bool,
    is_compared: bool,
    /// With until when.
    follower: Option<(BrokerId, Time)>,
    epochs: Epochs,
    /// As of the last reply.
    log: Range<i64>,
}

impl Cursor {
    /// Of a commit, `known` is the epoch and the last offset that it speaks of.
    pub(super) fn new(id: PartitionId, next: Option<i64>, known: Option<(Epoch, i64)>) -> Self {
        let mut epochs = Epochs::default();
        next.inspect(|&offset| epochs.begin_at(offset));
        known.inspect(|&(epoch, end)| epochs.note(epoch, end));
        Self {
            id,
            step: next.map_or(Step::FindStart, |_| Step::Behind),
            next,
            leader: None,
            is_leader_in_doubt: true,
            is_compared: true,
            follower: None,
            epochs,
            log: -1..i64::MAX,
        }
    }

    pub(super) fn need(&self) -> Need {
        let leader = self.leader.filter(|_| !self.is_leader_in_doubt);
        let Some(Leader { broker: leader, .. }) = leader else {
            return match self.step {
                Step::Stopped => Need::Nothing,
                _ => Need::Leader,
            };
        };
        let nearest = self.follower.map_or(leader, |(follower, _)| follower);
        match self.step {
            Step::Stopped => Need::Nothing,
            _ if !self.is_compared => Need::EpochEnd(leader),
            Step::FindStart => Need::LogStart(leader),
            Step::Behind => Need::Backlog(nearest),
            Step::CaughtUp => Need::News(nearest),
        }
    }

    pub(super) fn target(&self) -> Target {
        Target {
            id: self.id,
            epoch: self.leader.and_then(|leader| leader.epoch),
        }
    }

    pub(super) fn wanted(&self, max_bytes: u32) -> Wanted {
        debug_assert!(self.next.is_some(), "the log's start is found first");
        Wanted {
            target: self.target(),
            offset: self.next.unwrap_or(0),
            max_bytes,
        }
    }

    /// Whether the reply to this is of use. The cursor may have moved since it was asked for.
    pub(super) fn awaits(&self, wanted: &Wanted) -> bool {
        matches!(self.need(), Need::Backlog(_) | Need::News(_))
            && (wanted.target, Some(wanted.offset)) == (self.target(), self.next)
    }

    pub(super) fn epochs(&self) -> &Epochs {
        &self.epochs
    }

    /// Whether all of the log has been fetched.
    pub(super) fn is_at_end(&self) -> bool {
        self.step == Step::CaughtUp && self.next >= Some(self.log.end)
    }

    /// The log as the leader last gave it.
    pub(super) fn leaders_log(&self) -> Option<Range<i64>> {
        (self.follower.is_none() && self.log.start >= 0).then(|| self.log.clone())
    }

    /// With `is_same_topic`, an earlier epoch is a broker's old news. Otherwise it may be a new topic's.
    pub(super) fn set_leader(&mut self, leader: Leader, is_same_topic: bool) {
        let before = self.target().epoch;
        if is_same_topic && leader.epoch.is_some() && leader.epoch < before {
            return;
        }
        if self.leader.replace(leader) != Some(leader) {
            self.follower = None;
            let last = self.epochs.last();
            self.is_compared = last.is_none() || leader.epoch.is_none() || last == leader.epoch;
        }
        self.is_leader_in_doubt = false;
    }

    /// Notes that a broker has refused or failed it.
    pub(super) fn doubt_leader(&mut self) {
        self.is_leader_in_doubt = true;
        self.follower = None;
        self.fall_behind();
    }

    pub(super) fn follow(&mut self, follower: BrokerId, now: Time) {
        self.follower = Some((follower, now + FOLLOWER_LIFETIME));
    }

    pub(super) fn expire(&mut self, now: Time) -> bool {
        self.follower.take_if(|(_, until)| *until <= now).is_some()
    }

    /// Returns the offset from which the log has other records than were read, if there is one.
    pub(super) fn handle_epoch_end(&mut self, end: EpochEnd) -> Option<i64> {
        self.is_compared = true;
        let differs_from = self.epochs.compare(end)?;
        self.step = Step::Stopped;
        Some(differs_from)
    }

    pub(super) fn handle_out_of_range(&mut self) {
        // A follower's copy may only be late.
        if self.follower.is_some() {
            self.doubt_leader();
        } else {
            self.step = Step::FindStart;
        }
    }

    /// Goes on at the log's start. Returns false if its offset was beyond the end, not before the start.
    pub(super) fn handle_log_start(&mut self, start: i64) -> bool {
        if self.next.is_some_and(|next| next >= start) {
            self.stop();
            return false;
        }
        self.epochs.begin_at(start);
        self.next = Some(start);
        self.step = Step::Behind;
        true
    }

    /// Moves past fetched batches. `is_whole` says that the broker would have sent more if it could.
    pub(super) fn handle_part(
        &mut self,
        log: Range<i64>,
        ends: &[(Option<Epoch>, i64)],
        is_whole: bool,
    ) {
        for &(epoch, end) in ends {
            epoch.inspect(|&epoch| self.epochs.note(epoch, end));
            self.next = self.next.max(Some(end));
        }
        let is_at_end = self.next >= Some(log.end);
        // With no record read there is no other way to notice a truncation.
        if let (None, Some(epoch), Some(next)) =
            (self.epochs.last(), self.target().epoch, self.next)
            && next == log.end
        {
            self.epochs.note(epoch, next);
        }
        self.log = log;
        self.step = if is_at_end || is_whole {
            Step::CaughtUp
        } else {
            Step::Behind
        };
    }

    pub(super) fn seek(&mut self, offset: i64) {
        if self.step != Step::Stopped && self.next.replace(offset) != Some(offset) {
            self.step = Step::Behind;
        }
    }

    /// Notes that the log is another one.
    pub(super) fn stop(&mut self) {
        self.epochs.clear();
        self.step = Step::Stopped;
    }

    fn fall_behind(&mut self) {
        if self.step == Step::CaughtUp {
            self.step = Step::Behind;
        }
    }
}
