//! Creates the ledger's topic, checks its settings, and says what is wrong with it. Calls block.

use std::time::{Duration, Instant};

use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::RDKafkaErrorCode as Code;
use tracing::info;

use crate::kafka::calls::{CALL_TIMEOUT, partitions_of};
use crate::kafka::client::{Clients, Context, Purpose, Quiet};

/// Another stage's claims may live longer than this one's, so at least this much is kept and read.
const MIN_HISTORY: Duration = Duration::from_secs(3600);

/// Retention deletes only whole segments.
const SEGMENT_MS: &str = "600000";

const BROKERS_DEFAULT: i32 = -1;

#[derive(Debug, thiserror::Error)]
pub(crate) enum LedgerError {
    #[error("cannot use the ledger topic {topic:?} ({source}); {}", fix(.source))]
    Unusable { topic: String, source: KafkaError },
    #[error(
        "the ledger topic {topic:?} is missing and cannot be created ({source}); create it with one \
         partition, cleanup.policy=delete, message.timestamp.type=LogAppendTime and \
         retention.ms={}, or set flowControl.scope: Pod",
        .retention.as_millis()
    )]
    NotCreated {
        topic: String,
        retention: Duration,
        source: KafkaError,
    },
}

fn fix(error: &KafkaError) -> &'static str {
    match error.rdkafka_error_code() {
        // A producer that may write to no topic at all gets the second.
        Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed) => {
            "allow Read and Write on it, and Create if it is missing, or set flowControl.scope: Pod"
        }
        Some(Code::InvalidRecord) => "it must not be compacted; set cleanup.policy=delete",
        Some(Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::UnknownPartition) => {
            "it was deleted, and Weir will try to create it again"
        }
        _ => "check that it exists and that its broker is up",
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the ledger topic {topic:?} has retention.ms={millis}, so a new replica may miss a dead one's \
     claim; set it to at least {min_millis}"
)]
pub(crate) struct ShortRetention {
    topic: String,
    millis: i64,
    min_millis: i64,
}

#[derive(Clone)]
pub(super) struct LedgerTopic {
    clients: Clients,
    name: String,
    /// How long this stage's claims live.
    lifetime: Duration,
}

impl LedgerTopic {
    pub(super) fn new(clients: &Clients, name: &str, lifetime: Duration) -> Self {
        Self {
            clients: clients.clone(),
            name: name.to_owned(),
            lifetime,
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// How far back claims could be live, with room for clocks that differ.
    pub(super) fn history(&self) -> Duration {
        MIN_HISTORY.max(2 * self.lifetime)
    }

    /// Creates the topic if it is missing, and waits until `reader` can use it.
    pub(super) fn ensure(&self, reader: &BaseConsumer<Context<Quiet>>) -> Result<(), LedgerError> {
        let look = || partitions_of(reader.client(), &self.name);
        match look() {
            Ok(_) => return Ok(()),
            Err(error) if error.rdkafka_error_code() == Some(Code::UnknownTopicOrPartition) => {}
            Err(error) => return Err(self.unusable(error)),
        }
        self.create().map_err(|source| LedgerError::NotCreated {
            topic: self.name.clone(),
            retention: self.history(),
            source,
        })?;
        info!(topic = self.name, "created the ledger topic");
        let deadline = Instant::now() + CALL_TIMEOUT;
        while let Err(error) = look() {
            if Instant::now() > deadline {
                return Err(self.unusable(error));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Finds a retention that would drop live claims.
    pub(super) fn check_retention(&self) -> Option<ShortRetention> {
        let min_millis = 2 * self.lifetime.as_millis() as i64;
        let millis = self.retention_ms()?;
        (0..min_millis).contains(&millis).then(|| ShortRetention {
            topic: self.name.clone(),
            millis,
            min_millis,
        })
    }

    pub(super) fn unusable(&self, source: KafkaError) -> LedgerError {
        let topic = self.name.clone();
        LedgerError::Unusable { topic, source }
    }

    fn create(&self) -> KafkaResult<()> {
        let admin = self.admin()?;
        let retention = self.history().as_millis().to_string();
        let topic = NewTopic::new(&self.name, 1, TopicReplication::Fixed(BROKERS_DEFAULT))
            .set("cleanup.policy", "delete")
            .set("message.timestamp.type", "LogAppendTime")
            .set("retention.ms", &retention)
            .set("segment.ms", SEGMENT_MS);
        match block_on(admin.create_topics([&topic], &options())).map(|mut results| results.pop()) {
            Ok(Some(Err((_, code)))) if code != Code::TopicAlreadyExists => {
                Err(KafkaError::AdminOp(code))
            }
            Ok(_) => Ok(()),
            // A broker without that call may still create a topic that it is asked about.
            Err(error) => partitions_of(admin.inner(), &self.name)
                .map(drop)
                .map_err(|_| error),
        }
    }

    /// `None` if Weir may not look, which is no fault.
    fn retention_ms(&self) -> Option<i64> {
        let admin = self.admin().ok()?;
        let topic = ResourceSpecifier::Topic(&self.name);
        let mut described = block_on(admin.describe_configs([&topic], &options())).ok()?;
        let settings = described.pop()?.ok()?;
        settings.get("retention.ms")?.value.as_ref()?.parse().ok()
    }

    fn admin(&self) -> KafkaResult<AdminClient<Context<Quiet>>> {
        self.clients.create(Purpose::Admin, Quiet)
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(CALL_TIMEOUT))
}
