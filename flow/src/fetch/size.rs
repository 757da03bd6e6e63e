//! How many bytes to ask for of one partition.
//!
//! A broker cuts a partition's last batch off at that many, and what it sent of that batch is sent
//! again next time. So a partition that is read slowly asks for exactly its next batch, whose size
//! the last reply's end has shown. One that is read fast asks for so many that the waste is small.

use std::time::Duration;

pub(super) const MIN_BYTES: u32 = 16 << 10;
const MAX_BYTES: u32 = 2 << 20;

/// Enough of a batch to show its size.
const BATCH_PREFIX: u32 = 12;

/// With fewer batches than this, the one that is cut off is too large a part.
const MIN_BATCHES: u32 = 8;

/// What is fetched should last between these.
const QUICK: Duration = Duration::from_millis(100);
const SLOW: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct FetchSize {
    window: u32,
    /// The size of the next batch, or a guess with some room to spare.
    next_batch: Option<u32>,
}

impl FetchSize {
    pub(super) fn new() -> Self {
        Self {
            window: MIN_BYTES,
            next_batch: None,
        }
    }

    /// About `room` at most, unless one batch is more. `typical` is a batch of the same topic.
    pub(super) fn bytes(&self, room: u64, typical: u32) -> u32 {
        let batch = self.next_batch.unwrap_or(with_spare(typical)).max(1);
        let window = u64::from(self.window).min(room).max(MIN_BYTES.into()) as u32;
        let batches = Some(window / batch).filter(|&count| count >= MIN_BATCHES);
        (batches.unwrap_or(1) * batch).saturating_add(BATCH_PREFIX)
    }

    /// Notes the size of the batch that was cut off, if that is known, and of the largest before it.
    pub(super) fn note_batches(&mut self, next: Option<u32>, largest: u32) {
        self.next_batch = Some(next.unwrap_or(with_spare(largest)));
    }

    /// Notes that the next batch is larger than `asked`.
    pub(super) fn note_too_small(&mut self, asked: u32, typical: u32) {
        let doubled = asked.saturating_mul(2).min(MAX_BYTES);
        self.next_batch = Some(doubled.max(with_spare(typical)));
    }

    /// Notes how long it took to read what one fetch brought, while the log had more.
    pub(super) fn note_read(&mut self, took: Duration) {
        if took < QUICK {
            self.window = (self.window * 2).min(MAX_BYTES);
        } else if took > SLOW {
            self.window = (self.window / 2).max(MIN_BYTES);
        }
    }

    pub(super) fn forget_next_batch(&mut self) {
        self.next_batch = None;
    }
}

fn with_spare(batch: u32) -> u32 {
    batch.saturating_add(batch / 16)
}
