//! Partitions that wait for something to be done, so that nothing need look at all of them.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::record::PartitionId;

/// First in, first out, and each at most once.
#[derive(Debug, Default)]
pub(crate) struct Worklist {
    order: BTreeMap<i64, PartitionId>,
    places: HashMap<PartitionId, i64>,
}

impl Worklist {
    pub(crate) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    /// One that is there already keeps its place.
    pub(crate) fn push(&mut self, id: PartitionId) {
        self.places.entry(id).or_insert_with(|| {
            let place = self.order.keys().next_back().map_or(0, |last| last + 1);
            self.order.insert(place, id);
            place
        });
    }

    pub(crate) fn push_front(&mut self, id: PartitionId) {
        self.remove(id);
        let place = self.order.keys().next().map_or(0, |first| first - 1);
        self.order.insert(place, id);
        self.places.insert(id, place);
    }

    pub(crate) fn pop(&mut self) -> Option<PartitionId> {
        let (_, id) = self.order.pop_first()?;
        self.places.remove(&id);
        Some(id)
    }

    pub(crate) fn remove(&mut self, id: PartitionId) {
        if let Some(place) = self.places.remove(&id) {
            self.order.remove(&place);
        }
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = PartitionId> {
        std::iter::from_fn(|| self.pop())
    }
}
