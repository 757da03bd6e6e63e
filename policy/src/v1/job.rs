//! A PipelineJob and its plan.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::resource_status::PipelineJobStatus;
use super::run::{Run, released_run};
use super::stage::StagePlan;
use crate::derive;
use crate::plan::features::NewFeatures;
use crate::plan::job as current;
use crate::problem::{FieldPath, Problems};
use crate::rules::afterwards::Afterwards;
use crate::spec::job as spec;
use crate::stable::plans::Dependency;

/// What to run, over which records, and when. While it runs, only priority, minShare,
/// activeDeadline and discoveryTimeout may change, unless resetToken changes too.
#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "PipelineJob",
    namespaced,
    category = "weir",
    status = "PipelineJobStatus",
    schema = "disabled",
    doc = "A bounded run of one stage."
)]
#[serde(transparent)]
pub struct PipelineJobSpec(spec::PipelineJobSpec);

impl PipelineJob {
    /// As [`Pipeline::from_value`](crate::Pipeline::from_value).
    ///
    /// # Errors
    /// With every unknown or missing field, wrong type and value out of bounds.
    pub fn from_value(manifest: Value) -> Result<Self, Problems> {
        spec::PipelineJob::from_value(manifest).map(Self::from)
    }

    /// Checks all that can be checked without its Pipeline, and applies the defaults.
    ///
    /// # Errors
    /// With everything that makes it invalid.
    pub fn plan(&self) -> Result<JobPlan, Problems> {
        let plan = derive::plan_job(&self.clone().into())?;
        if plan.run.redrive.is_some() {
            return Err(
                NewFeatures::named(vec!["deadLetters".to_owned()]).at(FieldPath::of("spec"))
            );
        }
        Ok(released_job(plan))
    }
}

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
        let plan = current::JobPlan::from(self.clone()).clients_plan(&live.clone().into())?;
        StagePlan::try_from(plan).map_err(|features| features.at(FieldPath::of("spec")))
    }
}

impl From<PipelineJob> for spec::PipelineJob {
    fn from(object: PipelineJob) -> Self {
        Self {
            metadata: object.metadata,
            spec: object.spec.0,
            status: object.status.map(Into::into),
        }
    }
}

impl From<spec::PipelineJob> for PipelineJob {
    fn from(object: spec::PipelineJob) -> Self {
        Self {
            metadata: object.metadata,
            spec: PipelineJobSpec(object.spec),
            status: object.status.map(Into::into),
        }
    }
}

impl From<JobPlan> for current::JobPlan {
    fn from(job: JobPlan) -> Self {
        Self {
            namespace: job.namespace,
            pipeline: job.pipeline,
            stage: job.stage,
            deployment: job.deployment,
            clients: job.clients,
            node_selector: job.node_selector,
            pod_labels: job.pod_labels,
            requires: job.requires,
            discovery_timeout: job.discovery_timeout,
            active_deadline: job.active_deadline,
            afterwards: job.afterwards,
            run: job.run.into(),
        }
    }
}

fn released_job(job: current::JobPlan) -> JobPlan {
    let current::JobPlan {
        namespace,
        pipeline,
        stage,
        deployment,
        clients,
        node_selector,
        pod_labels,
        requires,
        discovery_timeout,
        active_deadline,
        afterwards,
        run,
    } = job;
    JobPlan {
        namespace,
        pipeline,
        stage,
        deployment,
        clients,
        node_selector,
        pod_labels,
        requires,
        discovery_timeout,
        active_deadline,
        afterwards,
        run: released_run(run),
    }
}
