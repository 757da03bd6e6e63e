//! One group of one partition. A name may be used again after its trigger, and each use is a round.

use std::collections::{BTreeSet, VecDeque};
use std::io;

use weir_policy::internal::{HoldPlan, OnExpire};

use crate::backlog::parking::{Load, Spill, Stream};
use crate::record::{Record, ReleasedBy};
use crate::wall_clock::later_by;

/// How much of a name is kept for the status and the log.
const LABEL_BYTES: usize = 64;

/// Why a round ended, and what becomes of it. A trigger emits.
pub(super) type End = (ReleasedBy, OnExpire);

/// Sums over a partition's groups.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    /// Rounds of any group, open or not.
    pub(super) rounds: u32,
    /// Rounds with records that are not on disk.
    pub(super) unstored: u32,
    /// Records of open rounds.
    pub(crate) held: u64,
    /// Records of ended rounds that are still here, which only the stage's limits keep from the app.
    pub(crate) released: u64,
    /// Those of them that wait for an earlier round of their group.
    pub(super) queued: u64,
    /// The memory of records that were read again and found no room on disk.
    pub(super) reread_bytes: u64,
}

/// Where a group belongs in its partition's indexes, if it is in each.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Places {
    /// Its first unsettled offset.
    pub(super) unsettled: Option<i64>,
    /// The offset at which it was released, while it has a batch to give.
    pub(super) ready: Option<i64>,
    /// The first offset that it wants read again.
    pub(super) missing: Option<i64>,
}

#[derive(Debug)]
pub(super) struct Round {
    /// The offsets of its first and last record.
    first: i64,
    last: i64,
    /// Their times, in milliseconds since the Unix epoch.
    first_at: i64,
    last_at: i64,
    /// While it is open, when its expiry is looked at next.
    due_at: i64,
    /// Its records that have not been handed on, wherever they are.
    waiting: u64,
    /// The first of those, on disk.
    stream: Stream,
    /// From this offset on, only Kafka has its records.
    missing_from: Option<i64>,
    end: Option<End>,
}

impl Round {
    pub(super) fn records(&self) -> u64 {
        self.waiting
    }

    pub(super) fn first_at(&self) -> i64 {
        self.first_at
    }

    pub(super) fn due_at(&self) -> i64 {
        self.due_at
    }

    pub(super) fn set_due_at(&mut self, at: i64) {
        self.due_at = at;
    }

    /// When it expires unless it gets more records, and why.
    pub(super) fn expiry(&self, plan: &HoldPlan) -> (i64, ReleasedBy) {
        let too_old = later_by(self.first_at, plan.max_age);
        match plan.idle_timeout.map(|idle| later_by(self.last_at, idle)) {
            Some(idle) if idle <= too_old => (idle, ReleasedBy::IdleTimeout),
            _ => (too_old, ReleasedBy::MaxAge),
        }
    }

    pub(super) fn add(&mut self, record: &Record, at: i64, counts: &mut Counts, spill: &mut Spill) {
        self.last = record.offset();
        self.last_at = self.last_at.max(at);
        self.waiting += 1;
        counts.held += 1;
        if self.missing_from.is_none() && !spill.push(&mut self.stream, record) {
            self.missing_from = Some(record.offset());
            counts.unstored += 1;
        }
    }

    /// Notes that it wants nothing more from Kafka.
    fn clear_missing(&mut self, counts: &mut Counts) {
        if self.missing_from.take().is_some() {
            counts.unstored -= 1;
        }
    }

    /// How many of its waiting records go before the trigger, if it has one.
    fn before_trigger(&self) -> u64 {
        match self.end {
            Some((ReleasedBy::Trigger, _)) => self.waiting.saturating_sub(1),
            _ => self.waiting,
        }
    }
}

/// Only the first round flows, and only the last can be open.
#[derive(Debug)]
pub(super) struct Rounds {
    label: Box<str>,
    rounds: VecDeque<Round>,
    /// The first round's offsets that were handed on and are not settled.
    out: BTreeSet<i64>,
    /// Its waiting records are at or after this offset.
    handed_to: i64,
    /// Its records that were read again and found no room on disk. They follow those that did.
    reread: VecDeque<Record>,
    /// Whether its missing records are being read again now.
    is_rereading: bool,
}

impl Rounds {
    pub(super) fn new(name: &[u8], offset: i64) -> Self {
        Self {
            label: String::from_utf8_lossy(&name[..name.len().min(LABEL_BYTES)]).into(),
            rounds: VecDeque::with_capacity(1),
            out: BTreeSet::new(),
            handed_to: offset,
            reread: VecDeque::new(),
            is_rereading: false,
        }
    }

    pub(super) fn close(self, spill: &mut Spill) {
        for round in self.rounds {
            spill.discard(round.stream);
        }
    }

    pub(super) fn label(&self) -> &str {
        &self.label
    }

    /// The offset of its newest record, unless no round is left.
    pub(super) fn last_offset(&self) -> Option<i64> {
        self.rounds.back().map(|round| round.last)
    }

    /// The time of its oldest round's first record.
    pub(super) fn first_at(&self) -> Option<i64> {
        self.rounds.front().map(Round::first_at)
    }

    pub(super) fn open(&self) -> Option<&Round> {
        self.rounds.back().filter(|round| round.end.is_none())
    }

    pub(super) fn open_mut(&mut self) -> Option<&mut Round> {
        self.rounds.back_mut().filter(|round| round.end.is_none())
    }

    /// Opens a round for the record at this offset and time.
    pub(super) fn begin(&mut self, offset: i64, at: i64, counts: &mut Counts) {
        debug_assert!(self.open().is_none());
        counts.rounds += 1;
        self.rounds.push_back(Round {
            first: offset,
            last: offset,
            first_at: at,
            last_at: at,
            due_at: at,
            waiting: 0,
            stream: Stream::default(),
            missing_from: None,
            end: None,
        });
    }

    /// Ends the open round, if there is one.
    pub(super) fn end(&mut self, end: End, counts: &mut Counts, spill: &mut Spill) {
        let is_first = self.rounds.len() == 1;
        let Some(round) = self.open_mut() else { return };
        round.end = Some(end);
        counts.held -= round.waiting;
        if end.1 == OnExpire::Drop {
            spill.discard(std::mem::take(&mut round.stream));
            round.waiting = 0;
            round.clear_missing(counts);
        }
        counts.released += round.waiting;
        if !is_first {
            counts.queued += round.waiting;
        }
    }

    /// Up to `size` records and `bytes` of the first round, and at least one, unless they have yet
    /// to come from the disk. A trigger goes alone, after the rest.
    pub(super) fn take(
        &mut self,
        size: u32,
        bytes: u64,
        load: &mut Option<Load>,
        counts: &mut Counts,
        spill: &mut Spill,
    ) -> io::Result<Option<(End, Vec<Record>)>> {
        let Some((round, end)) = self
            .rounds
            .front_mut()
            .and_then(|round| round.end.map(|end| (round, end)))
        else {
            return Ok(None);
        };
        let count = round.before_trigger().clamp(1, size.into());
        let Some(mut records) = spill.pop(&mut round.stream, count, bytes, load)? else {
            return Ok(None);
        };
        let mut room = bytes.saturating_sub(records.iter().map(Record::size).sum());
        while round.stream.records() == 0
            && (records.len() as u64) < count
            && let Some(record) =
                (self.reread).pop_front_if(|next| records.is_empty() || next.size() <= room)
        {
            counts.reread_bytes -= record.footprint();
            room = room.saturating_sub(record.size());
            records.push(record);
        }
        if self.reread.is_empty() {
            self.reread.shrink_to_fit();
        }
        round.waiting -= records.len() as u64;
        counts.released -= records.len() as u64;
        for record in &records {
            self.out.insert(record.offset());
            self.handed_to = record.offset() + 1;
        }
        Ok(Some((end, records)))
    }

    pub(super) fn settle(&mut self, offsets: impl Iterator<Item = i64>) {
        for offset in offsets {
            self.out.remove(&offset);
        }
    }

    /// Returns the last offset that it needs.
    pub(super) fn begin_rereading(&mut self) -> Option<i64> {
        self.is_rereading = true;
        self.rounds.front().map(|round| round.last)
    }

    /// Takes in a record that has been seen before, if it is one of those that are missing.
    pub(super) fn take_again(&mut self, record: Record, counts: &mut Counts, spill: &mut Spill) {
        let Some(round) = self.rounds.front_mut().filter(|_| self.is_rereading) else {
            return;
        };
        if !(round.missing_from).is_some_and(|from| (from..=round.last).contains(&record.offset()))
        {
            return;
        }
        round.missing_from = Some(record.offset() + 1);
        if round.stream.records() + self.reread.len() as u64 + 1 == round.waiting {
            round.clear_missing(counts);
            self.is_rereading = false;
        }
        if !(self.reread.is_empty() && spill.push(&mut round.stream, &record)) {
            counts.reread_bytes += record.footprint();
            self.reread.push_back(record);
        }
    }

    /// Gives up the records that are still missing, if any are, and returns how many.
    pub(super) fn end_rereading(&mut self, counts: &mut Counts) -> Option<u64> {
        let was_rereading = std::mem::take(&mut self.is_rereading);
        let round = self.rounds.front_mut().filter(|_| was_rereading)?;
        let lost = round.waiting - round.stream.records() - self.reread.len() as u64;
        round.clear_missing(counts);
        round.waiting -= lost;
        counts.released -= lost;
        Some(lost)
    }

    /// Lets the first round go if all of it is settled, and returns its last offset.
    pub(super) fn pop_finished(&mut self, counts: &mut Counts) -> Option<i64> {
        let is_quiet = self.out.is_empty();
        let finished = (self.rounds)
            .pop_front_if(|round| is_quiet && round.end.is_some() && round.waiting == 0)?;
        counts.rounds -= 1;
        if let Some(next) = self.rounds.front() {
            self.handed_to = next.first;
            counts.queued -= next.end.map_or(0, |_| next.waiting);
        }
        Some(finished.last)
    }

    pub(super) fn places(&self, is_ordered: bool) -> Places {
        let Some(front) = self.rounds.front() else {
            return Places::default();
        };
        let has_ended = front.end.is_some();
        let at_hand = front.stream.records() > 0 || !self.reread.is_empty();
        let may_go = self.out.is_empty() || (!is_ordered && front.before_trigger() > 0);
        Places {
            unsettled: Some(self.out.first().copied().unwrap_or(self.handed_to)),
            ready: (has_ended && at_hand && may_go).then_some(front.last),
            missing: (front.missing_from).filter(|_| has_ended && !self.is_rereading),
        }
    }
}
