//! The records that wait in a queue's lanes: what they come to, and taking a batch of them.

use std::time::Duration;

use weir_policy::internal::Ordering;

use crate::backlog::{Amount, Pending, Queue, by_partition};
use crate::budget::Budget;
use crate::lag::Intake;
use crate::schedule::{Place, Scheduler};
use crate::stage::QueueId;
use crate::time::{Time, earliest};

/// The records of a queue that could join a new batch. Those of the partitions that are next in
/// line are counted, as far as it takes to fill one.
pub(super) struct Eligible {
    pub(super) amount: Amount,
    /// When the first was read.
    pub(super) oldest: Time,
    /// Whether waiting for more would be wrong, or would gain nothing.
    pub(super) cannot_wait: bool,
    /// The first turn among the partitions whose rate allows a record.
    pub(super) starts_at: f64,
    /// How many the partitions' rates allow.
    pub(super) affordable: u32,
    /// The partitions whose rates keep some back, the sum of those rates, and when one next allows more.
    paced: u32,
    paced_rate: f64,
    next_allowed: Option<Time>,
}

impl Eligible {
    pub(super) fn of(
        queue_id: QueueId,
        queue: &Queue,
        budget: &Budget,
        scheduler: &Scheduler,
        now: Time,
    ) -> Option<Self> {
        let mut all = Self {
            amount: Amount::default(),
            oldest: now,
            cannot_wait: false,
            starts_at: f64::INFINITY,
            affordable: 0,
            paced: 0,
            paced_rate: 0.0,
            next_allowed: None,
        };
        for id in scheduler.line(queue_id, None).map(Place::partition) {
            if all.affordable >= queue.plan().batch_size.get() {
                break;
            }
            let Some(partition) = queue.partition(id).filter(|each| each.has_eligible()) else {
                continue;
            };
            let here = partition.lanes().eligible();
            let pacer = budget.partition_rates().pacer(id);
            let allowance = pacer.map_or(u32::MAX, |pacer| pacer.available(now));
            all.amount.add(here);
            all.affordable += here.records.min(allowance);
            if let Some(pacer) = pacer.filter(|_| allowance < here.records) {
                all.paced += 1;
                all.paced_rate += pacer.per_second();
                all.next_allowed = earliest(all.next_allowed, pacer.ready_at(allowance + 1, now));
            }
            if allowance > 0 {
                all.starts_at = all.starts_at.min(scheduler.starts_at(id));
            }
            if let Some(head) = partition.lanes().peek() {
                all.oldest = all.oldest.min(head.read_at());
                all.cannot_wait |= head.was_sent();
            }
            all.cannot_wait |= partition.log().intake() == Intake::NoRoom
                && budget.in_flight().of_partition(id) == 0;
        }
        (all.amount.records > 0).then_some(all)
    }

    /// The soonest that the partitions' rates could allow so many.
    pub(super) fn affords_at(&self, records: u32, now: Time) -> Option<Time> {
        // Each partition may have all but earned its next record already.
        let missing = f64::from((records - self.affordable).saturating_sub(self.paced));
        let soonest = now + Duration::from_secs_f64(missing / self.paced_rate);
        self.next_allowed.map(|next| next.max(soonest))
    }
}

/// Lets the partitions take turns to fill a batch of up to `size` records, and charges each for its.
pub(super) fn take_in_turns(
    queue_id: QueueId,
    size: u32,
    ordering: Ordering,
    queue: &mut Queue,
    budget: &mut Budget,
    scheduler: &mut Scheduler,
    now: Time,
) -> Vec<Pending> {
    let max_bytes = queue.plan().batch_max_bytes.get();
    let mut records = Vec::new();
    let mut bytes = 0;
    let mut is_full = false;
    let mut last = None;
    // One that is charged moves back in the line, and so comes up again.
    while !is_full && let Some(place) = { scheduler.line(queue_id, last).next() } {
        last = Some(place);
        let id = place.partition();
        let Some(lanes) = queue.eligible_lanes(id) else {
            continue;
        };
        let turn = match ordering {
            // Every partition in a batch is locked by it, so the fewer the better.
            Ordering::Partition => u32::MAX,
            Ordering::Key | Ordering::None => scheduler.turn(id).share().max(1),
        };
        let turn = turn.min(budget.partition_rates().allowance(id, now));
        let room = size - records.len() as u32;
        records.reserve(turn.min(room).min(lanes.eligible().records) as usize);
        let mut taken = 0;
        while !is_full
            && taken < turn
            && let Some(next) = lanes.peek()
        {
            bytes += next.size();
            if bytes > max_bytes && !records.is_empty() {
                is_full = true;
            } else {
                records.extend(lanes.take());
                taken += 1;
                is_full = records.len() >= size as usize;
            }
        }
        if taken > 0 {
            scheduler.charge_partition(id, taken, budget, now);
        }
    }
    records.sort_by_key(Pending::id);
    by_partition(&records).for_each(|(id, _)| queue.seal(id));
    records
}
