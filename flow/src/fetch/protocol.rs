//! What the fetcher asks of Kafka, and what it needs of the replies.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use crate::record::{PartitionId, Record, TopicId};

/// A broker's node id.
pub type BrokerId = i32;

/// A partition's leader epoch, which grows with each election.
pub type Epoch = i32;

/// Something for the driver to do.
#[derive(Debug, PartialEq)]
pub enum Call {
    /// Ask any broker about the stage's topics, and give the outcome to `handle_metadata`.
    Metadata,
    /// Send this, and give the outcome to `handle_reply`. A channel has one out at a time.
    Broker(Channel, Request),
    /// This partition's log now goes on from this offset with other records than were read. It is
    /// fetched no more.
    Truncated(PartitionId, i64),
}

/// One connection. A broker answers its requests in order, so a long poll has one of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    /// For requests that are answered at once, or nearly.
    Backlog(BrokerId),
    /// For the long poll of the partitions that have caught up.
    Poll(BrokerId),
}

impl Channel {
    /// Its other end.
    pub fn broker(self) -> BrokerId {
        match self {
            Self::Backlog(broker) | Self::Poll(broker) => broker,
        }
    }
}

/// A request to one broker.
#[derive(Debug, PartialEq)]
pub enum Request {
    /// Fetch.
    Fetch(Fetch),
    /// ListOffsets, for where these logs start.
    LogStarts(Vec<Target>),
    /// OffsetForLeaderEpoch, for where these epochs end.
    EpochEnds(Vec<(Target, Epoch)>),
}

/// A partition, and the epoch that its leader is believed to have. A broker refuses any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The partition.
    pub id: PartitionId,
    /// `None` with a broker that has no epochs.
    pub epoch: Option<Epoch>,
}

/// A Fetch request.
#[derive(Debug, PartialEq)]
pub struct Fetch {
    /// How long the broker may wait for a record.
    pub max_wait: Duration,
    /// For the whole reply. The first partition that has records gets a whole batch in any case.
    pub max_bytes: u32,
    /// The id and epoch of its fetch session, if it has or opens one.
    pub session: Option<(i32, i32)>,
    /// In a session, only those that are new or have changed.
    pub wanted: Vec<Wanted>,
    /// Those that leave the session.
    pub forgotten: Vec<PartitionId>,
}

/// One partition of a fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wanted {
    /// The partition.
    pub target: Target,
    /// The first offset.
    pub offset: i64,
    /// The broker cuts its last batch off here.
    pub max_bytes: u32,
}

/// A broker's reply, of the same kind as the request. A partition that it refuses is `None`.
#[derive(Debug)]
pub enum Reply<B> {
    /// With the id of the session, or 0 for none.
    Fetch(i32, Vec<(PartitionId, Option<Fetched<B>>)>),
    /// The broker has no such session any more.
    SessionLost,
    /// Each log's first offset.
    LogStarts(Vec<(PartitionId, Option<i64>)>),
    /// Where each epoch ends.
    EpochEnds(Vec<(PartitionId, Option<EpochEnd>)>),
}

/// What a leader knows of an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpochEnd {
    /// Its last epoch that is no later than the one asked for, and the offset after that.
    At(Epoch, i64),
    /// Nothing.
    Unknown,
}

/// One partition of a fetch's reply.
#[derive(Debug)]
pub enum Fetched<B> {
    /// What the log has at the offset.
    Log(Part<B>),
    /// The log does not have the offset.
    OutOfRange,
    /// This replica is nearer, and should be asked instead.
    Redirect(BrokerId),
}

/// A part of a log. It may have no record.
#[derive(Debug)]
pub struct Part<B> {
    /// The offsets that may be read. The start is negative if the broker does not say.
    pub log: Range<i64>,
    /// The whole record batches, if there are any.
    pub batches: Option<B>,
    /// The size of the batch that was cut off, if the reply has that much of it.
    pub next_batch_bytes: Option<u32>,
}

/// Consecutive record batches of one partition, as they were fetched.
///
/// They stay compressed until they are read. One that is *open* takes memory to decompress.
pub trait RecordBatches {
    /// Why a batch cannot be read.
    type Error;

    /// Each leader epoch among them, with the offset after its last batch. There is at least one.
    fn epochs(&self) -> &[(Option<Epoch>, i64)];

    /// The memory that they take, closed.
    fn bytes(&self) -> u64;

    /// The size of the largest.
    fn largest(&self) -> u32;

    /// The next record for the app whose offset is at least `from`.
    fn next(&mut self, from: i64, may_open: bool) -> Result<Next, Self::Error>;

    /// The memory that the open batch takes besides.
    fn open_bytes(&self) -> u64;

    /// Frees that. The batch is decompressed anew when it is next read.
    fn close(&mut self);
}

/// What comes next in some record batches.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// This record.
    Record(Record),
    /// A batch that has to be opened.
    Closed,
    /// Nothing.
    End,
}

/// Where a topic is.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The topic.
    pub topic: TopicId,
    /// Kafka's own id for it, which one that is made anew does not share. Old brokers have none.
    pub uuid: Option<u128>,
    /// Each partition that has a leader.
    pub leaders: BTreeMap<i32, Leader>,
}

/// A partition's leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leader {
    /// The broker.
    pub broker: BrokerId,
    /// `None` with a broker that has no epochs.
    pub epoch: Option<Epoch>,
}
