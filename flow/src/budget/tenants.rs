//! Each tenant's rate and cap, and what the replicas tell each other of their tenants.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use weir_policy::internal::status::TenantLimit;

use super::ledger::{MAX_TENANTS, Profile, TenantClaim};
use super::pacer::Pacer;
use super::tenant_parts::{Elsewhere, TenantPart};
use super::tenant_use::TenantUse;
use crate::record::TenantId;
use crate::stage::Stage;
use crate::time::Time;

/// With so many that are not at rest, a further limited tenant waits for one of them.
const MAX_USES: usize = 100_000;

/// Fewer are not worth a search for those at rest.
const MIN_SEARCHED: usize = 4096;

/// Tenants that wait for their rate go on together at multiples of this, and so share batches.
const TICK: Duration = Duration::from_millis(100);

/// What all replicas together may use of a tenant's limit without telling each other.
const UNLISTED_PART: f64 = 0.06;

/// A tenant's use that has changed by so much of its limit is told at once.
const NEWS_PART: f64 = 0.05;

/// Below this, an average over a second says too little of a tenant's rate.
const MIN_HEAVY_RATE: f64 = 5.0;

const PEAK_LASTS: Duration = Duration::from_millis(250);

/// How a replica's use of the stage's budget divides into tenants that are content and the others.
#[derive(Debug, Default)]
pub(super) struct Division {
    /// The fraction that the first have.
    pub(super) content: f64,
    /// The weights of those among the others that are not behind, but get more than those that are.
    pub(super) heavy: f64,
}

#[derive(Debug)]
pub(crate) struct TenantBudgets {
    stage: Arc<Stage>,
    uses: HashMap<TenantId, TenantUse>,
    search_at: usize,
    searched_at: Time,
    peaks_since: Time,
    elsewhere: Elsewhere,
    replicas: usize,
    /// Whether its own last list has left a limited tenant out.
    is_incomplete: bool,
}

/// The limits.
impl TenantBudgets {
    pub(super) fn new(stage: Arc<Stage>) -> Self {
        Self {
            stage,
            uses: HashMap::default(),
            search_at: MIN_SEARCHED,
            searched_at: Time::ZERO,
            peaks_since: Time::ZERO,
            elsewhere: Elsewhere::default(),
            replicas: 1,
            is_incomplete: false,
        }
    }

    pub(super) fn reconfigure(&mut self, stage: Arc<Stage>) {
        self.stage = stage;
    }

    pub(super) fn in_flight(&self, id: TenantId) -> u32 {
        self.uses.get(&id).map_or(0, TenantUse::in_flight)
    }

    pub(crate) fn part(&self, id: TenantId) -> TenantPart {
        self.elsewhere.part(id, self.stage.tenant(id))
    }

    /// Each of its own limits that is reached, with what follows from that.
    pub(crate) fn why_full(&self) -> impl Iterator<Item = String> {
        let splits_evenly =
            self.replicas > 1 && (self.is_incomplete || self.elsewhere.is_incomplete());
        let claim = splits_evenly.then(|| format!(
            "a replica has more than {MAX_TENANTS} tenants near their limits, so the limits of the \
             others are split evenly over the replicas; those may get less than they are allowed"
        ));
        let uses = (self.uses.len() >= MAX_USES).then(|| format!(
            "{MAX_USES} tenants have lately used their rate, so further ones with a rate wait; add replicas"
        ));
        claim.into_iter().chain(uses)
    }

    /// How many records a tenant's rate allows now, and how many its cap.
    pub(super) fn allowances(&self, id: TenantId, now: Time) -> (u32, u32) {
        if !self.stage.tenant(id).has_limit() {
            return (u32::MAX, u32::MAX);
        }
        let (part, used) = (self.part(id), self.uses.get(&id));
        let by_rate = match (used.and_then(TenantUse::pacer), part.rate) {
            (Some(pacer), _) => pacer.available(now),
            (None, Some(_)) if used.is_none() && self.is_full(now) => 0,
            (None, Some(rate)) => Pacer::full(rate, now).available(now),
            (None, None) => u32::MAX,
        };
        let in_flight = used.map_or(0, TenantUse::in_flight);
        let by_cap = (part.max_in_flight).map_or(u32::MAX, |cap| cap.saturating_sub(in_flight));
        (by_rate, by_cap)
    }

    /// Which of its limits has lately kept a tenant back, if one has.
    pub(crate) fn shortage(&self, id: TenantId, now: Time) -> Option<TenantLimit> {
        let used = self.uses.get(&id).filter(|used| used.is_short(now))?;
        match (self.allowances(id, now), used.pacer()) {
            ((_, 0), _) | (_, None) => self
                .part(id)
                .max_in_flight
                .map(|_| TenantLimit::MaxInFlight),
            _ => Some(TenantLimit::Rate),
        }
    }

    /// Notes that a tenant has records that its limits keep back. Returns when to ask again.
    pub(super) fn note_short(&mut self, id: TenantId, now: Time) -> Time {
        let Some(used) = self.uses.get_mut(&id) else {
            return now + TICK;
        };
        let earned = used
            .pacer()
            .and_then(|pacer| Some((pacer, pacer.ready_at(1, now)?)));
        let until = match earned {
            // It would lose what it cannot save until the next tick.
            Some((pacer, at)) if at > now && pacer.per_second() * TICK.as_secs_f64() < 1.0 => at,
            _ => now.next_multiple_of(TICK),
        };
        used.note_short(until);
        until
    }

    /// Charges a tenant's rate for records that are joining a batch, and takes its slots for them.
    pub(super) fn admit(&mut self, id: TenantId, records: u32, now: Time) {
        if self.uses.len() >= self.search_at && !self.is_full(now) {
            self.forget_those_at_rest(now);
        }
        let used = self.uses.entry(id).or_insert_with(|| {
            let mut used = TenantUse::default();
            used.pace(self.elsewhere.part(id, self.stage.tenant(id)).rate, now);
            used
        });
        used.spend(records, now);
        used.enter(records);
    }

    pub(super) fn refund(&mut self, id: TenantId, records: u32, now: Time) {
        if let Some(used) = self.uses.get_mut(&id) {
            used.refund(records, now);
        }
    }

    pub(super) fn enter(&mut self, id: TenantId, records: u32) {
        self.uses.entry(id).or_default().enter(records);
    }

    pub(super) fn leave(&mut self, id: TenantId, records: u32) {
        if let Some(used) = self.uses.get_mut(&id) {
            used.leave(records);
        }
    }

    fn is_full(&self, now: Time) -> bool {
        self.uses.len() >= MAX_USES && now < self.searched_at + TICK
    }

    /// It keeps the busiest thousand or so, which the other replicas may need to hear of.
    fn forget_those_at_rest(&mut self, now: Time) {
        let total: f64 = self.uses.values().map(|used| used.rate(now)).sum();
        (self.uses).retain(|_, used| !used.is_at_rest(now) || used.rate(now) > total / 1000.0);
        self.search_at = (2 * self.uses.len()).clamp(MIN_SEARCHED, MAX_USES);
        self.searched_at = now;
    }
}

/// Between replicas.
impl TenantBudgets {
    /// Takes in what the stage's other replicas last said, and the plan in force.
    pub(super) fn follow<'a>(&mut self, others: impl Iterator<Item = &'a Profile>, now: Time) {
        self.replicas = 1;
        self.elsewhere = Elsewhere::new(others.inspect(|_| self.replicas += 1));
        let is_peak_old = now.since(self.peaks_since) >= PEAK_LASTS;
        if is_peak_old {
            self.peaks_since = now;
        }
        self.uses.retain(|&id, used| {
            used.pace(self.elsewhere.part(id, self.stage.tenant(id)).rate, now);
            if is_peak_old {
                used.forget_old_peak();
            }
            !used.is_at_rest(now) || used.rate(now) >= 0.01
        });
    }

    /// The tenants for the next claim, sorted by id, and whether a limited one is left out.
    pub(super) fn claims(
        &mut self,
        behind: &HashSet<TenantId>,
        now: Time,
    ) -> (Vec<TenantClaim>, bool) {
        let matters = |claim: &TenantClaim| {
            let part = UNLISTED_PART / self.replicas as f64;
            claim.behind || self.exceeds(claim.id, claim.rate, claim.slots, part)
        };
        let claims =
            (self.uses.iter()).map(|(&id, used)| used.claim(id, behind.contains(&id), now));
        let mut claims = Vec::from_iter(claims.filter(matters));
        self.is_incomplete = false;
        if claims.len() > MAX_TENANTS {
            let busiest_first = |a: &TenantClaim, b: &TenantClaim| {
                (b.rate.total_cmp(&a.rate)).then(a.id.cmp(&b.id))
            };
            claims.select_nth_unstable_by(MAX_TENANTS, busiest_first);
            let mut rest = claims.drain(MAX_TENANTS..);
            self.is_incomplete = rest.any(|claim| self.stage.tenant(claim.id).has_limit());
        }
        claims.sort_unstable_by_key(|claim| claim.id);
        (claims, self.is_incomplete)
    }

    /// Whether the others should hear of this list before the next renewal.
    pub(super) fn is_news(&self, told: &[TenantClaim], claims: &[TenantClaim]) -> bool {
        let differs_from = |list: &[TenantClaim], claim: &TenantClaim| {
            let other = list
                .binary_search_by_key(&claim.id, |each| each.id)
                .ok()
                .map(|at| list[at]);
            let (rate, slots) = other.map_or((0.0, 0), |other| (other.rate, other.slots));
            // One record more or less is noise.
            let rate = (claim.rate - rate).abs() - 2.0;
            let slots = claim.slots.abs_diff(slots).saturating_sub(1);
            claim.behind != other.is_some_and(|other| other.behind)
                || (!claim.behind && self.exceeds(claim.id, rate, slots, NEWS_PART))
        };
        self.replicas > 1
            && (claims.iter().any(|claim| differs_from(told, claim))
                || told.iter().any(|claim| differs_from(claims, claim)))
    }

    /// The part of a tenant's weight that counts here, if it is behind here.
    pub(crate) fn weight_here(&self, id: TenantId) -> f64 {
        let others = self.elsewhere.claims(id).filter(|claim| claim.behind);
        f64::from(self.stage.tenant(id).weight) / (1 + others.count()) as f64
    }

    /// A tenant is content unless it is behind, or gets more for its weight than one that is.
    pub(super) fn divide(&self, behind: &HashSet<TenantId>, now: Time) -> Division {
        let rate_here = |id| self.uses.get(&id).map_or(0.0, |used| used.rate(now));
        let for_its_weight = |id| {
            let elsewhere: f64 = self.elsewhere.claims(id).map(|claim| claim.rate).sum();
            (rate_here(id) + elsewhere) / f64::from(self.stage.tenant(id).weight)
        };
        let is_behind_elsewhere =
            |&id: &TenantId| self.elsewhere.claims(id).any(|claim| claim.behind);
        let all_behind =
            (behind.iter().copied()).chain(self.elsewhere.ids().filter(is_behind_elsewhere));
        let level = all_behind.map(for_its_weight).reduce(f64::max);

        let (mut division, mut total) = (Division::default(), 0.0);
        let mut ids = Vec::from_iter(self.uses.keys().copied());
        // Sums of floats depend on their order, and a simulation must repeat.
        ids.sort_unstable();
        for id in ids {
            let rate = rate_here(id);
            total += rate;
            if behind.contains(&id) {
                continue;
            }
            if level.is_some_and(|level| rate >= MIN_HEAVY_RATE && for_its_weight(id) > level) {
                division.heavy += self.weight_here(id);
            } else {
                division.content += rate;
            }
        }
        division.content = if total > 0.0 {
            division.content / total
        } else {
            1.0
        };
        division
    }

    fn exceeds(&self, id: TenantId, rate: f64, slots: u32, part: f64) -> bool {
        let rules = self.stage.tenant(id);
        let is_above = |used: f64, limit: Option<u32>| {
            limit.is_some_and(|limit| used > part * f64::from(limit))
        };
        is_above(rate, rules.rate) || is_above(slots.into(), rules.max_in_flight)
    }
}
