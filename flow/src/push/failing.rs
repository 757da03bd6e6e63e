//! The unsettled records that have failed on their own, for the status.

use std::collections::BTreeMap;

use weir_policy::internal::status::FailingRecord;

use crate::backlog::Pending;
use crate::record::{PartitionId, RecordId};
use crate::stage::Stage;

const MAX_LISTED: usize = 10;

/// The attempts and last reason of each.
#[derive(Debug, Default)]
pub(super) struct Failing(BTreeMap<RecordId, (u32, String)>);

impl Failing {
    pub(super) fn note(&mut self, record: &mut Pending, reason: String) {
        record.note_failure();
        self.0.insert(record.id(), (record.attempts(), reason));
    }

    pub(super) fn forget(&mut self, id: RecordId) {
        self.0.remove(&id);
    }

    pub(super) fn unassign(&mut self, id: PartitionId) {
        self.0.retain(|(partition, _), _| *partition != id);
    }

    /// The first few.
    pub(super) fn list(&self, stage: &Stage) -> Vec<FailingRecord> {
        let listed = self.0.iter().take(MAX_LISTED);
        let records = listed.map(|((id, offset), (attempts, reason))| FailingRecord {
            id: format!("{}/{}/{offset}", stage.topic_name(id.topic), id.partition),
            attempts: *attempts,
            reason: reason.clone(),
        });
        records.collect()
    }
}
