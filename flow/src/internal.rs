//! What Weir's own crates share. It may change in any release.

pub use crate::backlog::{Checkpoint, Disk, DiskRead};
pub use crate::budget::{
    Appended, LEASE, Rule, claim_lifetime, longest_claim_lifetime, oldest_live_offset,
};
pub use crate::decoder::{DecodeError, Decoder};
pub use crate::engine::Engine;
pub use crate::lag::AgeHistogram;
pub use crate::letters::{LeftOut, LetterFilter};
pub use crate::protocol::{
    Action, Answer, Batch, BatchId, DeadLetter, Expired, FetchId, FetchPart, MAX_ASKED_WAIT,
    RecordBatch, Tally, Unparsed, Verdict,
};
pub use crate::record::{
    Body, Decoded, Framed, Group, Header, Origin, PartitionId, Record, ReleasedBy, Tenant, TopicId,
    read_varint,
};
pub use crate::stage::{can_reconfigure, longest_flight};
pub use crate::time::{Time, doubled};
pub use crate::topics::{ListedTopic, TopicTable};

/// A member of a consumer group, free of I/O. `flow/src/member.rs` says how to drive it.
pub mod member {
    pub use crate::member::*;
}

/// What to fetch, free of I/O. `flow/src/fetch.rs` says how to drive it.
pub mod fetch {
    pub use crate::fetch::*;
}
