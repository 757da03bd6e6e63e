//! The fetches that wait for their answer, and the record batches that each has been given.

use std::collections::BTreeMap;

use crate::protocol::{FetchId, FetchPart};
use crate::time::Time;

/// A fetch, and one of its parts.
pub(super) type PartId = (FetchId, usize);

/// One partition of one fetch.
#[derive(Debug)]
pub(super) struct Part {
    /// What is left to give.
    rest: FetchPart,
    given: usize,
}

impl Part {
    pub(super) fn rest(&self) -> &FetchPart {
        &self.rest
    }

    pub(super) fn was_given_any(&self) -> bool {
        self.given > 0
    }

    /// Gives it its next record batches until they hold `wanted` records. Returns how many they do,
    /// and the offset after the last of them.
    pub(super) fn give(&mut self, wanted: u32) -> (u32, i64) {
        let rest = &mut self.rest;
        let (mut records, mut end) = (0_u32, rest.offset);
        // Record batches that hold nothing for the app cost nothing.
        while let Some(batch) = rest.batches[rest.offered.clone()].first()
            && (records < wanted || batch.records == 0)
        {
            records = records.saturating_add(batch.records);
            if batch.records > 0 {
                end = batch.end;
            }
            rest.offset = batch.end;
            rest.offered.start += 1;
            self.given += 1;
        }
        (records, end)
    }
}

#[derive(Debug)]
struct Fetch {
    parts: Vec<Part>,
    /// Whether it should be answered now. It is then given no more.
    is_due: bool,
}

#[derive(Debug, Default)]
pub(super) struct Fetches {
    waiting: BTreeMap<FetchId, Fetch>,
    last_id: FetchId,
    last_asked_at: Time,
}

impl Fetches {
    pub(super) fn add(&mut self, parts: Vec<FetchPart>, now: Time) -> FetchId {
        let parts = parts.into_iter().map(|rest| Part { rest, given: 0 });
        let fetch = Fetch {
            parts: parts.collect(),
            is_due: false,
        };
        self.last_id += 1;
        self.last_asked_at = now;
        self.waiting.insert(self.last_id, fetch);
        self.last_id
    }

    /// Returns how many record batches each of its parts was given.
    pub(super) fn remove(&mut self, id: FetchId) -> Vec<usize> {
        let parts = self
            .waiting
            .remove(&id)
            .into_iter()
            .flat_map(|fetch| fetch.parts);
        parts.map(|part| part.given).collect()
    }

    pub(super) fn is_due(&self, id: FetchId) -> bool {
        self.waiting.get(&id).is_some_and(|fetch| fetch.is_due)
    }

    /// Ends a round of giving: the fetches that got anything are to be answered.
    pub(super) fn mark_due(&mut self) {
        for fetch in self.waiting.values_mut() {
            fetch.is_due = fetch.parts.iter().any(Part::was_given_any);
        }
    }

    /// When the app last asked, unless a fetch is waiting.
    pub(super) fn idle_since(&self) -> Option<Time> {
        self.waiting.is_empty().then_some(self.last_asked_at)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.waiting.values().flat_map(|fetch| &fetch.parts)
    }

    /// The parts that may be given more.
    pub(super) fn open_parts(&self) -> impl Iterator<Item = (PartId, &Part)> {
        let open = self.waiting.iter().filter(|(_, fetch)| !fetch.is_due);
        let parts =
            open.flat_map(|(&id, fetch)| (0..).map(move |index| (id, index)).zip(&fetch.parts));
        parts.filter(|(_, part)| !part.rest.offered.is_empty())
    }

    pub(super) fn part_mut(&mut self, (fetch, index): PartId) -> Option<&mut Part> {
        self.waiting.get_mut(&fetch)?.parts.get_mut(index)
    }
}
