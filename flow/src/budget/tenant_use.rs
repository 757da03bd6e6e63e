//! What one tenant uses of this replica, and its rate here.

use std::time::Duration;

use super::ledger::TenantClaim;
use super::pacer::Pacer;
use super::recent_rate::RecentRate;
use crate::record::TenantId;
use crate::time::Time;

/// For so long after it may go on, a tenant that has met its limit is taken to want more.
const SHORTAGE_LASTS: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub(super) struct TenantUse {
    in_flight: u32,
    /// The most in flight since the last review, and between the two before.
    peaks: [u32; 2],
    rate: RecentRate,
    pacer: Option<Pacer>,
    short_until: Time,
}

impl TenantUse {
    pub(super) fn in_flight(&self) -> u32 {
        self.in_flight
    }

    pub(super) fn pacer(&self) -> Option<&Pacer> {
        self.pacer.as_ref()
    }

    pub(super) fn rate(&self, now: Time) -> f64 {
        self.rate.at(now)
    }

    pub(super) fn is_short(&self, now: Time) -> bool {
        now < self.short_until
    }

    /// Whether forgetting it would give the tenant nothing that it has not earned.
    pub(super) fn is_at_rest(&self, now: Time) -> bool {
        self.in_flight == 0 && self.pacer().is_none_or(|pacer| pacer.is_full(now))
    }

    /// A tenant that has not been seen starts with all that it could have saved.
    pub(super) fn pace(&mut self, per_second: Option<f64>, now: Time) {
        match (&self.pacer, per_second) {
            (None, Some(per_second)) => self.pacer = Some(Pacer::full(per_second, now)),
            _ => Pacer::set(&mut self.pacer, per_second, 1, now),
        }
    }

    pub(super) fn spend(&mut self, records: u32, now: Time) {
        self.rate.add(records, now);
        if let Some(pacer) = &mut self.pacer {
            pacer.spend(records, now);
        }
    }

    pub(super) fn refund(&mut self, records: u32, now: Time) {
        if let Some(pacer) = &mut self.pacer {
            pacer.refund(records, now);
        }
    }

    pub(super) fn enter(&mut self, records: u32) {
        self.in_flight += records;
        self.peaks[0] = self.peaks[0].max(self.in_flight);
    }

    pub(super) fn leave(&mut self, records: u32) {
        self.in_flight -= records;
    }

    pub(super) fn note_short(&mut self, until: Time) {
        self.short_until = until + SHORTAGE_LASTS;
    }

    pub(super) fn forget_old_peak(&mut self) {
        self.peaks = [self.in_flight, self.peaks[0]];
    }

    pub(super) fn claim(&self, id: TenantId, is_behind: bool, now: Time) -> TenantClaim {
        TenantClaim {
            id,
            rate: (self.rate(now) * 100.0).round() / 100.0,
            slots: self.peaks[0].max(self.peaks[1]),
            behind: is_behind || self.is_short(now),
        }
    }
}
