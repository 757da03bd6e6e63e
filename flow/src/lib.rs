//! Weir's engine: batching, flow control, ordering, holds, retries, offset tracking and the ledger.
//!
//! It has no I/O and no clock. A driver gives the [`Engine`] events and the time through its
//! `handle_*` methods, carries out what [`Engine::poll_action`] returns, and calls again by
//! [`Engine::next_deadline`].

#[doc(hidden)]
pub mod internal;

mod allocator;
mod appetite;
mod checkpoint;
mod engine;
mod estimator;
mod fetched;
mod gate;
mod group;
mod health;
mod hold;
mod lag;
mod lanes;
mod ledger;
mod member;
mod offsets;
mod pacer;
mod partition;
mod progress;
mod protocol;
mod queue;
mod record;
mod retry;
mod selector;
mod time;
mod turns;

pub use checkpoint::Checkpoint;
pub use engine::{Engine, FetchId, FetchPart, RecordBatch, longest_flight};
pub use group::{Group, ReleasedBy};
pub use hold::Disk;
pub use ledger::{Appended, LEASE};
pub use protocol::{Action, Answer, Batch, BatchId, DeadLetter, Expired, Tally, Verdict};
pub use record::{Header, PartitionId, Record};
pub use time::Time;
