//! The defaults of a stage's rate limits.

use std::num::NonZeroU32;
use std::time::Duration;

use crate::plan::checks;
use crate::problem::{FieldPath, Findings};
use crate::rules::limits::MAX_COUNT;
use crate::rules::messages;
use crate::spec::pipeline::{Adaptive, Rate};
use crate::stable::plans::{AdaptivePlan, RatePlan};

const DEFAULT_MIN_PER_PARTITION: u32 = 1;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
const DEFAULT_ADAPTIVE_RATE: NonZeroU32 = NonZeroU32::new(100).unwrap();
// Spark's own gains.
const DEFAULT_PROPORTIONAL: f64 = 1.0;
const DEFAULT_INTEGRAL: f64 = 0.2;
const DEFAULT_DERIVATIVE: f64 = 0.0;

/// The plan for the `rate` at `path`.
pub(crate) fn plan(rate: &Rate, path: &FieldPath, findings: &mut Findings) -> RatePlan {
    if rate.max.is_none() && rate.max_per_partition.is_none() && rate.adaptive.is_none() {
        findings.error(path.clone(), messages::RATE_NEEDS_LIMIT);
    }
    let max = rate.max.unwrap_or(MAX_COUNT);
    let plan = RatePlan {
        max: rate.max,
        max_per_partition: rate.max_per_partition,
        min_per_partition: rate.min_per_partition.unwrap_or(DEFAULT_MIN_PER_PARTITION),
        interval: rate.interval.map_or(DEFAULT_INTERVAL, |written| written.0),
        adaptive: rate.adaptive.as_ref().map(|written| adaptive(written, max)),
    };
    checks::rate(&plan, path, findings);
    plan
}

/// An unwritten rate gives way to the written ones.
fn adaptive(written: &Adaptive, max: NonZeroU32) -> AdaptivePlan {
    let highest_min = written.initial.unwrap_or(max).min(max);
    let min = written
        .min
        .unwrap_or(DEFAULT_ADAPTIVE_RATE.min(highest_min));
    AdaptivePlan {
        initial: written
            .initial
            .unwrap_or(DEFAULT_ADAPTIVE_RATE.max(min).min(max)),
        min,
        proportional: written.proportional.unwrap_or(DEFAULT_PROPORTIONAL),
        integral: written.integral.unwrap_or(DEFAULT_INTEGRAL),
        derivative: written.derivative.unwrap_or(DEFAULT_DERIVATIVE),
    }
}
