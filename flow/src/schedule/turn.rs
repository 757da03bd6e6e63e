//! Whose turn it is: start-time fair queuing over the allocator's shares.
//!
//! Shares act as weights rather than quotas. So the same split holds whether the rate or the cap
//! binds, and what one partition cannot use goes to the others at once.

/// Lets a partition with no share use what nobody else wants.
const MIN_WEIGHT: f64 = 0.01;

/// One partition's place on the virtual clock, which ticks once per interval's budget.
#[derive(Debug, Default)]
pub(crate) struct Turn {
    share: u32,
    finished_at: f64,
    /// The fraction of a record that the allocator's rounding owes it.
    carry: f64,
    served: u64,
    is_waiting: bool,
}

impl Turn {
    pub(crate) fn share(&self) -> u32 {
        self.share
    }

    pub(crate) fn carry(&self) -> f64 {
        self.carry
    }

    /// All the records that it has been charged for.
    pub(crate) fn served(&self) -> u64 {
        self.served
    }

    /// Whether its partition has records for it.
    pub(super) fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub(super) fn set_waiting(&mut self, is_waiting: bool) {
        self.is_waiting = is_waiting;
    }

    /// The lowest goes next. Never before the clock, so an idle partition hoards nothing.
    pub(crate) fn starts_at(&self, clock: f64) -> f64 {
        self.finished_at.max(clock)
    }

    pub(crate) fn charge(&mut self, records: u32, clock: f64) {
        self.finished_at = self.starts_at(clock) + f64::from(records) / self.weight();
        self.served += u64::from(records);
    }

    /// Sets the share for a clock restarted at zero. What was served ahead of its turn stays owed,
    /// up to `max_owed` records.
    pub(crate) fn restart(&mut self, share: u32, carry: f64, clock: f64, max_owed: u32) {
        let owed = (self.starts_at(clock) - clock) * self.weight();
        self.share = share;
        self.carry = carry;
        self.finished_at = owed.min(max_owed.into()) / self.weight();
    }

    fn weight(&self) -> f64 {
        f64::from(self.share).max(MIN_WEIGHT)
    }
}
