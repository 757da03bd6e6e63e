//! The plan of a whole Pipeline.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use super::stage::StagePlan;
use crate::problem::Problem;
use crate::stable::choices::Format;

/// A valid Pipeline with every default applied and every timeout derived.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The Pipeline's name.
    pub name: String,
    /// The Pipeline's namespace, if its manifest has one.
    pub namespace: Option<String>,
    /// How long a record has to pass through the stages.
    pub message_timeout: Duration,
    /// How often an app that batches for itself should check its queues.
    pub tick: Duration,
    /// Fields that are valid but may not do what was meant.
    pub warnings: Vec<Problem>,
    /// The stages, in the order written.
    pub stages: Vec<PlannedStage>,
}

impl Plan {
    /// Its name, after its namespace and a slash if it has one.
    pub fn full_name(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}/{}", self.name),
            None => self.name.clone(),
        }
    }

    /// By their full names. Of two with one name the last wins, as with kubectl.
    pub fn in_force(plans: &[Self]) -> BTreeMap<String, &Self> {
        plans.iter().map(|plan| (plan.full_name(), plan)).collect()
    }

    /// The stage of this name.
    pub fn stage(&self, name: &str) -> Option<&PlannedStage> {
        self.stages.iter().find(|stage| stage.plan.name == name)
    }
}

/// A stage's plan and how it came about. Only `plan` goes into the revision, which therefore
/// changes only when a sidecar has something new to enforce.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedStage {
    /// The stages that feed it.
    pub upstream: Vec<String>,
    /// The most batching stages on any path through it, and at least 1.
    pub depth: u32,
    /// The longest batch timeout that its depth allows.
    pub ceiling: Duration,
    /// The engines whose settings are rendered for it.
    pub formats: Vec<Format>,
    /// What a sidecar enforces.
    pub plan: StagePlan,
}

impl PlannedStage {
    /// The largest batch size among its queues.
    pub fn batch_size(&self) -> NonZeroU32 {
        let sizes = self.plan.queues.iter().map(|queue| queue.batch_size);
        sizes.max().unwrap_or(NonZeroU32::MIN)
    }

    /// The smallest batch timeout among its queues.
    pub fn batch_timeout(&self) -> Duration {
        let timeouts = self.plan.queues.iter().map(|queue| queue.batch_timeout);
        timeouts.min().unwrap_or(self.ceiling)
    }
}
