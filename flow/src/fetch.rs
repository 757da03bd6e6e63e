//! Decides what to fetch, and gives the engine the records.
//!
//! A partition with a backlog is fetched only as fast as the engine reads it, into [`memory`] that
//! is bounded however many there are. One that has caught up waits in its broker's long poll, on
//! another connection ([`source`]). After an election the new leader's log is compared with what
//! was read ([`epochs`]).
//!
//! Like the engine, it has no I/O and no clock. A driver keeps one [`Fetcher`] beside its
//! [`Engine`], gives both the same partitions, and in each turn of its loop does this:
//!
//! 1. It passes on Kafka's replies, through the `handle_*` methods.
//! 2. It calls [`feed`](Fetcher::feed) before each poll of the engine.
//! 3. It carries out what [`poll_call`](Fetcher::poll_call) returns, until that is `None`.
//! 4. It waits for a reply, or for [`next_deadline`](Fetcher::next_deadline).
//!
//! It also calls [`tick`](Fetcher::tick) a few times a second. For tenants and long retries it does all
//! the same with a [`second`](Fetcher::second) one, but assigns that no partitions.

mod cursor;
mod epochs;
mod lookups;
mod memory;
mod partition;
mod pool;
mod prefetch;
mod protocol;
mod role;
mod session;
mod size;
mod source;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;

use self::lookups::Lookups;
use self::memory::Memory;
use self::partition::{Awaited, Circumstances, Partition};
use self::prefetch::Demand;
pub use self::protocol::{
    BrokerId, Call, Channel, Epoch, EpochEnd, Fetch, Fetched, Layout, Leader, Next, Part,
    RecordBatches, Reply, Request, Target, Wanted,
};
pub use self::role::Role;
use self::source::{Ask, Source};
use crate::backlog::Checkpoint;
use crate::engine::Engine;
use crate::record::{PartitionId, TopicId};
use crate::time::Time;

/// What is known of one of the stage's topics.
#[derive(Clone, Copy, Debug, Default)]
struct Topic {
    partitions: u32,
    uuid: Option<u128>,
    /// The size of a recent batch, as a guess for a partition that has shown none.
    typical_batch: u32,
}

/// The fetching of one replica. An outcome of `None` means that the call failed.
pub struct Fetcher<B: RecordBatches> {
    role: Role,
    partitions: HashMap<PartitionId, Partition<B>>,
    topics: HashMap<TopicId, Topic>,
    sources: BTreeMap<BrokerId, Source>,
    lookups: Lookups,
    memory: Memory,
    to_read: Vec<PartitionId>,
    truncations: VecDeque<(PartitionId, i64)>,
}

impl<B: RecordBatches> Fetcher<B> {
    /// One with no partitions. It takes up to one and a half times `buffer_bytes`, and asks where
    /// the topics are at least once a `metadata_interval`.
    pub fn new(buffer_bytes: u64, metadata_interval: Duration) -> Self {
        Self {
            role: Role::Lead,
            partitions: HashMap::default(),
            topics: HashMap::default(),
            sources: BTreeMap::new(),
            lookups: Lookups::new(metadata_interval),
            memory: Memory::new(buffer_bytes),
            to_read: Vec::new(),
            truncations: VecDeque::new(),
        }
    }

    /// One for the engine's second cursor, with a small part of that memory.
    pub fn second(buffer_bytes: u64, metadata_interval: Duration) -> Self {
        Self {
            role: Role::Second,
            ..Self::new(buffer_bytes / 8, metadata_interval)
        }
    }

    /// Which of the engine's cursors it feeds.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Takes on a partition, from a commit and its leader epoch, or else from the log's start.
    pub fn assign(&mut self, id: PartitionId, commit: Option<&Checkpoint>, epoch: Option<Epoch>) {
        let known = epoch.zip(commit.map(Checkpoint::end));
        let partition = Partition::new(id, self.role, commit.map(|commit| commit.offset), known);
        debug_assert!(!self.partitions.contains_key(&id), "{id:?} is assigned");
        self.partitions.insert(id, partition);
        let topic = self.topics.entry(id.topic).or_default();
        if topic.partitions == 0 {
            // It may have been made anew since it was last read, and the commits with it.
            topic.uuid = None;
        }
        topic.partitions += 1;
        self.memory.split_among(self.partitions.len());
        self.to_read.push(id);
    }

    /// Drops a partition, and all that was fetched of it.
    pub fn unassign(&mut self, id: PartitionId) {
        self.set_wait(id, Awaited::Nothing);
        if self.partitions.remove(&id).is_some() {
            let topic = self.topics.entry(id.topic).or_default();
            topic.partitions -= 1;
            if topic.partitions == 0 && id.topic.is_matched() {
                // A pattern's topics come and go without end.
                self.topics.remove(&id.topic);
            }
        }
        self.memory.split_among(self.partitions.len());
        self.memory.fetched_mut().set_loan(id, 0, Time::ZERO);
        self.memory.open_mut().set_loan(id, 0, Time::ZERO);
        self.memory.open_mut().set_waiting(id, false);
    }

    /// Gives the engine what it wants, of the partitions where that may have changed.
    pub fn feed(&mut self, engine: &mut Engine, now: Time) {
        let mut ids = std::mem::take(&mut self.to_read);
        self.role.take_partitions(engine, &mut ids);
        for id in ids.drain(..) {
            if self.role == Role::Second && !self.partitions.contains_key(&id) {
                self.take_on(id, engine, now);
            }
            self.read(id, false, engine, now);
            self.close_overdue(engine, now);
        }
        self.to_read = ids;
        self.close_overdue(engine, now);
        while let Some(id) = self.memory.open_mut().next_served() {
            self.read(id, true, engine, now);
            self.close_overdue(engine, now);
        }
    }

    /// Splits the memory by the engine's shares, and has every busy partition read once.
    pub fn tick(&mut self, engine: &mut Engine, now: Time) {
        if self.role == Role::Second {
            let ids = self.partitions.keys().copied();
            for id in Vec::from_iter(ids.filter(|&id| !engine.keeps_second_cursor(id))) {
                self.unassign(id);
            }
        }
        let first = self.to_read.len();
        for (&id, partition) in &mut self.partitions {
            if partition.cursor_mut().expire(now) || !partition.is_idle() {
                self.to_read.push(id);
            }
            partition.set_share(0.0);
        }
        let busy = &mut self.to_read[first..];
        busy.sort_unstable();
        let all: f64 = busy.iter().map(|&id| f64::from(engine.share(id))).sum();
        for id in busy {
            let Some(partition) = self.partitions.get_mut(id) else {
                continue;
            };
            partition.set_share(f64::from(engine.share(*id)) / all.max(1.0));
            if (partition.wait() == Awaited::Memory
                || partition.prefetch().demand() == Demand::Open)
                && let Some(engine) = self.role.if_lead(engine)
            {
                engine.postpone(*id, now);
            }
        }
    }

    /// The next thing to do.
    pub fn poll_call(&mut self, engine: &mut Engine, now: Time) -> Option<Call> {
        if let Some((id, offset)) = self.truncations.pop_front() {
            return Some(Call::Truncated(id, offset));
        }
        if self.partitions.is_empty() {
            return None;
        }
        if self.lookups.begin(now) {
            return Some(Call::Metadata);
        }
        self.lend(engine, now);
        self.sources.iter_mut().find_map(|(&broker, source)| {
            let poll = source
                .next_poll(|topic| engine.topic_table().is_gone(topic), now)
                .map(|poll| (Channel::Poll(broker), poll));
            let next = poll.or_else(|| Some((Channel::Backlog(broker), source.next_request(now)?)));
            next.map(|(channel, request)| Call::Broker(channel, request))
        })
    }

    /// When to feed and poll again if nothing happens, as of the poll that last returned `None`.
    pub fn next_deadline(&self) -> Option<Time> {
        let own = [
            self.lookups.next_deadline(),
            self.memory.fetched().next_deadline(),
            self.memory.open().next_deadline(),
            // What an eviction has freed, or parked, is seen to in the next turn.
            (!self.to_read.is_empty()).then_some(Time::ZERO),
        ];
        let sources = self.sources.values().map(Source::next_deadline);
        let earliest = own.into_iter().chain(sources).flatten().min();
        earliest.filter(|_| !self.partitions.is_empty())
    }

    /// Takes the outcome of [`Call::Metadata`]. Topics that the broker does not give are left out.
    pub fn handle_metadata(&mut self, layouts: Option<Vec<Layout>>, now: Time) {
        self.lookups.end(now);
        let all = BTreeSet::from_iter(self.partitions.keys().copied());
        for layout in layouts.into_iter().flatten() {
            let ids = Vec::from_iter(all.range(layout.topic.partitions()).copied());
            if ids.is_empty() {
                continue;
            }
            let topic = self.topics.entry(layout.topic).or_default();
            topic.uuid = topic.uuid.or(layout.uuid);
            let is_same = (topic.uuid.zip(layout.uuid)).map(|(before, now)| before == now);
            for id in ids {
                self.change(id, now, |partition| {
                    let cursor = partition.cursor_mut();
                    if is_same == Some(false) {
                        cursor.stop();
                        return Some(0);
                    }
                    let leader = *layout.leaders.get(&id.partition)?;
                    cursor.set_leader(leader, is_same.is_some());
                    None
                });
            }
        }
    }

    /// Takes the outcome of [`Call::Broker`].
    pub fn handle_reply(&mut self, channel: Channel, reply: Option<Reply<B>>, now: Time) {
        let has_records = self.note_batch_sizes(reply.as_ref());
        let source = self.sources.entry(channel.broker()).or_default();
        let mut asked: BTreeMap<_, _> = match (channel, &reply) {
            (Channel::Backlog(_), _) => source.end_request(has_records, now),
            (Channel::Poll(_), Some(Reply::Fetch(session, parts))) => {
                source.end_poll(*session, has_records, now);
                let asked = parts
                    .iter()
                    .filter_map(|&(id, _)| source.session().asked(id));
                asked
                    .map(|each| (each.target.id, Ask::News(each)))
                    .collect()
            }
            (Channel::Poll(_), _) => {
                source.end_poll(0, false, now);
                let asked = source.session().all_asked();
                asked
                    .map(|each| (each.target.id, Ask::News(each)))
                    .collect()
            }
        };
        let answers: Vec<_> = match reply {
            Some(Reply::Fetch(_, parts)) => answers(parts, Answer::Fetched),
            Some(Reply::LogStarts(starts)) => answers(starts, Answer::LogStart),
            Some(Reply::EpochEnds(ends)) => answers(ends, Answer::EpochEnd),
            Some(Reply::SessionLost) => Vec::new(),
            None => asked.keys().map(|&id| (id, Answer::Refusal)).collect(),
        };
        for (id, answer) in answers {
            if let Some(ask) = asked.remove(&id) {
                self.handle_answer(channel.broker(), ask, Some(answer), has_records, now);
            }
        }
        // A broker that throttles its client lists no partition.
        for ask in asked.into_values() {
            self.handle_answer(channel.broker(), ask, None, has_records, now);
        }
    }

    /// Where a partition's log starts and ends, if it is in a long poll that would tell of a change.
    pub fn watched_log(&self, id: PartitionId) -> Option<Range<i64>> {
        self.partitions.get(&id)?.watched_log()
    }

    /// The leader epoch to commit with a checkpoint. It covers all that the metadata speaks of.
    pub fn epoch_of(&self, id: PartitionId, checkpoint: &Checkpoint) -> Option<Epoch> {
        let partition = self.partitions.get(&id)?;
        partition.cursor().epochs().covering(checkpoint.end())
    }

    /// Kafka's id for the topic that is being read, or was last.
    pub fn topic_uuid(&self, topic: TopicId) -> Option<u128> {
        self.topics.get(&topic)?.uuid
    }

    /// The first partition that has a record batch which cannot be read, and why.
    pub fn fault(&self) -> Option<(PartitionId, &B::Error)> {
        let faults =
            (self.partitions.iter()).filter_map(|(&id, each)| Some((id, each.prefetch().fault()?)));
        faults.min_by_key(|&(id, _)| id)
    }

    /// Gives a partition a second cursor, if the engine has an offset for one.
    fn take_on(&mut self, id: PartitionId, engine: &mut Engine, now: Time) {
        let mut start = None;
        engine.reread(id, now, |seek| {
            start = seek;
            None
        });
        if let Some(offset) = start {
            self.assign(id, Some(&Checkpoint::from_commit(offset, b"")), None);
        }
    }

    /// Whether a reply has any records.
    fn note_batch_sizes(&mut self, reply: Option<&Reply<B>>) -> bool {
        let Some(Reply::Fetch(_, parts)) = reply else {
            return false;
        };
        let mut has_records = false;
        for (id, fetched) in parts {
            if let Some(Fetched::Log(Part {
                batches: Some(batches),
                ..
            })) = fetched
            {
                has_records = true;
                if let Some(topic) = self.topics.get_mut(&id.topic) {
                    topic.typical_batch = batches.largest();
                }
            }
        }
        has_records
    }

    fn handle_answer(
        &mut self,
        broker: BrokerId,
        ask: Ask,
        answer: Option<Answer<B>>,
        has_records: bool,
        now: Time,
    ) {
        let id = ask.target().id;
        let circumstances = Circumstances {
            has_records,
            typical_batch: self.typical_batch(id),
        };
        let is_awaited = (self.partitions.get(&id)).is_some_and(|each| each.awaits(broker, ask));
        if is_awaited && !matches!(ask, Ask::News(_)) {
            // So that it is asked anew, even for the same.
            self.set_wait(id, Awaited::Nothing);
            self.memory.fetched_mut().set_loan(id, 0, now);
        }
        self.change(id, now, |partition| match (ask, answer?) {
            (Ask::Backlog(wanted, _) | Ask::News(wanted), Answer::Fetched(fetched)) => {
                partition.handle_fetched(wanted, fetched, circumstances, now);
                None
            }
            _ if !is_awaited => None,
            (_, Answer::LogStart(start)) => (!partition.handle_log_start(start)).then_some(start),
            (_, Answer::EpochEnd(end)) => partition.cursor_mut().handle_epoch_end(end),
            (_, Answer::Refusal | Answer::Fetched(_)) => {
                partition.cursor_mut().doubt_leader();
                None
            }
        });
        self.to_read.push(id);
    }

    /// Changes a partition. `change` returns the offset at which it finds the log truncated, if it does.
    fn change(
        &mut self,
        id: PartitionId,
        now: Time,
        change: impl FnOnce(&mut Partition<B>) -> Option<i64>,
    ) {
        if let Some(offset) = self.partitions.get_mut(&id).and_then(change) {
            self.truncations.push_back((id, offset));
        }
        self.review(id, false, now);
    }

    fn read(&mut self, id: PartitionId, has_turn: bool, engine: &mut Engine, now: Time) {
        let Some(partition) = self.partitions.get_mut(&id) else {
            return;
        };
        let open = self.memory.open_mut();
        let may_open = has_turn || open.has_loan(id) || open.is_free() || partition.is_live();
        partition.read(engine, may_open, now);
        open.set_waiting(id, partition.prefetch().demand() == Demand::Open);
        self.review(id, false, now);
    }

    fn close_overdue(&mut self, engine: &mut Engine, now: Time) {
        while let Some(id) = self.memory.open().overdue(now) {
            if let Some(partition) = self.partitions.get_mut(&id) {
                partition.close(engine);
            }
            self.review(id, false, now);
        }
    }

    /// Lets those that wait for memory fetch, as far as there is any or it can be taken back.
    fn lend(&mut self, engine: &mut Engine, now: Time) {
        loop {
            if let Some(id) = self.memory.fetched().overdue(now) {
                self.set_wait(id, Awaited::Nothing);
                if let Some(partition) = self.partitions.get_mut(&id) {
                    partition.evict(engine);
                }
                self.memory.fetched_mut().set_loan(id, 0, now);
                self.review(id, false, now);
                self.to_read.push(id);
            } else if let Some(id) = self.memory.fetched_mut().next_served() {
                self.review(id, true, now);
            } else {
                return;
            }
        }
    }

    /// Brings a partition's loans, and what it waits for, up to date.
    fn review(&mut self, id: PartitionId, has_loan: bool, now: Time) {
        let Some(partition) = self.partitions.get(&id) else {
            return;
        };
        let wait = partition.next_wait(&self.memory, self.typical_batch(id), has_loan, now);
        if wait != partition.wait() {
            self.set_wait(id, wait);
        }
        let partition = &self.partitions[&id];
        let (excess, open) = (
            partition.excess(&self.memory),
            partition.prefetch().open_bytes(),
        );
        self.memory.fetched_mut().set_loan(id, excess, now);
        self.memory.open_mut().set_loan(id, open, now);
    }

    fn set_wait(&mut self, id: PartitionId, wait: Awaited) {
        let Some(partition) = self.partitions.get_mut(&id) else {
            return;
        };
        match partition.set_wait(wait) {
            Awaited::Leader => self.lookups.set_waiting(id, false),
            Awaited::Memory => self.memory.fetched_mut().set_waiting(id, false),
            Awaited::Broker(broker, ask) => self.sources.entry(broker).or_default().remove(ask),
            Awaited::Nothing => {}
        }
        match wait {
            Awaited::Leader => self.lookups.set_waiting(id, true),
            Awaited::Memory => self.memory.fetched_mut().set_waiting(id, true),
            Awaited::Broker(broker, ask) => self.sources.entry(broker).or_default().add(ask),
            Awaited::Nothing => {}
        }
    }

    fn typical_batch(&self, id: PartitionId) -> u32 {
        (self.topics.get(&id.topic)).map_or(0, |topic| topic.typical_batch)
    }
}

/// One partition's part of any reply.
enum Answer<B> {
    Fetched(Fetched<B>),
    LogStart(i64),
    EpochEnd(EpochEnd),
    Refusal,
}

fn answers<T, B>(
    parts: Vec<(PartitionId, Option<T>)>,
    answer: fn(T) -> Answer<B>,
) -> Vec<(PartitionId, Answer<B>)> {
    let each = |(id, part): (_, Option<T>)| (id, part.map_or(Answer::Refusal, answer));
    parts.into_iter().map(each).collect()
}
