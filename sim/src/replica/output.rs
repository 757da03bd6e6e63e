//! What a replica does to the world.

use weir_flow::internal::{Batch, BatchId, Time};

use crate::events::Call;
use crate::id::RecordId;
use crate::violation::Fault;

pub(crate) enum Output {
    /// Posts a batch to the app.
    Deliver(Batch),
    /// Answers a fetch of the app's own client with these records, which count until then.
    Fetched(BatchId, Vec<RecordId>, Time),
    Claim(Vec<u8>),
    DeadLetter(RecordId),
    Call(Call),
    /// Begins to read partitions, each from this record.
    Assigned(Vec<RecordId>),
    Fault(Fault),
}

/// Why a replica ends without a crash.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Exit {
    /// It was told to stop, or its job is finished, and it has handed everything over.
    Drained,
    /// It was told to stop, and could not drain in time.
    TimedOut,
    /// The sidecar goes on with a new engine and a new member.
    Restart,
}
