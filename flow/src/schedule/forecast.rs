//! How many records an interval will carry.
//!
//! Floors and arrivals are absolute amounts, so they only get their due if this is near the truth.

use std::time::Duration;

use crate::budget::{Budget, Totals};
use crate::time::Time;

#[derive(Debug)]
pub(super) struct Forecast {
    /// When the interval began, and the budget's totals then.
    began: Time,
    before: Totals,
}

impl Forecast {
    pub(super) fn begin(budget: &Budget, now: Time) -> Self {
        Self {
            began: now,
            before: budget.totals(),
        }
    }

    /// Going by the rate, or where the slots bind by the flow so far.
    pub(super) fn records(&self, interval: Duration, budget: &Budget, now: Time) -> u32 {
        let seconds = interval.as_secs_f64();
        let elapsed = now.since(self.began).as_secs_f64().max(seconds);
        let so_far = self.sent(budget) as f64 * seconds / elapsed;
        let by_slots = so_far.max(budget.gate().cap().into());
        let lacked_slots = budget.totals().slot_shortages > self.before.slot_shortages;
        let records = match by_rate(interval, budget) {
            Some(by_rate) if lacked_slots => by_rate.min(by_slots),
            Some(by_rate) => by_rate,
            None => by_slots,
        };
        records.ceil() as u32
    }

    /// A larger figure, if the flow has far outrun `expected`, as it does after a start or a lull.
    /// Otherwise the floors would be paid many times over in one interval.
    pub(super) fn correct(
        &self,
        expected: u32,
        interval: Duration,
        budget: &Budget,
    ) -> Option<u32> {
        let sent = self.sent(budget);
        let by_rate = by_rate(interval, budget).unwrap_or(f64::INFINITY);
        let records = by_rate.min(sent as f64 * 4.0) as u32;
        (sent / 2 >= expected.into() && records > expected).then_some(records)
    }

    fn sent(&self, budget: &Budget) -> u64 {
        budget.totals().sent - self.before.sent
    }
}

fn by_rate(interval: Duration, budget: &Budget) -> Option<f64> {
    Some(budget.pacer()?.per_second() * interval.as_secs_f64())
}
