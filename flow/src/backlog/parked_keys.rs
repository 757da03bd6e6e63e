//! Keys whose later records are parked, because an earlier one keeps failing.
//!
//! In memory they would pile up until no other key's record could be read.

use std::collections::BTreeSet;
use std::io;

use foldhash::HashMap;
use weir_policy::internal::QueuePlan;

use super::lanes::Lanes;
use super::parked::Parked;
use super::pending::LaneId;
use super::storage::{MAX_LOADS, Storage};
use crate::record::Record;

#[derive(Debug, Default)]
pub(super) struct ParkedKeys {
    keys: HashMap<LaneId, Parked>,
    /// Those that may want some of their records back.
    due: BTreeSet<LaneId>,
    records: u64,
}

impl ParkedKeys {
    pub(super) fn len(&self) -> u32 {
        self.keys.len() as u32
    }

    pub(super) fn records(&self) -> u64 {
        self.records
    }

    /// Whether some found no room on disk.
    pub(super) fn has_overflow(&self) -> bool {
        self.keys.values().any(|parked| parked.overflow() > 0)
    }

    /// An offset at or before its first record.
    pub(super) fn from(&self) -> Option<i64> {
        self.first_among(|_| true)
    }

    /// The same for some of its keys.
    pub(super) fn first_among(&self, is_counted: impl Fn(LaneId) -> bool) -> Option<i64> {
        let counted = self.keys.iter().filter(|&(&lane, _)| is_counted(lane));
        counted.filter_map(|(_, parked)| parked.from()).min()
    }

    pub(super) fn first_of(&self, lane: LaneId) -> Option<i64> {
        self.keys.get(&lane)?.from()
    }

    /// Whether [`Self::unpark`] may have something to give.
    pub(super) fn is_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Parks a record if its lane has others parked, or `may_begin`. Otherwise it gives it back.
    ///
    /// Unless a commit names the key, it says nothing of what follows a parked record. So none should
    /// begin without need.
    pub(super) fn park(
        &mut self,
        (record, lane): (Record, LaneId),
        may_begin: bool,
        storage: &mut Storage<'_>,
    ) -> Option<Record> {
        if let Some(parked) = self.keys.get_mut(&lane) {
            parked.push(record, storage);
        } else if may_begin {
            let mut parked = Parked::default();
            if !parked.write(&record, storage) {
                return Some(record);
            }
            self.keys.insert(lane, parked);
        } else {
            return Some(record);
        }
        self.records += 1;
        None
    }

    pub(super) fn note_settled(&mut self, lane: Option<LaneId>) {
        if let Some(lane) = lane.filter(|lane| self.keys.contains_key(lane)) {
            self.due.insert(lane);
        }
    }

    /// The next records of the keys whose lanes have run out.
    pub(super) fn unpark(
        &mut self,
        lanes: &Lanes,
        plan: &QueuePlan,
        storage: &mut Storage<'_>,
    ) -> io::Result<Vec<Record>> {
        let (mut records, mut loading) = (Vec::new(), Vec::new());
        while loading.len() < MAX_LOADS
            && let Some(lane) = self.due.pop_first()
        {
            let is_low = lanes.waiting_in(lane) == 0;
            if let Some(parked) = self.keys.get_mut(&lane).filter(|_| is_low) {
                // With no room it gets one, since the buffer may be full of those that follow.
                let room = storage.room().unwrap_or(0) / MAX_LOADS as u64;
                let bytes = room.min(plan.batch_max_bytes.get());
                let Some(next) = parked.pop(plan.batch_size.get(), bytes, storage)? else {
                    loading.push(lane);
                    continue;
                };
                records.extend(next);
                if parked.is_empty() {
                    self.keys.remove(&lane);
                }
            }
        }
        self.due.extend(loading);
        self.records -= records.len() as u64;
        Ok(records)
    }

    pub(super) fn close(self, storage: &mut Storage<'_>) {
        (self.keys.into_values()).for_each(|parked| parked.close(storage));
    }
}
