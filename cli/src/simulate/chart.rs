//! What is drawn of a run, in the terminal and in the SVG alike.

use std::time::Duration;

use weir_policy::internal::StagePlan;
use weir_sim::forecast::Point;

use super::outcome::Outcome;
use crate::figures::{number, per_second, precisely};

pub(super) struct Chart {
    pub(super) title: &'static str,
    /// Says what its values are.
    pub(super) subtitle: &'static str,
    /// The old one comes first.
    pub(super) curves: Vec<Curve>,
    pub(super) format: fn(f64) -> String,
}

pub(super) struct Curve {
    pub(super) side: &'static str,
    /// At even steps over the run.
    pub(super) values: Vec<f64>,
    /// What its policy allows, if that is a limit for the whole stage.
    pub(super) limit: Option<f64>,
}

impl Curve {
    pub(super) fn peak(&self) -> f64 {
        self.values.iter().copied().fold(0.0, f64::max)
    }
}

pub(super) fn all(old: Option<&Outcome>, new: &Outcome) -> [Chart; 4] {
    let curves = |value: fn(&Point) -> f64, limit: fn(&StagePlan) -> Option<u32>| {
        let curve = |outcome: &Outcome| Curve {
            side: outcome.side(),
            values: outcome.report().points.iter().map(value).collect(),
            limit: (outcome.stage().ledger_topic.as_ref())
                .and(limit(outcome.stage()))
                .map(f64::from),
        };
        old.into_iter().chain([new]).map(curve).collect()
    };
    let count = |value: f64| number(value.round() as u64);
    [
        Chart {
            title: "Lag",
            subtitle: "records that wait",
            curves: curves(|point| point.lag as f64, |_| None),
            format: count,
        },
        Chart {
            title: "Delay",
            subtitle: "of the records that arrive then, on average",
            curves: curves(|point| point.delay.as_secs_f64(), |_| None),
            format: |seconds| precisely(Duration::from_secs_f64(seconds)),
        },
        Chart {
            title: "In flight",
            subtitle: "records, on average",
            curves: curves(|point| point.in_flight, |plan| Some(plan.cap()?.get())),
            format: count,
        },
        Chart {
            title: "Rate",
            subtitle: "records that the app accepts",
            curves: curves(|point| point.rate, |plan| Some(plan.max_rate()?.get())),
            format: per_second,
        },
    ]
}
