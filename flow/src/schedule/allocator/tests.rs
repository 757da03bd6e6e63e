use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn demands(lags: &[u64], cap: Option<u32>, floor: u32) -> Vec<Demand> {
    let demand = |&lag| Demand {
        lag,
        cap,
        floor: floor.into(),
        ..Demand::default()
    };
    lags.iter().map(demand).collect()
}

fn by_lag(lags: &[u64], budget: u32, cap: Option<u32>, floor: u32) -> Vec<u32> {
    allocate(budget, Sharing::Lag, &mut demands(lags, cap, floor))
}

/// The example of Apache Spark's pull request 10089.
fn one_far_behind() -> Vec<u64> {
    [vec![1_001_000], vec![1_000; 31]].concat()
}

#[test]
fn the_lagging_partition_gets_97_percent() {
    let shares = by_lag(&one_far_behind(), 100_000, None, 1);
    assert!(shares[0].abs_diff(96_996) <= 1, "{shares:?}");
    assert!(shares[1..].iter().all(|share| [96, 97].contains(share)));
    assert_eq!(shares.iter().sum::<u32>(), 100_000);
}

// The inputs of the next three come from Spark's DirectKafkaStreamSuite.
#[test]
fn the_budget_binds_below_the_partition_cap() {
    assert_eq!(by_lag(&[1_000], 250, Some(500), 1), [250]);
}

#[test]
fn the_partition_cap_binds_below_the_budget() {
    assert_eq!(by_lag(&[1_000], 500, Some(150), 1), [150]);
}

#[test]
fn an_empty_partition_gets_no_floor() {
    assert_eq!(by_lag(&[0, 100, 200, 300], 60, None, 5), [0, 10, 20, 30]);
}

#[test]
fn what_a_cap_leaves_goes_to_the_rest() {
    let shares = by_lag(&one_far_behind(), 100_000, Some(10_000), 1);
    assert_eq!(shares, [vec![10_000], vec![1_000; 31]].concat());
}

#[test]
fn floors_are_paid_from_inside_the_budget() {
    assert_eq!(by_lag(&[101, 11, 1], 10, None, 1), [8, 1, 1]);
}

#[test]
fn floors_that_exceed_the_budget_take_turns() {
    let mut demands = demands(&[10; 200], None, 1);
    let first = allocate(100, Sharing::Lag, &mut demands);
    let second = allocate(100, Sharing::Lag, &mut demands);
    assert_eq!(first.iter().sum::<u32>(), 100);
    assert_eq!(second.iter().sum::<u32>(), 100);
    assert!(first.iter().zip(&second).all(|(a, b)| a + b == 1));
}

#[test]
fn no_lag_means_no_share() {
    assert_eq!(by_lag(&[0; 4], 100, None, 1), [0; 4]);
}

#[test]
fn no_budget_means_no_share() {
    assert_eq!(by_lag(&[5, 50], 0, None, 1), [0, 0]);
}

#[test]
fn the_largest_lags_do_not_overflow() {
    assert_eq!(by_lag(&[u64::MAX; 2], 100, None, 1), [50, 50]);
}

#[test]
fn fractions_carry_over_so_that_a_tiny_share_is_served() {
    let mut demands = demands(&[99_000, 1_000], None, 0);
    let served = (0..1_000).map(|_| allocate(10, Sharing::Lag, &mut demands)[1]);
    assert_eq!(served.sum::<u32>(), 100);
}

#[test]
fn live_first_serves_arrivals_up_to_an_equal_share_and_the_rest_by_lag() {
    let mut demands = demands(&[1_000_000, 0, 0, 40], None, 1);
    demands[1].arrivals = 100;
    demands[2].arrivals = 900;
    demands[3].arrivals = 10;
    let shares = allocate(1_000, Sharing::LiveFirst, &mut demands);
    assert_eq!(shares, [600, 100, 250, 50]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(10089),
        cases: 2_000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn shares_sum_exactly_and_keep_their_bounds(
        takers in prop::collection::vec(
            (prop_oneof![0..3u64, 0..2_000u64, any::<u64>()], 0..500u64), 0..40),
        budget in prop_oneof![0..50u32, 0..100_000u32, any::<u32>()],
        cap in prop::option::of(1..3_000u32),
        floor in 0..20u32,
        live_first: bool,
    ) {
        let sharing = if live_first { Sharing::LiveFirst } else { Sharing::Lag };
        let mut demands: Vec<_> = takers
            .iter()
            .map(|&(lag, arrivals)| Demand { lag, arrivals, cap, floor: floor.into(), carry: 0.0 })
            .collect();
        let usable: Vec<u64> = takers
            .iter()
            .map(|&(lag, arrivals)| lag.saturating_add(if live_first { arrivals } else { 0 }))
            .map(|usable| usable.min(cap.unwrap_or(u32::MAX).into()))
            .collect();
        let floors_fit = !live_first && u64::from(floor) * takers.len() as u64 <= budget.into();
        for _ in 0..3 {
            let shares = allocate(budget, sharing, &mut demands);
            let sum: u64 = shares.iter().copied().map(u64::from).sum();
            prop_assert_eq!(sum, usable.iter().sum::<u64>().min(budget.into()));
            for (&share, &usable) in shares.iter().zip(&usable) {
                prop_assert!(u64::from(share) <= usable);
                prop_assert!(!floors_fit || u64::from(share) >= usable.min(floor.into()));
            }
        }
    }
}
