//! A rate that follows what the app can take.

use std::time::Duration;

use weir_policy::internal::{AdaptivePlan, RatePlan};

use super::estimator::{Estimator, Sample};
use super::ledger::Estimate;

#[derive(Debug)]
pub(super) struct Adaptive {
    plan: AdaptivePlan,
    interval: Duration,
    max: f64,
    /// The whole stage's.
    rate: f64,
    /// This replica's own, while it has deliveries to base one on.
    estimate: Option<Estimate>,
    estimator: Estimator,
}

impl Adaptive {
    /// If the plan asks for one. It goes on from what `earlier` has learnt.
    pub(super) fn new(rate: &RatePlan, earlier: Option<Self>) -> Option<Self> {
        let plan = rate.adaptive.clone()?;
        let mut adaptive = Self {
            interval: rate.interval,
            max: rate.max.map_or(u32::MAX, |max| max.get()).into(),
            rate: plan.initial.get().into(),
            estimate: None,
            estimator: Estimator::default(),
            plan,
        };
        if let Some(earlier) = earlier {
            adaptive.rate = earlier.rate;
            adaptive.estimate = earlier.estimate;
            adaptive.estimator = earlier.estimator;
        }
        adaptive.set_rate(adaptive.rate);
        Some(adaptive)
    }

    pub(super) fn rate(&self) -> f64 {
        self.rate
    }

    pub(super) fn estimate(&self) -> Option<Estimate> {
        self.estimate
    }

    pub(super) fn learn(&mut self, sample: Sample) {
        let rate = (self.estimator).estimate(sample, &self.plan, self.interval, self.max);
        let records = sample.records.try_into().unwrap_or(u32::MAX);
        self.estimate = rate.map(|rate| Estimate { rate, records });
    }

    pub(super) fn forget_estimate(&mut self) {
        self.estimate = None;
    }

    /// Makes the stage's rate the mean of its replicas' estimates, weighted by their records.
    pub(super) fn blend(&mut self, others: impl Iterator<Item = Estimate>) {
        let (mut sum, mut records) = (0.0, 0.0);
        for estimate in others.chain(self.estimate) {
            sum += estimate.rate * f64::from(estimate.records);
            records += f64::from(estimate.records);
        }
        if records > 0.0 {
            self.set_rate(sum / records);
        }
    }

    fn set_rate(&mut self, rate: f64) {
        self.rate = rate.max(self.plan.min.get().into()).min(self.max);
    }
}
