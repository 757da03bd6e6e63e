//! What a partition's commits say of its last seek, for as long as it has commits.
//!
//! ```text
//! weir6:<serial>:<first replayed offset>:<end of those>:<metadata in another format, or none>
//! ```

use std::ops::Range;

use super::broker::Commit;
use crate::backlog::Checkpoint;

/// The last seek that a partition has applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub(in crate::member) serial: u32,
    /// These never expire.
    pub(in crate::member) replay: Range<i64>,
}

impl Mark {
    /// A commit's mark if it has one, and the rest of its metadata.
    pub(in crate::member) fn split(metadata: &[u8]) -> (Option<Self>, &[u8]) {
        let read = || {
            let mut fields = str::from_utf8(metadata)
                .ok()?
                .strip_prefix("weir6:")?
                .splitn(4, ':');
            let serial = fields.next()?.parse().ok()?;
            let replay = fields.next()?.parse().ok()?..fields.next()?.parse().ok()?;
            Some((Some(Self { serial, replay }), fields.next()?.as_bytes()))
        };
        read().unwrap_or((None, metadata))
    }

    /// That of a commit's mark, or 0.
    pub(in crate::member) fn serial_in(metadata: &[u8]) -> u32 {
        Self::split(metadata).0.map_or(0, |mark| mark.serial)
    }

    /// The whole of a checkpoint as a commit with no epoch.
    pub(in crate::member) fn commit(mark: Option<&Self>, checkpoint: &Checkpoint) -> Commit {
        let metadata = mark.map(Self::prefix).unwrap_or_default() + &checkpoint.metadata();
        Commit {
            offset: checkpoint.offset,
            metadata: metadata.into_bytes(),
            epoch: None,
        }
    }

    /// What comes before the rest of the metadata.
    pub(in crate::member) fn prefix(&self) -> String {
        format!(
            "weir6:{}:{}:{}:",
            self.serial, self.replay.start, self.replay.end
        )
    }
}
