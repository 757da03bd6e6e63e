//! A model of the app behind every replica, and of the services downstream of it.

mod behavior;
mod in_flight;
mod outcomes;
mod record_set;
mod service;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use weir_flow::internal::{Answer, BatchId, Time};
use weir_policy::internal::workload::AppPlan;

pub use self::behavior::Behavior;
pub(crate) use self::in_flight::{InFlight, Work};
pub use self::outcomes::Outcomes;
pub(crate) use self::record_set::RecordSet;
use self::service::ROUND_TRIP;
pub(crate) use self::service::Service;
use crate::events::{Event, EventQueue, Message, random_delay};
use crate::id::{RecordId, ReplicaId, StageId};
use crate::kafka::Topics;

const MAX_DEFERRAL: Duration = Duration::from_secs(20);
const EXTENSION_INTERVAL: Duration = Duration::from_millis(700);

/// The app. It works on any number of batches at once.
pub struct App {
    behavior: Behavior,
    /// The replicas whose connections it refuses.
    absent: BTreeSet<ReplicaId>,
    /// What it says to any batch with a record of these tenants. With `None` it says nothing.
    troubled: BTreeMap<u32, Option<Answer>>,
    /// A stage that has one of these goes by that, and not by the fields above.
    services: BTreeMap<StageId, Service>,
    in_flight: InFlight,
    outcomes: Outcomes,
    rng: Rng,
}

impl App {
    pub(crate) fn new(behavior: Behavior, rng: Rng) -> Self {
        Self {
            behavior,
            absent: BTreeSet::new(),
            troubled: BTreeMap::new(),
            in_flight: InFlight::default(),
            services: BTreeMap::new(),
            outcomes: Outcomes::default(),
            rng,
        }
    }

    /// Changes how it treats the batches that come from now on.
    pub fn set_behavior(&mut self, behavior: Behavior) {
        self.behavior = behavior;
    }

    /// Has it refuse a replica's connections from now on.
    pub fn make_absent(&mut self, replica: ReplicaId) {
        self.absent.insert(replica);
    }

    /// Has it give this answer, or none, to any batch with a record of this tenant from now on.
    pub fn trouble_tenant(&mut self, tenant: u32, answer: Option<Answer>) {
        self.troubled.insert(tenant, answer);
    }

    /// Ends that for all tenants.
    pub fn mend_tenants(&mut self) {
        self.troubled.clear();
    }

    /// The records in flight at `now`, bypass queues aside.
    pub fn records_in_flight(&self, now: Time) -> usize {
        let counted = self.in_flight.iter(now).filter(|work| !work.is_bypass);
        counted.map(|work| work.records.len()).sum()
    }

    /// What has become of the records.
    pub fn outcomes(&self) -> &Outcomes {
        &self.outcomes
    }

    pub(crate) fn outcomes_mut(&mut self) -> &mut Outcomes {
        &mut self.outcomes
    }

    pub(crate) fn set_service(&mut self, stage: StageId, plan: AppPlan) {
        self.services
            .insert(stage, Service::new(plan, self.rng.u64(..)));
    }

    pub(crate) fn service_mut(&mut self, stage: StageId) -> Option<&mut Service> {
        self.services.get_mut(&stage)
    }

    pub(crate) fn in_flight(&self) -> &InFlight {
        &self.in_flight
    }

    /// Notes that a replica has lost its partitions.
    pub(crate) fn orphan(&mut self, replica: ReplicaId) {
        self.in_flight.orphan(replica);
    }

    /// Takes a batch over HTTP, and decides how that ends.
    pub(crate) fn receive(
        &mut self,
        batch: BatchId,
        work: Work,
        topics: &Topics,
        events: &mut EventQueue,
    ) {
        let replica = work.replica;
        if let Some(service) = self.services.get_mut(&replica.stage()) {
            let (at, answer) = service.answer(&work, events.now());
            self.in_flight.begin(batch, work, events.now());
            return events.at(at, Event::Answer(replica, batch, answer));
        }
        let is_bad = work
            .records
            .iter()
            .any(|record| self.behavior.rejects(record.offset));
        let has_bad_key = (work.records.iter())
            .any(|record| Some(record.offset % topics.keys()) == self.behavior.fails_key);
        let mut tenants = work
            .records
            .iter()
            .filter_map(|&record| topics.tenant_of(record));
        let trouble = tenants
            .find_map(|tenant| self.troubled.get(&tenant))
            .cloned();
        self.in_flight.begin(batch, work, events.now());

        let mut takes = self.handler_time();
        let mut answer = Answer::Done;
        if self.absent.contains(&replica) {
            takes = ROUND_TRIP;
            answer = Answer::Absent("refused".into());
        } else if let Some(trouble) = trouble {
            let Some(trouble) = trouble else { return };
            answer = trouble;
        } else if self.chance(self.behavior.silence_percent) {
            return;
        } else if self.chance(self.behavior.failure_percent) || has_bad_key {
            answer = Answer::Failed("500".into());
        } else if is_bad {
            answer = Answer::Rejected("422".into());
        } else if self.chance(self.behavior.deferral_percent) {
            takes += random_delay(&mut self.rng, Duration::ZERO, MAX_DEFERRAL);
            events.send(replica, Message::Extend(batch));
        }
        events.after(takes, Event::Answer(replica, batch, answer));
    }

    /// Ends the work on a batch. Returns it if it was accepted in time.
    pub(crate) fn answer(
        &mut self,
        replica: ReplicaId,
        batch: BatchId,
        answer: Answer,
        events: &mut EventQueue,
    ) -> Option<Work> {
        let work = self.in_flight.end(replica, batch, events.now())?;
        let is_accepted = answer == Answer::Done;
        events.send(replica, Message::Answer(batch, answer));
        if !is_accepted {
            return None;
        }
        for &record in &work.records {
            self.outcomes.note_accepted(record);
        }
        Some(work)
    }

    pub(crate) fn close(&mut self, replica: ReplicaId, batch: BatchId, now: Time) {
        if self.behavior.stops_on_close {
            self.in_flight.end(replica, batch, now);
        }
    }

    pub(crate) fn close_all(&mut self, replica: ReplicaId, now: Time) {
        for batch in Vec::from_iter(self.in_flight.batches_of(replica)) {
            self.close(replica, batch, now);
        }
    }

    /// Keeps accepted records in flight until their completion events, or the work's deadline.
    pub(crate) fn pass_downstream(&mut self, mut work: Work, events: &mut EventQueue) {
        let service = self.services.get(&work.replica.stage());
        let fixed_time = service.map(Service::completion_time);
        for &record in &work.records {
            if let Some(time) = fixed_time {
                events.after(time, Event::Completed(record));
            } else if !self.chance(self.behavior.silence_percent) {
                events.after(self.handler_time(), Event::Completed(record));
            }
        }
        work.records
            .retain(|&record| !self.outcomes.is_done(record));
        self.in_flight.pass_downstream(work);
    }

    pub(crate) fn complete(&mut self, record: RecordId) {
        self.outcomes.note_done(record);
        self.in_flight.complete(record);
    }

    pub(crate) fn complete_all(&mut self, records: Vec<RecordId>) {
        for record in records {
            self.complete(record);
        }
    }

    /// Takes what its own client has fetched through the proxy.
    pub(crate) fn process(&mut self, batch: BatchId, work: Work, events: &mut EventQueue) {
        let processed = Event::Processed(work.replica, batch, work.records.clone());
        let done_at = match self.services.get_mut(&work.replica.stage()) {
            Some(service) => service.work(work.replica, work.records.len(), events.now()),
            None => events.now() + self.handler_time(),
        };
        events.at(done_at, processed);
        self.in_flight.begin(batch, work, events.now());
    }

    /// No deadline keeps the app from finishing what it has fetched.
    pub(crate) fn finish(
        &mut self,
        replica: ReplicaId,
        batch: BatchId,
        records: Vec<RecordId>,
        events: &mut EventQueue,
    ) {
        self.in_flight.end(replica, batch, events.now());
        self.complete_all(records);
        events.send(replica, Message::Answer(batch, Answer::Done));
    }

    pub(crate) fn ask_for_more_time(&self, replica: ReplicaId, events: &mut EventQueue) {
        for batch in self.in_flight.batches_of(replica) {
            events.send(replica, Message::Extend(batch));
        }
    }

    pub(crate) fn is_working_on(&self, replica: ReplicaId, batch: BatchId) -> bool {
        self.in_flight.batches_of(replica).any(|each| each == batch)
    }

    /// Takes a batch's new deadline, and asks again soon.
    pub(crate) fn extend(
        &mut self,
        replica: ReplicaId,
        batch: BatchId,
        deadline: Time,
        events: &mut EventQueue,
    ) {
        self.in_flight.extend(replica, batch, deadline);
        events.after(
            EXTENSION_INTERVAL,
            Event::Message(replica, Message::Extend(batch)),
        );
    }

    fn handler_time(&mut self) -> Duration {
        let range = &self.behavior.handler_time;
        random_delay(&mut self.rng, *range.start(), *range.end())
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }
}
