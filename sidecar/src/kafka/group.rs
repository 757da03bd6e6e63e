//! The client in the consumer group: its rebalances, and the records of its partitions.

mod consumer;
mod feed;
mod offsets;
mod prefetch;
mod ready;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaErrorCode;
use tokio::sync::Notify;
use weir_flow::internal::member::{Rebalance, Starts};
use weir_flow::internal::{Engine, PartitionId, Time};

use self::consumer::{Callbacks, GroupConsumer};
use self::feed::Feed;
use self::offsets::GroupOffsets;
use self::ready::ReadyFlag;
use super::client::{Clients, Purpose};
use super::topics::Topics;

pub(crate) enum GroupEvent {
    /// The group waits until it is accepted.
    Rebalance(Rebalance),
    Error(KafkaError),
}

pub(crate) struct Group {
    /// Before the consumer, since its queues must be dropped first.
    feeds: BTreeMap<PartitionId, Feed>,
    consumer: Arc<GroupConsumer>,
    topics: Topics,
    ready: ReadyFlag,
    wake: Arc<Notify>,
    /// Oldest first.
    unaccepted: VecDeque<Rebalance>,
    errors: Vec<KafkaError>,
}

impl Group {
    /// Starts to join. `wake` is notified whenever there may be something to poll or to feed.
    pub(crate) fn join(
        clients: &Clients,
        topics: &Topics,
        wake: &Arc<Notify>,
    ) -> KafkaResult<Self> {
        let ready = ReadyFlag::new();
        let mut consumer: GroupConsumer =
            clients.create(Purpose::Member, Callbacks::new(topics, &ready))?;
        consumer.set_nonempty_callback(ready.callback(wake));
        consumer.subscribe(&Vec::from_iter(topics.names()))?;
        Ok(Self {
            feeds: BTreeMap::new(),
            consumer: Arc::new(consumer),
            topics: topics.clone(),
            ready,
            wake: wake.clone(),
            unaccepted: VecDeque::new(),
            errors: Vec::new(),
        })
    }

    pub(crate) fn offsets(&self) -> GroupOffsets {
        GroupOffsets::new(self.consumer.clone(), self.topics.clone())
    }

    /// Makes the next turn look at every queue. Doing so now and then is what keeps the member
    /// within `max.poll.interval.ms`, however long it is throttled.
    pub(crate) fn mark_all_ready(&self) {
        self.ready.set();
        self.feeds.values().for_each(Feed::mark_ready);
    }

    /// Serves librdkafka's callbacks, and returns what has happened since the last call.
    pub(crate) fn poll(&mut self) -> Vec<GroupEvent> {
        let mut events = Vec::new();
        while self.ready.take() {
            while let Some(polled) = self.consumer.poll(Duration::ZERO) {
                // Every partition has its own queue, so a record here would be out of order.
                let stray = KafkaError::MessageConsumptionFatal(RDKafkaErrorCode::Inconsistent);
                self.errors.push(polled.err().unwrap_or(stray));
            }
            for rebalance in self.consumer.context().observer().take_rebalances() {
                self.unaccepted.push_back(rebalance.clone());
                events.push(GroupEvent::Rebalance(rebalance));
            }
        }
        events.extend(self.errors.drain(..).map(GroupEvent::Error));
        events
    }

    /// Gives the engine what it wants of each partition.
    pub(crate) fn feed(&mut self, engine: &mut Engine, now: Time) {
        let mut unparked = Vec::new();
        for (&id, feed) in &mut self.feeds {
            let was_parked = feed.is_parked();
            feed.fill(engine, &self.consumer, &mut self.errors, now);
            if was_parked && !feed.is_parked() {
                unparked.push(id);
            }
        }
        let parked = prefetch::park_excess(&mut self.feeds);
        for &id in &parked {
            engine.park(id);
        }
        self.errors
            .extend(consumer::resume(&self.consumer, &unparked).err());
        self.errors
            .extend(consumer::pause(&self.consumer, &parked).err());
    }

    /// A topic that the member may describe and may not read.
    pub(crate) fn forbidden_topic(&self) -> Option<&str> {
        let (id, _) = self.feeds.iter().find(|(_, feed)| feed.is_forbidden())?;
        Some(self.topics.name(id.topic))
    }

    pub(crate) fn last_offset(&self, id: PartitionId) -> Option<i64> {
        self.feeds.get(&id).map(Feed::last_offset)
    }

    /// How far each partition has been read, transaction markers included.
    pub(crate) fn positions(&self) -> Vec<(PartitionId, i64)> {
        let positions = self.consumer.position();
        let mut positions = positions.map_or(Vec::new(), |list| self.topics.offsets(&list));
        positions.retain(|(id, _)| self.feeds.get(id).is_some_and(Feed::knows_its_position));
        positions
    }

    /// Whether the group has given the partitions away already, so that no commit can succeed.
    pub(crate) fn is_lost(&self) -> bool {
        self.consumer.assignment_lost()
    }

    pub(crate) fn accept_assignment(&mut self, starts: &Starts) -> KafkaResult<()> {
        let accepted = self.unaccepted.pop_front();
        debug_assert!(
            matches!(accepted, Some(Rebalance::Assign(ids)) if ids.iter().eq(starts.keys()))
        );
        self.resume_after_rebalance(&BTreeSet::new())?;
        for &id in starts.keys() {
            let queue = self
                .consumer
                .split_partition_queue(self.topics.name(id.topic), id.partition)
                .ok_or(KafkaError::Rebalance(RDKafkaErrorCode::UnknownPartition))?;
            self.feeds.insert(id, Feed::new(id, queue, &self.wake));
        }
        let offsets = starts.iter().map(|(&id, start)| match start {
            Some(start) => (id, Offset::Offset(start.offset)),
            None => (id, Offset::Beginning),
        });
        consumer::assign(&self.consumer, &self.topics.list(offsets)?)
    }

    pub(crate) fn accept_revocation(&mut self, ids: &BTreeSet<PartitionId>) -> KafkaResult<()> {
        let accepted = self.unaccepted.pop_front();
        debug_assert!(matches!(accepted, Some(Rebalance::Revoke(asked)) if asked == *ids));
        self.resume_after_rebalance(ids)?;
        self.feeds.retain(|id, _| !ids.contains(id));
        consumer::unassign(&self.consumer, ids)
    }

    /// Leaves the group. It blocks until the coordinator answers.
    pub(crate) fn leave(self) {
        drop(self.feeds);
        let consumer = self.consumer;
        consumer.context().observer().begin_closing();
        for rebalance in &self.unaccepted {
            consumer::accept_while_closing(&consumer, rebalance);
        }
        // Dropping closes it, unless a call on another thread still holds it.
        if Arc::strong_count(&consumer) > 1 && consumer.close_queue().is_ok() {
            while !consumer.closed() {
                consumer.poll(Duration::from_millis(10));
            }
        }
    }

    /// Resumes all that must not stay paused. librdkafka drops a resume that its own pause overtook.
    fn resume_after_rebalance(&self, revoked: &BTreeSet<PartitionId>) -> KafkaResult<()> {
        let running: Vec<_> = self
            .feeds
            .iter()
            .filter(|(id, feed)| !feed.is_parked() || revoked.contains(id))
            .map(|(&id, _)| id)
            .collect();
        consumer::resume(&self.consumer, &running)
    }
}
