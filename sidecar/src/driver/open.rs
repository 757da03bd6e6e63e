//! Makes a session's engine, clients and delivery.

use std::sync::Arc;

use parking_lot::Mutex;
use rdkafka::error::KafkaError;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;
use weir_flow::internal::longest_claim_lifetime;
use weir_policy::internal::TopicMatcher;

use super::delivery::{Handles, MAX_WAITING_EVENTS};
use super::ending::{Ending, JobError};
use super::lag::LagWatch;
use super::patterns::PatternWatch;
use super::pull::Pull;
use super::push::Push;
use super::resources::Resources;
use super::session::Session;
use super::setup::{Setup, Setups};
use super::snapshots::Snapshots;
use super::tasks::unblock;
use crate::clock::Clock;
use crate::decode::Registry;
use crate::kafka::{AdoptedAssignors, Cluster, Ledger, LogReader, TlsError, Topics};
use crate::proxy::StartError;
use crate::telemetry::{Monitor, Report};

#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("cannot make a Kafka client: {0}")]
    Client(#[from] KafkaError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Proxy(#[from] StartError),
    /// Trying again will not help.
    #[error(transparent)]
    Job(#[from] JobError),
}

/// A session that has begun to join its group, or whose proxy listens.
pub(crate) struct OpenSession(ByDelivery);

enum ByDelivery {
    Push(Box<Session<Push>>),
    Pull(Box<Session<Pull>>),
}

impl OpenSession {
    /// `None` if the stage delivers nothing.
    pub(crate) async fn new(
        setup: Setup,
        resources: &Resources,
        assignors: &AdoptedAssignors,
        monitor: &Monitor,
    ) -> Result<Option<Self>, OpenError> {
        let (resources, assignors) = (resources.clone(), assignors.clone());
        let report = Report::new(monitor, TopicMatcher::new(&setup.policy.plan));
        // Clients read the system's CAs from disk, and a job writes its first snapshot.
        let opened = unblock(move || open(&setup, &resources, assignors, report)).await;
        Ok(opened?.map(Self))
    }

    /// Runs it to its end. It follows `setups` for as long as it can.
    pub(crate) async fn run(self, setups: &mut Setups, stop: &CancellationToken) -> Ending {
        match self.0 {
            ByDelivery::Push(session) => session.run(setups, stop).await,
            ByDelivery::Pull(session) => session.run(setups, stop).await,
        }
    }
}

fn open(
    setup: &Setup,
    resources: &Resources,
    assignors: AdoptedAssignors,
    report: Report,
) -> Result<Option<ByDelivery>, OpenError> {
    let plan = &setup.policy.plan;
    let (Some(delivery), Some(clients)) = (&plan.delivery, setup.clients()) else {
        return Ok(None);
    };
    let wake = Arc::new(Notify::new());
    let mut engine = resources.engine(plan.clone(), wake.clone());
    let start_registry = |setup| Registry::start(setup, resources.registry_hosts(), wake.clone());
    let registry = setup.registry().map(start_registry);
    if let Some(registry) = &registry {
        engine = engine.with_decoder(registry.decoder());
    }
    let topics = Topics::of(engine.topic_table().clone());
    let logs = Arc::new(LogReader::new(&clients, &topics)?);
    let lag = LagWatch::new(logs.clone());
    let (sender, ledger_notices) = mpsc::channel(MAX_WAITING_EVENTS);
    let claim_lifetime = longest_claim_lifetime(plan);
    let ledger_topic = plan.ledger_topic.as_ref();
    let handles = Handles {
        engine: Arc::new(Mutex::new(engine)),
        clock: Clock::start(),
        ledger: ledger_topic
            .map(|topic| Ledger::start(&clients, topic, &topics, claim_lifetime, sender)),
        wake,
        clients,
        assignors,
        topics,
        registry,
    };

    let buffer_bytes = resources.buffer_bytes();
    let cluster = || {
        Cluster::new(
            &handles.clients,
            &handles.topics,
            logs.clone(),
            buffer_bytes,
        )
        .map(Arc::new)
    };
    if let Some(proxy) = delivery.proxy {
        let lister = handles
            .topics
            .table()
            .has_patterns()
            .then(cluster)
            .transpose()?;
        let patterns = PatternWatch::new(lister, &handles.topics);
        let pull = Pull::open(setup, proxy, buffer_bytes, &handles, logs)?;
        report.policy_in_force(&setup.policy);
        let session = Session::new(pull, handles, ledger_notices, lag, patterns, report);
        Ok(Some(ByDelivery::Pull(Box::new(session))))
    } else if let Some(http) = &delivery.http {
        let snapshots = Snapshots::start(plan.job.as_ref()).map_err(JobError::Snapshot)?;
        let cluster = cluster()?;
        let patterns = PatternWatch::new(Some(cluster.clone()), &handles.topics);
        let push = Push::open(plan, http, snapshots, cluster, buffer_bytes, &handles)?;
        report.policy_in_force(&setup.policy);
        let session = Session::new(push, handles, ledger_notices, lag, patterns, report);
        Ok(Some(ByDelivery::Push(Box::new(session))))
    } else {
        Ok(None)
    }
}
