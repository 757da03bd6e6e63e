//! Carries out the fetcher's calls, over connections of the sidecar's own.

mod link;
mod replies;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Mutex as AsyncMutex;
use tokio::time::timeout;
use weir_flow::internal::fetch::{BrokerId, Channel, EpochEnd, Layout, Reply, Request, Role};
use weir_flow::internal::{ListedTopic, TopicId};

use self::link::Link;
pub(crate) use self::replies::FetchError;
use self::replies::Translator;
use super::calls::CALL_TIMEOUT;
use super::client::{CallError, Clients, Connection, Connector, TlsError};
use super::logs::LogReader;
use super::topics::Topics;
use crate::wire::calls::{
    Address, Call, EpochEnds, Fetch, FindCoordinator, GroupDescription, LeaveGroup, LogStarts,
    Metadata, MetadataResponse, Names, SurveyGroup, TopicMetadata,
};
use crate::wire::codes;
use crate::wire::records::{Batches, Rules};

/// A broker that restarts breaks a connection or two, which is not worth a word.
const FAILURES_TO_REPORT: u32 = 3;

/// What a request has come to: its reply unless it failed, and what the user should hear of.
pub(crate) type Outcome = (Option<Reply<Batches>>, Option<FetchError>);

type SharedLink = Arc<AsyncMutex<Link>>;

pub(crate) struct Cluster {
    clients: Clients,
    connector: Arc<Connector>,
    topics: Topics,
    rules: Rules,
    /// Its client knows how to bootstrap.
    logs: Arc<LogReader>,
    brokers: Mutex<BTreeMap<BrokerId, Address>>,
    links: Mutex<BTreeMap<(Role, Channel), SharedLink>>,
    /// For what any broker can answer, with how many in a row have not.
    any: AsyncMutex<(Option<Connection>, usize)>,
}

impl Cluster {
    /// It may read the system's CAs from disk.
    pub(crate) fn new(
        clients: &Clients,
        topics: &Topics,
        logs: Arc<LogReader>,
        buffer_bytes: u64,
    ) -> Result<Self, TlsError> {
        Ok(Self {
            connector: Connector::new(clients)?,
            topics: topics.clone(),
            rules: Rules::new(
                clients.property("check.crcs") != Some("false"),
                buffer_bytes,
            ),
            logs,
            brokers: Mutex::default(),
            links: Mutex::default(),
            any: AsyncMutex::default(),
            clients: clients.clone(),
        })
    }

    /// How often to ask where the topics are, if nothing calls for it.
    pub(crate) fn metadata_interval(&self) -> Duration {
        let name = "topic.metadata.refresh.interval.ms";
        let refresh = match self.clients.property(name) {
            None => Some(Duration::from_secs(10)),
            Some(_) => self
                .clients
                .millis(name)
                .filter(|interval| !interval.is_zero()),
        };
        let max_age = self.clients.millis("metadata.max.age.ms");
        (refresh.into_iter().chain(max_age).min()).unwrap_or(Duration::from_mins(15))
    }

    /// Where those of the stage's topics are that exist.
    pub(crate) async fn layouts(&self) -> Result<Vec<Layout>, FetchError> {
        self.layouts_of(|_| true).await
    }

    /// The same for some of them. A pattern's topic that was made anew does not exist.
    pub(super) async fn layouts_of(
        &self,
        is_wanted: impl Fn(TopicId) -> bool,
    ) -> Result<Vec<Layout>, FetchError> {
        let table = self.topics.table();
        let wanted = table.topics().filter(|&(topic, _)| is_wanted(topic));
        let names = Vec::from_iter(wanted.map(|(_, name)| name));
        let topics = self.describe_topics(Some(&names)).await?.into_iter();
        Ok(topics
            .filter_map(|topic| topic.into_layout(&table))
            .collect())
    }

    /// Every topic that the login may describe.
    pub(crate) async fn list_topics(&self) -> Result<Vec<ListedTopic>, FetchError> {
        let topics = self.describe_topics(None).await?.into_iter();
        Ok(topics.map(|topic| topic.listed).collect())
    }

    async fn describe_topics(
        &self,
        names: Option<&[&str]>,
    ) -> Result<Vec<TopicMetadata>, FetchError> {
        let MetadataResponse { brokers, topics } = self.ask_any(&Metadata(names)).await?;
        *self.brokers.lock() = brokers;
        Ok(topics)
    }

    /// `uuids` has Kafka's id for the topic that each queue names.
    pub(crate) async fn request(
        &self,
        (role, channel): (Role, Channel),
        request: Request,
        uuids: &[Option<u128>],
    ) -> Outcome {
        let Some(address) = self.brokers.lock().get(&channel.broker()).cloned() else {
            return (None, None);
        };
        let link = self
            .links
            .lock()
            .entry((role, channel))
            .or_default()
            .clone();
        let mut link = link.lock().await;
        let table = self.topics.table();
        let names = Names {
            table: &table,
            uuids,
        };
        let mut translator = Translator::new(names, self.reads_committed(), self.rules);
        let reply = match link.connect(&self.connector, &address).await {
            Ok(connection) => {
                self.exchange(connection, &request, names, &mut translator)
                    .await
            }
            Err(error) => Err(error),
        };
        match reply {
            Ok(reply) => {
                link.note_success(translator.throttle());
                (reply, translator.into_error())
            }
            Err(source) => {
                let failures = link.note_failure(self.clients.reconnect_backoff());
                let error = FetchError::Broker { address, source };
                (None, Some(error).filter(|_| failures >= FAILURES_TO_REPORT))
            }
        }
    }

    /// Removes a member from the stage's consumer group, and says whether it is gone.
    pub(crate) async fn remove_member(&self, member: &str) -> bool {
        let group = self.clients.group();
        let error = self.ask_coordinator(&LeaveGroup { group, member }).await;
        matches!(error, Some(0 | codes::UNKNOWN_MEMBER_ID))
    }

    /// What the coordinator says of the stage's consumer group, if it answers.
    pub(super) async fn describe_group(&self) -> Option<GroupDescription> {
        let state = self
            .ask_coordinator(&SurveyGroup(self.clients.group()))
            .await?;
        Some(state.ok()?.description)
    }

    async fn ask_coordinator<C: Call>(&self, call: &C) -> Option<C::Response> {
        let find = FindCoordinator(self.clients.group());
        let coordinator = self.ask_any(&find).await.ok()??;
        let mut connection = Connection::open(&self.connector, &coordinator).await.ok()?;
        connection.call(call).await.ok()
    }

    async fn exchange(
        &self,
        connection: &mut Connection,
        request: &Request,
        names: Names<'_>,
        translator: &mut Translator<'_>,
    ) -> Result<Option<Reply<Batches>>, CallError> {
        match request {
            Request::Fetch(fetch) => {
                let call = Fetch {
                    names,
                    fetch,
                    reads_committed: self.reads_committed(),
                    rack: self.clients.property("client.rack").unwrap_or_default(),
                };
                let (response, frame_bytes) = connection.call(&call).await?;
                Ok(translator.fetch(response, frame_bytes))
            }
            Request::LogStarts(targets) => {
                let answers = connection.call(&LogStarts(names, targets)).await?;
                Ok(Some(Reply::LogStarts(translator.answers(answers))))
            }
            Request::EpochEnds(targets) => {
                let answers = match connection.call(&EpochEnds(names, targets)).await {
                    Err(CallError::Unsupported(_)) => {
                        let ids = targets.iter().map(|(target, _)| target.id);
                        ids.map(|id| (id, Ok(EpochEnd::Unknown))).collect()
                    }
                    answers => answers?,
                };
                Ok(Some(Reply::EpochEnds(translator.answers(answers))))
            }
        }
    }

    /// Tries one broker: the one that last answered, or else the next.
    async fn ask_any<C: Call>(&self, call: &C) -> Result<C::Response, FetchError> {
        let (kept, failures) = &mut *self.any.lock().await;
        let connection = kept.take().filter(|connection| !connection.is_stale());
        let address = match &connection {
            Some(connection) => connection.address().clone(),
            None => self
                .next_address(*failures)
                .await
                .ok_or(FetchError::NoBroker)?,
        };
        let ask = async {
            let mut connection = match connection {
                Some(connection) => connection,
                None => Connection::open(&self.connector, &address).await?,
            };
            let response = connection.call(call).await?;
            *kept = Some(connection);
            Ok(response)
        };
        let outcome = timeout(CALL_TIMEOUT, ask)
            .await
            .unwrap_or(Err(CallError::Timeout));
        *failures = if outcome.is_ok() { 0 } else { *failures + 1 };
        outcome.map_err(|source| match *failures as u32 {
            FAILURES_TO_REPORT.. => FetchError::Broker { address, source },
            _ => FetchError::NoBroker,
        })
    }

    /// After each round of failures it bootstraps anew, since all brokers may have moved.
    async fn next_address(&self, failures: usize) -> Option<Address> {
        let known = self.brokers.lock().len();
        if known == 0 || (failures > 0 && failures.is_multiple_of(known)) {
            let logs = self.logs.clone();
            let found = tokio::task::spawn_blocking(move || logs.brokers())
                .await
                .ok()??;
            let found = found.into_iter().map(|(id, host, port)| (id, (host, port)));
            *self.brokers.lock() = found.collect();
        }
        let brokers = self.brokers.lock();
        brokers
            .values()
            .nth(failures.checked_rem(brokers.len())?)
            .cloned()
    }

    fn reads_committed(&self) -> bool {
        self.clients.property("isolation.level") != Some("read_uncommitted")
    }
}
