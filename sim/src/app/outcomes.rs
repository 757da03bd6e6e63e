//! What has become of each record, as the app and the dead-letter topic have seen it.

use std::collections::{BTreeMap, BTreeSet};

use weir_flow::internal::PartitionId;

use super::record_set::RecordSet;
use crate::id::{RecordId, StageId};

/// What has become of the records.
#[derive(Default)]
pub struct Outcomes {
    /// Where each partition was first read from. Earlier records are none of its stage's business.
    starts: BTreeMap<(StageId, PartitionId), i64>,
    accepted: RecordSet,
    done: RecordSet,
    /// Sent to the dead-letter topic, which may not have taken them.
    given_up: RecordSet,
    dead_letters: BTreeSet<RecordId>,
}

impl Outcomes {
    /// How many different records the app, and any services downstream, are done with.
    pub fn done(&self) -> usize {
        self.done.len()
    }

    /// The records that the dead-letter topic has.
    pub fn dead_letters(&self) -> &BTreeSet<RecordId> {
        &self.dead_letters
    }

    pub(crate) fn note_assigned(&mut self, first: RecordId) {
        let partition = (first.stage, first.partition);
        self.starts.entry(partition).or_insert(first.offset);
    }

    pub(crate) fn note_accepted(&mut self, record: RecordId) {
        self.accepted.insert(record);
    }

    pub(crate) fn note_done(&mut self, record: RecordId) {
        self.done.insert(record);
    }

    pub(crate) fn note_given_up(&mut self, record: RecordId) {
        self.given_up.insert(record);
    }

    pub(crate) fn note_dead_letter(&mut self, record: RecordId) {
        self.dead_letters.insert(record);
    }

    pub(crate) fn is_done(&self, record: RecordId) -> bool {
        self.done.contains(record)
    }

    /// Whether a commit may pass it.
    pub(crate) fn is_settled(&self, record: RecordId) -> bool {
        self.is_before_start(record) || self.is_done(record) || self.dead_letters.contains(&record)
    }

    /// Whether the next record of its key may go.
    pub(crate) fn may_be_followed(&self, record: RecordId) -> bool {
        self.is_before_start(record)
            || self.accepted.contains(record)
            || self.given_up.contains(record)
    }

    fn is_before_start(&self, record: RecordId) -> bool {
        let start = self.starts.get(&(record.stage, record.partition));
        record.offset < start.copied().unwrap_or(0)
    }
}
