//! librdkafka's consumer, made to leave each rebalance to the loop.
//!
//! The group waits until a rebalance is accepted, and the consumer stays alive meanwhile, so a
//! handover can take its time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaRespErr;
use tracing::warn;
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
        if logged_at.is_none_or(|at| at.elapsed() > ERROR_LOG_INTERVAL) {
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
    if let Err(error) = accept(consumer, rebalance) {
        warn!(%error, "cannot finish a rebalance while leaving the group");
    }
}

/// librdkafka keeps what the group has given it apart from what it fetches, and is to fetch nothing.
pub(super) fn accept(consumer: &GroupConsumer, rebalance: &Rebalance) -> KafkaResult<()> {
    let nothing = TopicPartitionList::new();
    match (rebalance, consumer.rebalance_protocol()) {
        (Rebalance::Assign(_), RebalanceProtocol::Cooperative) => {
            consumer.incremental_assign(&nothing)
        }
        (Rebalance::Revoke(_), RebalanceProtocol::Cooperative) => {
            consumer.incremental_unassign(&nothing)
        }
        (Rebalance::Assign(_), _) => consumer.assign(&nothing),
        (Rebalance::Revoke(_), _) => consumer.unassign(),
    }
}
