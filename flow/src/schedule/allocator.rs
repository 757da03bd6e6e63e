//! Splits a budget in proportion to lag, in whole records.

use weir_policy::internal::Sharing;

use crate::budget::{Bounds, exact_shares, live_part};

/// One taker's part in an allocation.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demand {
    /// How far behind it is: its weight.
    pub(crate) lag: u64,
    /// What it expects to arrive during the interval.
    pub(crate) arrivals: u64,
    /// The most that it may get.
    pub(crate) cap: Option<u32>,
    /// The least that it gets, if it can use that much and the budget allows.
    pub(crate) floor: f64,
    /// The fraction that earlier roundings owe it. [`allocate`] updates this.
    pub(crate) carry: f64,
}

/// Returns each demand's share. They sum to the budget, or to what can be used if that is less.
pub(crate) fn allocate(budget: u32, sharing: Sharing, demands: &mut [Demand]) -> Vec<u32> {
    let bounds = bounds(budget, sharing, demands);
    let usable: f64 = bounds.iter().map(|each| each.max).sum();
    let total = usable.min(budget.into());
    round(total, &exact_shares(total, &bounds), &bounds, demands)
}

fn bounds(budget: u32, sharing: Sharing, demands: &[Demand]) -> Vec<Bounds> {
    let active = demands.iter().filter(|d| d.lag > 0 || d.arrivals > 0);
    let equal_share = f64::from(budget) / active.count().max(1) as f64;
    let bounds_of = |demand: &Demand| {
        let lag = demand.lag as f64;
        let (usable, live) = match sharing {
            Sharing::Lag => (lag, 0.0),
            Sharing::LiveFirst => {
                let arrivals = demand.arrivals as f64;
                (lag + arrivals, live_part(lag, arrivals, equal_share))
            }
        };
        let max = usable.min(demand.cap.unwrap_or(budget).into());
        let base = live.min(max);
        Bounds {
            base,
            weight: lag.max(1.0),
            min: demand.floor.clamp(base, max),
            max,
        }
    };
    demands.iter().map(bounds_of).collect()
}

/// Rounds down, and gives the records left over to the takers that are owed the most.
fn round(total: f64, exact: &[f64], bounds: &[Bounds], demands: &mut [Demand]) -> Vec<u32> {
    let mut shares: Vec<u32> = exact.iter().map(|&share| share as u32).collect();
    let given: f64 = shares.iter().copied().map(f64::from).sum();
    let mut owed = Vec::new();
    for (i, demand) in demands.iter_mut().enumerate() {
        let fraction = exact[i].fract();
        demand.carry += fraction;
        if fraction > 0.0 && f64::from(shares[i]) < bounds[i].max {
            owed.push((demand.carry, i));
        }
    }
    let spare = ((total - given) as usize).min(owed.len());
    if spare < owed.len() {
        owed.select_nth_unstable_by(spare, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    }
    for &(_, i) in &owed[..spare] {
        shares[i] += 1;
        demands[i].carry -= 1.0;
    }
    shares
}

#[cfg(test)]
mod tests;
