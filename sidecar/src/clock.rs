//! The engine's time.

use jiff::Timestamp;
use tokio::time::Instant;
use weir_flow::internal::Time;

/// A monotonic clock that starts at [`Time::ZERO`].
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    origin: Instant,
}

impl Clock {
    pub(crate) fn start() -> Self {
        Self {
            origin: Instant::now(),
        }
    }

    pub(crate) fn now(self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    pub(crate) fn instant(self, at: Time) -> Instant {
        self.origin + at.since(Time::ZERO)
    }

    /// What the wall clock will show at a later time.
    pub(crate) fn timestamp(self, at: Time) -> Timestamp {
        // Read in this order, a freeze in between can only make a deadline earlier.
        let wall_clock = Timestamp::now();
        wall_clock
            .checked_add(at.since(self.now()))
            .unwrap_or(Timestamp::MAX)
    }
}
