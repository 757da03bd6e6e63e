//! The records that wait at the start.

/// How many each partition has.
pub(super) const PARTITIONS: [u32; 8] = [12_000, 6_000, 3_000, 2_000, 1_500, 1_500, 1_000, 1_000];

pub(super) fn total() -> u64 {
    PARTITIONS.into_iter().map(u64::from).sum()
}
