//! The names of a world's stages, replicas and records. Each means something only in that world.

use std::fmt;

use weir_flow::internal::PartitionId;

/// A stage. They are ordered as they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StageId(usize);

impl StageId {
    pub(crate) fn new(index: usize) -> Self {
        Self(index)
    }

    /// How many stages were added before it.
    pub fn index(self) -> usize {
        self.0
    }
}

/// One run of a sidecar. They are ordered as they were started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplicaId {
    number: usize,
    stage: StageId,
    /// The number of its pod's first replica.
    pod: usize,
}

impl ReplicaId {
    pub(crate) fn new(number: usize, stage: StageId) -> Self {
        Self {
            number,
            stage,
            pod: number,
        }
    }

    pub(crate) fn in_pod_of(self, other: Self) -> Self {
        Self {
            pod: other.pod,
            ..self
        }
    }

    /// As long as a Deployment's pod's, since the ledger's traffic depends on that.
    pub(crate) fn pod_name(self) -> String {
        format!("indexer-5d8f7c9b6d-{:05}", self.pod)
    }

    /// How many replicas were started before it.
    pub fn number(self) -> usize {
        self.number
    }

    /// The stage that it runs.
    pub fn stage(self) -> StageId {
        self.stage
    }
}

/// A record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordId {
    /// The stage that reads it.
    pub stage: StageId,
    /// Its partition.
    pub partition: PartitionId,
    /// Its offset.
    pub offset: i64,
}

impl RecordId {
    /// The record at another offset of the same partition.
    pub(crate) fn at(self, offset: i64) -> Self {
        Self { offset, ..self }
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (topic, partition) = (self.partition.topic.index(), self.partition.partition);
        write!(f, "{}/{topic}/{partition}/{}", self.stage.0, self.offset)
    }
}
