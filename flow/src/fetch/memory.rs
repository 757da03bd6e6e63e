//! The memory for record batches, in parts of the buffer's size.
//!
//! | Part | For |
//! |---|---|
//! | 3/4 | Fetched batches, split evenly, so that no partition can be crowded out |
//! | 1/4 | The same, split by the partitions' shares, so that the one with the lag fetches most |
//! | 1/4 | The same, lent to those whose own parts are too small for one batch |
//! | 1/4 | Decompressing, all of it lent |

use std::time::Duration;

use super::pool::Pool;
use super::size::MIN_BYTES;

/// Fetching again costs the broker, and decompressing again only this process.
const FETCH_PATIENCE: Duration = Duration::from_secs(2);
const OPEN_PATIENCE: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Memory {
    quarter: u64,
    even_part: u64,
    fetched: Pool,
    open: Pool,
}

impl Memory {
    pub(super) fn new(buffer_bytes: u64) -> Self {
        let quarter = buffer_bytes / 4;
        Self {
            quarter,
            even_part: 3 * quarter,
            fetched: Pool::new(quarter, FETCH_PATIENCE),
            open: Pool::new(quarter, OPEN_PATIENCE),
        }
    }

    pub(super) fn split_among(&mut self, partitions: usize) {
        self.even_part = 3 * self.quarter / partitions.max(1) as u64;
    }

    /// What a partition with this fraction of all shares may keep, whatever the others do.
    pub(super) fn own_part(&self, share: f64) -> u64 {
        self.even_part + (self.quarter as f64 * share) as u64
    }

    /// What a partition that has caught up asks for.
    pub(super) fn news_bytes(&self) -> u32 {
        (self.even_part / 2).clamp(MIN_BYTES.into(), 1 << 20) as u32
    }

    pub(super) fn fetched(&self) -> &Pool {
        &self.fetched
    }

    pub(super) fn fetched_mut(&mut self) -> &mut Pool {
        &mut self.fetched
    }

    pub(super) fn open(&self) -> &Pool {
        &self.open
    }

    pub(super) fn open_mut(&mut self) -> &mut Pool {
        &mut self.open
    }
}
