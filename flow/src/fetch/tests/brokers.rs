//! Brokers that answer as Apache Kafka does, in sizes alone.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use crate::fetch::protocol::{
    BrokerId, Epoch, EpochEnd, Fetch, Fetched, Layout, Leader, Next, Part, RecordBatches, Reply,
    Request, Target, Wanted,
};
use crate::record::{Body, PartitionId, Record, TopicId};

pub(super) const RECORD_BYTES: u32 = 1000;

pub(super) fn p(partition: i32) -> PartitionId {
    let topic = TopicId::new(0);
    PartitionId { topic, partition }
}

#[derive(Clone, Copy)]
struct Batch {
    epoch: Epoch,
    start: i64,
    end: i64,
}

impl Batch {
    fn bytes(self) -> u32 {
        (self.end - self.start) as u32 * RECORD_BYTES
    }
}

/// It counts its memory in `memory` for as long as it lives.
pub(super) struct Batches {
    partition: i32,
    left: VecDeque<Batch>,
    epochs: Vec<(Option<Epoch>, i64)>,
    bytes: u64,
    largest: u32,
    open_bytes: u64,
    is_open: bool,
    damaged_at: Option<i64>,
    memory: Rc<Cell<u64>>,
}

impl Batches {
    fn set_open(&mut self, is_open: bool) {
        self.memory.update(|bytes| bytes - self.open_bytes());
        self.is_open = is_open;
        self.memory.update(|bytes| bytes + self.open_bytes());
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.memory
            .update(|bytes| bytes - self.bytes - self.open_bytes());
    }
}

impl RecordBatches for Batches {
    type Error = i64;

    fn epochs(&self) -> &[(Option<Epoch>, i64)] {
        &self.epochs
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn largest(&self) -> u32 {
        self.largest
    }

    fn next(&mut self, from: i64, may_open: bool) -> Result<Next, i64> {
        while self.left.pop_front_if(|batch| batch.end <= from).is_some() {
            self.set_open(false);
        }
        let Some(&Batch { start, .. }) = self.left.front() else {
            return Ok(Next::End);
        };
        if self.damaged_at == Some(start) {
            return Err(start);
        }
        if !self.is_open && !may_open && self.open_bytes > 0 {
            return Ok(Next::Closed);
        }
        self.set_open(true);
        let body = Body::new(None, Some(&[0; RECORD_BYTES as usize]), []);
        Ok(Next::Record(Record::new(
            self.partition,
            from.max(start),
            None,
            body,
        )))
    }

    fn open_bytes(&self) -> u64 {
        if self.is_open { self.open_bytes } else { 0 }
    }

    fn close(&mut self) {
        self.set_open(false);
    }
}

#[derive(Default)]
struct Log {
    batches: Vec<Batch>,
    leader: BrokerId,
    epoch: Epoch,
    nearest: Option<BrokerId>,
}

impl Log {
    fn end(&self) -> i64 {
        self.batches.last().map_or(0, |batch| batch.end)
    }

    fn serves(&self, broker: BrokerId, target: Target) -> bool {
        target.epoch == Some(self.epoch) && (broker == self.leader || Some(broker) == self.nearest)
    }
}

/// Each partition of a session, with the end that it was last told.
type Session = BTreeMap<PartitionId, (Wanted, Option<i64>)>;

#[derive(Default)]
pub(super) struct Brokers {
    logs: Vec<Log>,
    /// Each with its next epoch.
    sessions: BTreeMap<BrokerId, (i32, Session)>,
    pub(super) has_sessions: bool,
    /// What it takes to decompress a batch.
    pub(super) open_bytes: u64,
    /// A partition, and the first offset of its batch that cannot be read.
    pub(super) damaged: Option<(i32, i64)>,
    pub(super) failure_rate: f64,
    pub(super) requests: u64,
    pub(super) partitions_listed: usize,
    pub(super) bytes_sent: u64,
    pub(super) memory: Rc<Cell<u64>>,
}

impl Brokers {
    pub(super) fn new(partitions: i32, brokers: i32) -> Self {
        let log = |partition| Log {
            leader: partition % brokers,
            ..Log::default()
        };
        Self {
            logs: (0..partitions).map(log).collect(),
            has_sessions: true,
            ..Self::default()
        }
    }

    pub(super) fn ends(&self) -> impl Iterator<Item = (PartitionId, i64)> {
        (0..).map(p).zip(self.logs.iter().map(Log::end))
    }

    pub(super) fn largest_batch(&self) -> u32 {
        let batches = self.logs.iter().flat_map(|log| &log.batches);
        batches.map(|batch| batch.bytes()).max().unwrap_or(0)
    }

    pub(super) fn append(&mut self, partition: i32, records: u32) {
        let log = &mut self.logs[partition as usize];
        let (epoch, start) = (log.epoch, log.end());
        let end = start + i64::from(records);
        log.batches.push(Batch { epoch, start, end });
    }

    /// Elects a leader that has only the batches up to `end`.
    pub(super) fn elect(&mut self, partition: i32, leader: BrokerId, end: i64) {
        let log = &mut self.logs[partition as usize];
        log.batches.retain(|batch| batch.end <= end);
        log.leader = leader;
        log.epoch += 1;
    }

    pub(super) fn redirect(&mut self, partition: i32, follower: BrokerId) {
        self.logs[partition as usize].nearest = Some(follower);
    }

    pub(super) fn forget_sessions(&mut self) {
        self.sessions.clear();
    }

    pub(super) fn layout(&self) -> Layout {
        let leader = |log: &Log| Leader {
            broker: log.leader,
            epoch: Some(log.epoch),
        };
        Layout {
            topic: TopicId::new(0),
            uuid: Some(1),
            leaders: (0..).zip(self.logs.iter().map(leader)).collect(),
        }
    }

    /// Takes a request in.
    pub(super) fn receive(&mut self, broker: BrokerId, request: &Request) {
        self.requests += 1;
        let Request::Fetch(fetch) = request else {
            return;
        };
        self.partitions_listed += fetch.wanted.len();
        let Some((id, epoch)) = fetch.session else {
            return;
        };
        if id == 0 {
            self.sessions.insert(broker, (0, Session::new()));
        }
        if let Some((expected, session)) = self.sessions.get_mut(&broker) {
            assert_eq!(epoch, *expected, "a session's epochs count up from 0");
            *expected += 1;
            for id in &fetch.forgotten {
                assert!(session.remove(id).is_some(), "{id:?} is not in the session");
            }
            for &wanted in &fetch.wanted {
                session.entry(wanted.target.id).or_insert((wanted, None)).0 = wanted;
            }
        }
    }

    /// Its reply, unless it `may_wait` and has nothing to tell.
    pub(super) fn reply(
        &mut self,
        broker: BrokerId,
        request: &Request,
        may_wait: bool,
    ) -> Option<Reply<Batches>> {
        let served = |target: Target| {
            let log = &self.logs[target.id.partition as usize];
            Some(log).filter(|log| log.leader == broker && log.serves(broker, target))
        };
        let end_of = |log: &Log, epoch| {
            let last = log.batches.iter().rfind(|batch| batch.epoch <= epoch);
            last.map_or(EpochEnd::At(epoch, 0), |last| {
                EpochEnd::At(last.epoch, last.end)
            })
        };
        match request {
            Request::LogStarts(targets) => {
                let start = |&target: &Target| (target.id, served(target).map(|_| 0));
                Some(Reply::LogStarts(targets.iter().map(start).collect()))
            }
            Request::EpochEnds(targets) => {
                let end = |&(target, epoch): &(Target, _)| {
                    (target.id, served(target).map(|log| end_of(log, epoch)))
                };
                Some(Reply::EpochEnds(targets.iter().map(end).collect()))
            }
            Request::Fetch(fetch) => self.fetch(broker, fetch, may_wait),
        }
    }

    fn fetch(&mut self, broker: BrokerId, fetch: &Fetch, may_wait: bool) -> Option<Reply<Batches>> {
        let asked: Vec<_> = match (fetch.session, self.sessions.get(&broker)) {
            (None, _) => fetch.wanted.iter().map(|&wanted| (wanted, None)).collect(),
            (Some(_), Some((_, session))) => session.values().copied().collect(),
            (Some(_), None) => return Some(Reply::SessionLost),
        };
        let log = |wanted: &Wanted| &self.logs[wanted.target.id.partition as usize];
        let is_quiet = |wanted: &Wanted| {
            let is_nearest = log(wanted).nearest.is_none_or(|nearest| nearest == broker);
            log(wanted).serves(broker, wanted.target)
                && is_nearest
                && wanted.offset == log(wanted).end()
        };
        if may_wait && asked.iter().all(|(wanted, _)| is_quiet(wanted)) {
            return None;
        }
        let news: Vec<_> = (asked.into_iter())
            .filter(|(wanted, told)| !is_quiet(wanted) || *told != Some(wanted.offset))
            .collect();
        let (mut parts, mut room) = (Vec::new(), fetch.max_bytes);
        for (wanted, _) in news {
            let is_first = room == fetch.max_bytes;
            let (fetched, bytes) = self.read(broker, wanted, wanted.max_bytes.min(room), is_first);
            room = room.saturating_sub(bytes);
            self.bytes_sent += u64::from(bytes);
            let id = wanted.target.id;
            if let (Some(_), Some((_, session))) = (fetch.session, self.sessions.get_mut(&broker)) {
                session.insert(id, (wanted, Some(self.logs[id.partition as usize].end())));
            }
            parts.push((id, fetched));
        }
        let has_session = self.has_sessions && fetch.session.is_some();
        Some(Reply::Fetch(has_session.into(), parts))
    }

    /// With the bytes that are sent.
    fn read(
        &self,
        broker: BrokerId,
        wanted: Wanted,
        room: u32,
        is_first: bool,
    ) -> (Option<Fetched<Batches>>, u32) {
        let partition = wanted.target.id.partition;
        let log = &self.logs[partition as usize];
        if !log.serves(broker, wanted.target) {
            return (None, 0);
        }
        if let Some(nearest) = log.nearest.filter(|&nearest| nearest != broker) {
            return (Some(Fetched::Redirect(nearest)), 0);
        }
        if wanted.offset > log.end() {
            return (Some(Fetched::OutOfRange), 0);
        }
        let mut rest = &log.batches[log
            .batches
            .partition_point(|batch| batch.end <= wanted.offset)..];
        let (mut whole, mut bytes) = (VecDeque::new(), 0);
        while let [next, others @ ..] = rest
            && (bytes + next.bytes() <= room || (is_first && bytes == 0))
        {
            whole.push_back(*next);
            bytes += next.bytes();
            rest = others;
        }
        // A first batch that does not fit is left out, and a later one is cut off.
        let cut_off = rest
            .first()
            .filter(|_| bytes > 0)
            .map(|_| room.saturating_sub(bytes));
        self.memory.update(|memory| memory + u64::from(bytes));
        let batches = Batches {
            partition,
            epochs: whole
                .iter()
                .map(|batch| (Some(batch.epoch), batch.end))
                .collect(),
            largest: whole.iter().map(|batch| batch.bytes()).max().unwrap_or(0),
            left: whole,
            bytes: bytes.into(),
            open_bytes: self.open_bytes,
            is_open: false,
            damaged_at: self
                .damaged
                .filter(|&(of, _)| of == partition)
                .map(|(_, at)| at),
            memory: self.memory.clone(),
        };
        let part = Part {
            log: 0..log.end(),
            batches: Some(batches).filter(|_| bytes > 0),
            next_batch_bytes: cut_off.filter(|&sent| sent >= 12).map(|_| rest[0].bytes()),
        };
        (Some(Fetched::Log(part)), bytes + cut_off.unwrap_or(0))
    }
}
