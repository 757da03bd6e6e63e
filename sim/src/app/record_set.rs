//! A set of records that takes a bit for each, since a long run has hundreds of millions.

use std::collections::BTreeMap;

use weir_flow::internal::PartitionId;

use crate::id::{RecordId, StageId};

#[derive(Default)]
pub(crate) struct RecordSet {
    words: BTreeMap<(StageId, PartitionId), Vec<u64>>,
    len: usize,
}

impl RecordSet {
    /// Returns whether it was new.
    pub(crate) fn insert(&mut self, record: RecordId) -> bool {
        let (index, bit) = place(record);
        let words = self
            .words
            .entry((record.stage, record.partition))
            .or_default();
        if words.len() <= index {
            words.resize(index + 1, 0);
        }
        let is_new = words[index] & bit == 0;
        words[index] |= bit;
        self.len += usize::from(is_new);
        is_new
    }

    pub(crate) fn contains(&self, record: RecordId) -> bool {
        let (index, bit) = place(record);
        let words = self.words.get(&(record.stage, record.partition));
        words
            .and_then(|words| words.get(index))
            .is_some_and(|word| word & bit != 0)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }
}

fn place(record: RecordId) -> (usize, u64) {
    let offset = record.offset as usize;
    (offset / 64, 1 << (offset % 64))
}
