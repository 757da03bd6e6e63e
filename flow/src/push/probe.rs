//! A record to probe the app with, for when nothing else is left.

use std::collections::BTreeSet;

use crate::backlog::Pending;
use crate::record::PartitionId;

/// The record that last succeeded.
///
/// When all that ordering lets through has failed, no other record can show whether the app works.
/// This one can, and being the newest success of its key it is safe to repeat.
#[derive(Debug, Default)]
pub(super) struct Probe {
    record: Option<Pending>,
    is_needed: bool,
}

impl Probe {
    pub(super) fn has_record(&self) -> bool {
        self.record.is_some()
    }

    /// The record, if a failure waits to be judged by it.
    pub(super) fn needed(&self) -> Option<&Pending> {
        self.record.as_ref().filter(|_| self.is_needed)
    }

    pub(super) fn set_needed(&mut self, is_needed: bool) {
        self.is_needed = is_needed;
    }

    /// Notes a success, with its record if that may be sent again.
    pub(super) fn note_success(&mut self, record: Option<Pending>) {
        self.record = record;
        self.is_needed = false;
    }

    pub(super) fn revoke(&mut self, ids: &BTreeSet<PartitionId>) {
        self.record
            .take_if(|record| ids.contains(&record.partition()));
    }

    /// Lets it go if the app has accepted a later record of its lane, which a repeat would undo.
    pub(super) fn supersede(&mut self, accepted: &[Pending]) {
        self.record.take_if(|record| {
            let lane = record.stage_lane();
            lane.is_some() && accepted.iter().any(|later| later.stage_lane() == lane)
        });
    }
}
