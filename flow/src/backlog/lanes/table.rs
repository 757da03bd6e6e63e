//! A map of lanes that stays in the processor's cache.

use foldhash::HashMap;
use slab::Slab;

use crate::backlog::pending::LaneId;

/// With a key for each record, lanes come and go in order. A slab keeps those of one batch
/// together, where a hash map of whole lanes would miss the cache for each.
#[derive(Debug, Default)]
pub(super) struct Table<Lane> {
    places: HashMap<LaneId, usize>,
    lanes: Slab<Lane>,
}

impl<Lane: Default> Table<Lane> {
    pub(super) fn get(&self, id: LaneId) -> Option<&Lane> {
        self.lanes.get(*self.places.get(&id)?)
    }

    pub(super) fn get_mut(&mut self, id: LaneId) -> Option<&mut Lane> {
        self.lanes.get_mut(*self.places.get(&id)?)
    }

    pub(super) fn get_or_add(&mut self, id: LaneId) -> &mut Lane {
        let add = || self.lanes.insert(Lane::default());
        let place = *self.places.entry(id).or_insert_with(add);
        &mut self.lanes[place]
    }

    pub(super) fn remove(&mut self, id: LaneId) {
        if let Some(place) = self.places.remove(&id) {
            self.lanes.remove(place);
        }
    }

    pub(super) fn capacity(&self) -> usize {
        self.lanes.capacity()
    }

    pub(super) fn shrink_to_fit(&mut self) {
        let mut lanes = Slab::with_capacity(self.lanes.len());
        for place in self.places.values_mut() {
            *place = lanes.insert(self.lanes.remove(*place));
        }
        self.lanes = lanes;
        self.places.shrink_to_fit();
    }
}
