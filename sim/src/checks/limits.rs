//! The cap and the rates, with the allowances that the manual states.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::time::Duration;

use weir_flow::internal::{LEASE, PartitionId, Time, longest_flight};
use weir_policy::internal::StagePlan;

use super::delivery::Delivery;
use crate::app::InFlight;
use crate::id::ReplicaId;
use crate::violation::ViolationKind;

/// Rates are measured over this long.
const WINDOW: Duration = Duration::from_secs(5);

/// So much of a rate may have been saved up before a window.
const SAVED: Duration = Duration::from_millis(250);

/// The limits of a plan that a replica has, or had.
struct Limits {
    replica: ReplicaId,
    cap: usize,
    rate: Option<NonZeroU32>,
    partition_rate: Option<NonZeroU32>,
    /// The most records that go at once.
    batch: usize,
    /// How far the replica may exceed its part of the cap: with the proxy, less than a record batch.
    overshoot: usize,
    claim_lifetime: Duration,
    replaced_at: Option<Time>,
}

#[derive(Default)]
pub(super) struct LimitCheck {
    limits: Vec<Limits>,
    /// The replicas that share the ledger's budget. Each of the others has its own.
    sharers: BTreeSet<ReplicaId>,
    /// Until then claims from before a deletion of the ledger may be live, so no sum is promised.
    unshared_until: Option<Time>,
    assigned_at: BTreeMap<(ReplicaId, PartitionId), Time>,
}

impl LimitCheck {
    pub(super) fn note_plan(
        &mut self,
        replica: ReplicaId,
        plan: &StagePlan,
        record_batch: u32,
        now: Time,
    ) {
        self.note_end(replica, now);
        if plan.ledger_topic.is_some() {
            self.sharers.insert(replica);
        }
        let batch_sizes = plan.queues.iter().map(|queue| queue.batch_size.get());
        let record_batch = plan.proxy().map(|_| record_batch);
        self.limits.push(Limits {
            replica,
            cap: plan.max_in_flight.get() as usize,
            rate: plan.max_rate(),
            partition_rate: plan.rate.as_ref().and_then(|rate| rate.max_per_partition),
            batch: record_batch.or(batch_sizes.max()).unwrap_or(1) as usize,
            overshoot: record_batch.map_or(0, |records| records as usize - 1),
            claim_lifetime: LEASE + longest_flight(plan),
            replaced_at: None,
        });
    }

    pub(super) fn note_end(&mut self, replica: ReplicaId, now: Time) {
        for old in self.limits.iter_mut().filter(|old| old.replica == replica) {
            old.replaced_at.get_or_insert(now);
        }
    }

    pub(super) fn note_assigned(&mut self, replica: ReplicaId, id: PartitionId, now: Time) {
        self.assigned_at.insert((replica, id), now);
    }

    pub(super) fn note_ledger_deleted(&mut self, now: Time) {
        let lifetimes = self.limits.iter().map(|limits| limits.claim_lifetime);
        self.unshared_until = lifetimes.max().map(|lifetime| now + lifetime);
    }

    /// `in_flight` does not have the new batch yet.
    pub(super) fn check_cap(
        &self,
        new: &Delivery,
        in_flight: &InFlight,
    ) -> Result<(), ViolationKind> {
        let shares = self.shares_with(new, Duration::ZERO);
        let mut records = new.records.len();
        let mut senders = BTreeSet::from([new.replica]);
        for work in in_flight.iter(new.at) {
            if !work.is_bypass && shares(work.replica) {
                records += work.records.len();
                senders.insert(work.replica);
            }
        }
        let in_force = self.in_force(new, Duration::ZERO);
        let cap = in_force.iter().map(|limits| limits.cap).max();
        let overshoot = self.limits.iter().map(|limits| limits.overshoot).max();
        let allowed = cap.unwrap_or(0) + overshoot.unwrap_or(0) * senders.len();
        if records > allowed {
            return Err(ViolationKind::OverCap {
                in_flight: records,
                allowed,
            });
        }
        Ok(())
    }

    pub(super) fn check_rate(
        &self,
        new: &Delivery,
        earlier: &[Delivery],
    ) -> Result<(), ViolationKind> {
        let in_force = self.in_force(new, WINDOW);
        let Some(by_rate) = allowed_in_window(&in_force, |limits| limits.rate) else {
            return Ok(());
        };
        let shares = self.shares_with(new, WINDOW);
        let mut delivered = 0;
        let mut senders = BTreeSet::new();
        for delivery in window(new, earlier).filter(|delivery| shares(delivery.replica)) {
            delivered += delivery.records.len();
            senders.insert(delivery.replica);
        }
        let allowed = by_rate + largest_batch(&in_force) * senders.len();
        if delivered > allowed {
            return Err(ViolationKind::OverRate { delivered, allowed });
        }
        Ok(())
    }

    /// Each owner of a partition paces it afresh.
    pub(super) fn check_partition_rates(
        &self,
        new: &Delivery,
        earlier: &[Delivery],
    ) -> Result<(), ViolationKind> {
        let mut in_force = self.in_force(new, WINDOW);
        in_force.retain(|limits| limits.replica == new.replica);
        let Some(by_rate) = allowed_in_window(&in_force, |limits| limits.partition_rate) else {
            return Ok(());
        };
        let allowed = by_rate + largest_batch(&in_force);
        for id in BTreeSet::from_iter(new.records.iter().map(|record| record.partition)) {
            let since = self.assigned_at.get(&(new.replica, id)).copied();
            let delivered = window(new, earlier)
                .filter(|delivery| delivery.replica == new.replica && Some(delivery.at) >= since)
                .flat_map(|delivery| &delivery.records)
                .filter(|record| record.partition == id)
                .count();
            if delivered > allowed {
                return Err(ViolationKind::OverPartitionRate { delivered, allowed });
            }
        }
        Ok(())
    }

    /// Tells whether a replica has had one budget with the sender of `new`, for all of `period`.
    fn shares_with(&self, new: &Delivery, period: Duration) -> impl Fn(ReplicaId) -> bool {
        let sender = new.replica;
        let is_promised = self
            .unshared_until
            .is_none_or(|until| new.at >= until + period);
        let is_shared = is_promised && self.sharers.contains(&sender);
        move |replica| replica == sender || (is_shared && self.sharers.contains(&replica))
    }

    /// The limits of that budget over `period`, of which the largest holds. A grant that was made
    /// under an old plan lasts for a lease.
    fn in_force(&self, new: &Delivery, period: Duration) -> Vec<&Limits> {
        let shares = self.shares_with(new, period);
        let is_recent = |replaced_at| new.at < replaced_at + LEASE + period;
        self.limits
            .iter()
            .filter(|limits| shares(limits.replica) && limits.replaced_at.is_none_or(is_recent))
            .collect()
    }
}

/// `None` if one of the plans has no such rate.
fn allowed_in_window(
    in_force: &[&Limits],
    rate: fn(&Limits) -> Option<NonZeroU32>,
) -> Option<usize> {
    let mut largest = 0;
    for limits in in_force {
        largest = largest.max(rate(limits)?.get());
    }
    Some((f64::from(largest) * (WINDOW + SAVED).as_secs_f64()) as usize)
}

fn largest_batch(in_force: &[&Limits]) -> usize {
    in_force
        .iter()
        .map(|limits| limits.batch)
        .max()
        .unwrap_or(0)
}

/// The deliveries that count against rates in the window that ends with `new`.
fn window<'a>(new: &'a Delivery, earlier: &'a [Delivery]) -> impl Iterator<Item = &'a Delivery> {
    std::iter::once(new)
        .chain(earlier.iter().rev())
        .take_while(|delivery| new.at.since(delivery.at) < WINDOW)
        .filter(|delivery| !delivery.is_bypass)
}
