//! What a replica does to the world.

use std::sync::Arc;

use weir_flow::internal::{BatchId, Group};

use crate::app::Work;
use crate::events::Call;
use crate::id::RecordId;
use crate::violation::ViolationKind;

pub(crate) enum Output {
    /// Posts a batch to the app.
    Deliver(BatchId, Work, Option<Arc<Group>>),
    /// Answers a fetch of the app's own client.
    Fetched(BatchId, Work),
    /// A request's connection.
    Close(BatchId),
    Claim(Vec<u8>),
    DeadLetter(RecordId),
    Call(Call),
    /// Begins to read partitions, each from this record.
    Assigned(Vec<RecordId>),
    Violation(ViolationKind),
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
