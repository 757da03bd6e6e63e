//! Runs a workload, for `weir simulate`.
//!
//! The figures are taken at the model's app and from its logs. Only the name of what limits the flow
//! comes from the engines.

mod load;
mod meter;
mod model;
mod report;
mod series;
mod tenants;
mod traffic;
mod waiting;
mod watch;

use std::time::Duration;

use weir_policy::internal::workload::WorkloadPlan;

use self::load::Load;
pub use self::model::Omission;
pub use self::report::{Delays, Figures, Point, Report};
use self::watch::Watch;
use crate::journal::Entry;
use crate::resources::Resources;
use crate::violation::Violation;
use crate::world::World;

/// The time between two arrivals in a partition, at the least. It is as a producer's `linger.ms`.
const TICK: Duration = Duration::from_millis(20);

/// The replicas have joined their group and the ledger by the time that the workload begins.
const WARM_UP: Duration = Duration::from_secs(3);

/// How often the records that wait are counted.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

const SECOND: Duration = Duration::from_secs(1);

/// Parked records beyond this are read again, which in the model takes no more time, and no memory.
const DISK_BYTES: u64 = 16 << 20;

/// A run that is under way.
pub struct Forecast {
    world: World,
    loads: Vec<Load>,
    /// In the order of their stages' ids.
    watches: Vec<Watch>,
    elapsed: Duration,
    duration: Duration,
}

impl Forecast {
    /// The same plan and seed give the same report.
    ///
    /// # Errors
    /// As [`Self::advance`].
    pub fn new(plan: &WorkloadPlan, seed: u64) -> Result<Self, Violation> {
        let timeouts = plan
            .loads
            .iter()
            .map(|load| model::session_timeout(&load.stage));
        let mut world = World::with_journal(seed, timeouts.max().unwrap_or_default());
        world.set_resources(vec![Resources {
            disk_bytes: DISK_BYTES,
            ..Resources::DEFAULT
        }]);
        let start = world.now() + WARM_UP;
        let loads = Vec::from_iter(plan.loads.iter().map(|load| Load::new(load, &mut world)));
        let watch = |(load, own): (&Load, _)| Watch::new(load.stage(), own, start, plan.duration);
        let watches = loads.iter().zip(&plan.loads).map(watch).collect();
        world.run(WARM_UP)?;
        Ok(Self {
            world,
            loads,
            watches,
            elapsed: Duration::ZERO,
            duration: plan.duration,
        })
    }

    /// Runs the next second, and returns how many have been run. `None` if all had.
    ///
    /// # Errors
    /// If an engine misbehaves, which is a fault in Weir.
    pub fn advance(&mut self) -> Result<Option<Duration>, Violation> {
        if self.elapsed >= self.duration {
            return Ok(None);
        }
        let end = self.duration.min(self.elapsed + SECOND);
        while self.elapsed < end {
            for load in &mut self.loads {
                load.act(self.elapsed, &mut self.world);
            }
            if self.elapsed.is_zero() {
                // For the backlog.
                self.look();
            }
            let step = TICK.min(end - self.elapsed);
            self.world.run(step)?;
            self.elapsed += step;
            if self.elapsed == end
                || self
                    .elapsed
                    .as_millis()
                    .is_multiple_of(LOOK_INTERVAL.as_millis())
            {
                self.look();
            }
        }
        for watch in &mut self.watches {
            watch.sample_limit(&self.world);
        }
        self.world.ledger_mut().forget_old_claims();
        Ok(Some(self.elapsed))
    }

    /// The figures of each stage, as far as it has run.
    pub fn finish(self) -> Vec<Report> {
        let report = |watch: Watch| watch.finish(&self.world);
        self.watches.into_iter().map(report).collect()
    }

    fn look(&mut self) {
        for entry in self.world.take_journal() {
            let stage = match &entry {
                Entry::Accepted(records, _) => records.first().map(|first| first.stage),
                Entry::DeadLetter(record) => Some(record.stage),
                Entry::InFlight(stage, ..) => Some(*stage),
            };
            if let Some(stage) = stage {
                self.watches[stage.index()].note(entry, &self.world);
            }
        }
        for watch in &mut self.watches {
            watch.look(&self.world);
        }
    }
}
