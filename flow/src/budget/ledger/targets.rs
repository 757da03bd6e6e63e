//! Each replica's fair part of the budget. Every replica computes the same from the same claims.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::claim::{Profile, QueueDemand, Want};
use crate::budget::shares::{Bounds, exact_shares};

/// A split needs every weight to be above zero.
const MIN_WEIGHT: f64 = 0.01;

/// One replica's part of either the slots or the rate.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Target {
    /// What it has a use for.
    pub(super) needed: f64,
    /// That, and an even part of what nobody needs, so that a new record need not ask first.
    pub(super) total: f64,
    /// What `minShare` keeps for each of its demands.
    pub(super) kept: Vec<f64>,
}

struct Taker<'a> {
    replica: usize,
    group: &'a str,
    stage: &'a str,
    demand: &'a QueueDemand,
    want: Want,
    weight: f64,
    kept: f64,
    share: f64,
}

/// Splits `budget`: each queue's `minShare` first, then by priority, and within one by lag or by
/// tenants.
pub(super) fn targets(
    budget: f64,
    replicas: &[&Profile],
    want: fn(&QueueDemand) -> Want,
) -> Vec<Target> {
    let mut takers = Vec::new();
    for (replica, profile) in replicas.iter().enumerate() {
        takers.extend(profile.demands.iter().map(|demand| Taker {
            replica,
            group: &profile.group,
            stage: profile.stage(),
            demand,
            want: want(demand),
            weight: demand.lag.max(1) as f64,
            kept: 0.0,
            share: 0.0,
        }));
    }
    weigh_by_tenants(&mut takers);
    let mut left = budget - keep_min_shares(budget, &mut takers);
    for level in grouped(&mut takers, |taker| Reverse(taker.demand.priority)) {
        left += level.iter().map(|taker| taker.kept).sum::<f64>();
        let shares = by_lag(left, &level, |taker| taker.want.min.max(taker.kept));
        for (taker, share) in level.into_iter().zip(shares) {
            taker.share = share;
            left -= share;
        }
    }

    let mut targets = vec![Target::default(); replicas.len()];
    for taker in &takers {
        targets[taker.replica].needed += taker.share;
        targets[taker.replica].kept.push(taker.kept);
    }
    let working = targets
        .iter()
        .filter(|target| !target.kept.is_empty())
        .count();
    for target in targets.iter_mut().filter(|target| !target.kept.is_empty()) {
        target.total = target.needed + left.max(0.0) / working as f64;
    }
    targets
}

/// A stage with tenants weighs as much as its lag, as any other does. Among its replicas that is
/// split by their tenants' weights.
fn weigh_by_tenants(takers: &mut [Taker<'_>]) {
    if takers.iter().all(|taker| taker.demand.weight.is_none()) {
        return;
    }
    for mut stage in grouped(takers, |taker| (taker.stage, taker.demand.priority)) {
        stage.retain(|taker| taker.demand.weight.is_some());
        let weight = |taker: &Taker<'_>| taker.demand.weight.unwrap_or(0.0).max(MIN_WEIGHT);
        let lag: f64 = stage.iter().map(|taker| taker.weight).sum();
        let all: f64 = stage.iter().map(|taker| weight(taker)).sum();
        for taker in stage {
            taker.weight = lag * weight(taker) / all;
        }
    }
}

/// Returns the sum kept. Stages that share a ledger can promise over 100%, which is scaled down.
fn keep_min_shares(budget: f64, takers: &mut [Taker<'_>]) -> f64 {
    if takers.iter().all(|taker| taker.demand.min_share == 0) {
        return 0.0;
    }
    let percent = |queue: &[&mut Taker<'_>]| {
        let waiting = queue.iter().filter(|taker| taker.want.max > 0.0);
        f64::from(
            waiting
                .map(|taker| taker.demand.min_share)
                .max()
                .unwrap_or(0),
        )
    };
    let queues = grouped(takers, |taker| (taker.group, taker.demand.topic.as_str()));
    let promised = queues
        .iter()
        .map(|queue| percent(queue))
        .sum::<f64>()
        .max(100.0);
    let mut sum = 0.0;
    for queue in queues {
        let shares = by_lag(budget * percent(&queue) / promised, &queue, |taker| {
            taker.want.min
        });
        for (taker, kept) in queue.into_iter().zip(shares) {
            taker.kept = kept;
            sum += kept;
        }
    }
    sum
}

fn grouped<'a, 'b, K: Ord>(
    takers: &'a mut [Taker<'b>],
    key: impl Fn(&Taker<'b>) -> K,
) -> Vec<Vec<&'a mut Taker<'b>>> {
    let mut groups: BTreeMap<K, Vec<_>> = BTreeMap::new();
    for taker in takers {
        groups.entry(key(taker)).or_default().push(taker);
    }
    groups.into_values().collect()
}

fn by_lag(budget: f64, takers: &[&mut Taker<'_>], min: impl Fn(&Taker<'_>) -> f64) -> Vec<f64> {
    let bounds = takers.iter().map(|taker| Bounds {
        base: (taker.demand.weight).map_or(0.0, |_| taker.want.min.min(taker.want.max)),
        weight: taker.weight,
        min: min(taker).min(taker.want.max),
        max: taker.want.max,
    });
    let bounds: Vec<_> = bounds.collect();
    let usable: f64 = bounds.iter().map(|each| each.max).sum();
    exact_shares(budget.clamp(0.0, usable), &bounds)
}

/// Rounds each total up or down so that the sum is kept. Who is rounded up moves with `epoch`, so
/// over time each gets its fraction, with no memory that replicas could disagree on.
pub(super) fn whole_slots(targets: &[Target], epoch: i64) -> Vec<u32> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    // Kept clear of whole numbers, where a rounding error would move a slot.
    let start = 0.001 + 0.998 * (epoch.rem_euclid(1 << 20) as f64 * GOLDEN).fract();
    let round = |reached: &mut f64, target: &Target| {
        let before = reached.floor();
        *reached += target.total;
        Some((reached.floor() - before) as u32)
    };
    targets.iter().scan(start, round).collect()
}

#[cfg(test)]
mod tests {
    use super::super::claim::Limits;
    use super::*;

    /// A replica with one queue: its topic, priority, minShare, lag and the slots that it could use.
    fn replica(topic: &str, priority: i32, min_share: u8, lag: u64, max: f64) -> Profile {
        let slots = Want { min: 1.0, max };
        Profile {
            live_group: None,
            stage_name: None,
            job_name: None,
            group: "g".into(),
            limits: Limits {
                max_in_flight: 1,
                max_rate: None,
            },
            estimate: None,
            tenants: Vec::new(),
            more_tenants: false,
            demands: vec![QueueDemand {
                topic: topic.into(),
                priority,
                min_share,
                lag,
                slots,
                ..QueueDemand::default()
            }],
        }
    }

    fn slots(cap: u32, replicas: &[Profile], epoch: i64) -> Vec<u32> {
        let replicas: Vec<_> = replicas.iter().collect();
        whole_slots(
            &targets(cap.into(), &replicas, |demand| demand.slots),
            epoch,
        )
    }

    #[test]
    fn the_whole_cap_is_lent_to_the_one_replica_with_lag() {
        let idle = replica("t", 0, 0, 0, 0.0);
        let replicas = [idle.clone(), replica("t", 0, 0, 9_000, 9_000.0), idle];
        assert_eq!(slots(100, &replicas, 0), [0, 100, 0]);
    }

    #[test]
    fn what_a_replica_cannot_use_goes_to_the_rest_and_what_nobody_needs_is_spread() {
        let stuck = replica("t", 0, 0, 1_000_000, 10.0);
        assert_eq!(
            slots(100, &[stuck.clone(), replica("t", 0, 0, 500, 500.0)], 0),
            [10, 90]
        );
        assert_eq!(
            slots(100, &[stuck, replica("t", 0, 0, 0, 0.0)], 0),
            [55, 45]
        );
    }

    #[test]
    fn priority_goes_first_after_each_waiting_queues_min_share() {
        let bulk = |lag| replica("bulk", 0, 20, lag, lag as f64);
        let urgent = |lag| replica("urgent", 1, 30, lag, lag as f64);
        assert_eq!(
            slots(100, &[bulk(7_500), bulk(2_500), urgent(500)], 0),
            [15, 5, 80]
        );
        assert_eq!(slots(100, &[bulk(9_000), urgent(1)], 0), [99, 1]);
        assert_eq!(slots(100, &[bulk(0), urgent(500)], 0), [0, 100]);
    }

    #[test]
    fn fewer_slots_than_replicas_rotate_and_never_exceed_the_cap() {
        let replicas = vec![replica("t", 0, 0, 1_000, 1_000.0); 8];
        for first in (0..1_000).step_by(5) {
            let turns: Vec<_> = (first..first + 5)
                .map(|epoch| slots(3, &replicas, epoch))
                .collect();
            assert!(turns.iter().all(|turn| turn.iter().sum::<u32>() == 3));
            assert!((0..8).all(|replica| turns.iter().any(|turn| turn[replica] == 1)));
        }
    }
}
