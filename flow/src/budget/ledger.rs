//! One budget for all replicas, shared through a log that each appends to and all read.
//!
//! [`book`] holds the rules that make this safe, and [`targets`] what makes it fair. This file
//! decides when to claim, and how much.

mod book;
mod claim;
mod targets;

use std::time::Duration;

use self::book::Book;
pub use self::book::{Appended, LEASE, Rule};
use self::claim::{Claim, VERSION};
pub(crate) use self::claim::{Estimate, Limits, Profile, QueueDemand, Share, Want};
use self::targets::{Target, targets, whole_slots};
use crate::time::{Time, earliest};

const HEARTBEAT: Duration = Duration::from_millis(250);
const IDLE_HEARTBEAT: Duration = Duration::from_secs(1);

/// Bounds the traffic when replicas answer each other's claims.
const MIN_GAP: Duration = Duration::from_millis(5);

/// A smaller change of rate than this factor waits for the next heartbeat.
const MIN_RATE_CHANGE: f64 = 1.02;

/// What the claims read so far mean for this replica.
#[derive(Debug, Default)]
struct Allocation {
    target: Share,
    needed: Share,
    /// The slots, and the fraction of the rate, that `minShare` keeps for each demand.
    kept: Vec<(u32, f64)>,
    /// Whether another replica claims less than it needs and is due.
    contended: bool,
    /// Of the queues that have work, on any replica.
    lowest_priority: Option<i32>,
}

#[derive(Debug)]
pub(crate) struct Ledger {
    replica: String,
    book: Book,
    profile: Profile,
    limits: Limits,
    allocation: Allocation,
    allocation_is_stale: bool,
    /// The timestamp of this replica's last confirmed claim.
    appended: Appended,
    claimed: Share,
    /// The slots of the last claim that it meant to keep, which is fewer while it gives some up.
    keeping: u32,
    claimed_at: Option<Time>,
    /// Whether a claim is wanted as soon as the gap allows.
    wants_claim: bool,
    heartbeat_due: Time,
    /// After a lost race, the most that it claims, and until when.
    backoff: Option<(Share, Time)>,
    random: fastrand::Rng,
    unreadable: u64,
}

impl Ledger {
    pub(crate) fn new(replica: u64, profile: Profile) -> Self {
        Self {
            replica: format!("{replica:016x}"),
            book: Book::default(),
            limits: profile.limits,
            profile,
            allocation: Allocation::default(),
            allocation_is_stale: true,
            appended: Appended::default(),
            claimed: Share::default(),
            keeping: 0,
            claimed_at: None,
            wants_claim: true,
            heartbeat_due: Time::ZERO,
            backoff: None,
            random: fastrand::Rng::with_seed(replica),
            unreadable: 0,
        }
    }

    pub(crate) fn break_rule(&mut self, rule: Rule) {
        self.book.break_rule(rule);
    }

    /// Takes in the log's next record.
    pub(crate) fn read(&mut self, bytes: &[u8], appended: Appended, now: Time) {
        let Some(claim) = Claim::decode(bytes) else {
            self.unreadable += 1;
            return;
        };
        self.allocation_is_stale = true;
        if claim.replica != self.replica {
            return self.book.read_other(claim, appended, now);
        }
        if !self.book.awaits(claim.sequence) {
            return;
        }
        if self.book.grant(now).is_none() {
            self.book.age_others(appended, now);
        }
        self.appended = appended;
        self.settle_limits(now);
        if let Some(granted) = self.book.read_own(claim.sequence, self.limits, now) {
            let jitter = Duration::from_millis(self.random.u64(10..100));
            self.backoff = Some((granted, now + jitter));
        }
    }

    pub(crate) fn heartbeat_is_due(&self, now: Time) -> bool {
        now >= self.heartbeat_due
    }

    /// Says what this replica needs now, and has that sent at once.
    pub(crate) fn announce(&mut self, profile: Profile, now: Time) {
        let busy = profile.demands.iter().any(|demand| demand.slots.max > 0.0);
        self.heartbeat_due = now + if busy { HEARTBEAT } else { IDLE_HEARTBEAT };
        self.profile = profile;
        self.allocation_is_stale = true;
        self.wants_claim = true;
    }

    /// The claim to append now, if one is due.
    pub(crate) fn poll_claim(
        &mut self,
        in_flight: u32,
        lifetime: Duration,
        now: Time,
    ) -> Option<Vec<u8>> {
        if std::mem::take(&mut self.allocation_is_stale) {
            self.settle_limits(now);
            self.allocation = self.allocate(now);
        }
        self.backoff.take_if(|(_, until)| *until <= now);
        // Until a claim has come back, the log may not have been read to its end.
        let mut share = Share::default();
        if self.book.grant(now).is_some() {
            share = self.allocation.target.min(self.book.free(self.limits, now));
            share = self.backoff.map_or(share, |(max, _)| share.min(max));
        }
        let (claimed, needed) = (self.claimed, share.min(self.allocation.needed));
        let gains = needed.slots > self.keeping || needed.rate > claimed.rate * MIN_RATE_CHANGE;
        let frees = share.slots < self.keeping
            || share.slots.max(in_flight) < claimed.slots
            || share.rate * MIN_RATE_CHANGE < claimed.rate;
        self.wants_claim |=
            gains || (frees && (self.allocation.contended || self.backoff.is_some()));
        if !self.wants_claim || self.claimed_at.is_some_and(|at| now < at + MIN_GAP) {
            return None;
        }
        Some(self.claim(share, in_flight, lifetime, now))
    }

    /// The last claim, which frees all but what is in flight.
    pub(crate) fn leave(&mut self, in_flight: u32, lifetime: Duration, now: Time) -> Vec<u8> {
        self.profile.demands.clear();
        let lifetime = if in_flight == 0 {
            Duration::ZERO
        } else {
            lifetime
        };
        self.claim(Share::default(), in_flight, lifetime, now)
    }

    fn claim(&mut self, share: Share, in_flight: u32, lifetime: Duration, now: Time) -> Vec<u8> {
        self.keeping = share.slots;
        let (sequence, share) = self.book.write(share, in_flight, lifetime, now);
        self.claimed = share;
        self.claimed_at = Some(now);
        self.wants_claim = false;
        let claim = Claim {
            weir_ledger: VERSION,
            replica: self.replica.clone(),
            sequence,
            share,
            lifetime_ms: lifetime.as_micros().div_ceil(1000) as u64,
            profile: self.profile.clone(),
        };
        claim.encode()
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        let gap = self
            .claimed_at
            .filter(|_| self.wants_claim)
            .map(|at| at + MIN_GAP);
        earliest(
            earliest(gap, self.backoff.map(|(_, until)| until)),
            Some(self.heartbeat_due),
        )
    }

    pub(crate) fn grant(&self, now: Time) -> Option<Share> {
        self.book.grant(now)
    }

    pub(crate) fn horizon(&self) -> Option<Time> {
        self.book.horizon()
    }

    /// The smallest limits that any replica has.
    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    /// The slots, and the fraction of this replica's rate, that `minShare` keeps for a queue.
    pub(crate) fn kept(&self, topic: &str) -> (u32, f64) {
        let mut demands = self.profile.demands.iter().zip(&self.allocation.kept);
        demands
            .find(|(demand, _)| demand.topic == topic)
            .map_or((0, 0.0), |(_, &kept)| kept)
    }

    pub(crate) fn lowest_priority(&self) -> Option<i32> {
        self.allocation.lowest_priority
    }

    /// What the other replicas last said of themselves.
    pub(crate) fn others(&self, now: Time) -> impl Iterator<Item = &Profile> {
        self.book.heard(now).map(|other| &other.claim.profile)
    }

    pub(crate) fn locked_slots(&self, now: Time) -> u32 {
        self.book.locked(now)
    }

    /// The records read that were no claims.
    pub(crate) fn unreadable(&self) -> u64 {
        self.unreadable
    }

    fn settle_limits(&mut self, now: Time) {
        self.limits = self
            .others(now)
            .map(|other| other.limits)
            .fold(self.profile.limits, Limits::min);
    }

    fn allocate(&self, now: Time) -> Allocation {
        let others = self.book.heard(now);
        let me = others
            .clone()
            .filter(|other| other.claim.replica < self.replica)
            .count();
        let mut replicas: Vec<_> = self.others(now).collect();
        replicas.insert(me, &self.profile);
        let newest = others
            .clone()
            .map(|other| other.appended.millis)
            .fold(self.appended.millis, i64::max);

        let cap = self
            .limits
            .max_in_flight
            .saturating_sub(self.book.locked(now));
        let slots = targets(cap.into(), &replicas, |demand| demand.slots);
        let whole = whole_slots(&slots, newest / 1000);
        let rates = targets(self.limits.max_rate.unwrap_or(0.0), &replicas, |demand| {
            demand.rate
        });
        let needed = |replica: usize| Share {
            slots: whole[replica].min(slots[replica].needed.ceil() as u32),
            rate: rates[replica].needed,
        };
        let is_short = |(replica, claimed): (usize, Share)| {
            claimed.slots < needed(replica).slots
                || claimed.rate * MIN_RATE_CHANGE < needed(replica).rate
        };
        let Target {
            total: rate,
            kept: kept_rates,
            ..
        } = &rates[me];
        let kept = slots[me].kept.iter().zip(kept_rates);
        Allocation {
            target: Share {
                slots: whole[me],
                rate: *rate,
            },
            needed: needed(me),
            kept: kept
                .map(|(slots, kept)| (slots.round() as u32, kept / rate.max(f64::MIN_POSITIVE)))
                .collect(),
            contended: (0..replicas.len())
                .filter(|&i| i != me)
                .zip(others.map(|o| o.claim.share))
                .any(is_short),
            lowest_priority: (replicas.iter().flat_map(|replica| &replica.demands))
                .filter(|demand| demand.slots.max > 0.0)
                .map(|demand| demand.priority)
                .min(),
        }
    }
}
