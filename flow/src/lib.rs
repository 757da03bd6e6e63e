//! Weir's engine: batching, flow control, ordering, holds, retries, offset tracking and the ledger.
//!
//! It has no I/O and no clock. A driver gives the [`Engine`] events and the time through its
//! `handle_*` methods, carries out what [`Engine::poll_action`] returns, and calls again by
//! [`Engine::next_deadline`].

#[doc(hidden)]
pub mod internal;

mod backlog;
mod budget;
mod decoder;
mod delivery;
mod distance;
mod engine;
mod fetch;
mod lag;
mod letters;
mod member;
mod protocol;
mod pull;
mod push;
mod record;
mod schedule;
mod stage;
mod status;
mod time;
mod topics;
mod v1;
mod wall_clock;
mod worklist;

pub use v1::{
    Action, Answer, Appended, Batch, BatchId, Checkpoint, DeadLetter, Disk, Engine, Expired,
    FetchId, FetchPart, Group, Header, LEASE, PartitionId, Record, RecordBatch, ReleasedBy, Tally,
    Time, Verdict, longest_flight,
};
