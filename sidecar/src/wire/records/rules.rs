//! What a record batch must keep to, and what is said of one that does not.

use crate::wire::codec::Malformed;

/// How batches are read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    checks_crcs: bool,
    max_record_bytes: usize,
}

impl Rules {
    pub(crate) fn new(checks_crcs: bool, buffer_bytes: u64) -> Self {
        Self {
            checks_crcs,
            max_record_bytes: buffer_bytes.max(32 << 20) as usize,
        }
    }

    pub(super) fn checks_crcs(self) -> bool {
        self.checks_crcs
    }

    pub(super) fn max_record_bytes(self) -> usize {
        self.max_record_bytes
    }

    /// A batch is never in memory whole, so this bounds only the time that it takes.
    pub(super) fn max_batch_bytes(self) -> usize {
        8 * self.max_record_bytes
    }
}

/// Why a batch cannot be read.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Cause {
    #[error("has a record that decompresses to over {} MiB; raise --buffer-mib", .0 >> 20)]
    RecordTooLarge(usize),
    #[error("decompresses to over {} MiB; raise --buffer-mib", .0 >> 20)]
    BatchTooLarge(usize),
    #[error("fails its checksum; repair the broker's copy, or move the group's offset past it")]
    Checksum,
    #[error("cannot be decoded ({0}); move the group's offset past it")]
    Damaged(String),
}

impl From<Malformed> for Cause {
    fn from(error: Malformed) -> Self {
        Self::Damaged(error.to_string())
    }
}
