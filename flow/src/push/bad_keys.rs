//! The keys whose last record was dead-lettered.
//!
//! Often all of a key's records fail for one cause. Were each to wait out every backoff, the key
//! would move by one record in several seconds, while the rest of them filled the buffer.

use foldhash::HashMap;

use crate::backlog::{Lane, Pending};
use crate::record::PartitionId;

/// Beyond this all are forgotten, which costs each one round of backoffs.
const MAX_KEYS: usize = 4096;

/// Each with the reason of that letter.
#[derive(Debug, Default)]
pub(super) struct BadKeys(HashMap<Lane, String>);

impl BadKeys {
    pub(super) fn note_letter(&mut self, record: &Pending, reason: &str) {
        if self.0.len() >= MAX_KEYS {
            self.0.clear();
        }
        self.0
            .extend(record.stage_lane().map(|lane| (lane, reason.to_owned())));
    }

    pub(super) fn note_done(&mut self, records: &[Pending]) {
        if !self.0.is_empty() {
            for lane in records.iter().filter_map(Pending::stage_lane) {
                self.0.remove(&lane);
            }
        }
    }

    /// Whether a record has failed as its key's last one did.
    pub(super) fn explains(&self, record: &Pending, reason: &str) -> bool {
        let known = record.stage_lane().and_then(|lane| self.0.get(&lane));
        known.is_some_and(|known| known == reason)
    }

    pub(super) fn unassign(&mut self, id: PartitionId) {
        self.0.retain(|&(partition, _), _| partition != id);
    }
}
