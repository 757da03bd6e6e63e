//! One partition's record batches, from their fetch until the engine has read them.

use std::collections::VecDeque;
use std::time::Duration;

use super::protocol::{Next, RecordBatches};
use super::size::FetchSize;
use crate::record::Record;
use crate::time::Time;

/// A batch may have been damaged on its way, so one that cannot be read is fetched again.
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(10);

/// Why a read ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Demand {
    /// The engine has had enough.
    Met,
    /// It wants records that have to be fetched.
    Fetch,
    /// It wants records of a batch that has to be opened.
    Open,
}

pub(super) struct Prefetch<B: RecordBatches> {
    /// What each fetch brought, with whether the log had more.
    fetched: VecDeque<(B, bool)>,
    bytes: u64,
    /// When the first of those became the first.
    first_since: Time,
    /// The engine has had every record before this.
    position: Option<i64>,
    demand: Demand,
    size: FetchSize,
    /// Why the record at the position cannot be read, and when to try again.
    fault: Option<(B::Error, Time)>,
}

impl<B: RecordBatches> Prefetch<B> {
    pub(super) fn new(position: Option<i64>) -> Self {
        Self {
            fetched: VecDeque::new(),
            bytes: 0,
            first_since: Time::ZERO,
            position,
            demand: Demand::Met,
            size: FetchSize::new(),
            fault: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.fetched.is_empty()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn open_bytes(&self) -> u64 {
        (self.fetched.front()).map_or(0, |(batches, _)| batches.open_bytes())
    }

    pub(super) fn position(&self) -> Option<i64> {
        self.position
    }

    pub(super) fn demand(&self) -> Demand {
        self.demand
    }

    pub(super) fn size(&self) -> &FetchSize {
        &self.size
    }

    pub(super) fn size_mut(&mut self) -> &mut FetchSize {
        &mut self.size
    }

    pub(super) fn fault(&self) -> Option<&B::Error> {
        self.fault.as_ref().map(|(error, _)| error)
    }

    pub(super) fn is_paused(&self, now: Time) -> bool {
        self.fault.as_ref().is_some_and(|&(_, until)| now < until)
    }

    pub(super) fn push(&mut self, batches: B, has_more: bool, now: Time) {
        if self.is_empty() {
            self.first_since = now;
        }
        self.bytes += batches.bytes();
        self.fetched.push_back((batches, has_more));
    }

    /// Call it before the engine reads, which may ask for nothing.
    pub(super) fn begin_read(&mut self) {
        self.demand = Demand::Met;
    }

    /// If a batch cannot be read, this drops all that it has, and is [paused](Self::is_paused).
    #[inline]
    pub(super) fn next(&mut self, may_open: bool, now: Time) -> Option<Record> {
        while let (Some((batches, has_more)), Some(from)) =
            (self.fetched.front_mut(), self.position)
        {
            match batches.next(from, may_open) {
                Ok(Next::Record(record)) => {
                    self.position = Some(record.offset().saturating_add(1));
                    self.fault = None;
                    return Some(record);
                }
                Ok(Next::Closed) => {
                    self.demand = Demand::Open;
                    return None;
                }
                Ok(Next::End) => {
                    let end = batches.epochs().last().map(|&(_, end)| end);
                    self.position = self.position.max(end);
                    self.bytes -= batches.bytes();
                    if *has_more {
                        self.size.note_read(now.since(self.first_since));
                    }
                    self.first_since = now;
                    self.fault = None;
                    self.fetched.pop_front();
                }
                Err(error) => {
                    self.fault = Some((error, now + PAUSE_AFTER_FAULT));
                    self.clear();
                }
            }
        }
        self.demand = Demand::Fetch;
        None
    }

    pub(super) fn close(&mut self) {
        if let Some((batches, _)) = self.fetched.front_mut() {
            batches.close();
        }
    }

    /// Drops all that it has.
    pub(super) fn clear(&mut self) {
        if !self.is_empty() {
            self.fetched.clear();
            self.bytes = 0;
            self.size.forget_next_batch();
            self.demand = Demand::Met;
        }
    }

    /// Drops all that it has, and goes on from `offset`.
    pub(super) fn seek(&mut self, offset: i64) {
        self.clear();
        self.position = Some(offset);
    }
}
