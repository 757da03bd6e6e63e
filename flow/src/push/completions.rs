//! Keeps records that the app accepted in flight until an event says that they are complete.

use std::collections::BTreeMap;

use weir_policy::internal::Selector;

use crate::backlog::{LaneId, Pending};
use crate::budget::Budget;
use crate::record::{PartitionId, RecordId, TenantId};
use crate::time::Time;

/// A deadline, and a number to tell equal ones apart.
type AwaitedLaneId = (Time, u64);

/// A record that has been handed out and is not settled.
#[derive(Debug)]
struct Tracked {
    event_id: Box<[u8]>,
    tenant: Option<TenantId>,
    /// Its event may come before the app's answer, or after a timeout. Either counts.
    is_complete: bool,
    /// Set while it holds a slot for want of its event.
    wait: Option<AwaitedLaneId>,
}

/// The accepted records of one lane of one batch, which settle in their order.
#[derive(Debug)]
struct AwaitedLane {
    records: Vec<Pending>,
    since: Time,
}

/// What needs no waiting, of the records that the app has accepted.
#[derive(Debug, Default)]
pub(super) struct Accepted {
    pub(super) complete: Vec<Pending>,
    /// How many lack the field that would name their event.
    pub(super) untracked: u64,
}

/// One lane's records whose time is up, each with whether it was its own event that did not come.
pub(super) type Overdue = (Vec<Pending>, Vec<bool>);

#[derive(Debug, Default)]
pub(super) struct Completions {
    is_listening: bool,
    tracked: BTreeMap<RecordId, Tracked>,
    /// By the id of their event.
    by_id: BTreeMap<Box<[u8]>, Vec<RecordId>>,
    waits: BTreeMap<AwaitedLaneId, AwaitedLane>,
    last_wait: u64,
    awaited: u32,
}

impl Completions {
    /// Whether events are getting through.
    pub(super) fn is_listening(&self) -> bool {
        self.is_listening
    }

    pub(super) fn set_listening(&mut self, is_listening: bool) {
        self.is_listening = is_listening;
    }

    /// The records that hold a slot for want of their event.
    pub(super) fn awaited(&self) -> u32 {
        self.awaited
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Pending> {
        self.waits.values().flat_map(|wait| &wait.records)
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        self.waits.keys().next().map(|&(at, _)| at)
    }

    pub(super) fn last_deadline(&self) -> Option<Time> {
        self.waits.keys().next_back().map(|&(at, _)| at)
    }

    /// Starts to listen for the events of records that are being handed out.
    pub(super) fn expect(&mut self, records: &[Pending], id_field: &Selector) {
        for record in records {
            if !self.tracked.contains_key(&record.id())
                && let Some(event_id) = record.record().field(id_field)
            {
                let ids = self.by_id.entry(event_id.clone()).or_default();
                ids.push(record.id());
                let tracked = Tracked {
                    event_id,
                    tenant: record.tenant_id(),
                    is_complete: false,
                    wait: None,
                };
                self.tracked.insert(record.id(), tracked);
            }
        }
    }

    /// Takes records that the app has accepted. Those that still need their event keep a slot.
    pub(super) fn accept(
        &mut self,
        records: Vec<Pending>,
        deadline: Time,
        budget: &mut Budget,
        now: Time,
    ) -> Accepted {
        // A record with no lane waits alone.
        let mut lanes: BTreeMap<(PartitionId, Result<LaneId, i64>), Vec<Pending>> = BTreeMap::new();
        for record in records {
            let lane = (record.partition(), record.lane().ok_or(record.offset()));
            lanes.entry(lane).or_default().push(record);
        }
        let mut accepted = Accepted::default();
        for records in lanes.into_values() {
            self.last_wait += 1;
            let wait = (deadline, self.last_wait);
            for record in &records {
                match self.tracked.get_mut(&record.id()) {
                    Some(tracked) if !tracked.is_complete => {
                        tracked.wait = Some(wait);
                        self.awaited += 1;
                        budget.enter(record.partition(), 1);
                        if let Some(tenant) = tracked.tenant {
                            budget.enter_for_tenant(record.partition(), tenant, 1);
                        }
                    }
                    Some(_) => {}
                    None => accepted.untracked += 1,
                }
            }
            let complete = self.take_complete(
                wait,
                AwaitedLane {
                    records,
                    since: now,
                },
            );
            accepted.complete.extend(complete);
        }
        accepted
    }

    /// Takes in an event, and returns each lane's records that it lets settle.
    pub(super) fn complete(
        &mut self,
        event_id: &[u8],
        budget: &mut Budget,
        now: Time,
    ) -> Vec<Vec<Pending>> {
        let mut complete = Vec::new();
        for id in self.by_id.remove(event_id).unwrap_or_default() {
            let Some(tracked) = self.tracked.get_mut(&id) else {
                continue;
            };
            tracked.is_complete = true;
            let (wait, tenant) = (tracked.wait.take(), tracked.tenant);
            if let Some((wait_id, wait)) = wait.and_then(|wait| self.waits.remove_entry(&wait)) {
                self.free_slot((id.0, tenant), wait.since, budget, now);
                complete.push(self.take_complete(wait_id, wait));
            }
        }
        complete
    }

    pub(super) fn pop_overdue(&mut self, budget: &mut Budget, now: Time) -> Option<Overdue> {
        let first = self
            .waits
            .first_entry()
            .filter(|first| first.key().0 <= now)?;
        let AwaitedLane { records, since } = first.remove();
        let mut timed_out = Vec::new();
        for record in &records {
            let tracked = self.tracked.get_mut(&record.id());
            let was_awaited = tracked.and_then(|tracked| tracked.wait.take()).is_some();
            if was_awaited {
                self.free_slot((record.partition(), record.tenant_id()), since, budget, now);
            }
            timed_out.push(was_awaited);
        }
        debug_assert!(self.awaited == 0 || !self.waits.is_empty());
        Some((records, timed_out))
    }

    pub(super) fn forget(&mut self, id: RecordId) {
        let Some(Tracked { event_id, .. }) = self.tracked.remove(&id) else {
            return;
        };
        if let Some(ids) = self.by_id.get_mut(&event_id) {
            ids.retain(|each| *each != id);
            if ids.is_empty() {
                self.by_id.remove(&event_id);
            }
        }
    }

    pub(super) fn unassign(&mut self, partition: PartitionId) {
        let tracked = (self.tracked).range((partition, i64::MIN)..=(partition, i64::MAX));
        for id in Vec::from_iter(tracked.map(|(&id, _)| id)) {
            self.forget(id);
        }
    }

    fn free_slot(
        &mut self,
        (id, tenant): (PartitionId, Option<TenantId>),
        since: Time,
        budget: &mut Budget,
        now: Time,
    ) {
        self.awaited -= 1;
        budget.leave(id, 1, now.since(since));
        if let Some(tenant) = tenant {
            budget.leave_for_tenant(id, tenant, 1);
        }
    }

    /// Returns the records before the first that needs its event, and keeps waiting for the rest.
    fn take_complete(&mut self, id: AwaitedLaneId, mut wait: AwaitedLane) -> Vec<Pending> {
        let needs_event = |record: &Pending| {
            (self.tracked.get(&record.id())).is_some_and(|tracked| !tracked.is_complete)
        };
        let Some(first_open) = wait.records.iter().position(needs_event) else {
            return wait.records;
        };
        let complete = wait.records.drain(..first_open).collect();
        self.waits.insert(id, wait);
        complete
    }
}
