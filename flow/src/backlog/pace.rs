//! When the lead cursor reads past records that cannot go yet.
//!
//! That costs each a trip to the disk, which is time to spare unless the sidecar's own speed is the
//! limit. And then the lead moves about as fast by only reading what is needed.

use std::time::Duration;

use super::buffer::BURST;
use crate::time::Time;

const WINDOW: Duration = Duration::from_millis(100);

/// Settled within a window, as the buffer counts them: about 100,000 small records a second.
const FAST_BYTES: u64 = 4 << 20;

/// The records that a partition may read in a turn, however many the others have.
const MIN_BURST: u32 = 256;

#[derive(Debug, Default)]
pub(super) struct Pace {
    /// All bytes that have settled.
    total: u64,
    /// When the window began, and the total then.
    window: (Time, u64),
    fast_until: Time,
    /// The driver's present turn, and the records read in it.
    turn: (Time, u32),
}

impl Pace {
    pub(super) fn total(&self) -> u64 {
        self.total
    }

    pub(super) fn note_settled(&mut self, bytes: u64) {
        self.total += bytes;
    }

    pub(super) fn is_fast(&mut self, now: Time) -> bool {
        let (began, before) = self.window;
        let is_over = now.since(began) >= WINDOW;
        let is_fast = self.total - before >= FAST_BYTES;
        if is_fast && now.since(began) < WINDOW + WINDOW / 2 {
            self.fast_until = now + 2 * WINDOW;
        }
        if is_fast || is_over {
            self.window = (now, self.total);
        }
        now < self.fast_until
    }

    /// The records that one partition may read now.
    pub(super) fn burst(&mut self, now: Time) -> u32 {
        if self.turn.0 != now {
            self.turn = (now, 0);
        }
        BURST.saturating_sub(self.turn.1).max(MIN_BURST)
    }

    pub(super) fn note_read(&mut self) {
        self.turn.1 = self.turn.1.saturating_add(1);
    }
}
