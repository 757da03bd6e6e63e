//! The time that records' timestamps are in.

use std::time::Duration;

use crate::distance::distance;
use crate::time::Time;

/// Turns the engine's time into milliseconds since the Unix epoch, and back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WallClock {
    /// What it showed at [`Time::ZERO`].
    origin: i64,
}

impl WallClock {
    pub(crate) fn showing(millis: i64, now: Time) -> Self {
        Self {
            origin: millis.saturating_sub(now.millis()),
        }
    }

    pub(crate) fn at(self, time: Time) -> i64 {
        self.at_millis(time.millis())
    }

    /// The same for what [`Time::millis`] has given.
    pub(crate) fn at_millis(self, millis: i64) -> i64 {
        self.origin.saturating_add(millis)
    }

    /// When it shows `millis`.
    pub(crate) fn time_of(self, millis: i64) -> Time {
        Time::ZERO + Duration::from_millis(distance(self.origin, millis))
    }
}

pub(crate) fn later_by(millis: i64, wait: Duration) -> i64 {
    millis.saturating_add(wait.as_millis() as i64)
}
