//! How old records were when they settled.

use crate::distance::distance;

/// The first ends at 8 ms, each further one at twice the last, and the last one never.
const BUCKETS: usize = 28;
const FIRST_POWER: u32 = 3;

/// The times from records' timestamps to their settling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AgeHistogram {
    counts: [u64; BUCKETS],
    millis: u64,
}

impl AgeHistogram {
    /// Counts so many records of this timestamp. One from the future has the age 0.
    #[inline]
    pub(crate) fn note(&mut self, timestamp: i64, now: i64, records: u64) {
        let age = distance(timestamp, now);
        let power = age.next_power_of_two().ilog2();
        self.counts[(power.saturating_sub(FIRST_POWER) as usize).min(BUCKETS - 1)] += records;
        self.millis = self.millis.saturating_add(age.saturating_mul(records));
    }

    /// Counts another's records too.
    pub fn add(&mut self, other: &Self) {
        (self.counts.iter_mut().zip(other.counts)).for_each(|(own, more)| *own += more);
        self.millis = self.millis.saturating_add(other.millis);
    }

    /// The most seconds of each bucket, with the records that fit no earlier one.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        let bounds = (FIRST_POWER..)
            .take(BUCKETS - 1)
            .map(|power| f64::from(1_u32 << power) / 1000.0);
        bounds.chain([f64::MAX]).zip(self.counts)
    }

    /// The sum of the ages.
    pub fn seconds(&self) -> f64 {
        self.millis as f64 / 1000.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_includes_its_bound_and_any_timestamp_has_one() {
        let mut ages = AgeHistogram::default();
        for timestamp in [i64::MAX, 992, 991, i64::MIN] {
            ages.note(timestamp, 1000, 1);
        }
        let used = Vec::from_iter(ages.buckets().filter(|&(_, records)| records > 0));
        assert_eq!(used, [(0.008, 2), (0.016, 1), (f64::MAX, 1)]);
    }
}
