//! One queue's partitions, and the order in which those with records get their turns.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use super::turn::Turn;
use crate::record::PartitionId;

/// A place in the line. The bits of a float that is not negative sort as it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(u64, PartitionId);

impl Place {
    fn of(id: PartitionId, turn: &Turn) -> Self {
        Self(turn.starts_at(0.0).to_bits(), id)
    }

    pub(crate) fn partition(self) -> PartitionId {
        self.1
    }
}

/// A batch looks only at the front, so its cost does not grow with the number of partitions.
#[derive(Debug, Default)]
pub(super) struct Line {
    turns: BTreeMap<PartitionId, Turn>,
    waiting: BTreeSet<Place>,
    /// The furthest that any turn has been put off.
    latest: f64,
}

impl Line {
    /// It stands in the line until [`Self::set_waiting`] says otherwise.
    pub(super) fn assign(&mut self, id: PartitionId) {
        self.turns.entry(id).or_default();
        self.set_waiting(id, true);
    }

    pub(super) fn unassign(&mut self, id: PartitionId) {
        self.set_waiting(id, false);
        self.turns.remove(&id);
    }

    pub(super) fn set_waiting(&mut self, id: PartitionId, is_waiting: bool) {
        let Some(turn) = (self.turns.get_mut(&id)).filter(|turn| turn.is_waiting() != is_waiting)
        else {
            return;
        };
        turn.set_waiting(is_waiting);
        if is_waiting {
            self.waiting.insert(Place::of(id, turn));
        } else {
            self.waiting.remove(&Place::of(id, turn));
        }
    }

    pub(super) fn turns(&self) -> &BTreeMap<PartitionId, Turn> {
        &self.turns
    }

    /// Those that stand behind `place`, or else all of them.
    pub(super) fn after(&self, place: Option<Place>) -> impl Iterator<Item = Place> {
        let from = place.map_or(Bound::Unbounded, Bound::Excluded);
        self.waiting.range((from, Bound::Unbounded)).copied()
    }

    pub(super) fn latest(&self) -> f64 {
        self.latest
    }

    /// Moves a partition back for the records that it is served.
    pub(super) fn charge(&mut self, id: PartitionId, records: u32, clock: f64) {
        let Some(turn) = self.turns.get_mut(&id) else {
            return;
        };
        self.waiting.remove(&Place::of(id, turn));
        turn.charge(records, clock);
        self.latest = self.latest.max(turn.starts_at(0.0));
        if turn.is_waiting() {
            self.waiting.insert(Place::of(id, turn));
        }
    }

    /// Has `restart` change each turn, in the order of their partitions.
    pub(super) fn restart(&mut self, mut restart: impl FnMut(&mut Turn)) {
        self.latest = 0.0;
        let places = self.turns.iter_mut().filter_map(|(&id, turn)| {
            restart(turn);
            self.latest = self.latest.max(turn.starts_at(0.0));
            turn.is_waiting().then(|| Place::of(id, turn))
        });
        self.waiting = places.collect();
    }
}
