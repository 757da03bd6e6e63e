//! A declared move of the stage's offsets.
//!
//! A partition moves only as it starts, by a commit that carries the seek's serial in its [`mark`].
//! So one that this member has already is drained, committed and started anew, as in a handover of
//! which the group hears nothing.

mod request;
mod target;

use std::collections::BTreeSet;
use std::time::Duration;

use weir_policy::internal::SeekPlan;
use weir_policy::internal::status::{SeekState, SeekStatus};

pub(super) use self::request::Due;
pub use self::request::{SeekProgress, SeekProgressRequest};
pub use self::target::{Move, Target};
use super::broker::Position;
use crate::record::TopicId;
use crate::time::Time;
use crate::topics::TopicTable;
use crate::wall_clock::WallClock;

/// Between two looks at the group's commits, and two tries of a move that the broker has not taken.
const INTERVAL: Duration = Duration::from_secs(1);

/// Knows the plan's seek, and when to act on it.
#[derive(Debug, Default)]
pub(super) struct Seeker {
    seek: Option<(SeekPlan, BTreeSet<TopicId>)>,
    progress: Option<SeekProgress>,
    /// When to look whether this member has partitions to move. `None` once it has had none.
    check_due: Option<Time>,
    /// `None` while a request is out, and once nothing more can change.
    progress_due: Option<Time>,
    is_asking: bool,
}

impl Seeker {
    pub(super) fn reconfigure(&mut self, seek: Option<SeekPlan>, topics: &TopicTable) {
        let seek = seek.map(|seek| {
            let is_listed = |name| topics.matcher().is_listed(name, &seek.topics);
            let listed = topics.topics().filter(|(_, name)| is_listed(name));
            let ids = listed.map(|(id, _)| id).collect();
            (seek, ids)
        });
        if seek != self.seek {
            let at_once = seek.as_ref().map(|_| Time::ZERO);
            *self = Self {
                seek,
                progress: None,
                check_due: at_once,
                progress_due: at_once,
                is_asking: self.is_asking,
            };
        }
    }

    pub(super) fn follow_topics(&mut self, topics: &TopicTable) {
        self.reconfigure(self.seek.as_ref().map(|(seek, _)| seek.clone()), topics);
    }

    /// The seek, if this is its time.
    pub(super) fn due(&self, clock: WallClock, now: Time) -> Option<Due> {
        let (plan, topics) = self
            .seek
            .as_ref()
            .filter(|_| self.state(clock, now) == SeekState::Applying)?;
        let position = plan
            .to_millis()
            .map_or(Position::Start, |millis| Position::Time(millis.max(0)));
        Some(Due {
            serial: plan.serial.get(),
            target: Target {
                position,
                discard: plan.discard,
            },
            topics: topics.clone(),
        })
    }

    /// The same, if it is time to look for partitions that it has yet to move.
    pub(super) fn take_check(&mut self, clock: WallClock, now: Time) -> Option<Due> {
        self.check_due.take_if(|due| *due <= now)?;
        if self.state(clock, now) == SeekState::Waiting {
            self.check_due = Some(self.next_look(clock, now));
        }
        self.due(clock, now)
    }

    /// Notes that partitions have started, perhaps just before the seek's time or without moving.
    pub(super) fn note_started(&mut self, now: Time) {
        if self.seek.is_some() {
            self.check_due.get_or_insert(now + INTERVAL);
        }
    }

    pub(super) fn poll_progress(&mut self, now: Time) -> Option<SeekProgressRequest> {
        let (plan, topics) = self.seek.as_ref().filter(|_| !self.is_asking)?;
        self.progress_due.take_if(|due| *due <= now)?;
        self.is_asking = true;
        Some(SeekProgressRequest {
            serial: plan.serial.get(),
            topics: topics.clone(),
        })
    }

    pub(super) fn handle_progress(
        &mut self,
        progress: Option<SeekProgress>,
        clock: WallClock,
        now: Time,
    ) {
        self.is_asking = false;
        // Otherwise the seek has been edited since the request.
        if self.seek.is_some() && self.progress_due.is_none() {
            self.progress = progress.or(self.progress);
            self.progress_due = match self.state(clock, now) {
                _ if progress.is_none() => Some(now + INTERVAL),
                _ if self.is_applied() => None,
                SeekState::Waiting => Some(clock.time_of(self.to_millis()) + INTERVAL),
                SeekState::Applying => Some(now + INTERVAL),
                _ => None,
            };
        }
    }

    pub(super) fn status(&self, clock: WallClock, now: Time) -> Option<SeekStatus> {
        let SeekProgress {
            partitions,
            applied,
        } = self.progress.unwrap_or_default();
        Some(SeekStatus {
            serial: self.seek.as_ref()?.0.serial.get(),
            state: match self.state(clock, now) {
                _ if self.is_applied() => SeekState::Applied,
                // It may well have been applied in its time.
                SeekState::Expired if self.progress.is_none() => SeekState::Applying,
                state => state,
            },
            partitions,
            applied,
        })
    }

    /// `may_check` says whether the member is free to.
    pub(super) fn next_deadline(&self, may_check: bool) -> Option<Time> {
        let deadlines = [
            self.check_due.filter(|_| may_check),
            self.progress_due.filter(|_| !self.is_asking),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn is_applied(&self) -> bool {
        (self.progress).is_some_and(|progress| {
            progress.partitions > 0 && progress.applied == progress.partitions
        })
    }

    /// By the clock alone.
    fn state(&self, clock: WallClock, now: Time) -> SeekState {
        match &self.seek {
            Some(_) if clock.at(now) < self.to_millis() => SeekState::Waiting,
            Some((plan, _)) if clock.at(now) < plan.not_after_millis() => SeekState::Applying,
            _ => SeekState::Expired,
        }
    }

    fn to_millis(&self) -> i64 {
        let to = self.seek.as_ref().and_then(|(plan, _)| plan.to_millis());
        to.unwrap_or(i64::MIN)
    }

    /// The wall clock may be set meanwhile.
    fn next_look(&self, clock: WallClock, now: Time) -> Time {
        clock
            .time_of(self.to_millis())
            .clamp(now + Duration::from_millis(1), now + INTERVAL)
    }
}
