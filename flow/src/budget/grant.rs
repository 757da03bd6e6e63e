//! This replica's part of the stage's limits: all of them, or what the ledger grants it.

use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::StagePlan;
use weir_policy::internal::status::NO_CAP;

use super::adaptive::Adaptive;
use super::estimator::Sample;
use super::ledger::{LEASE, Ledger, Limits, Profile, QueueDemand, Share, TenantClaim};
use super::limited::largest_limited_batch;
use crate::stage::{QueueId, Stage, longest_flight};
use crate::time::Time;

/// Adaptive rates that are blended never quite equal the maximum.
const NEARLY: f64 = 0.95;

/// Requests are closed this long before their slots may be taken. The ledger has the engine polled
/// every second, and the app needs a moment to notice.
const CLOSE_MARGIN: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Grant {
    stage: Arc<Stage>,
    adaptive: Option<Adaptive>,
    ledger: Option<Ledger>,
}

impl Grant {
    pub(super) fn new(stage: Arc<Stage>, replica: u64) -> Self {
        let mut grant = Self {
            stage: stage.clone(),
            adaptive: None,
            ledger: None,
        };
        grant.reconfigure(stage);
        if grant.stage.plan().ledger_topic.is_some() {
            grant.ledger = Some(Ledger::new(replica, grant.profile()));
        }
        grant
    }

    pub(super) fn reconfigure(&mut self, stage: Arc<Stage>) {
        let earlier = self.adaptive.take();
        let rate = stage.plan().rate.as_ref();
        self.adaptive = rate.and_then(|rate| Adaptive::new(rate, earlier));
        self.stage = stage;
    }

    pub(crate) fn ledger(&self) -> Option<&Ledger> {
        self.ledger.as_ref()
    }

    pub(super) fn ledger_mut(&mut self) -> Option<&mut Ledger> {
        self.ledger.as_mut()
    }

    /// This stage's own limits, which another stage in the ledger may undercut.
    pub(crate) fn own_limits(&self) -> Limits {
        let adaptive = self.adaptive.as_ref().map(Adaptive::rate);
        Limits {
            max_in_flight: self.stage.plan().max_in_flight.get(),
            max_rate: adaptive.or(self.stage.max_rate()),
        }
    }

    /// The limits on all replicas together.
    pub(crate) fn limits(&self) -> Limits {
        self.ledger().map_or(self.own_limits(), Ledger::limits)
    }

    /// Whether there is a ledger, and no claim has come back from it within the lease.
    pub(crate) fn has_lapsed(&self, now: Time) -> bool {
        self.ledger()
            .is_some_and(|ledger| ledger.grant(now).is_none())
    }

    /// What this replica may use at this moment.
    pub(super) fn share(&self, now: Time) -> Share {
        let limits = self.limits();
        let Some(ledger) = &self.ledger else {
            return Share {
                slots: limits.max_in_flight,
                rate: limits.max_rate.unwrap_or(0.0),
            };
        };
        let granted = ledger.grant(now).unwrap_or_default();
        let cap = limits.max_in_flight.min(self.own_limits().max_in_flight);
        let lands_by = now + longest_flight(self.stage.plan());
        let slots = if cap == NO_CAP {
            // A killed replica's slots are then nothing to wait for.
            NO_CAP
        } else if self.cover(lands_by) < lands_by {
            // After a timeout is raised, the others count too short a life until a claim says so.
            0
        } else {
            // A grant from before an edit, or before another stage joined, may be too large now.
            granted.slots.min(cap)
        };
        Share { slots, ..granted }
    }

    /// Keeps a deadline within the time for which the others count this replica's slots.
    pub(super) fn cover(&self, deadline: Time) -> Time {
        let horizon = self.ledger().and_then(Ledger::horizon);
        let horizon = horizon.filter(|_| self.stage.plan().reclaim_after.is_none());
        horizon.map_or(deadline, |horizon| deadline.min(horizon))
    }

    /// When the others stop counting this replica's slots, if that is about to happen. Only with
    /// `reclaimAfter` can a request's deadline be later, and it must then be closed now.
    pub(crate) fn imminent_reclaim(&self, now: Time) -> Option<Time> {
        (self.ledger()?.horizon()).filter(|&horizon| horizon <= now + CLOSE_MARGIN)
    }

    /// The slots, and the fraction of this replica's rate, that `minShare` keeps for a queue.
    pub(crate) fn min_share(&self, queue: QueueId) -> (u32, f64) {
        let plan = &self.stage.queues()[queue];
        if plan.min_share == 0 {
            return (0, 0.0);
        }
        let fraction = f64::from(plan.min_share) / 100.0;
        let (slots, rate) = match &self.ledger {
            Some(ledger) => ledger.kept(&plan.topic),
            None => {
                let cap = f64::from(self.own_limits().max_in_flight);
                ((cap * fraction).round() as u32, fraction)
            }
        };
        (slots.max(1), rate)
    }

    /// What the replicas of other stages in the ledger last said of themselves.
    pub(crate) fn other_stages(&self, now: Time) -> impl Iterator<Item = &Profile> {
        let others = self
            .ledger
            .iter()
            .flat_map(move |ledger| ledger.others(now));
        others.filter(|other| other.stage() != self.stage.live_group())
    }

    /// The same of this stage's other replicas, and of its jobs.
    pub(super) fn own_stage(&self, now: Time) -> impl Iterator<Item = &Profile> {
        let others = self
            .ledger
            .iter()
            .flat_map(move |ledger| ledger.others(now));
        others.filter(|other| other.stage() == self.stage.live_group())
    }

    /// Whether the rate in force is an estimate of what the app can take, and not a written one.
    pub(crate) fn app_sets_the_rate(&self, now: Time) -> bool {
        let theirs = (self.other_stages(now)).filter_map(|other| other.limits.max_rate);
        let mut written = theirs.chain(self.stage.max_rate());
        let adaptive = self.adaptive.as_ref();
        adaptive.is_some_and(|adaptive| written.all(|max| adaptive.rate() < NEARLY * max))
    }

    pub(super) fn is_adaptive(&self) -> bool {
        self.adaptive.is_some()
    }

    /// Takes in an interval's deliveries, or with `None` that the replica is idle.
    pub(super) fn adapt(&mut self, sample: Option<Sample>) {
        match (&mut self.adaptive, sample) {
            (Some(adaptive), Some(sample)) => adaptive.learn(sample),
            (Some(adaptive), None) => adaptive.forget_estimate(),
            (None, _) => {}
        }
    }

    /// Moves an adaptive rate to what the stage's replicas estimate.
    pub(super) fn blend_estimates(&mut self, now: Time) {
        if let Some(mut adaptive) = self.adaptive.take() {
            adaptive.blend(self.own_stage(now).filter_map(|other| other.estimate));
            self.adaptive = Some(adaptive);
        }
    }

    /// Has these demands sent to the others: at once if that `is_urgent`, or else in good time.
    pub(super) fn announce(
        &mut self,
        demands: Vec<QueueDemand>,
        (tenants, more_tenants): (Vec<TenantClaim>, bool),
        is_urgent: bool,
        now: Time,
    ) {
        let profile = Profile {
            demands,
            tenants,
            more_tenants,
            ..self.profile()
        };
        if let Some(ledger) = &mut self.ledger {
            ledger.set_spare_slots(largest_limited_batch(&self.stage));
            ledger.announce(profile, is_urgent, now);
        }
    }

    /// How long the others must count a claim: for a record admitted at the end of the lease, and
    /// for any that is out now. With `reclaimAfter` the requests end with the claim instead.
    pub(super) fn claim_lifetime(&self, last_deadline: Option<Time>, now: Time) -> Duration {
        let out = last_deadline.unwrap_or(now).since(now);
        let plan = self.stage.plan();
        claim_lifetime(plan).max(out.min(plan.reclaim_after.unwrap_or(out)))
    }

    fn profile(&self) -> Profile {
        let plan = self.stage.plan();
        let job = plan.job.as_ref();
        Profile {
            group: self.stage.consumer_group().to_owned(),
            live_group: job.map(|job| job.live_group.clone()),
            stage_name: Some(format!("{}/{}", plan.pipeline, plan.name)),
            job_name: job.map(|job| job.name.clone()),
            limits: self.own_limits(),
            estimate: self.adaptive.as_ref().and_then(Adaptive::estimate),
            demands: Vec::new(),
            tenants: Vec::new(),
            more_tenants: false,
        }
    }
}

/// For how long a replica's claim counts, and so for how long its crash locks slots.
pub fn claim_lifetime(plan: &StagePlan) -> Duration {
    longest_claim_lifetime(plan).min(plan.reclaim_after.unwrap_or(Duration::MAX))
}

/// The same without `reclaimAfter`, which an edit may take away from replicas that run. The ledger's
/// topic must keep claims for twice as long.
pub fn longest_claim_lifetime(plan: &StagePlan) -> Duration {
    LEASE + longest_flight(plan)
}
