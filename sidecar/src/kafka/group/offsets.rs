//! The calls that a member's requests make as the stage's consumer group. Each blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaErrorCode;
use weir_flow::internal::member::{Broker, Commits, Position};
use weir_flow::internal::{PartitionId, TopicId};

use super::consumer::GroupConsumer;
use crate::kafka::calls;
use crate::kafka::topics::Topics;

pub(crate) struct GroupOffsets {
    consumer: Arc<GroupConsumer>,
    topics: Topics,
}

impl GroupOffsets {
    pub(super) fn new(consumer: Arc<GroupConsumer>, topics: Topics) -> Self {
        Self { consumer, topics }
    }
}

impl Broker for GroupOffsets {
    type Error = KafkaError;

    fn partitions(&mut self, topic: TopicId) -> KafkaResult<BTreeSet<PartitionId>> {
        calls::partition_ids(&self.consumer, &self.topics, topic)
    }

    fn offsets(
        &mut self,
        ids: &BTreeSet<PartitionId>,
        position: Position,
    ) -> KafkaResult<BTreeMap<PartitionId, i64>> {
        calls::offsets_at(&self.consumer, &self.topics, ids, position)
    }

    fn read_commits(&mut self, ids: &BTreeSet<PartitionId>) -> KafkaResult<Commits> {
        calls::read_commits(&self.consumer, &self.topics, ids)
    }

    /// A broker that has no room for the metadata gets the offsets alone, which only repeats records.
    fn commit(&mut self, commits: &Commits) -> KafkaResult<()> {
        match calls::commit(&self.consumer, &self.topics, commits) {
            Err(KafkaError::ConsumerCommit(RDKafkaErrorCode::OffsetMetadataTooLarge)) => {
                let mut bare = commits.clone();
                for commit in bare.values_mut() {
                    commit.metadata.clear();
                }
                calls::commit(&self.consumer, &self.topics, &bare)
            }
            outcome => outcome,
        }
    }
}
