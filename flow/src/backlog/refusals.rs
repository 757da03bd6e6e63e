//! The busy answers that one batch has drawn.

/// An app that is full refuses some batches and takes others, so one or two refusals say nothing.
const ENOUGH: u8 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Refusals {
    /// Only those with a success since the one before.
    count: u8,
    /// How many successes there had been at the last.
    last_after: Option<u64>,
    has_one_alone: bool,
}

impl Refusals {
    /// `was_alone` says that nothing else was in flight.
    pub(crate) fn note(&mut self, successes: u64, was_alone: bool) {
        if self.last_after.replace(successes) != Some(successes) {
            self.count = self.count.saturating_add(1);
        }
        self.has_one_alone |= was_alone;
    }

    /// Ends a suspicion that is unproven, so that its halves need not each go alone.
    pub(crate) fn note_other_answer(&mut self) {
        if !self.are_its_own() {
            *self = Self::default();
        }
    }

    /// Whether its records cause them, and not the app's load.
    pub(crate) fn are_its_own(self) -> bool {
        self.count >= ENOUGH && self.has_one_alone
    }

    /// Whether only a try with nothing else in flight is lacking for that.
    pub(crate) fn need_a_try_alone(self) -> bool {
        self.count >= ENOUGH && !self.has_one_alone
    }
}
