//! The PID rate estimator of Apache Spark Streaming's backpressure.

use std::time::Duration;

use weir_policy::internal::AdaptivePlan;

use crate::time::Time;

/// One interval's work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub(crate) at: Time,
    pub(crate) records: u64,
    pub(crate) processing: Duration,
    pub(crate) queueing: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Last {
    at: Time,
    rate: f64,
    error: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Estimator {
    last: Option<Last>,
}

impl Estimator {
    /// The new rate, at most `max`. The first sample gives none, and an empty one changes nothing.
    pub(crate) fn estimate(
        &mut self,
        sample: Sample,
        plan: &AdaptivePlan,
        interval: Duration,
        max: f64,
    ) -> Option<f64> {
        let Sample {
            at,
            records,
            processing,
            queueing,
        } = sample;
        if records == 0 || processing.is_zero() || self.last.is_some_and(|last| at <= last.at) {
            return None;
        }
        let capacity = records as f64 / processing.as_secs_f64();
        let last = self.last.replace(Last {
            at,
            rate: capacity.min(max),
            error: 0.0,
        })?;
        let error = last.rate - capacity;
        // The records that wait, as a rate that would clear them in one interval.
        let backlog = queueing.as_secs_f64() * capacity / interval.as_secs_f64();
        let change = (error - last.error) / at.since(last.at).as_secs_f64();
        let rate = last.rate
            - plan.proportional * error
            - plan.integral * backlog
            - plan.derivative * change;
        // Remembering no more than `max` keeps it from having far to come down.
        let rate = rate.max(plan.min.get().into()).min(max);
        self.last = Some(Last { at, rate, error });
        Some(rate)
    }
}

#[cfg(test)]
mod tests {
    //! The first four cases are those of Spark's PIDRateEstimatorSuite.

    use std::num::NonZeroU32;

    use super::*;

    /// Samples are a time, records, processing time and queueing delay, in milliseconds.
    fn estimates(
        interval: u64,
        gains: [f64; 3],
        min: u32,
        samples: impl IntoIterator<Item = [u64; 4]>,
    ) -> Vec<Option<u64>> {
        let ms = Duration::from_millis;
        let [proportional, integral, derivative] = gains;
        let min = NonZeroU32::new(min).unwrap();
        let plan = AdaptivePlan {
            initial: min,
            min,
            proportional,
            integral,
            derivative,
        };
        let mut estimator = Estimator::default();
        let estimate = |[at, records, processing, queueing]: [u64; 4]| {
            let sample = Sample {
                at: Time::ZERO + ms(at),
                records,
                processing: ms(processing),
                queueing: ms(queueing),
            };
            let rate = estimator.estimate(sample, &plan, ms(interval), f64::INFINITY)?;
            assert!((rate - rate.round()).abs() < 1e-6);
            Some(rate.round() as u64)
        };
        samples.into_iter().map(estimate).collect()
    }

    fn none_then(rest: impl IntoIterator<Item = u64>) -> Vec<Option<u64>> {
        [None]
            .into_iter()
            .chain(rest.into_iter().map(Some))
            .collect()
    }

    #[test]
    fn the_first_sample_and_a_repeated_one_give_no_estimate() {
        let samples = [[0, 10, 10, 0], [10, 10, 10, 0], [10, 10, 10, 0]];
        assert_eq!(
            estimates(20, [1.0, 0.0, 0.0], 10, samples),
            [None, Some(1000), None]
        );
    }

    #[test]
    fn the_rate_never_falls_below_the_minimum() {
        let samples = (0..50).map(|k| [20 * k, 1, 20, 100]);
        assert_eq!(
            estimates(20, [1.0, 1.0, 0.0], 5, samples),
            none_then([5; 49])
        );
    }

    #[test]
    fn it_follows_a_rising_capacity() {
        let samples = (0..50).map(|k| [20 * k, 20 * (k + 1), 20, 0]);
        assert_eq!(
            estimates(20, [1.0, 1.0, 0.0], 10, samples),
            none_then((1..50).map(|k| 1000 * (k + 1)))
        );
    }

    #[test]
    fn it_follows_a_falling_capacity() {
        let samples = (0..50).map(|k| [20 * k, 20 * (50 - k), 20, 0]);
        assert_eq!(
            estimates(20, [1.0, 1.0, 0.0], 10, samples),
            none_then((1..50).map(|k| 1000 * (50 - k)))
        );
    }

    #[test]
    fn queueing_delay_lowers_it() {
        let samples = [
            [1000, 1000, 1000, 0],
            [2000, 1000, 2000, 0],
            [3000, 1000, 2000, 1000],
            [4000, 1000, 1000, 5000],
        ];
        assert_eq!(
            estimates(1000, [1.0, 0.2, 0.0], 100, samples),
            none_then([500, 400, 100])
        );
    }

    #[test]
    fn the_derivative_reacts_to_a_changing_error() {
        let samples = [
            [1000, 1000, 1000, 0],
            [2000, 800, 1000, 0],
            [4000, 800, 1000, 0],
        ];
        assert_eq!(
            estimates(1000, [1.0, 0.0, 0.5], 10, samples),
            none_then([700, 875])
        );
    }

    #[test]
    fn an_empty_sample_changes_nothing() {
        let samples = [
            [1000, 1000, 1000, 0],
            [1500, 0, 1000, 0],
            [1600, 10, 0, 0],
            [2000, 800, 1000, 0],
        ];
        assert_eq!(
            estimates(1000, [1.0, 0.0, 0.5], 10, samples),
            [None, None, None, Some(700)]
        );
    }
}
