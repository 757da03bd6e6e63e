//! Records a second, averaged over about the last second.

use crate::time::Time;

#[derive(Debug, Default)]
pub(super) struct RecentRate {
    /// As of `changed_at`. It decays from then on.
    per_second: f64,
    changed_at: Time,
}

impl RecentRate {
    pub(super) fn at(&self, now: Time) -> f64 {
        self.per_second * (-now.since(self.changed_at).as_secs_f64()).exp()
    }

    pub(super) fn add(&mut self, records: u32, now: Time) {
        self.per_second = self.at(now) + f64::from(records);
        self.changed_at = now;
    }
}
