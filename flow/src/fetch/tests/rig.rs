//! Drives a fetcher and an engine as the sidecar does. It checks order and memory all the while.

use std::collections::BTreeMap;
use std::time::Duration;

use weir_policy::internal::status::FlowStatus;
use weir_policy::internal::{Pipeline, plan};

use super::brokers::{Batches, Brokers, p};
use crate::backlog::Checkpoint;
use crate::engine::Engine;
use crate::fetch::Fetcher;
use crate::fetch::protocol::{Call, Channel, Epoch, Reply, Request};
use crate::protocol::{Action, Answer};
use crate::record::PartitionId;
use crate::time::Time;

pub(super) const BUFFER: u64 = 1 << 20;
const ROUND_TRIP: Duration = Duration::from_millis(2);
const TICK: Duration = Duration::from_millis(200);

pub(super) struct Rig {
    pub(super) fetcher: Fetcher<Batches>,
    pub(super) brokers: Brokers,
    pub(super) truncations: Vec<(PartitionId, i64)>,
    engine: Engine,
    /// Each with when it was sent.
    out: BTreeMap<Channel, (Request, Time)>,
    /// What each partition must deliver next.
    next: BTreeMap<PartitionId, i64>,
    delivered: u64,
    ticks: u32,
    seed: u64,
    random: fastrand::Rng,
    now: Time,
}

impl Rig {
    pub(super) fn new(brokers: Brokers, rate: Option<u32>, seed: u64) -> Self {
        let mut rig = Self::unassigned(brokers, rate, seed);
        for (id, _) in Vec::from_iter(rig.brokers.ends()) {
            rig.engine.assign(id, None, rig.now);
            rig.fetcher.assign(id, None, None);
        }
        rig
    }

    /// One that has partition 0, from a commit.
    pub(super) fn resuming(brokers: Brokers, commit: &Checkpoint, epoch: Option<Epoch>) -> Self {
        let mut rig = Self::unassigned(brokers, None, 0);
        rig.engine.assign(p(0), Some(commit.clone()), rig.now);
        rig.fetcher.assign(p(0), Some(commit), epoch);
        rig.next.insert(p(0), commit.offset);
        rig
    }

    fn unassigned(brokers: Brokers, rate: Option<u32>, seed: u64) -> Self {
        let rate = rate.map_or(String::new(), |max| format!("rate: {{max: {max}}},"));
        let manifest = format!(
            "{{apiVersion: weir.dev/v1alpha1, kind: Pipeline, metadata: {{name: p}}, spec: {{
               kafka: {{bootstrapServers: 'kafka:9092'}},
               stages: [{{name: s, consumerGroup: g, deliver: {{http: {{port: 8080}}}}, {rate}
                          flowControl: {{scope: Pod, maxInFlight: 1000}},
                          queues: [{{topic: t, batch: {{size: 10, maxBytes: 64Ki, timeout: 1ms}}}}]}}]}}}}"
        );
        let planned = Pipeline::from_yaml(&manifest).and_then(|pipeline| plan(&pipeline));
        let mut planned = planned.unwrap_or_else(|problems| panic!("{problems}"));
        Self {
            fetcher: Fetcher::new(BUFFER, Duration::from_secs(10)),
            engine: Engine::new(planned.stages.remove(0).plan, 1, BUFFER, Time::ZERO),
            brokers,
            truncations: Vec::new(),
            out: BTreeMap::new(),
            next: BTreeMap::new(),
            delivered: 0,
            ticks: 0,
            seed,
            random: fastrand::Rng::with_seed(seed),
            now: Time::ZERO,
        }
    }

    pub(super) fn delivered(&self) -> u64 {
        self.delivered
    }

    pub(super) fn next_offset(&self, partition: i32) -> i64 {
        self.next.get(&p(partition)).copied().unwrap_or(0)
    }

    pub(super) fn status(&self) -> FlowStatus {
        self.engine.status(self.now)
    }

    pub(super) fn run_until_drained(&mut self) {
        let limit = self.now + Duration::from_mins(10);
        while (self.brokers.ends()).any(|(id, end)| self.next_offset(id.partition) < end) {
            assert!(
                self.now < limit,
                "seed {}: it is stuck at {:?}",
                self.seed,
                self.status()
            );
            self.run(TICK);
        }
    }

    /// Lets time pass, and takes a turn only when something has happened or is due.
    pub(super) fn run(&mut self, span: Duration) {
        let end = self.now + span;
        for _ in 0..1_000_000 {
            self.answer_due();
            self.turn();
            let replies = self.out.values().map(|(request, sent)| match request {
                Request::Fetch(fetch) if self.now >= *sent + ROUND_TRIP => {
                    *sent + ROUND_TRIP + fetch.max_wait
                }
                _ => *sent + ROUND_TRIP,
            });
            let own = [self.fetcher.next_deadline(), self.engine.next_deadline()];
            let next = replies
                .chain(own.into_iter().flatten())
                .fold(self.next_tick(), Time::min);
            self.now = self.now.max(next.min(end));
            if next > end {
                return;
            }
        }
        panic!("seed {}: it spins at {:?}", self.seed, self.now);
    }

    fn next_tick(&self) -> Time {
        Time::ZERO + TICK * self.ticks
    }

    fn answer_due(&mut self) {
        for (channel, (request, sent)) in std::mem::take(&mut self.out) {
            let waited = self.now.since(sent);
            let may_wait =
                matches!(&request, Request::Fetch(fetch) if waited < ROUND_TRIP + fetch.max_wait);
            let reply = (waited >= ROUND_TRIP)
                .then(|| self.brokers.reply(channel.broker(), &request, may_wait));
            let Some(reply) = reply.flatten() else {
                self.out.insert(channel, (request, sent));
                continue;
            };
            let reply = match (reply, channel) {
                (reply, _) if self.random.f64() >= self.brokers.failure_rate => Some(reply),
                // As a broker that throttles its client.
                (Reply::Fetch(session, _), Channel::Backlog(_)) if self.random.bool() => {
                    Some(Reply::Fetch(session, Vec::new()))
                }
                _ => None,
            };
            self.fetcher.handle_reply(channel, reply, self.now);
            self.turn();
        }
    }

    fn turn(&mut self) {
        let now = self.now;
        if self.next_tick() <= now {
            if self.ticks.is_multiple_of(5) {
                let logs = self.brokers.ends().map(|(id, end)| (id, 0..end));
                self.engine.handle_logs(logs.collect(), now, now);
            }
            self.ticks += 1;
            self.fetcher.tick(&mut self.engine, now);
        }
        loop {
            self.fetcher.feed(&mut self.engine, now);
            let batch = match self.engine.poll_action(now) {
                Some(Action::Deliver(batch)) => batch,
                Some(other) => panic!("seed {}: nothing calls for {other:?}", self.seed),
                None => break,
            };
            for (record, _) in &batch.records {
                let next = self.next.entry(p(record.partition())).or_default();
                assert_eq!(record.offset(), *next, "seed {}", self.seed);
                *next += 1;
                self.delivered += 1;
            }
            self.engine.handle_answer(batch.id, Answer::Done, now);
        }
        while let Some(call) = self.fetcher.poll_call(&mut self.engine, now) {
            match call {
                Call::Metadata => self
                    .fetcher
                    .handle_metadata(Some(vec![self.brokers.layout()]), now),
                Call::Truncated(id, offset) => self.truncations.push((id, offset)),
                Call::Broker(channel, request) => {
                    self.brokers.receive(channel.broker(), &request);
                    assert!(
                        self.out.insert(channel, (request, now)).is_none(),
                        "one at a time"
                    );
                }
            }
        }
        self.check_memory();
    }

    /// Each of the two pools may be a quarter over, and one batch more.
    fn check_memory(&self) {
        let (taken, within) = (self.brokers.memory.get(), BUFFER * 13 / 8);
        if taken > within {
            let batch = u64::from(self.brokers.largest_batch()) + self.brokers.open_bytes;
            assert!(
                taken <= within + batch,
                "seed {}: it takes {taken} bytes",
                self.seed
            );
        }
    }
}
