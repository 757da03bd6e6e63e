//! Carries events to the replicas and their outputs to the models, and moves time from one event or
//! deadline to the next.

use std::time::Duration;

use fastrand::Rng;
use weir_flow::internal::{Answer, BatchId, Time};

use crate::app::{App, Work};
use crate::events::{Call, Event, EventQueue, Message, Reply, random_delay};
use crate::fact::Fact;
use crate::id::{RecordId, ReplicaId, StageId};
use crate::observer::Observer;
use crate::replica::{Exit, Output, Replica};
use crate::replicas::Replicas;
use crate::servers::Servers;
use crate::violation::ViolationKind;

const ARRIVALS_INTERVAL: Duration = Duration::from_millis(100);

/// The bounds of a round trip to the broker, the ledger aside.
const MIN_LATENCY: Duration = Duration::from_millis(1);
const MAX_LATENCY: Duration = Duration::from_millis(20);

/// More rounds of events and polls than this within one millisecond are a livelock.
const MAX_ROUNDS: u32 = 10_000;

pub(crate) struct Router<'a> {
    events: &'a mut EventQueue,
    replicas: &'a mut Replicas,
    servers: &'a mut Servers,
    app: &'a mut App,
    observer: &'a mut Observer,
    rng: &'a mut Rng,
}

impl<'a> Router<'a> {
    pub(crate) fn new(
        events: &'a mut EventQueue,
        replicas: &'a mut Replicas,
        servers: &'a mut Servers,
        app: &'a mut App,
        observer: &'a mut Observer,
        rng: &'a mut Rng,
    ) -> Self {
        Self {
            events,
            replicas,
            servers,
            app,
            observer,
            rng,
        }
    }

    /// Lets so much time pass. Only a livelock ends that early.
    pub(crate) fn run(&mut self, duration: Duration) {
        let end = self.now() + duration;
        let mut counted_since = self.now();
        let mut rounds = 0;
        loop {
            let next = self.run_round();
            self.events.advance_to(next.min(end));
            if next > end {
                break;
            }
            if self.now().since(counted_since) >= Duration::from_millis(1) {
                counted_since = self.now();
                rounds = 0;
            }
            rounds += 1;
            if rounds > MAX_ROUNDS {
                self.observer.report(ViolationKind::Livelock, self.now());
                break;
            }
        }
    }

    fn now(&self) -> Time {
        self.events.now()
    }

    fn observe(&mut self, fact: Fact<'_>) {
        self.observer.observe(fact, self.app, self.now());
    }

    /// Does all that is due, and returns when something is due next.
    fn run_round(&mut self) -> Time {
        while let Some(event) = self.events.pop_due() {
            self.handle(event);
        }
        self.wake_readers();
        for id in Vec::from_iter(self.replicas.ids()) {
            self.poll(id);
        }
        self.wake_readers();
        let next = self
            .replicas
            .next_due()
            .into_iter()
            .chain(self.events.next_due())
            .min();
        next.unwrap_or(self.now() + ARRIVALS_INTERVAL)
    }

    fn wake_readers(&mut self) {
        for stage in self.servers.stages_mut() {
            self.replicas.wake_readers(stage, self.events.now());
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Message(id, message) => self.handle_message(id, message),
            Event::Append(id) => self
                .servers
                .ledger_mut()
                .append_oldest_claim(id, self.events),
            Event::Call(id, call) => self.handle_call(id, call),
            Event::DeadLetter(id, record) => self.handle_dead_letter(id, record),
            Event::SessionTimeout(id) => {
                self.servers
                    .stage_mut(id.stage())
                    .consumer_group_mut()
                    .remove(id);
                self.app.orphan(id);
            }
            Event::Answer(id, batch, answer) => {
                self.handle_answer(id, batch, answer);
                self.observe(Fact::InFlightChanged(id.stage()));
            }
            Event::Processed(id, batch, records) => {
                self.app.finish(id, batch, records, self.events);
                self.observe(Fact::InFlightChanged(id.stage()));
            }
            Event::Completed(record) => {
                self.app.complete(record);
                self.observe(Fact::InFlightChanged(record.stage));
                for id in self.replicas.ids_of(record.stage) {
                    self.events.send(id, Message::Completed(record));
                }
            }
            Event::Arrivals => {
                for stage in self.servers.stages_mut() {
                    stage
                        .topics_mut()
                        .arrive(ARRIVALS_INTERVAL, self.events.now());
                }
                self.events.after(ARRIVALS_INTERVAL, Event::Arrivals);
            }
        }
    }

    fn handle_message(&mut self, id: ReplicaId, message: Message) {
        let now = self.now();
        let Some(replica) = self.replicas.get_mut(id) else {
            return;
        };
        let mut blocked_until = replica.frozen_until();
        if matches!(message, Message::Ledger(_)) {
            blocked_until = blocked_until.max(self.servers.ledger().reads_resume_at(id));
        }
        if now < blocked_until {
            // A thawed process acts on what it knew before it hears what it missed.
            let delay = random_delay(self.rng, MIN_LATENCY, MAX_LATENCY);
            return self
                .events
                .at(blocked_until + delay, Event::Message(id, message));
        }
        replica.wake(now);
        match message {
            Message::Ledger(end) => {
                let (first_offset, records) = self.servers.ledger_mut().read(id, end);
                replica.handle_ledger(first_offset, records, now);
            }
            Message::Answer(batch, answer) => replica.handle_answer(batch, answer, now),
            Message::Extend(batch) => {
                if self.app.is_working_on(id, batch)
                    && let Some(deadline) = replica.handle_extension(batch, now)
                {
                    self.app.extend(id, batch, deadline, self.events);
                }
            }
            Message::Completed(record) => replica.handle_completion(record, now),
            Message::DeadLettered(record, outcome) => {
                replica.handle_dead_letter(record, outcome, now)
            }
            Message::Reply(reply) => replica.handle_reply(reply, now),
            Message::Edit => {
                let stage = self.servers.stage(id.stage());
                if replica.reconfigure(stage, now) {
                    self.observer
                        .observe(Fact::PlanInForce(id, stage), self.app, now);
                }
            }
            Message::Expelled => self
                .servers
                .stage_mut(id.stage())
                .consumer_group_mut()
                .join(id),
        }
    }

    fn handle_call(&mut self, id: ReplicaId, call: Call) {
        let stage = id.stage();
        let now = self.now();
        let reply = self.servers.stage_mut(stage).answer(id, call, now);
        if let Reply::Commit(Some(saved)) = &reply
            && let Some(checkpoints) = saved.checkpoints()
        {
            for (&partition, checkpoint) in checkpoints {
                let offset = checkpoint.offset;
                let next = RecordId {
                    stage,
                    partition,
                    offset,
                };
                let fact = Fact::Committed(next, self.servers.stage(stage));
                self.observer.observe(fact, self.app, now);
            }
        }
        self.events.send(id, Message::Reply(reply));
    }

    fn handle_dead_letter(&mut self, id: ReplicaId, record: RecordId) {
        let outcome = if self.servers.refuses_dead_letters(self.now()) {
            Err("the topic refuses it".to_owned())
        } else {
            self.app.outcomes_mut().note_dead_letter(record);
            self.observe(Fact::DeadLettered(record));
            Ok(())
        };
        self.events.send(id, Message::DeadLettered(record, outcome));
    }

    fn handle_answer(&mut self, id: ReplicaId, batch: BatchId, answer: Answer) {
        let now = self.now();
        let Some(accepted) = self.app.answer(id, batch, answer, self.events) else {
            return;
        };
        self.observe(Fact::Accepted(&accepted));
        match &self.servers.stage(id.stage()).plan().completion {
            None => self.app.complete_all(accepted.records),
            Some(completion) => {
                let mut deadline = now + completion.timeout;
                // A frozen replica may miss the answer, and then the batch's deadline stands.
                if self
                    .replicas
                    .get(id)
                    .is_some_and(|replica| now < replica.frozen_until())
                {
                    deadline = deadline.min(accepted.deadline);
                }
                self.app.pass_downstream(
                    Work {
                        deadline,
                        ..accepted
                    },
                    self.events,
                );
            }
        }
    }

    /// Lets a replica that is due do all that it can at this moment.
    fn poll(&mut self, id: ReplicaId) {
        let now = self.now();
        while let Some(replica) = self
            .replicas
            .get_mut(id)
            .filter(|replica| replica.due() <= now)
        {
            replica.fetch_schemas(self.servers.registry_mut(), now);
            if let Some(output) = replica.poll(self.servers.stage_mut(id.stage()), now) {
                self.carry_out(id, output);
            } else if let Some(exit) = replica.exit(now) {
                self.exit(id, exit);
            } else if let Err(kind) = replica.sleep(now) {
                self.observer.report(kind, now);
            }
        }
    }

    fn carry_out(&mut self, id: ReplicaId, output: Output) {
        let stage = id.stage();
        let now = self.now();
        match output {
            Output::Deliver(batch, work, group) => {
                let own = self.servers.stage(stage);
                self.observer.observe(
                    Fact::Delivering(&work, group.as_deref(), own),
                    self.app,
                    now,
                );
                self.app.receive(batch, work, own.topics(), self.events);
                self.observe(Fact::InFlightChanged(stage));
            }
            Output::Fetched(batch, work) => {
                self.observe(Fact::Fetching(&work));
                self.app.process(batch, work, self.events);
                self.observe(Fact::InFlightChanged(stage));
            }
            Output::Close(batch) => self.app.close(id, batch, now),
            Output::Claim(claim) => self.servers.ledger_mut().send(id, claim, self.events),
            Output::DeadLetter(record) => {
                self.app.outcomes_mut().note_given_up(record);
                self.send_to_broker(Event::DeadLetter(id, record));
            }
            Output::Call(call) => self.send_to_broker(Event::Call(id, call)),
            Output::Assigned(firsts) => {
                for first in firsts {
                    self.app.outcomes_mut().note_assigned(first);
                    self.observe(Fact::Assigned(id, first.partition));
                }
            }
            Output::Violation(kind) => self.observer.report(kind, now),
        }
    }

    fn send_to_broker(&mut self, event: Event) {
        let latency = random_delay(self.rng, MIN_LATENCY, MAX_LATENCY);
        self.events.after(latency, event);
    }

    /// Starts a replica, in the pod of its predecessor if it has one.
    pub(crate) fn start(&mut self, stage: StageId, predecessor: Option<ReplicaId>) -> ReplicaId {
        let now = self.now();
        let stage = self.servers.stage_mut(stage);
        let id = self.replicas.start(stage, predecessor, now);
        self.observer
            .observe(Fact::PlanInForce(id, stage), self.app, now);
        stage.consumer_group_mut().join(id);
        self.servers.ledger_mut().connect(id);
        id
    }

    fn exit(&mut self, id: ReplicaId, exit: Exit) {
        let stage = id.stage();
        let now = self.now();
        if let Some(claim) = self
            .remove(id)
            .and_then(|replica| replica.into_last_claim(now))
        {
            self.servers.ledger_mut().send(id, claim, self.events);
        }
        self.servers
            .stage_mut(stage)
            .consumer_group_mut()
            .remove(id);
        match exit {
            Exit::Drained => {}
            Exit::TimedOut => self.app.orphan(id),
            Exit::Restart => {
                self.start(stage, Some(id));
            }
        }
    }

    /// Ends a replica's process, of which its consumer group hears nothing.
    pub(crate) fn remove(&mut self, id: ReplicaId) -> Option<Replica> {
        self.observe(Fact::Ended(id));
        self.servers.ledger_mut().disconnect(id);
        self.app.close_all(id, self.events.now());
        self.replicas.remove(id)
    }
}
