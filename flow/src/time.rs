//! Time as an argument.

use std::ops::Add;
use std::time::Duration;

/// A moment on the caller's monotonic clock, counted from any origin that it likes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(Duration);

impl Time {
    /// The origin.
    pub const ZERO: Self = Self(Duration::ZERO);

    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }

    /// The whole milliseconds since the origin.
    pub(crate) fn millis(self) -> i64 {
        self.0.as_millis().try_into().unwrap_or(i64::MAX)
    }

    /// The next multiple of `step` after it, at which several timers can run out together.
    pub(crate) fn next_multiple_of(self, step: Duration) -> Self {
        Self(Duration::from_nanos_u128(
            (self.0.as_nanos() / step.as_nanos() + 1) * step.as_nanos(),
        ))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, wait: Duration) -> Self {
        Self(self.0.saturating_add(wait))
    }
}

/// The earlier of two moments, where `None` is never.
pub(crate) fn earliest(a: Option<Time>, b: Option<Time>) -> Option<Time> {
    a.into_iter().chain(b).min()
}

/// `first`, doubled `times` times, and at most `max`.
pub fn doubled(first: Duration, times: u32, max: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(times)).min(max)
}
