//! What the engine asks of its driver, and what the driver tells it about the app.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::OnExpire;

use crate::lag::AgeHistogram;
use crate::record::{Group, PartitionId, Record, ReleasedBy, Tenant, TopicId};
use crate::time::Time;

/// Names one delivery of one batch.
pub type BatchId = u64;

/// Something for the driver to do.
#[derive(Debug)]
pub enum Action {
    /// Hand this to the app, and report its [`Answer`].
    Deliver(Batch),
    /// This batch has passed its deadline, or its slots are about to be reclaimed: stop waiting for its answer.
    Abandon(BatchId),
    /// Produce this, and report whether the broker confirmed it.
    DeadLetter(DeadLetter),
    /// Append this to the ledger, after every earlier claim.
    Claim(Vec<u8>),
    /// Tell the user that Kafka deleted these offsets before they were read.
    ReportSkipped(PartitionId, Range<i64>),
    /// Tell the user that a held group will not reach the app.
    ReportExpired(Expired),
    /// Tell the user that Kafka deleted so many of a held group's records before they were read again.
    ReportVanished(PartitionId, Box<str>, u64),
    /// Parked records cannot be read back. Drain, and start again from the last commit.
    DiskFailed(String),
    /// The log has gone back on offsets that were read, so it was truncated or made anew.
    /// Drain, and start again from what Kafka has now.
    Restart(PartitionId),
    /// The registry has lost the schema of a record that is being read again, so there is no telling
    /// which tenant or group it waits in. Drain, and start again from the last commit.
    SchemaLost(PartitionId),
}

/// Records of one topic for the app, in offset order within each partition.
#[derive(Debug)]
pub struct Batch {
    /// Its name in [`Engine::handle_answer`](crate::internal::Engine::handle_answer).
    pub id: BatchId,
    /// The topic of its records.
    pub topic: TopicId,
    /// In a redrive that is the dead-letter topic. This is then the one that the app is told, and
    /// the records are as they were there.
    pub redriven_from: Option<String>,
    /// The one group that its records are of, if the queue has groups.
    pub group: Option<Arc<Group>>,
    /// When the engine stops waiting for the answer.
    pub deadline: Time,
    /// Each record, with its attempt counted from 1.
    pub records: Vec<(Record, u32)>,
    /// The tenant of each record, or nothing if the stage has no tenants.
    pub tenants: Vec<Tenant>,
}

/// A record for the dead-letter topic.
#[derive(Clone, Debug)]
pub struct DeadLetter {
    /// Where it came from.
    pub origin: PartitionId,
    /// The record.
    pub record: Record,
    /// The topic to produce it to.
    pub topic: String,
    /// Why it failed.
    pub reason: String,
    /// The attempts charged to it.
    pub attempts: u32,
    /// Its tenant, if that comes from something decoded.
    pub tenant: Option<Box<[u8]>>,
}

/// A held group that is dropped or dead-lettered.
#[derive(Clone, Debug)]
pub struct Expired {
    /// Its partition.
    pub origin: PartitionId,
    /// The start of its name.
    pub group: Box<str>,
    /// How many records it has.
    pub records: u64,
    /// Which timeout has passed.
    pub by: ReleasedBy,
    /// What becomes of it.
    pub fate: OnExpire,
}

/// How a delivery ended. Each text says why, for people.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Every record is done.
    Done,
    /// One verdict for each record, in the batch's order.
    Verdicts(Vec<Verdict>),
    /// Some record can never succeed.
    Rejected(String),
    /// The batch is too large.
    TooLarge(String),
    /// The app wants a pause, perhaps of a stated length.
    Busy(String, Option<Duration>),
    /// The app is not there, or Weir is calling it wrongly.
    Absent(String),
    /// The connection broke before the answer was whole.
    CutOff(String),
    /// Anything else.
    Failed(String),
}

impl Answer {
    /// What metrics and traces call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Verdicts(_) => "results",
            Self::Rejected(_) => "rejected",
            Self::TooLarge(_) => "too_large",
            Self::Busy(..) => "busy",
            Self::Absent(_) => "absent",
            Self::CutOff(_) => "cut_off",
            Self::Failed(_) => "failed",
        }
    }
}

/// The app's word on one record.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// It is done.
    Done,
    /// Try it again, perhaps after a stated time.
    Retry(String, Option<Duration>),
    /// It can never succeed.
    DeadLetter(String),
}

/// Names a fetch that waits.
pub type FetchId = u64;

/// The longest wait that the app may ask for, so that a slip of units cannot stop a stage for days.
pub const MAX_ASKED_WAIT: Duration = Duration::from_hours(1);

/// One of a producer's batches, which Kafka and the proxy pass on whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordBatch {
    /// The offset after its last.
    pub end: i64,
    /// Those that the app will see: none for a transaction's marker, or for an aborted one.
    pub records: u32,
    /// Its size.
    pub bytes: u32,
    /// That of its first record, in milliseconds since the Unix epoch.
    pub timestamp: Option<i64>,
}

/// What a fetch could be given of one partition.
#[derive(Clone, Debug)]
pub struct FetchPart {
    /// The partition.
    pub id: PartitionId,
    /// The offset that the app asks for.
    pub offset: i64,
    /// Where the broker said that the log ends.
    pub log_end: i64,
    /// What the broker sent. It may be nothing.
    pub batches: Arc<[RecordBatch]>,
    /// Those of them that are on offer, the first of which has `offset`.
    pub offered: Range<usize>,
}

/// What has happened to one queue's records since the last count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Handed to the app, retries included.
    pub delivered: u64,
    /// Handed to the app again.
    pub redelivered: u64,
    /// Settled as done.
    pub done: u64,
    /// Settled as dead letters.
    pub dead_lettered: u64,
    /// Settled by `onExpire: Drop`, `expire.action: Drop`, a tenant's `discard: Drop`, or a `skip` with
    /// no dead-letter topic.
    pub dropped: u64,
    /// Not delivered, since they were older than `expire.after`.
    pub too_old: u64,
    /// Not delivered, since they were in `skip`.
    pub skipped: u64,
    /// Settled as they were read, since the `filter` rejects them.
    pub filtered: u64,
    /// How old those that settled were.
    pub ages: AgeHistogram,
    /// Held groups that have ended, for each of [`ReleasedBy::ALL`].
    pub groups_ended: [u64; 3],
    /// In flight at their deadline.
    pub expired: u64,
    /// Accepted by the app, with no completion event in time.
    pub completion_timeouts: u64,
    /// Settled without a completion event, for lack of the field that `recordId` names.
    pub untracked: u64,
    /// Read by a queue with a `value.*` selector, and not JSON.
    pub unparsed: Unparsed,
}

/// Records whose value is not JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unparsed {
    /// How many.
    pub count: u64,
    /// The partition and offset of the last.
    pub last: Option<(i32, i64)>,
}

impl Unparsed {
    /// Counts a record, if it is one of them.
    pub fn check(&mut self, record: &Record) {
        if record.has_unparsable_value() {
            self.count += 1;
            self.last = Some((record.partition(), record.offset()));
        }
    }
}
