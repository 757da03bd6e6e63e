//! The calls to Kafka that a member's requests are made of. A driver provides them, and each may block.

use std::collections::{BTreeMap, BTreeSet};

use crate::record::{PartitionId, TopicId};

/// What Kafka stores for one partition of a consumer group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    /// The committed offset.
    pub offset: i64,
    /// Whatever its writer put beside it.
    pub metadata: Vec<u8>,
}

/// The partitions that have a commit, each with it.
pub type Commits = BTreeMap<PartitionId, Commit>;

/// A place in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// The oldest record.
    Start,
    /// Just after the newest record.
    End,
    /// The first record at or after this many milliseconds since the Unix epoch.
    Time(i64),
}

/// The stage's topics, and the commits of one consumer group.
pub trait Broker {
    /// Why a call failed.
    type Error;

    /// All the partitions of a topic. It fails if there is no such topic.
    fn partitions(&mut self, topic: TopicId) -> Result<BTreeSet<PartitionId>, Self::Error>;

    /// Each partition's offset at `position`. A time after a log's last record has none, but
    /// [`Position::End`] is found for every partition or else fails.
    fn offsets(
        &mut self,
        ids: &BTreeSet<PartitionId>,
        position: Position,
    ) -> Result<BTreeMap<PartitionId, i64>, Self::Error>;

    /// The commits that these partitions have. `ids` may be empty.
    fn read_commits(&mut self, ids: &BTreeSet<PartitionId>) -> Result<Commits, Self::Error>;

    /// Commits. Success may mean that the broker took only some of them.
    fn commit(&mut self, commits: &Commits) -> Result<(), Self::Error>;
}

/// A [`Broker`] whose consumer group is the one that stores a job's range, and is its lock.
pub trait RangeGroup: Broker {
    /// Whether this client is a member, and has been given partition 0 of the first topic.
    fn has_lock(&mut self) -> Result<bool, Self::Error>;

    /// Joins the group if it has not yet, and waits a moment. It gives `false` once the client has
    /// waited long enough.
    fn wait_for_lock(&mut self) -> Result<bool, Self::Error>;

    /// Whether the job's own group has a commit for any of these partitions.
    fn job_has_commits(&mut self, ids: &BTreeSet<PartitionId>) -> Result<bool, Self::Error>;

    /// The milliseconds since the Unix epoch.
    fn wall_clock(&self) -> i64;
}
