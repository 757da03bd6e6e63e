//! What the claims read so far mean for this replica.

use super::book::Book;
use super::claim::{Limits, Profile, Share};
use super::targets::{Target, targets, whole_slots};
use crate::time::Time;

/// Smaller differences than these factors can wait for the next renewal.
pub(super) const MIN_RATE_CHANGE: f64 = 1.02;
const MIN_SLOTS_CHANGE: f64 = 1.04;

/// Absorbs the rounding errors of a split.
const SLACK: f64 = 1e-6;

/// Each turn of the rounding costs some claims, so the more replicas, the slower it turns.
const MIN_EPOCH_MILLIS: i64 = 1000;
const EPOCH_MILLIS_EACH: i64 = 100;

/// What one replica has a use for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Need {
    /// Before rounding, and after.
    exact_slots: f64,
    slots: u32,
    rate: f64,
}

impl Need {
    pub(super) fn slots(self) -> u32 {
        self.slots
    }

    /// Whether a replica with this share lacks so much that it should not wait for a renewal.
    pub(super) fn outruns(self, share: Share) -> bool {
        let has = f64::from(share.slots);
        let lacks_many = self.exact_slots + SLACK >= (has + 1.0).max(has * MIN_SLOTS_CHANGE);
        (share.slots < self.slots && (share.slots == 0 || lacks_many))
            || share.rate * MIN_RATE_CHANGE < self.rate
    }

    /// As much of it as is in `share`.
    pub(super) fn within(self, share: Share) -> Self {
        Self {
            exact_slots: self.exact_slots.min(share.slots.into()),
            slots: self.slots.min(share.slots),
            rate: self.rate.min(share.rate),
        }
    }

    fn differs_from(self, other: Self) -> bool {
        let is_above = |a: Self, b: Self| {
            a.exact_slots + SLACK >= (b.exact_slots + 0.5).max(b.exact_slots * MIN_SLOTS_CHANGE)
                || a.rate > b.rate * MIN_RATE_CHANGE
        };
        is_above(self, other) || is_above(other, self)
    }
}

#[derive(Debug, Default)]
pub(super) struct Allocation {
    target: Share,
    need: Need,
    /// The slots, and the fraction of the rate, that `minShare` keeps for each demand.
    kept: Vec<(u32, f64)>,
    /// Whether all of the cap, or all of the rate, is needed.
    is_full: bool,
    is_contended: bool,
    is_any_starved: bool,
    lowest_priority: Option<i32>,
    replicas: u32,
}

impl Allocation {
    /// For the replica with this id and profile. `clock` is the ledger's, in milliseconds.
    pub(super) fn new(
        (replica, profile): (&str, &Profile),
        book: &Book,
        limits: Limits,
        clock: i64,
        now: Time,
    ) -> Self {
        let others = Vec::from_iter(book.heard(now).map(|other| &other.claim));
        let me = others.partition_point(|other| other.replica.as_str() < replica);
        let mut replicas = Vec::from_iter(others.iter().map(|other| &other.profile));
        replicas.insert(me, profile);

        let cap = f64::from(limits.max_in_flight.saturating_sub(book.locked(now)));
        let slots = targets(cap, &replicas, |demand| demand.slots);
        let epoch = clock / MIN_EPOCH_MILLIS.max(EPOCH_MILLIS_EACH * replicas.len() as i64);
        let whole = whole_slots(&slots, epoch);
        let rates = targets(limits.max_rate.unwrap_or(0.0), &replicas, |demand| {
            demand.rate
        });
        let need = |replica: usize| Need {
            exact_slots: slots[replica].needed,
            slots: whole[replica].min(slots[replica].needed.ceil() as u32),
            rate: rates[replica].needed,
        };
        let needs_and_shares = || {
            let places = (0..replicas.len()).filter(|&each| each != me);
            places
                .zip(&others)
                .map(|(each, claim)| (need(each), claim.share))
        };
        let is_used_up = |budget: f64, parts: &[Target]| {
            parts.iter().map(|part| part.needed).sum::<f64>() * MIN_RATE_CHANGE >= budget
        };
        let rate = rates[me].total;
        let kept = slots[me].kept.iter().zip(&rates[me].kept);
        Self {
            target: Share {
                slots: whole[me],
                rate,
            },
            need: need(me),
            kept: kept
                .map(|(slots, kept)| (slots.round() as u32, kept / rate.max(f64::MIN_POSITIVE)))
                .collect(),
            is_full: is_used_up(cap, &slots)
                || limits.max_rate.is_some_and(|max| is_used_up(max, &rates)),
            is_contended: needs_and_shares().any(|(need, share)| need.outruns(share)),
            is_any_starved: needs_and_shares().any(|(need, share)| share.rate < need.rate / 2.0),
            lowest_priority: (replicas.iter().flat_map(|replica| &replica.demands))
                .filter(|demand| demand.slots.max > 0.0)
                .map(|demand| demand.priority)
                .min(),
            replicas: replicas.len() as u32,
        }
    }

    /// Its need, and an even part of what nobody needs.
    pub(super) fn target(&self) -> Share {
        self.target
    }

    pub(super) fn need(&self) -> Need {
        self.need
    }

    pub(super) fn kept(&self) -> &[(u32, f64)] {
        &self.kept
    }

    /// Whether another replica claims much less than it needs and is due.
    pub(super) fn is_contended(&self) -> bool {
        self.is_contended
    }

    /// The factor by which a rate must fall to be worth a claim. One urgent record elsewhere needs
    /// only a little of it.
    pub(super) fn min_rate_cut(&self) -> f64 {
        if self.is_any_starved {
            1.0001
        } else {
            MIN_RATE_CHANGE
        }
    }

    /// Of the queues that have work, on any replica.
    pub(super) fn lowest_priority(&self) -> Option<i32> {
        self.lowest_priority
    }

    pub(super) fn replicas(&self) -> u32 {
        self.replicas
    }

    /// Whether a new profile, which gives `next`, should be told before the next renewal.
    pub(super) fn is_outdated_by(&self, next: &Self, held: Share) -> bool {
        let keeps_alike = |((slots, rate), (next_slots, next_rate)): (&(u32, f64), &(u32, f64))| {
            slots.abs_diff(*next_slots) <= slots / 25 && (rate - next_rate).abs() < 0.02
        };
        let is_news = self.need.differs_from(next.need);
        let reorders = self.lowest_priority != next.lowest_priority
            || !self.kept.iter().zip(&next.kept).all(keeps_alike);
        // While there is enough for all, only what it lacks is worth a claim.
        (is_news && next.need.outruns(held))
            || ((is_news || reorders) && (self.is_full || next.is_full))
    }
}
