//! The names of topics, partitions and records within a stage.

/// One of a stage's topics, for as long as its engine lives.
///
/// It says where a record comes from. How records are batched and ranked is their queue's matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicId(u32);

impl TopicId {
    /// The topic at this place in [`Engine::topics`](crate::internal::Engine::topics).
    pub const fn new(index: usize) -> Self {
        // No stage has the last one, so an absurd index still names no topic.
        if index < u32::MAX as usize {
            Self(index as u32)
        } else {
            Self(u32::MAX)
        }
    }

    /// That place.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A partition of one of the stage's topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId {
    /// Its topic.
    pub topic: TopicId,
    /// Its number.
    pub partition: i32,
}

/// A record's partition and offset.
pub(crate) type RecordId = (PartitionId, i64);
