//! What Weir's own crates share. It may change in any release.

pub use crate::checkpoint::Checkpoint;
pub use crate::engine::{Engine, FetchId, FetchPart, RecordBatch, longest_flight};
pub use crate::group::{Group, ReleasedBy};
pub use crate::hold::Disk;
pub use crate::ledger::{Appended, LEASE, Rule};
pub use crate::protocol::{Action, Answer, Batch, BatchId, DeadLetter, Expired, Tally, Verdict};
pub use crate::record::{Header, PartitionId, Record};
pub use crate::time::Time;

/// A member of a consumer group, free of I/O. `flow/src/member.rs` says how to drive it.
pub mod member {
    pub use crate::member::*;
}
