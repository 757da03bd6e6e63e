//! librdkafka's consumer, made to leave each rebalance to the loop.
//!
//! The group waits until a rebalance is accepted, and the consumer stays alive meanwhile, so a
//! handover can take its time. librdkafka pauses every partition until then.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::{RDKafkaErrorCode, RDKafkaRespErr};
use rdkafka::{Offset, TopicPartitionList};
use tracing::warn;
use weir_flow::internal::PartitionId;
use weir_flow::internal::member::Rebalance;

use super::ready::ReadyFlag;
use crate::kafka::client::{Context, Observer, Quiet};
use crate::kafka::topics::Topics;

/// While a broker is down, librdkafka reports every attempt to connect.
const ERROR_LOG_INTERVAL: Duration = Duration::from_secs(5);

pub(super) type GroupContext = Context<Callbacks>;
pub(super) type GroupConsumer = BaseConsumer<GroupContext>;

pub(super) struct Callbacks {
    topics: Topics,
    /// Those that the loop has not yet taken. librdkafka sends one only after the last was accepted.
    rebalances: Mutex<Vec<Rebalance>>,
    is_closing: AtomicBool,
    /// A poll gives `None` after serving a callback too, and then the queue may hold more.
    ready: ReadyFlag,
    error_logged_at: Mutex<Option<Instant>>,
}

impl Callbacks {
    pub(super) fn new(topics: &Topics, ready: &ReadyFlag) -> Self {
        Self {
            topics: topics.clone(),
            rebalances: Mutex::default(),
            is_closing: AtomicBool::new(false),
            ready: ready.clone(),
            error_logged_at: Mutex::default(),
        }
    }

    pub(super) fn take_rebalances(&self) -> Vec<Rebalance> {
        std::mem::take(&mut self.rebalances.lock())
    }

    /// Has every later rebalance accepted at once.
    pub(super) fn begin_closing(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }
}

impl Observer for Callbacks {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.ready.set();
        // A failed connection is reported as an error too, and these come with every attempt.
        let is_repeat = ["FAIL", "SSL"].contains(&facility);
        if !is_repeat && (level as i32) <= RDKafkaLogLevel::Warning as i32 {
            warn!(facility, "{message}");
        } else {
            Quiet.log(level, facility, message);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let mut logged_at = self.error_logged_at.lock();
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::PartitionEOF)
            && logged_at.is_none_or(|at| at.elapsed() > ERROR_LOG_INTERVAL)
        {
            *logged_at = Some(Instant::now());
            warn!(%error, reason, "Kafka reports an error");
        }
    }
}

impl ConsumerContext for GroupContext {
    fn rebalance(
        &self,
        consumer: &GroupConsumer,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let callbacks = self.observer();
        callbacks.ready.set();
        let ids = list
            .elements()
            .iter()
            .filter_map(|element| callbacks.topics.id(element.topic(), element.partition()))
            .collect();
        let rebalance = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => Rebalance::Assign(ids),
            _ => Rebalance::Revoke(ids),
        };
        if callbacks.is_closing.load(Ordering::Relaxed) {
            accept_while_closing(consumer, &rebalance);
        } else {
            callbacks.rebalances.lock().push(rebalance);
        }
    }
}

pub(super) fn accept_while_closing(consumer: &GroupConsumer, rebalance: &Rebalance) {
    let accepted = match rebalance {
        Rebalance::Assign(ids) => {
            plain_list(consumer, ids).and_then(|list| assign(consumer, &list))
        }
        Rebalance::Revoke(ids) => unassign(consumer, ids),
    };
    if let Err(error) = accepted {
        warn!(%error, "cannot finish a rebalance while leaving the group");
    }
}

pub(super) fn assign(consumer: &GroupConsumer, list: &TopicPartitionList) -> KafkaResult<()> {
    match consumer.rebalance_protocol() {
        RebalanceProtocol::Cooperative => consumer.incremental_assign(list),
        _ => consumer.assign(list),
    }
}

pub(super) fn unassign(consumer: &GroupConsumer, ids: &BTreeSet<PartitionId>) -> KafkaResult<()> {
    match consumer.rebalance_protocol() {
        RebalanceProtocol::Cooperative => {
            consumer.incremental_unassign(&plain_list(consumer, ids)?)
        }
        _ => consumer.unassign(),
    }
}

/// Drops what is prefetched of these partitions. They stay paused through a rebalance.
pub(super) fn pause(consumer: &GroupConsumer, ids: &[PartitionId]) -> KafkaResult<()> {
    if ids.is_empty() {
        return Ok(());
    }
    consumer
        .pause(&plain_list(consumer, ids)?)
        .map_err(|_| unknown_state())
}

/// librdkafka goes on after the last record that it gave.
pub(super) fn resume(consumer: &GroupConsumer, ids: &[PartitionId]) -> KafkaResult<()> {
    if ids.is_empty() {
        return Ok(());
    }
    consumer
        .resume(&plain_list(consumer, ids)?)
        .map_err(|_| unknown_state())
}

pub(super) fn seek(consumer: &GroupConsumer, id: PartitionId, offset: i64) -> KafkaResult<()> {
    let topic = consumer.context().observer().topics.name(id.topic);
    let sought = consumer.seek(topic, id.partition, Offset::Offset(offset), Duration::ZERO);
    sought.map_err(|_| unknown_state())
}

/// It is fatal, since only a new consumer is known to fetch from the right places.
fn unknown_state() -> KafkaError {
    KafkaError::MessageConsumptionFatal(RDKafkaErrorCode::State)
}

fn plain_list<'a>(
    consumer: &GroupConsumer,
    ids: impl IntoIterator<Item = &'a PartitionId>,
) -> KafkaResult<TopicPartitionList> {
    consumer
        .context()
        .observer()
        .topics
        .list_at(ids, Offset::Invalid)
}
