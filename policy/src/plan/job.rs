//! The plan of a PipelineJob: a bounded run of one stage, in pods that the operator starts.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::time::Duration;

use super::run::Run;
use super::stage::StagePlan;
use crate::problem::{FieldPath, Problems};
use crate::rules::afterwards::Afterwards;
use crate::stable::plans::Dependency;

/// A valid PipelineJob with every default applied.
#[derive(Clone, Debug, PartialEq)]
pub struct JobPlan {
    /// Its namespace, if its manifest has one.
    pub namespace: Option<String>,
    /// The Pipeline's name.
    pub pipeline: String,
    /// The stage's name.
    pub stage: String,
    /// The Deployment whose pod template the clients run.
    pub deployment: String,
    /// How many pods share the range.
    pub clients: NonZeroU16,
    /// The labels of the nodes where they may run.
    pub node_selector: BTreeMap<String, String>,
    /// Labels that they have, whatever the template says.
    pub pod_labels: BTreeMap<String, String>,
    /// What must be ready first, and how many of each.
    pub requires: Vec<(Dependency, u32)>,
    /// How long it waits for that.
    pub discovery_timeout: Duration,
    /// How long it may take from then on.
    pub active_deadline: Option<Duration>,
    /// What runs after success.
    pub afterwards: Option<Afterwards>,
    /// What the clients read, and at which priority.
    pub run: Run,
}

impl JobPlan {
    /// What its clients enforce, given the live stage's plan.
    ///
    /// # Errors
    /// If the stage cannot run it.
    pub fn clients_plan(&self, live: &StagePlan) -> Result<StagePlan, Problems> {
        let plan = self.run.plan(live)?;
        if live.ledger_topic.is_none() {
            return Err(Problems::one(
                FieldPath::of("spec.stage"),
                "has no budget to share; give it flowControl.scope Stage, and a queue that is \
                 not bypass",
            ));
        }
        Ok(plan)
    }
}
