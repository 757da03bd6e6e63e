//! When to ask where the topics are.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::record::PartitionId;
use crate::time::{Time, doubled};

/// While partitions keep losing their leaders, the pause doubles between these.
const MIN_PAUSE: Duration = Duration::from_millis(25);
const MAX_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Lookups {
    /// How often to ask anyway. A broker that has frozen does not say that it leads no more.
    interval: Duration,
    without_leader: BTreeSet<PartitionId>,
    is_out: bool,
    answered_at: Option<Time>,
    /// How many have come in quick succession.
    repeats: u32,
}

impl Lookups {
    pub(super) fn new(interval: Duration) -> Self {
        Self {
            interval,
            without_leader: BTreeSet::new(),
            is_out: false,
            answered_at: None,
            repeats: 0,
        }
    }

    pub(super) fn set_waiting(&mut self, id: PartitionId, is_waiting: bool) {
        if is_waiting {
            self.without_leader.insert(id);
        } else {
            self.without_leader.remove(&id);
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        let pause = if self.without_leader.is_empty() {
            self.interval
        } else {
            doubled(MIN_PAUSE, self.repeats, MAX_PAUSE)
        };
        (!self.is_out).then(|| self.answered_at.map_or(Time::ZERO, |at| at + pause))
    }

    /// Whether to ask now.
    pub(super) fn begin(&mut self, now: Time) -> bool {
        if self.next_deadline().is_none_or(|due| now < due) {
            return false;
        }
        let is_repeat = (self.answered_at).is_some_and(|at| now.since(at) < 2 * MAX_PAUSE);
        self.repeats = if is_repeat {
            self.repeats.saturating_add(1)
        } else {
            0
        };
        self.is_out = true;
        true
    }

    pub(super) fn end(&mut self, now: Time) {
        self.is_out = false;
        self.answered_at = Some(now);
    }
}
