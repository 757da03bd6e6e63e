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
}
