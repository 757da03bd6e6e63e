//! How many records may go: the cap, the rates, and this replica's part of them.
//!
//! The budget sees counts, never records. A delivery makes an [`Offer`] and has it admitted, tells
//! when records enter and leave flight, and charges the rates for them. The budget alone changes the
//! in-flight count, and alone knows that none of its limits applies to a bypass queue.

mod adaptive;
mod demands;
mod estimator;
mod gate;
mod grant;
mod in_flight;
mod ledger;
mod limited;
mod meter;
mod offer;
mod pacer;
mod partition_rates;
mod recent_rate;
mod shares;
mod tenant_parts;
mod tenant_use;
mod tenants;
mod usage;
mod work;

use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::status::Limit;

use self::demands::Demands;
use self::gate::Gate;
pub(crate) use self::grant::Grant;
pub use self::grant::{claim_lifetime, longest_claim_lifetime};
pub(crate) use self::in_flight::InFlight;
use self::ledger::Ledger;
pub use self::ledger::{Appended, LEASE, Rule, oldest_live_offset};
pub(crate) use self::ledger::{Limits, Profile, Share};
pub(crate) use self::limited::is_limited;
use self::limited::{largest_limited_batch, limited_queues};
use self::meter::Meter;
pub(crate) use self::offer::{Offer, Wait};
pub(crate) use self::pacer::Pacer;
pub(crate) use self::partition_rates::PartitionRates;
pub(crate) use self::shares::{Bounds, exact_shares, live_part};
pub(crate) use self::tenants::TenantBudgets;
use self::usage::Shortage;
pub(crate) use self::work::{Lag, Readiness, WaitingTenants, Work};
use crate::record::{PartitionId, TenantId};
use crate::stage::{QueueId, Stage};
use crate::time::{Time, earliest};

/// How long a batch waits for a larger grant before it goes smaller.
const GRANT_WAIT: Duration = Duration::from_millis(100);

/// Running totals. A reader remembers them, and looks at what has changed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    /// The records of limited queues that were sent.
    pub(crate) sent: u64,
    /// The records of any queue that are done.
    pub(crate) done: u64,
    /// How often a batch found too few slots.
    pub(crate) slot_shortages: u64,
    /// How long the last records to leave flight had been there.
    pub(crate) last_flight: Duration,
}

#[derive(Debug)]
pub(crate) struct Budget {
    stage: Arc<Stage>,
    grant: Grant,
    demands: Demands,
    grant_wait_until: Time,
    in_flight: InFlight,
    gate: Gate,
    pacer: Option<Pacer>,
    partition_rates: PartitionRates,
    tenants: TenantBudgets,
    meter: Meter,
    totals: Totals,
}

impl Budget {
    /// It admits nothing before [`Self::apply_grant`].
    pub(crate) fn new(stage: Arc<Stage>, replica: u64) -> Self {
        Self {
            grant: Grant::new(stage.clone(), replica),
            demands: Demands::new(stage.clone(), limited_queues(&stage)),
            grant_wait_until: Time::ZERO,
            in_flight: InFlight::new(stage.queues().len()),
            gate: Gate::default(),
            pacer: None,
            partition_rates: PartitionRates::default(),
            tenants: TenantBudgets::new(stage.clone()),
            meter: Meter::default(),
            totals: Totals::default(),
            stage,
        }
    }

    pub(crate) fn reconfigure(&mut self, stage: Arc<Stage>) {
        self.grant.reconfigure(stage.clone());
        self.demands.reconfigure(stage.clone());
        self.tenants.reconfigure(stage.clone());
        self.stage = stage;
        if !self.grant.is_adaptive() {
            self.meter = Meter::default();
        }
    }

    /// Gives a partition the rate of the plan in force, keeping what it has saved or owes.
    pub(crate) fn pace_partition(&mut self, id: PartitionId, now: Time) {
        let queue = self.stage.queue_of(id.topic);
        let rate = (self.stage.max_partition_rate()).filter(|_| self.is_limited(queue));
        let batch = self.stage.queues()[queue].batch_size.get();
        self.partition_rates.set(id, rate, batch, now);
    }

    pub(crate) fn unassign(&mut self, id: PartitionId) {
        self.partition_rates.remove(id);
    }

    pub(crate) fn grant(&self) -> &Grant {
        &self.grant
    }

    pub(crate) fn in_flight(&self) -> &InFlight {
        &self.in_flight
    }

    /// This replica's slots.
    pub(crate) fn gate(&self) -> &Gate {
        &self.gate
    }

    /// This replica's rate, if there is one.
    pub(crate) fn pacer(&self) -> Option<&Pacer> {
        self.pacer.as_ref()
    }

    pub(crate) fn partition_rates(&self) -> &PartitionRates {
        &self.partition_rates
    }

    pub(crate) fn tenants(&self) -> &TenantBudgets {
        &self.tenants
    }

    /// On all queues, whether or not its cap applies to them.
    pub(crate) fn tenant_in_flight(&self, id: TenantId) -> u32 {
        self.tenants.in_flight(id) + self.in_flight.bypassing(id)
    }

    /// How many of a queue's records a tenant's own limits allow now.
    pub(crate) fn tenant_allowance(&self, queue: QueueId, id: TenantId, now: Time) -> u32 {
        if !self.is_limited(queue) {
            return u32::MAX;
        }
        let (by_rate, by_cap) = self.tenants.allowances(id, now);
        by_rate.min(by_cap)
    }

    /// Notes that a tenant's own limits keep records back. Returns when to ask again.
    pub(crate) fn note_tenant_short(&mut self, id: TenantId, now: Time) -> Time {
        self.tenants.note_short(id, now)
    }

    /// Charges a tenant's rate for records that are joining a batch, and takes its slots for them.
    pub(crate) fn admit_for_tenant(
        &mut self,
        queue: QueueId,
        id: TenantId,
        records: u32,
        now: Time,
    ) {
        if self.is_limited(queue) {
            self.tenants.admit(id, records, now);
        } else {
            self.in_flight.enter_bypassing(id, records);
        }
    }

    /// Takes a tenant's slots again, for records that wait for their completion.
    pub(crate) fn enter_for_tenant(&mut self, partition: PartitionId, id: TenantId, records: u32) {
        if self.is_limited(self.stage.queue_of(partition.topic)) {
            self.tenants.enter(id, records);
        } else {
            self.in_flight.enter_bypassing(id, records);
        }
    }

    pub(crate) fn leave_for_tenant(&mut self, partition: PartitionId, id: TenantId, records: u32) {
        if self.is_limited(self.stage.queue_of(partition.topic)) {
            self.tenants.leave(id, records);
        } else {
            self.in_flight.leave_bypassing(id, records);
        }
    }

    pub(crate) fn refund_to_tenant(
        &mut self,
        queue: QueueId,
        id: TenantId,
        records: u32,
        now: Time,
    ) {
        if self.is_limited(queue) {
            self.tenants.refund(id, records, now);
        }
    }

    pub(crate) fn totals(&self) -> Totals {
        self.totals
    }

    /// Whether the cap and the rates apply to a queue.
    pub(crate) fn is_limited(&self, queue: QueueId) -> bool {
        is_limited(&self.stage, queue)
    }

    /// Sets the gate and the pacer to what this replica may use at this moment.
    pub(crate) fn apply_grant(&mut self, now: Time) {
        let (plan, share) = (self.stage.plan(), self.grant.share(now));
        let threshold = u64::from(share.slots) * u64::from(plan.resume_threshold)
            / u64::from(plan.max_in_flight.get());
        self.gate.set_limits(share.slots, threshold as u32);
        let rate = self.grant.limits().max_rate.map(|_| share.rate);
        Pacer::set(
            &mut self.pacer,
            rate,
            largest_limited_batch(&self.stage),
            now,
        );
    }

    /// Holds an offer against this replica's slots and rate, and cuts it to what they allow.
    pub(crate) fn admit<S>(&mut self, mut offer: Offer<S>, now: Time) -> Result<Offer<S>, Wait> {
        if !self.is_limited(offer.queue) {
            return Ok(offer);
        }
        if self.grant.has_lapsed(now) {
            return Err(Wait::on(Limit::Ledger, None));
        }
        let grant_wait = Some(self.grant_wait_until).filter(|&until| now < until);
        if grant_wait.is_none() {
            offer.cut_to(self.gate.cap());
        }
        if !self
            .gate
            .admits(offer.records, self.jumps_the_gate(offer.queue))
        {
            self.totals.slot_shortages += 1;
            return Err(Wait::on(Limit::MaxInFlight, grant_wait));
        }
        offer.cut_to(self.gate.free());
        if let Some(pacer) = &self.pacer {
            let (needed, waits_until) =
                match offer.waits_until.map(|at| at.max(self.grant_wait_until)) {
                    Some(at) if at <= now => (1, None),
                    waits_until => (offer.records, waits_until),
                };
            if pacer.available(now) < needed {
                let until = earliest(pacer.ready_at(needed, now), waits_until);
                return Err(Wait::on(Limit::Rate, until));
            }
            offer.cut_to(pacer.available(now));
        }
        Ok(offer)
    }

    /// Notes what keeps a ready batch back, if anything, and asks the others at once if that is news.
    pub(crate) fn note_offer<S>(&mut self, offer: &Offer<S>, work: &dyn Work, now: Time) {
        let Offer { queue, records, .. } = *offer;
        let shortage = Shortage {
            of_slots: !self.gate.would_admit(records, self.jumps_the_gate(queue)),
            of_rate: self
                .pacer()
                .is_some_and(|pacer| pacer.available(now) < records),
        };
        if self.grant.ledger().is_some()
            && (shortage.of_slots || shortage.of_rate)
            && (self.demands).note_shortage(
                queue,
                shortage,
                self.grant.limits(),
                work,
                &self.in_flight,
                now,
            )
        {
            self.announce(work, now);
            self.grant_wait_until = now + GRANT_WAIT;
        }
    }

    /// Notes whether a ready batch is waiting for the app to make room.
    pub(crate) fn note_waiting(&mut self, waiting: bool, now: Time) {
        self.meter.note_waiting(waiting, now);
    }

    /// Keeps a deadline within the time for which the others count this replica's slots.
    pub(crate) fn cover(&self, queue: QueueId, deadline: Time) -> Time {
        if self.is_limited(queue) {
            self.grant.cover(deadline)
        } else {
            deadline
        }
    }

    /// Takes slots for a partition's records.
    pub(crate) fn enter(&mut self, id: PartitionId, records: u32) {
        let queue = self.stage.queue_of(id.topic);
        self.in_flight.enter(queue, id, records);
        if self.is_limited(queue) {
            self.gate.enter(records);
        }
    }

    /// Frees the slots of records that `took` so long.
    pub(crate) fn leave(&mut self, id: PartitionId, records: u32, took: Duration) {
        let queue = self.stage.queue_of(id.topic);
        self.in_flight.leave(queue, id, records);
        self.totals.last_flight = took;
        if self.is_limited(queue) {
            self.gate.leave(records);
            self.meter.note_flight(records, took);
        }
        debug_assert_eq!(
            self.gate.in_flight(),
            (limited_queues(&self.stage).map(|queue| self.in_flight.of_queue(queue))).sum::<u32>()
        );
    }

    /// Charges a partition's rate for records that are joining a batch.
    pub(crate) fn charge_partition(&mut self, id: PartitionId, records: u32, now: Time) {
        self.partition_rates.spend(id, records, now);
    }

    /// Charges the stage's rate for a batch that has just entered flight.
    pub(crate) fn charge_batch(&mut self, queue: QueueId, records: u32, now: Time) {
        if self.is_limited(queue) {
            if let Some(pacer) = &mut self.pacer {
                pacer.spend(records, now);
            }
            let in_flight = self.in_flight.of_queue(queue);
            self.demands.note_sent(queue, records, in_flight, now);
            self.meter.note_sent(now);
            self.totals.sent += u64::from(records);
        }
    }

    /// Gives the rates back what a partition's records were charged.
    pub(crate) fn refund(&mut self, id: PartitionId, records: u32, now: Time) {
        self.partition_rates.refund(id, records, now);
        if self.is_limited(self.stage.queue_of(id.topic))
            && let Some(pacer) = &mut self.pacer
        {
            pacer.refund(records, now);
        }
    }

    /// Takes back what a record was charged as it joined a batch, which goes without it.
    pub(crate) fn withdraw(&mut self, id: PartitionId, tenant: Option<TenantId>, now: Time) {
        self.partition_rates.refund(id, 1, now);
        if let Some(tenant) = tenant {
            self.refund_to_tenant(self.stage.queue_of(id.topic), tenant, 1, now);
            self.leave_for_tenant(id, tenant, 1);
        }
    }

    pub(crate) fn note_done(&mut self, queue: QueueId, records: u64) {
        self.totals.done += records;
        if self.is_limited(queue) {
            self.meter.note_done(records);
        }
    }

    /// Estimates an adaptive rate anew. Call it once an interval.
    pub(crate) fn adapt(&mut self, work: &dyn Work, now: Time) {
        if !self.grant.is_adaptive() {
            return;
        }
        let cap = self.grant.limits().max_in_flight;
        if let Some(sample) = self.meter.take_sample(cap, now) {
            self.grant.adapt(Some(sample));
            self.announce(work, now);
        } else if self.gate.in_flight() == 0 {
            // An idle replica has no estimate, while a slow one keeps its last.
            self.grant.adapt(None);
        }
    }

    /// Works out what this replica needs now, and has a claim sent that says so.
    pub(crate) fn announce(&mut self, work: &dyn Work, now: Time) {
        self.update_demands(work, true, now);
    }

    /// The same, but for a claim that is sent only if the others should hear of it.
    pub(crate) fn review(&mut self, work: &dyn Work, now: Time) {
        self.update_demands(work, false, now);
    }

    /// For what goes to and comes from the ledger's topic.
    pub(crate) fn ledger_mut(&mut self) -> Option<&mut Ledger> {
        self.grant.ledger_mut()
    }

    /// The claim to append now, if one is due. Nothing in flight is due after `last_deadline`.
    pub(crate) fn poll_claim(&mut self, last_deadline: Option<Time>, now: Time) -> Option<Vec<u8>> {
        let lifetime = self.grant.claim_lifetime(last_deadline, now);
        let ledger = self.grant.ledger_mut()?;
        ledger.poll_claim(self.gate.in_flight(), lifetime, now)
    }

    /// The claim that gives back all but what is in flight.
    pub(crate) fn last_claim(&mut self, last_deadline: Option<Time>, now: Time) -> Option<Vec<u8>> {
        let lifetime = self.grant.claim_lifetime(last_deadline, now);
        let ledger = self.grant.ledger_mut()?;
        Some(ledger.leave(self.gate.in_flight(), lifetime, now))
    }

    fn update_demands(&mut self, work: &dyn Work, is_urgent: bool, now: Time) {
        self.grant.blend_estimates(now);
        self.tenants.follow(self.grant.own_stage(now), now);
        if let Some(ledger) = self.grant.ledger() {
            let (demands, behind) =
                (self.demands).announce(work, &self.in_flight, ledger, &self.tenants, now);
            let tenants = self.tenants.claims(&behind, now);
            let is_urgent = is_urgent || self.tenants.is_news(ledger.told_tenants(), &tenants.0);
            self.grant.announce(demands, tenants, is_urgent, now);
        }
    }

    /// Whether a queue takes a free slot without waiting for the threshold: it is below its
    /// `minShare`, or outranks some other.
    fn jumps_the_gate(&self, queue: QueueId) -> bool {
        let priority = |queue: QueueId| self.stage.queues()[queue].priority;
        let elsewhere = self.grant.ledger().and_then(Ledger::lowest_priority);
        let mut all = limited_queues(&self.stage).map(priority).chain(elsewhere);
        let (kept_slots, _) = self.grant.min_share(queue);
        self.in_flight.of_queue(queue) < kept_slots || all.any(|other| other < priority(queue))
    }
}
