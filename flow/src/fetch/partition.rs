//! One partition, from its log to the engine.

use std::ops::Range;

use super::cursor::{Cursor, Need};
use super::memory::Memory;
use super::prefetch::{Demand, Prefetch};
use super::protocol::{BrokerId, Epoch, Fetched, Part, RecordBatches, Wanted};
use super::role::Role;
use super::source::Ask;
use crate::engine::Engine;
use crate::record::PartitionId;
use crate::time::Time;

/// What a partition waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Awaited {
    Leader,
    /// A loan, to fetch into.
    Memory,
    Broker(BrokerId, Ask),
    /// At most for the engine to read what it has.
    Nothing,
}

/// What a reply says beyond one partition's part.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    /// Whether any partition got records. If none did, none was crowded out.
    pub(super) has_records: bool,
    /// The size of a recent batch of the topic.
    pub(super) typical_batch: u32,
}

pub(super) struct Partition<B: RecordBatches> {
    id: PartitionId,
    role: Role,
    cursor: Cursor,
    prefetch: Prefetch<B>,
    wait: Awaited,
    /// Its fraction of all shares.
    share: f64,
    /// Whether its last fetch was too small for a batch.
    was_crowded_out: bool,
    /// Whether it has had to give up an open batch since it last had nothing.
    was_closed: bool,
    /// The position at which the engine was last told that the log ends.
    told_end: Option<i64>,
}

impl<B: RecordBatches> Partition<B> {
    /// Of a commit, `known` is the epoch and the last offset that it speaks of.
    pub(super) fn new(
        id: PartitionId,
        role: Role,
        start: Option<i64>,
        known: Option<(Epoch, i64)>,
    ) -> Self {
        Self {
            id,
            role,
            cursor: Cursor::new(id, start, known),
            prefetch: Prefetch::new(start),
            wait: Awaited::Nothing,
            share: 0.0,
            was_crowded_out: false,
            was_closed: false,
            told_end: None,
        }
    }

    pub(super) fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    pub(super) fn cursor_mut(&mut self) -> &mut Cursor {
        &mut self.cursor
    }

    pub(super) fn prefetch(&self) -> &Prefetch<B> {
        &self.prefetch
    }

    pub(super) fn wait(&self) -> Awaited {
        self.wait
    }

    /// Returns what it waited for before.
    pub(super) fn set_wait(&mut self, wait: Awaited) -> Awaited {
        std::mem::replace(&mut self.wait, wait)
    }

    /// Whether this is what it waits for, or a request that was made of that.
    pub(super) fn awaits(&self, broker: BrokerId, ask: Ask) -> bool {
        match (self.wait, ask) {
            (Awaited::Broker(own, Ask::Backlog(wanted, _)), Ask::Backlog(asked, _)) => {
                (own, wanted) == (broker, asked)
            }
            _ => self.wait == Awaited::Broker(broker, ask),
        }
    }

    pub(super) fn set_share(&mut self, share: f64) {
        self.share = share;
    }

    /// Whether it has read all that there is, and is in the long poll.
    pub(super) fn is_idle(&self) -> bool {
        matches!(self.wait, Awaited::Broker(_, Ask::News(_))) && self.prefetch.is_empty()
    }

    /// Its log, if any change of that would have been heard of.
    pub(super) fn watched_log(&self) -> Option<Range<i64>> {
        let is_polled = matches!(self.wait, Awaited::Broker(_, Ask::News(_)));
        self.cursor.leaders_log().filter(|_| is_polled)
    }

    /// What it should wait for now. With `has_loan` it may go beyond its own part.
    pub(super) fn next_wait(
        &self,
        memory: &Memory,
        typical_batch: u32,
        has_loan: bool,
        now: Time,
    ) -> Awaited {
        let (cursor, held) = (&self.cursor, self.prefetch.bytes());
        match cursor.need() {
            _ if self.prefetch.is_paused(now) => Awaited::Nothing,
            Need::Leader => Awaited::Leader,
            // What it has comes before the gap.
            Need::LogStart(broker) if held == 0 => {
                Awaited::Broker(broker, Ask::LogStart(cursor.target()))
            }
            Need::EpochEnd(broker) => {
                let epoch = cursor.epochs().last().unwrap_or(0);
                Awaited::Broker(broker, Ask::EpochEnd(cursor.target(), epoch))
            }
            Need::News(broker) if held <= memory.news_bytes().into() => {
                Awaited::Broker(broker, Ask::News(cursor.wanted(memory.news_bytes())))
            }
            Need::Backlog(broker) => {
                if let Awaited::Broker(asked_of, Ask::Backlog(wanted, _)) = self.wait
                    && asked_of == broker
                    && cursor.awaits(&wanted)
                {
                    return self.wait;
                }
                // Half, so that it can fetch one while the engine reads the other.
                let own_part = memory.own_part(self.share);
                let bytes = self.prefetch.size().bytes(own_part / 2, typical_batch);
                let fits = held + u64::from(bytes) <= own_part && held < 2 * u64::from(bytes);
                let is_wanted = self.prefetch.demand() == Demand::Fetch && held == 0;
                if fits || (is_wanted && has_loan) {
                    let ask = Ask::Backlog(cursor.wanted(bytes), self.was_crowded_out);
                    Awaited::Broker(broker, ask)
                } else if is_wanted {
                    Awaited::Memory
                } else {
                    Awaited::Nothing
                }
            }
            Need::LogStart(_) | Need::News(_) | Need::Nothing => Awaited::Nothing,
        }
    }

    /// What it has, or is about to get, beyond its own part.
    pub(super) fn excess(&self, memory: &Memory) -> u64 {
        let coming = match self.wait {
            Awaited::Broker(_, Ask::Backlog(wanted, _)) => wanted.max_bytes.into(),
            _ => 0,
        };
        (self.prefetch.bytes() + coming).saturating_sub(memory.own_part(self.share))
    }

    /// Takes in the reply to `wanted`, unless it has moved on since.
    pub(super) fn handle_fetched(
        &mut self,
        wanted: Wanted,
        fetched: Fetched<B>,
        circumstances: Circumstances,
        now: Time,
    ) {
        if !self.cursor.awaits(&wanted) {
            return;
        }
        match fetched {
            Fetched::OutOfRange => self.cursor.handle_out_of_range(),
            Fetched::Redirect(follower) => self.cursor.follow(follower, now),
            Fetched::Log(part) => self.handle_part(wanted, part, circumstances, now),
        }
    }

    /// Returns false if its offset lies beyond the log's end.
    pub(super) fn handle_log_start(&mut self, start: i64) -> bool {
        let is_ahead = self.cursor.handle_log_start(start);
        if is_ahead {
            self.prefetch.seek(start);
        }
        is_ahead
    }

    /// Whether it may open a batch without standing in line: a new record should not wait.
    pub(super) fn is_live(&self) -> bool {
        self.cursor.is_at_end() && !self.was_closed
    }

    /// Gives the engine what it wants.
    pub(super) fn read(&mut self, engine: &mut Engine, may_open: bool, now: Time) {
        self.prefetch.begin_read();
        self.role.read(engine, self.id, now, |seek| {
            if let Some(offset) = seek {
                self.prefetch.seek(offset);
                self.cursor.seek(offset);
                self.told_end = None;
            }
            self.prefetch.next(may_open, now)
        });
        let (Demand::Fetch, Some(position)) = (self.prefetch.demand(), self.prefetch.position())
        else {
            return;
        };
        self.was_closed = false;
        if self.prefetch.is_paused(now) {
            self.cursor.seek(position);
        }
        // Transaction markers and compaction leave offsets that have no record.
        self.role.tell_position(engine, self.id, position, now);
        if self.cursor.is_at_end()
            && self.told_end.replace(position) != Some(position)
            && let Some(engine) = self.role.if_lead(engine)
        {
            engine.handle_end_of_log(self.id, now);
        }
    }

    /// Gives up its open batch.
    pub(super) fn close(&mut self, engine: &mut Engine) {
        self.prefetch.close();
        self.was_closed = true;
        self.tell_dropped(engine);
    }

    /// Gives up all that it has fetched.
    pub(super) fn evict(&mut self, engine: &mut Engine) {
        if let Some(position) = self
            .prefetch
            .position()
            .filter(|_| !self.prefetch.is_empty())
        {
            self.prefetch.clear();
            self.cursor.seek(position);
            self.tell_dropped(engine);
        }
    }

    fn tell_dropped(&self, engine: &mut Engine) {
        if let Some(engine) = self.role.if_lead(engine) {
            engine.handle_prefetch_dropped(self.id);
        }
    }

    fn handle_part(&mut self, wanted: Wanted, part: Part<B>, reply: Circumstances, now: Time) {
        let goes_on = |batches: &B| batches.epochs().iter().any(|&(_, end)| end > wanted.offset);
        let Some(batches) = part.batches.filter(goes_on) else {
            let has_more = wanted.offset < part.log.end;
            let size = self.prefetch.size_mut();
            self.was_crowded_out =
                has_more && (reply.has_records || part.next_batch_bytes.is_some());
            match part.next_batch_bytes {
                Some(_) => size.note_batches(part.next_batch_bytes, 0),
                None if self.was_crowded_out => {
                    size.note_too_small(wanted.max_bytes, reply.typical_batch);
                }
                None => {}
            }
            return self
                .cursor
                .handle_part(part.log, &[], !self.was_crowded_out);
        };
        self.was_crowded_out = false;
        self.cursor.handle_part(part.log, batches.epochs(), false);
        (self.prefetch.size_mut()).note_batches(part.next_batch_bytes, batches.largest());
        self.prefetch.push(batches, !self.cursor.is_at_end(), now);
    }
}
