//! A partition's parts, their sums, and the lists of those that need seeing to.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::part::{Counts, Part, Wanted};
use super::room::Room;
use crate::backlog::storage::Storage;
use crate::record::{Tenant, TenantId};

#[derive(Debug)]
struct Slot {
    part: Part,
    is_in_changed: bool,
    /// For each kind of [`Wanted`].
    is_in_low: [bool; 2],
}

/// A part changes only through here, so that the sums and the lists stay true.
#[derive(Debug, Default)]
pub(super) struct Parts {
    slots: HashMap<TenantId, Slot>,
    room: Room,
    counts: Counts,
    /// Those that are parked.
    parked: u32,
    /// Those whose lanes have changed since the queue was told.
    changed: Vec<TenantId>,
    /// Those that want parked records back, longest waiting first, likewise.
    low: [VecDeque<TenantId>; 2],
}

impl Parts {
    pub(super) fn get(&self, id: TenantId) -> Option<&Part> {
        self.slots.get(&id).map(|slot| &slot.part)
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &Part> {
        self.slots.values().map(|slot| &slot.part)
    }

    pub(super) fn counts(&self) -> Counts {
        self.counts
    }

    pub(super) fn parked(&self) -> u32 {
        self.parked
    }

    pub(super) fn room(&self) -> Room {
        self.room
    }

    pub(super) fn set_room(&mut self, room: Room) {
        self.room = room;
    }

    /// Makes sure that a tenant has a part. A change that fills it must follow.
    pub(super) fn open(&mut self, tenant: &Tenant) {
        if let Entry::Vacant(vacant) = self.slots.entry(tenant.id()) {
            vacant.insert(Slot {
                part: Part::new(tenant.clone()),
                is_in_changed: false,
                is_in_low: [false; 2],
            });
        }
    }

    /// For a change that moves no record out of the part, nor within its three places.
    #[inline]
    pub(super) fn change<T>(
        &mut self,
        id: TenantId,
        change: impl FnOnce(&mut Part) -> T,
    ) -> Option<T> {
        let slot = self.slots.get_mut(&id)?;
        let (before, was_parked) = (slot.part.counts(), slot.part.is_parked());
        let outcome = change(&mut slot.part);
        let after = slot.part.counts();
        self.counts.replace(before, after);
        self.parked = self.parked + u32::from(slot.part.is_parked()) - u32::from(was_parked);
        if !slot.is_in_changed && before.unsettled + after.unsettled > 0 {
            slot.is_in_changed = true;
            self.changed.push(id);
        }
        for wanted in Wanted::ALL {
            let is_listed = &mut slot.is_in_low[wanted as usize];
            if !*is_listed && slot.part.wants(wanted, self.room) {
                *is_listed = true;
                self.low[wanted as usize].push_back(id);
            }
        }
        if slot.part.is_empty() {
            self.remove(id);
        }
        Some(outcome)
    }

    /// For any other change.
    #[inline]
    pub(super) fn change_in<T>(
        &mut self,
        id: TenantId,
        storage: &mut Storage<'_>,
        change: impl FnOnce(&mut Part, &mut Storage<'_>) -> T,
    ) -> Option<T> {
        self.change(id, |part| {
            let outcome = change(part, storage);
            part.tidy(storage);
            outcome
        })
    }

    /// The tenants whose parts have changed, each with its part if that is still there.
    pub(super) fn take_changed(&mut self, mut each: impl FnMut(TenantId, Option<&Part>)) {
        for id in self.changed.drain(..) {
            let slot = self.slots.get_mut(&id);
            each(
                id,
                slot.map(|slot| {
                    slot.is_in_changed = false;
                    &slot.part
                }),
            );
        }
    }

    pub(super) fn has_changed(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(super) fn has_low(&self) -> bool {
        self.low.iter().any(|list| !list.is_empty())
    }

    /// The one at this place of the list of those that want parked records back.
    pub(super) fn low_at(&mut self, wanted: Wanted, place: usize) -> Option<TenantId> {
        let id = *self.low[wanted as usize].get(place)?;
        // One whose part was made anew is there twice, and seeing to it must not add it once more.
        if let Some(slot) = self.slots.get_mut(&id) {
            slot.is_in_low[wanted as usize] = true;
        }
        Some(id)
    }

    /// Takes the one at this place off that list, until its next change.
    pub(super) fn end_low(&mut self, wanted: Wanted, place: usize) {
        let id = self.low[wanted as usize].remove(place);
        if let Some(slot) = id.and_then(|id| self.slots.get_mut(&id)) {
            slot.is_in_low[wanted as usize] = false;
        }
    }

    /// The ids of those that pass a test, in an order that is the same in every run.
    pub(super) fn find(&self, test: impl Fn(&Part) -> bool) -> Vec<TenantId> {
        let found = self.iter().filter(|part| test(part));
        let mut ids = Vec::from_iter(found.map(|part| part.tenant().id()));
        ids.sort_unstable();
        ids
    }

    pub(super) fn close(self, storage: &mut Storage<'_>) {
        (self.slots.into_values()).for_each(|slot| slot.part.close(storage));
    }

    fn remove(&mut self, id: TenantId) {
        self.slots.remove(&id);
        if self.slots.capacity() > 8 * self.slots.len() + 512 {
            self.slots.shrink_to_fit();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backlog::buffer::Buffer;
    use crate::backlog::space::Space;
    use crate::backlog::tenants::gap::Gap;
    use crate::backlog::waits::Waits;

    #[test]
    fn seeing_to_a_tenant_that_is_listed_twice_comes_to_an_end() {
        let (mut buffer, mut space, mut waits) = (
            Buffer::new(1 << 20),
            Space::new(None, 0, 9),
            Waits::default(),
        );
        let mut account = buffer.open_account();
        let storage = &mut Storage::new(&mut buffer, &mut account, &mut space, &mut waits);
        let (mut parts, tenant) = (Parts::default(), Tenant::named(b"a"));
        for _ in 0..2 {
            parts.remove(tenant.id());
            parts.open(&tenant);
            parts.change(tenant.id(), |part| {
                part.open_gap(Gap::begin(0, true), storage)
            });
        }
        for _ in 0..2 {
            let id = parts.low_at(Wanted::OfTenant, 0).unwrap();
            parts.change(id, |_| ());
            parts.end_low(Wanted::OfTenant, 0);
        }
        assert!(!parts.has_low());
    }
}
