//! The five rules that keep the replicas' sum inside the budget, whatever each of them aims for.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::claim::{Claim, Limits, Share};
use crate::time::Time;

/// How long after a claim was sent its grant holds.
pub const LEASE: Duration = Duration::from_secs(5);

/// More replicas than this are taken for an attack or a bug, and stop the flow.
const MAX_REPLICAS: usize = 4096;

/// How far a producer's clock is trusted, on a topic that does not use the broker's.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// The timestamp of a record in the ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Appended {
    /// Milliseconds since the Unix epoch.
    pub millis: i64,
    /// Whether the broker's clock gave it (`LogAppendTime`) rather than the producer's.
    pub by_broker: bool,
}

/// One of the rules that keep the cap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Never claim less than is in flight.
    CoverInFlight,
    /// A claim grants only what the others' earlier live claims leave.
    YieldToEarlierClaims,
    /// Admit only up to the least of the grant and any claim sent since.
    HonourOwnClaims,
    /// A grant lapses one lease after its claim was sent.
    Lapse,
    /// Another's claim lives for its lifetime after it was read.
    OutliveItsRecords,
}

/// One of this replica's claims.
#[derive(Clone, Copy, Debug)]
struct Own {
    sequence: u64,
    /// What it may admit up to. The slots claimed only to cover records in flight are not for reuse.
    share: Share,
    sent_at: Time,
    lifetime: Duration,
}

/// Another replica's latest claim.
#[derive(Debug)]
pub(super) struct Other {
    pub(super) claim: Claim,
    appended: Appended,
    offset: Option<i64>,
    /// Whether it was written before this replica's first.
    is_earlier: bool,
    /// Its rate and its demand count until then.
    heard_until: Time,
    /// Its slots count until then.
    expires_at: Time,
}

#[derive(Debug, Default)]
pub(super) struct Book {
    pod: Option<String>,
    others: BTreeMap<String, Other>,
    /// Of the last record read.
    offset: Option<i64>,
    /// Until then some claim is missing from `others`.
    overflow_until: Time,
    /// Sent and not read back, oldest first.
    unconfirmed: VecDeque<Own>,
    /// The last one read back, with what it granted.
    confirmed: Option<Own>,
    horizon: Time,
    last_sequence: u64,
    broken: Option<Rule>,
}

impl Book {
    pub(super) fn break_rule(&mut self, rule: Rule) {
        self.broken = Some(rule);
    }

    pub(super) fn pod(&self) -> Option<&str> {
        self.pod.as_deref()
    }

    pub(super) fn set_pod(&mut self, pod: Option<String>) {
        self.pod = pod;
    }

    /// Call it before each record is read.
    pub(super) fn note_offset(&mut self, offset: Option<i64>) {
        self.offset = offset;
    }

    fn keeps(&self, rule: Rule) -> bool {
        self.broken != Some(rule)
    }

    /// Notes a claim that is about to be sent, and returns its sequence number and its share.
    pub(super) fn write(
        &mut self,
        share: Share,
        in_flight: u32,
        lifetime: Duration,
        now: Time,
    ) -> (u64, Share) {
        // Reading these back could grant nothing any more, and what they limited has lapsed.
        self.unconfirmed.retain(|own| now < own.sent_at + LEASE);
        self.others.retain(|_, other| now < other.expires_at);
        self.last_sequence += 1;
        let sequence = self.last_sequence;
        self.unconfirmed.push_back(Own {
            sequence,
            share,
            sent_at: now,
            lifetime,
        });
        self.horizon = self.horizon.min(now + lifetime);
        let slots = if self.keeps(Rule::CoverInFlight) {
            share.slots.max(in_flight)
        } else {
            share.slots
        };
        (sequence, Share { slots, ..share })
    }

    pub(super) fn read_other(&mut self, claim: Claim, appended: Appended, now: Time) {
        let known = self.others.get(&claim.replica);
        if known.is_some_and(|known| known.claim.sequence >= claim.sequence) {
            return;
        }
        let lifetime = if self.keeps(Rule::OutliveItsRecords) {
            claim.lifetime()
        } else {
            claim.lifetime().min(LEASE)
        };
        if lifetime.is_zero() {
            self.others.remove(&claim.replica);
        } else if known.is_none() && self.others.len() >= MAX_REPLICAS {
            self.overflow_until = self.overflow_until.max(now + lifetime);
        } else {
            let other = Other {
                claim,
                appended,
                offset: self.offset,
                is_earlier: self.confirmed.is_none(),
                heard_until: now + LEASE,
                expires_at: now + lifetime,
            };
            self.others.insert(other.claim.replica.clone(), other);
        }
    }

    /// Before a claim that ends a time without a grant is confirmed: all read since may be old.
    /// Each claim is at least as old as the log's clock shows, so that much of its life is over.
    pub(super) fn age_others(&mut self, own: Appended, now: Time) {
        for other in self.others.values_mut() {
            let age = own.millis.saturating_sub(other.appended.millis);
            let mut age = Duration::from_millis(age.try_into().unwrap_or(0));
            if !(own.by_broker && other.appended.by_broker) {
                age = age.saturating_sub(CLOCK_SKEW);
            }
            other.heard_until = other.heard_until.min(now + LEASE.saturating_sub(age));
            other.expires_at =
                (other.expires_at).min(now + other.claim.lifetime().saturating_sub(age));
        }
    }

    pub(super) fn has_unconfirmed(&self) -> bool {
        !self.unconfirmed.is_empty()
    }

    pub(super) fn awaits(&self, sequence: u64) -> bool {
        self.unconfirmed.iter().any(|own| own.sequence == sequence)
    }

    /// Confirms one of this replica's claims. If it grants less than it claimed, returns what.
    pub(super) fn read_own(&mut self, sequence: u64, limits: Limits, now: Time) -> Option<Share> {
        let index = self
            .unconfirmed
            .iter()
            .position(|own| own.sequence == sequence)?;
        let claimed = self.unconfirmed.drain(..=index).next_back()?;
        let share = if self.keeps(Rule::YieldToEarlierClaims) {
            claimed.share.min(self.free(limits, now))
        } else {
            claimed.share
        };
        self.confirmed = Some(Own { share, ..claimed });
        let ends = self
            .unconfirmed
            .iter()
            .map(|own| own.sent_at + own.lifetime);
        self.horizon = ends.fold(claimed.sent_at + claimed.lifetime, Time::min);
        let short = share.slots < claimed.share.slots || share.rate < claimed.share.rate * 0.999;
        short.then_some(share)
    }

    /// What this replica may use now.
    pub(super) fn grant(&self, now: Time) -> Option<Share> {
        let confirmed = self
            .confirmed
            .filter(|own| now < own.sent_at + LEASE || !self.keeps(Rule::Lapse))?;
        let since = self
            .unconfirmed
            .iter()
            .filter(|_| self.keeps(Rule::HonourOwnClaims));
        Some(since.map(|own| own.share).fold(confirmed.share, Share::min))
    }

    /// The others count this replica's slots at least until then, so no deadline may be later.
    pub(super) fn horizon(&self) -> Option<Time> {
        Some(self.horizon).filter(|_| self.keeps(Rule::Lapse))
    }

    /// What the others' live claims leave.
    pub(super) fn free(&self, limits: Limits, now: Time) -> Share {
        if now < self.overflow_until {
            return Share::default();
        }
        let rate: f64 = self.heard(now).map(|other| other.claim.share.rate).sum();
        let live = self.others.values().filter(|other| now < other.expires_at);
        Share {
            slots: live
                .map(|other| other.claim.share.slots)
                .fold(limits.max_in_flight, u32::saturating_sub),
            rate: limits.max_rate.map_or(0.0, |max| (max - rate).max(0.0)),
        }
    }

    /// The slots of replicas that have gone silent, whose records may still be at their apps.
    pub(super) fn locked(&self, now: Time) -> u32 {
        let silent = self
            .others
            .values()
            .filter(|o| o.heard_until <= now && now < o.expires_at);
        silent
            .map(|other| other.claim.share.slots)
            .fold(0, u32::saturating_add)
    }

    /// The most slots that this replica may claim. With what its pod's crashes have locked they make
    /// an equal share at most, so that a crash loop cannot take the whole cap.
    pub(super) fn pod_allowance(&self, limits: Limits, now: Time) -> u32 {
        let is_own_pod = |other: &Other| self.pod.is_some() && other.claim.pod == self.pod;
        let dead = self.others.values().filter(|other| {
            (other.is_earlier || other.heard_until <= now)
                && now < other.expires_at
                && is_own_pod(other)
        });
        let dead = (dead.map(|other| other.claim.share.slots)).fold(0, u32::saturating_add);
        if dead == 0 {
            return u32::MAX;
        }
        let others = self.heard(now).filter(|other| !is_own_pod(other));
        let names = others.map(|other| other.claim.pod.as_ref().unwrap_or(&other.claim.replica));
        let pods = BTreeSet::from_iter(names).len() as u32 + 1;
        (limits.max_in_flight / pods).saturating_sub(dead)
    }

    /// The offset of the oldest claim that counts, once the whole log has been read.
    pub(super) fn oldest_live_offset(&self, now: Time) -> Option<i64> {
        self.confirmed.filter(|_| self.overflow_until <= now)?;
        let live = self.others.values().filter(|other| now < other.expires_at);
        live.map(|other| other.offset)
            .fold(self.offset, Option::min)
    }

    /// The replicas heard from within a lease, in the order of their ids.
    pub(super) fn heard(&self, now: Time) -> impl Iterator<Item = &Other> + Clone {
        self.others
            .values()
            .filter(move |other| now < other.heard_until)
    }
}
