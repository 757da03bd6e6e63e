//! The cap on records in flight, with its resume threshold.

/// Closes when the cap stops a batch, and reopens once the count has fallen to the threshold.
#[derive(Debug, Default)]
pub(crate) struct Gate {
    cap: u32,
    threshold: u32,
    in_flight: u32,
    closed: bool,
}

impl Gate {
    pub(crate) fn set_limits(&mut self, cap: u32, threshold: u32) {
        // New room is no reason to go on waiting for the old records.
        self.closed = self.is_closed() && cap <= self.cap;
        self.cap = cap;
        self.threshold = threshold;
    }

    /// Whether a batch may pass. A refusal closes the gate. One that `jumps` needs only free slots.
    pub(crate) fn admits(&mut self, records: u32, jumps: bool) -> bool {
        self.closed =
            self.is_closed() || (records > self.free() && self.in_flight > self.threshold);
        self.would_admit(records, jumps)
    }

    pub(crate) fn would_admit(&self, records: u32, jumps: bool) -> bool {
        records <= self.free() && (jumps || !self.is_closed())
    }

    fn is_closed(&self) -> bool {
        self.closed && self.in_flight > self.threshold
    }

    pub(crate) fn enter(&mut self, records: u32) {
        self.in_flight += records;
    }

    pub(crate) fn leave(&mut self, records: u32) {
        self.in_flight -= records;
    }

    pub(crate) fn free(&self) -> u32 {
        self.cap.saturating_sub(self.in_flight)
    }

    pub(crate) fn in_flight(&self) -> u32 {
        self.in_flight
    }

    pub(crate) fn cap(&self) -> u32 {
        self.cap
    }

    pub(crate) fn threshold(&self) -> u32 {
        self.threshold
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn full_gate() -> Gate {
        let mut gate = Gate::default();
        gate.set_limits(100, 50);
        gate.enter(100);
        gate
    }

    #[test]
    fn it_stays_closed_until_the_count_is_at_the_threshold() {
        let mut gate = full_gate();
        assert!(!gate.admits(10, false));
        gate.leave(49);
        assert!(!gate.admits(10, false));
        gate.leave(1);
        assert!(gate.admits(10, false));
    }

    #[test]
    fn a_batch_that_jumps_takes_the_next_free_slot() {
        let mut gate = full_gate();
        assert!(!gate.admits(1, true));
        gate.leave(1);
        assert_eq!((gate.admits(1, false), gate.admits(1, true)), (false, true));
    }

    #[test]
    fn being_full_does_not_close_it_unless_a_batch_was_stopped() {
        let mut gate = full_gate();
        gate.leave(10);
        assert!(gate.admits(10, false));
    }

    #[test]
    fn a_raised_cap_reopens_it_and_a_lowered_one_admits_nothing() {
        let mut gate = full_gate();
        assert!(!gate.admits(10, false));
        gate.set_limits(110, 50);
        assert!(gate.admits(10, false));
        gate.set_limits(20, 10);
        assert!(!gate.admits(1, false));
    }
}
