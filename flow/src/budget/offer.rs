//! A batch that asks for its part of the budget, and the reason why one cannot go.

use weir_policy::internal::status::Limit;

use crate::stage::QueueId;
use crate::time::{Time, earliest};

/// A batch that is ready but for the stage's own limits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer<Source> {
    pub(crate) queue: QueueId,
    /// The records that it needs slots and rate for.
    pub(crate) records: u32,
    /// The most that it may take. More than `records` can fit if they are smaller than the average.
    pub(crate) max_records: u32,
    /// From then on it takes as few records as the rate allows, rather than wait for more.
    pub(crate) waits_until: Option<Time>,
    /// Its place on the virtual clock.
    pub(crate) starts_at: f64,
    /// Where its maker finds the records again.
    pub(crate) source: Source,
}

impl Offer<()> {
    /// A single record.
    pub(crate) fn one(queue: QueueId) -> Self {
        Self {
            queue,
            records: 1,
            max_records: 1,
            waits_until: None,
            starts_at: 0.0,
            source: (),
        }
    }
}

impl<Source> Offer<Source> {
    /// Makes it no larger than `records`, but never empty.
    pub(crate) fn cut_to(&mut self, records: u32) {
        self.max_records = self.max_records.min(records.max(1));
        self.records = self.records.min(self.max_records);
    }
}

/// Why there is no batch, and when that may change without an event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    pub(crate) limit: Limit,
    pub(crate) until: Option<Time>,
}

impl Wait {
    pub(crate) const IDLE: Self = Self::on(Limit::Idle, None);

    pub(crate) const fn on(limit: Limit, until: Option<Time>) -> Self {
        Self { limit, until }
    }

    /// Waits for either, and names this one unless it is idle.
    pub(crate) fn or(self, other: Self) -> Self {
        let idle = self.limit == Limit::Idle;
        let limit = if idle { other.limit } else { self.limit };
        Self::on(limit, earliest(self.until, other.until))
    }
}
