//! Memory that partitions borrow.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;

use crate::record::PartitionId;
use crate::time::Time;
use crate::worklist::Worklist;

/// When it is all lent, partitions wait in line. A loan that has lasted is then taken back for
/// them, which costs its partition the work of getting those bytes again. So that cost is at most
/// the pool's size in each `patience`, and none while loans come back by themselves.
#[derive(Debug)]
pub(super) struct Pool {
    size: u64,
    patience: Duration,
    lent: u64,
    /// Oldest first, each with when it began.
    by_age: BTreeMap<u64, (PartitionId, Time)>,
    /// Each loan's place in that, and its bytes.
    loans: HashMap<PartitionId, (u64, u64)>,
    line: Worklist,
}

impl Pool {
    pub(super) fn new(size: u64, patience: Duration) -> Self {
        Self {
            size,
            patience,
            lent: 0,
            by_age: BTreeMap::new(),
            loans: HashMap::default(),
            line: Worklist::default(),
        }
    }

    /// Whether one more may borrow. Its loan may go beyond the size, so that any batch can be read.
    pub(super) fn has_room(&self) -> bool {
        self.lent < self.size
    }

    pub(super) fn has_loan(&self, id: PartitionId) -> bool {
        self.loans.contains_key(&id)
    }

    /// Says how much a partition has borrowed now.
    pub(super) fn set_loan(&mut self, id: PartitionId, bytes: u64, now: Time) {
        let place = match self.loans.remove(&id) {
            Some((place, before)) => {
                self.lent -= before;
                place
            }
            None if bytes == 0 => return,
            None => self.by_age.keys().next_back().map_or(0, |last| last + 1),
        };
        if bytes == 0 {
            self.by_age.remove(&place);
        } else {
            self.by_age.entry(place).or_insert((id, now));
            self.loans.insert(id, (place, bytes));
            self.lent += bytes;
        }
        debug_assert_eq!(self.by_age.len(), self.loans.len());
    }

    pub(super) fn set_waiting(&mut self, id: PartitionId, is_waiting: bool) {
        if is_waiting {
            self.line.push(id);
        } else {
            self.line.remove(id);
        }
    }

    /// Whether one may borrow without standing in line.
    pub(super) fn is_free(&self) -> bool {
        self.has_room() && self.line.is_empty()
    }

    /// The next in line, if there is room for it.
    pub(super) fn next_served(&mut self) -> Option<PartitionId> {
        self.has_room().then(|| self.line.pop()).flatten()
    }

    /// The loan to take back now. What has come unasked may have filled the pool beyond its size.
    pub(super) fn overdue(&self, now: Time) -> Option<PartitionId> {
        let &(oldest, _) = self.by_age.values().next()?;
        let (newest, _) = self.by_age.values().next_back()?;
        let (_, newest_bytes) = self.loans[newest];
        let is_overfull = self.lent - newest_bytes > self.size + self.size / 4;
        (is_overfull || self.next_deadline().is_some_and(|due| due <= now)).then_some(oldest)
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        let &(_, since) = self.by_age.values().next()?;
        (!self.line.is_empty() && !self.has_room()).then_some(since + self.patience)
    }
}
