//! How much metadata the broker takes with a commit.
//!
//! Its `offset.metadata.max.bytes` is not for clients to read, so it is found by trying.

/// The search ends when it is this close.
const PRECISION: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Room {
    /// The most that it has taken, and the least that it has refused.
    taken: usize,
    refused: Option<usize>,
}

impl Room {
    /// The size to try.
    pub(super) fn bytes(self) -> usize {
        match self.refused {
            None => usize::MAX,
            Some(refused) if refused > self.taken + PRECISION => self.taken.midpoint(refused),
            Some(_) => self.taken,
        }
    }

    pub(super) fn note_taken(&mut self, bytes: usize) {
        self.taken = self.taken.max(bytes);
    }

    pub(super) fn note_refused(&mut self, bytes: usize) {
        if bytes <= self.taken {
            // Another coordinator, with another setting.
            self.taken = 0;
        }
        self.refused = Some(bytes);
    }

    /// The least that it is known to refuse.
    pub(super) fn refused(self) -> Option<usize> {
        self.refused
    }
}
