//! What a caller sets up, does and sees in a simulation.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use weir_flow::internal::{PartitionId, Rule, Time};
use weir_policy::internal::StagePlan;
use weir_policy::internal::status::{FlowStatus, SeekStatus};

use crate::app::{App, Behavior};
use crate::checks::Delivery;
use crate::events::{Event, EventQueue, Message, random_delay};
use crate::fact::Fact;
use crate::id::{ReplicaId, StageId};
use crate::journal::Entry;
use crate::kafka::{Layout, LedgerTopic, NoSuchPartition, Topics};
use crate::observer::Observer;
use crate::registry::Registry;
use crate::replicas::Replicas;
use crate::resources::Resources;
use crate::router::Router;
use crate::servers::Servers;
use crate::stage::Stage;
use crate::violation::Violation;

const SESSION_TIMEOUT: Duration = Duration::from_secs(6);
/// How long after a thaw a replica learns that its session has timed out.
const HEARTBEAT_TIME: Duration = Duration::from_millis(200);

/// A stage names another ledger topic than an earlier one.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("a world has one ledger; simulate the stages of {0:?} in another")]
pub struct SecondLedger(String);

/// Stages, their replicas, Kafka and the app, on one virtual clock.
///
/// Doing something to a replica that has ended has no effect.
pub struct World {
    events: EventQueue,
    replicas: Replicas,
    servers: Servers,
    app: App,
    observer: Observer,
    session_timeout: Duration,
    rng: Rng,
}

/// Setting up, and running.
impl World {
    /// A world with no stages.
    pub fn new(seed: u64, behavior: Behavior) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut events = EventQueue::default();
        events.at(Time::ZERO, Event::Arrivals);
        Self {
            events,
            replicas: Replicas::new(rng.fork()),
            servers: Servers::new(rng.fork()),
            app: App::new(behavior, rng.fork()),
            observer: Observer::default(),
            session_timeout: SESSION_TIMEOUT,
            rng,
        }
    }

    /// One that can run for long, since it keeps a journal in place of the history that the checks need.
    pub(crate) fn with_journal(seed: u64, session_timeout: Duration) -> Self {
        Self {
            observer: Observer::with_journal(),
            session_timeout,
            ..Self::new(seed, Behavior::steady(Duration::ZERO))
        }
    }

    /// Adds a stage or a job, with empty topics and no replicas.
    pub fn add_stage(&mut self, plan: StagePlan, layout: Layout) -> Result<StageId, SecondLedger> {
        if let Some(topic) = &plan.ledger_topic
            && (self.servers.stages())
                .filter_map(|stage| stage.plan().ledger_topic.as_ref())
                .any(|other| other != topic)
        {
            return Err(SecondLedger(topic.clone()));
        }
        let topics = Topics::new(plan.queues.len(), layout, plan.decodes().value.is_some());
        Ok(self.add_stage_with(plan, topics))
    }

    pub(crate) fn add_stage_with(&mut self, plan: StagePlan, topics: Topics) -> StageId {
        self.servers.add_stage(plan, topics)
    }

    /// Appends records to a partition.
    pub fn produce(
        &mut self,
        stage: StageId,
        id: PartitionId,
        count: usize,
    ) -> Result<(), NoSuchPartition> {
        self.servers
            .stage_mut(stage)
            .topics_mut()
            .produce(id, count, self.events.now())
    }

    /// Gives a partition so many records a second from now on.
    pub fn set_arrivals(
        &mut self,
        stage: StageId,
        id: PartitionId,
        per_second: u32,
    ) -> Result<(), NoSuchPartition> {
        self.servers
            .stage_mut(stage)
            .topics_mut()
            .set_arrivals(id, per_second.into())
    }

    /// Has a partition's records be of these tenants in turn from now on, and not all of tenant 0.
    pub fn set_tenants(
        &mut self,
        stage: StageId,
        id: PartitionId,
        tenants: Range<u32>,
    ) -> Result<(), NoSuchPartition> {
        self.servers
            .stage_mut(stage)
            .topics_mut()
            .set_tenants(id, tenants)
    }

    /// Gives the replicas that start from now on these in turn, and not the scarce ones that test holds.
    pub fn set_resources(&mut self, resources: Vec<Resources>) {
        self.replicas.set_resources(resources);
    }

    /// Starts a replica in a new pod.
    pub fn start(&mut self, stage: StageId) -> ReplicaId {
        self.router().start(stage, None)
    }

    /// Starts a replica in the pod of one that has ended.
    pub fn restart(&mut self, id: ReplicaId) -> ReplicaId {
        self.router().start(id.stage(), Some(id))
    }

    /// Has a replica drain for at most `grace`, and exit.
    pub fn stop(&mut self, id: ReplicaId, grace: Duration) {
        if let Some(replica) = self.replicas.get_mut(id) {
            replica.stop(self.events.now() + grace);
            replica.wake(self.events.now());
        }
    }

    /// Gives a stage a new plan for the same topics, which reaches each replica `within` this long.
    pub fn edit(&mut self, stage: StageId, plan: StagePlan, within: Duration) {
        self.servers.stage_mut(stage).set_plan(plan);
        for id in self.replicas.ids_of(stage) {
            let delay = random_delay(&mut self.rng, Duration::ZERO, within);
            self.events.after(delay, Event::Message(id, Message::Edit));
        }
    }

    /// Lets so much time pass. Only a livelock ends that early.
    ///
    /// # Errors
    /// With the first violation that there has been in this world.
    pub fn run(&mut self, duration: Duration) -> Result<(), Violation> {
        self.router().run(duration);
        self.violations().first().cloned().map_or(Ok(()), Err)
    }

    fn router(&mut self) -> Router<'_> {
        Router::new(
            &mut self.events,
            &mut self.replicas,
            &mut self.servers,
            &mut self.app,
            &mut self.observer,
            &mut self.rng,
        )
    }
}

/// Causing faults. [`LedgerTopic`] and [`App`] have more.
impl World {
    /// Has the replicas that start from now on lack one of the ledger's rules.
    pub fn break_rule(&mut self, rule: Rule) {
        self.replicas.break_rule(rule);
    }

    /// Kills a replica.
    pub fn crash(&mut self, id: ReplicaId) {
        if self.router().remove(id).is_some() {
            self.events
                .after(self.session_timeout, Event::SessionTimeout(id));
        }
    }

    /// Stops a replica's process for a while. Beyond the session timeout of 6 s it is expelled.
    pub fn freeze(&mut self, id: ReplicaId, duration: Duration) {
        let Some(replica) = self.replicas.get_mut(id) else {
            return;
        };
        replica.freeze(self.events.now() + duration);
        if duration > self.session_timeout {
            self.events
                .after(self.session_timeout, Event::SessionTimeout(id));
            self.events.after(
                duration + HEARTBEAT_TIME,
                Event::Message(id, Message::Expelled),
            );
        }
    }

    /// Deals a stage's partitions out in turn, beginning with its member at `first`.
    pub fn rebalance(&mut self, stage: StageId, first: usize) {
        self.servers
            .stage_mut(stage)
            .consumer_group_mut()
            .rebalance(first);
    }

    /// Fails the calls of a stage's members, such as commits, for a while.
    pub fn fail_coordinator(&mut self, stage: StageId, duration: Duration) {
        self.servers
            .stage_mut(stage)
            .fail_calls_until(self.events.now() + duration);
    }

    /// Has the dead-letter topics refuse records for a while.
    pub fn refuse_dead_letters(&mut self, duration: Duration) {
        self.servers
            .refuse_dead_letters_until(self.now() + duration);
    }

    /// Deletes the ledger's topic, and makes it again after a while.
    pub fn delete_ledger(&mut self, duration: Duration) {
        let now = self.now();
        self.ledger_mut().delete(now + duration);
        self.observer.observe(Fact::LedgerDeleted, &self.app, now);
    }

    /// Appends any record to the ledger.
    pub fn append_to_ledger(&mut self, value: Vec<u8>) {
        self.servers.ledger_mut().append(value, &mut self.events);
    }

    /// Gives a replica all of the ledger in one fetch, as soon as it may read.
    pub fn fetch_ledger(&mut self, id: ReplicaId) {
        self.events
            .send(id, Message::Ledger(self.servers.ledger().records().len()));
    }

    /// Has the app keep asking for more time for the batches that it has of a replica.
    pub fn ask_for_more_time(&mut self, id: ReplicaId) {
        self.app.ask_for_more_time(id, &mut self.events);
    }

    /// The ledger's topic, to slow or cut its connections.
    pub fn ledger_mut(&mut self) -> &mut LedgerTopic {
        self.servers.ledger_mut()
    }

    /// The schema registry, to take it or its schemas away.
    pub fn registry_mut(&mut self) -> &mut Registry {
        self.servers.registry_mut()
    }

    /// The app, to change how it behaves.
    pub fn app_mut(&mut self) -> &mut App {
        &mut self.app
    }
}

/// Looking.
impl World {
    /// The time, which began at [`Time::ZERO`].
    pub fn now(&self) -> Time {
        self.events.now()
    }

    /// One of its stages.
    pub fn stage(&self, id: StageId) -> &Stage {
        self.servers.stage(id)
    }

    /// The replicas that have not ended, oldest first.
    pub fn running(&self) -> Vec<ReplicaId> {
        self.replicas.ids().collect()
    }

    /// A running replica's status.
    pub fn status(&self, id: ReplicaId) -> Option<FlowStatus> {
        Some(self.replicas.get(id)?.status(self.now()))
    }

    /// What a running replica says of its plan's seek.
    pub fn seek_status(&self, id: ReplicaId) -> Option<SeekStatus> {
        self.replicas.get(id)?.seek_status(self.now())
    }

    /// The ledger's topic.
    pub fn ledger(&self) -> &LedgerTopic {
        self.servers.ledger()
    }

    /// The schema registry.
    pub fn registry(&self) -> &Registry {
        self.servers.registry()
    }

    /// The app.
    pub fn app(&self) -> &App {
        &self.app
    }

    /// Every batch that has reached the app, oldest first.
    pub fn deliveries(&self) -> &[Delivery] {
        self.observer.deliveries()
    }

    /// The first violation of each kind, oldest first.
    pub fn violations(&self) -> &[Violation] {
        self.observer.violations()
    }

    pub(crate) fn take_journal(&mut self) -> Vec<Entry> {
        self.observer.take_journal()
    }
}
