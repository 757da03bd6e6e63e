//! Between the engine's names for partitions and Kafka's.

use std::sync::Arc;

use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use weir_flow::internal::{PartitionId, TopicId};

/// The stage's topics, in the order of their ids.
#[derive(Clone)]
pub(crate) struct Topics(Arc<[String]>);

impl Topics {
    pub(crate) fn new<'a>(sorted: impl Iterator<Item = &'a str>) -> Self {
        let names: Arc<[String]> = sorted.map(str::to_owned).collect();
        debug_assert!(names.is_sorted(), "topics are found by binary search");
        Self(names)
    }

    pub(crate) fn name(&self, topic: TopicId) -> &str {
        &self.0[topic.index()]
    }

    /// For a call that needs any one of them.
    pub(super) fn first(&self) -> &str {
        &self.0[0]
    }

    /// `topic/partition` for each, for the log.
    pub(crate) fn describe(&self, ids: impl IntoIterator<Item = PartitionId>) -> String {
        let name = |id: PartitionId| format!("{}/{}", self.name(id.topic), id.partition);
        ids.into_iter().map(name).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn id(&self, topic: &str, partition: i32) -> Option<PartitionId> {
        let index = self.0.binary_search_by(|name| name.as_str().cmp(topic));
        Some(PartitionId {
            topic: TopicId::new(index.ok()?),
            partition,
        })
    }

    pub(crate) fn all(&self) -> &[String] {
        &self.0
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(super) fn list(
        &self,
        offsets: impl IntoIterator<Item = (PartitionId, Offset)>,
    ) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for (id, offset) in offsets {
            list.add_partition(self.name(id.topic), id.partition)
                .set_offset(offset)?;
        }
        Ok(list)
    }

    /// A list that has the same offset for each partition.
    pub(super) fn list_at<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a PartitionId>,
        offset: Offset,
    ) -> KafkaResult<TopicPartitionList> {
        self.list(ids.into_iter().map(|&id| (id, offset)))
    }

    /// The list's entries that hold a real offset.
    pub(super) fn offsets(&self, list: &TopicPartitionList) -> Vec<(PartitionId, i64)> {
        let mut offsets = Vec::new();
        for element in list.elements() {
            if let Offset::Offset(offset) = element.offset()
                && let Some(id) = self.id(element.topic(), element.partition())
            {
                offsets.push((id, offset));
            }
        }
        offsets
    }
}
