//! Holds the models together, and moves time only to an engine's deadline or to an event.

use fastrand::Rng;
use weir_policy::internal::status::FlowStatus;

use super::agenda::{Agenda, Event, News};
use super::app::Habits;
use super::broker::Stage;
use super::ms;
use super::referee::Referee;
use super::replica::Replica;
use weir_flow::internal::{Appended, Engine, PartitionId, Rule, Time};

const SESSION_TIMEOUT_MILLIS: u64 = 6_000;
const ARRIVALS_EVERY_MILLIS: u64 = 100;

pub(super) struct World {
    pub(super) agenda: Agenda,
    pub(super) rng: Rng,
    pub(super) stages: Vec<Stage>,
    pub(super) replicas: Vec<Replica>,
    pub(super) ledger: Vec<(Vec<u8>, Appended)>,
    pub(super) habits: Habits,
    pub(super) referee: Referee,
    broken_rule: Option<Rule>,
}

impl World {
    /// Each stage starts with `replicas` replicas.
    pub(super) fn new(seed: u64, stages: Vec<Stage>, replicas: usize, habits: Habits) -> Self {
        Self::lacking(None, seed, stages, replicas, habits)
    }

    /// Likewise, with replicas that lack a rule of the ledger.
    pub(super) fn lacking(
        broken_rule: Option<Rule>,
        seed: u64,
        stages: Vec<Stage>,
        replicas: usize,
        habits: Habits,
    ) -> Self {
        let mut world = Self {
            agenda: Agenda::default(),
            rng: Rng::with_seed(seed),
            stages,
            replicas: Vec::new(),
            ledger: Vec::new(),
            habits,
            referee: Referee::default(),
            broken_rule,
        };
        for index in 0..world.stages.len() * replicas {
            world.join(index / replicas);
        }
        world.agenda.after(ms(0), Event::Arrivals);
        world
    }

    pub(super) fn millis(&self) -> u64 {
        self.agenda.now.since(Time::ZERO).as_millis() as u64
    }

    pub(super) fn produce(&mut self, stage: usize, id: PartitionId, count: usize) {
        let log = self.stages[stage].log(id);
        (log.produced).extend(std::iter::repeat_n(self.agenda.now, count));
        if let Some(owner) = log.owner {
            self.agenda.tell(owner, News::Look);
        }
    }

    pub(super) fn join(&mut self, stage: usize) {
        let (index, now) = (self.replicas.len(), self.agenda.now);
        let (plan, ahead) = (&self.stages[stage].plan, ms(self.rng.u64(..1 << 30)));
        let mut engine = Engine::new(
            plan.clone().try_into().unwrap(),
            self.rng.u64(..),
            64 << 20,
            now + ahead,
        );
        if let Some(rule) = self.broken_rule {
            engine.break_rule(rule);
        }
        // Now one limit binds, and now the other.
        let (disk_bytes, groups) = [(1 << 20, 1000), (16 << 10, 1000), (1 << 20, 8)][index % 3];
        engine = engine.with_hold_space(Box::new(Vec::new()), disk_bytes, groups);
        engine.handle_wall_clock(self.millis() as i64, now + ahead);
        engine.handle_completions_open();
        self.referee.note_plan(index, Some(plan), now);
        self.replicas.push(Replica::new(stage, engine, ahead, now));
        self.stages[stage].members.insert(index);
        self.stages[stage].rebalance(0, &mut self.agenda);
    }

    pub(super) fn crash(&mut self, index: usize) {
        self.replicas[index].engine = None;
        self.referee.note_plan(index, None, self.agenda.now);
        (self.agenda).after(ms(SESSION_TIMEOUT_MILLIS), Event::SessionEnds(index));
    }

    pub(super) fn freeze(&mut self, index: usize, millis: u64) {
        let until = &mut self.replicas[index].frozen_until;
        *until = (self.agenda.now + ms(millis)).max(*until);
        if millis > SESSION_TIMEOUT_MILLIS {
            (self.agenda).after(ms(SESSION_TIMEOUT_MILLIS), Event::SessionEnds(index));
            (self.agenda).after(ms(millis + 200), Event::Tell(index, News::Rejoin));
        }
    }

    /// Has a replica drain for at most so long, and exit.
    pub(super) fn stop(&mut self, index: usize, grace_millis: u64) {
        let replica = &mut self.replicas[index];
        replica.leaves_by = Some(self.agenda.now + ms(grace_millis));
        self.stages[replica.stage].members.remove(&index);
        self.stages[replica.stage].rebalance(0, &mut self.agenda);
        self.agenda.tell(index, News::Look);
    }

    pub(super) fn append(&mut self, bytes: Vec<u8>) {
        let appended = Appended {
            millis: 1_800_000_000_000 + self.millis() as i64,
            by_broker: true,
        };
        self.ledger.push((bytes, appended));
        for index in self.running() {
            let most = self.replicas[index].link.delay;
            let delay = ms(self.rng.u64(most / 2..=most));
            let news = News::Ledger(self.ledger.len());
            self.agenda.after(delay, Event::Tell(index, news));
        }
    }

    pub(super) fn running(&self) -> Vec<usize> {
        let all = 0..self.replicas.len();
        all.filter(|&i| self.replicas[i].engine.is_some()).collect()
    }

    pub(super) fn status(&self, index: usize) -> FlowStatus {
        let Replica { engine, ahead, .. } = &self.replicas[index];
        engine
            .as_ref()
            .unwrap()
            .status(self.agenda.now + *ahead)
            .into()
    }

    /// Runs for so many milliseconds, within the cap and the rate.
    #[track_caller]
    pub(super) fn run(&mut self, millis: u64) {
        self.advance(millis);
        assert_eq!(self.referee.overshoot, None);
        assert_eq!(self.referee.too_fast, None);
    }

    /// Likewise, but leaves a breach of either with the referee.
    pub(super) fn advance(&mut self, millis: u64) {
        let end = self.agenda.now + ms(millis);
        let due = |replica: &Replica| {
            (replica.engine.as_ref()).map(|_| replica.wakes_at.max(replica.frozen_until))
        };
        for _ in 0..10_000 + millis * 20 {
            while let Some(event) = self.agenda.pop_due() {
                self.handle(event);
            }
            for index in 0..self.replicas.len() {
                if due(&self.replicas[index]).is_some_and(|at| at <= self.agenda.now) {
                    self.step(index);
                }
            }
            let wakes = self.replicas.iter().filter_map(due);
            let next = wakes.chain(self.agenda.next_due()).min().unwrap();
            self.agenda.now = next.min(end);
            if next > end {
                return;
            }
        }
        panic!("time has all but stopped at {:?}", self.agenda.now);
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Tell(index, news) => self.tell(index, news),
            Event::Append(index) => {
                let link = &mut self.replicas[index].link;
                if self.agenda.now < link.no_appends_until {
                    self.agenda.at(link.no_appends_until, event);
                } else if let Some(claim) = link.outbox.pop_front() {
                    self.append(claim);
                }
            }
            Event::SessionEnds(index) => {
                self.stages[self.replicas[index].stage].expel(index, &mut self.agenda);
            }
            Event::Finish(index, batch, answer) => self.finish_work(index, batch, answer),
            Event::Complete(id) => {
                self.referee.completed(id);
                for index in self.running() {
                    if self.replicas[index].stage == id.0 {
                        self.agenda.tell(index, News::Completed(id));
                    }
                }
            }
            Event::Arrivals => self.arrive(),
        }
    }

    fn arrive(&mut self) {
        let millis = self.millis();
        for stage in 0..self.stages.len() {
            let logs = self.stages[stage].logs.iter();
            for (id, rate) in logs
                .map(|(&id, log)| (id, log.arrivals))
                .collect::<Vec<_>>()
            {
                let count = (millis + ARRIVALS_EVERY_MILLIS) * rate / 1000 - millis * rate / 1000;
                if count > 0 {
                    self.produce(stage, id, count as usize);
                }
            }
        }
        self.agenda
            .after(ms(ARRIVALS_EVERY_MILLIS), Event::Arrivals);
    }
}
