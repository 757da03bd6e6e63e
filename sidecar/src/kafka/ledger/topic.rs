//! Creates the ledger's topic, checks its settings, and says what is wrong with it. Calls block.

use std::time::{Duration, Instant};

use rdkafka::admin::AdminClient;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::metadata::MetadataTopic;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};
use tokio::runtime;
use tracing::{info, warn};

use super::create::{CreateError, Shortfall, Wanted, create};
use super::weakness::{LedgerFacts, Weakness};
use crate::kafka::calls::{CALL_TIMEOUT, partitions_of};
use crate::kafka::client::{CallError, Clients, Context, Handle, Purpose, Quiet};
use crate::kafka::producing::{Features, Refusal};
use crate::kafka::settings::read_settings;
use crate::kafka::topics::Topics;
use crate::wire::calls::Address;
use crate::wire::codes;

/// Another stage's claims may live longer than this one's, so at least this much is kept and read.
const MIN_HISTORY: Duration = Duration::from_secs(3600);

pub(super) type Client = Handle<BaseConsumer<Context<Quiet>>>;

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
        source: CreateError,
    },
    #[error(
        "the broker refuses the name of the ledger topic {topic:?} ({reason:?}); two topics clash if \
         they differ only in dots and underscores, so set flowControl.ledgerTopic to another name"
    )]
    NameRefused { topic: String, reason: String },
    #[error(
        "the broker refuses claims in the ledger topic {topic:?} ({refusal}); Weir goes on {next}"
    )]
    AskingForLess {
        topic: String,
        refusal: Refusal,
        next: Features,
    },
    #[error(
        "the broker refuses claims in the ledger topic {topic:?} ({refusal}), with and without \
         idempotence; see its log or its provider's limits, or set flowControl.scope: Pod"
    )]
    Refused { topic: String, refusal: Refusal },
}

impl LedgerError {
    fn of_creation(wanted: &Wanted, source: CreateError) -> Self {
        let topic = wanted.name.to_owned();
        match source {
            CreateError::Refused {
                code: codes::INVALID_TOPIC_EXCEPTION,
                reason,
            } => Self::NameRefused { topic, reason },
            source => Self::NotCreated {
                topic,
                retention: wanted.retention,
                source,
            },
        }
    }

    /// Whether a broker has said that it will not create the topic.
    pub(crate) fn is_refusal_to_create(&self) -> bool {
        matches!(
            self,
            Self::NameRefused { .. }
                | Self::NotCreated {
                    source: CreateError::Refused { .. },
                    ..
                }
        )
    }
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

/// How far back claims could be live, with room for clocks that differ.
fn history(lifetime: Duration) -> Duration {
    MIN_HISTORY.max(2 * lifetime)
}

/// Asks what would come of creating the topic as a sidecar does, and creates nothing.
pub(in crate::kafka) async fn rehearse_creation(
    clients: &Clients,
    brokers: &[Address],
    name: &str,
    replicas: Option<usize>,
    lifetime: Duration,
) -> Result<Option<Shortfall>, LedgerError> {
    let wanted = Wanted {
        name,
        replicas,
        retention: history(lifetime),
        is_dry_run: true,
    };
    let answer = create(clients, brokers, &wanted).await;
    answer.map_err(|error| LedgerError::of_creation(&wanted, error))
}

#[derive(Clone)]
pub(super) struct LedgerTopic {
    clients: Clients,
    name: String,
    /// The stage's topics.
    sources: Topics,
    /// How long this stage's claims live.
    lifetime: Duration,
    runtime: runtime::Handle,
}

impl LedgerTopic {
    pub(super) fn new(clients: &Clients, name: &str, sources: &Topics, lifetime: Duration) -> Self {
        Self {
            clients: clients.clone(),
            name: name.to_owned(),
            sources: sources.clone(),
            lifetime,
            runtime: runtime::Handle::current(),
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Its one partition, at an offset.
    pub(super) fn at(&self, offset: Offset) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.name, 0, offset)?;
        Ok(list)
    }

    pub(super) fn history(&self) -> Duration {
        history(self.lifetime)
    }

    /// Creates the topic if it is missing, and waits until `reader` can use it.
    pub(super) fn ensure(&self, reader: &Client) -> Result<(), LedgerError> {
        let look = || partitions_of(reader.client(), &self.name);
        match look() {
            Ok(_) => return Ok(()),
            Err(error) if error.rdkafka_error_code() == Some(Code::UnknownTopicOrPartition) => {}
            Err(error) => return Err(self.unusable(error)),
        }
        self.create(reader)?;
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

    /// The worst of those that the status reports.
    pub(super) fn find_weakness(&self) -> Option<Weakness> {
        let settings = read_settings(&self.clients, &[&self.name]);
        let reader: Client = self.clients.create(Purpose::Reader, Quiet).ok()?;
        let facts = LedgerFacts {
            topic: &self.name,
            settings: settings.and_then(|mut all| all.remove(&self.name)),
            partitions: None,
            replicas: replicas_of(&reader, &self.name),
            replicas_wanted: self.replicas_wanted(&reader),
            lifetime: self.lifetime,
        };
        (facts.weaknesses().into_iter()).find(Weakness::is_for_the_status)
    }

    pub(super) fn unusable(&self, source: KafkaError) -> LedgerError {
        let topic = self.name.clone();
        LedgerError::Unusable { topic, source }
    }

    fn create(&self, reader: &Client) -> Result<(), LedgerError> {
        let metadata = reader.fetch_metadata(Some(&self.name), CALL_TIMEOUT);
        let metadata = metadata.map_err(|error| self.unusable(error))?;
        let brokers = metadata.brokers().iter();
        let brokers =
            Vec::from_iter(brokers.map(|each| (each.host().to_owned(), each.port() as u16)));
        let wanted = Wanted {
            name: &self.name,
            replicas: self.replicas_wanted(reader),
            retention: self.history(),
            is_dry_run: false,
        };
        match self
            .runtime
            .block_on(create(&self.clients, &brokers, &wanted))
        {
            Ok(None) => Ok(()),
            Ok(Some(shortfall)) => {
                warn!("the ledger topic {:?} has {shortfall}", self.name);
                Ok(())
            }
            // A broker without that call may still create a topic that an admin client asks about.
            Err(CreateError::Call(CallError::Unsupported(_)))
                if (self.admin())
                    .is_ok_and(|admin| partitions_of(admin.inner(), &self.name).is_ok()) =>
            {
                Ok(())
            }
            Err(error) => Err(LedgerError::of_creation(&wanted, error)),
        }
    }

    /// The highest replication factor among those of the stage's topics that exist.
    fn replicas_wanted(&self, client: &Client) -> Option<usize> {
        let table = self.sources.table();
        if table.has_patterns() {
            let all = client.fetch_metadata(None, CALL_TIMEOUT).ok()?;
            let is_source =
                |topic: &&MetadataTopic| table.matcher().queue_of(topic.name()).is_some();
            return all
                .topics()
                .iter()
                .filter(is_source)
                .filter_map(fewest_replicas)
                .max();
        }
        let topics = table.named_topics();
        topics
            .filter_map(|(_, topic)| replicas_of(client, topic))
            .max()
    }

    fn admin(&self) -> KafkaResult<Handle<AdminClient<Context<Quiet>>>> {
        self.clients.create(Purpose::Admin, Quiet)
    }
}

fn replicas_of(client: &Client, topic: &str) -> Option<usize> {
    let metadata = client.fetch_metadata(Some(topic), CALL_TIMEOUT).ok()?;
    metadata.topics().iter().find_map(fewest_replicas)
}

/// The fewest of any partition, since one that is being moved has more.
fn fewest_replicas(topic: &MetadataTopic) -> Option<usize> {
    let partitions = topic.partitions().iter();
    partitions.map(|partition| partition.replicas().len()).min()
}
