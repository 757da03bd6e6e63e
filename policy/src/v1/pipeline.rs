//! A Pipeline and its plan. The spec's fields are private, so it holds whatever a Pipeline may say
//! today, and only planning it refuses what is newer.

use std::num::NonZeroU32;
use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::resource_status::PipelineStatus;
use super::stage::StagePlan;
use crate::derive;
use crate::plan::pipeline as current;
use crate::problem::{FieldPath, Problem, Problems};
use crate::spec::pipeline as spec;
use crate::stable::choices::Format;

/// The stages that share one message timeout, and their flow policy.
#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "Pipeline",
    namespaced,
    category = "weir",
    status = "PipelineStatus",
    schema = "disabled",
    doc = "Stages that share one message timeout."
)]
#[serde(transparent)]
pub struct PipelineSpec(spec::PipelineSpec);

impl Pipeline {
    /// Reads a manifest as strictly as `kubectl apply` does. Its status, if any, is ignored.
    ///
    /// # Errors
    /// With every unknown or missing field, wrong type and value out of bounds. The rules between
    /// fields are left to [`plan`].
    pub fn from_value(value: Value) -> Result<Self, Problems> {
        spec::Pipeline::from_value(value).map(Self::from)
    }

    /// Reads one YAML document that is part of a program, such as an example or a fixture.
    ///
    /// This is YAML 1.2. For users' files, which must mean what they mean to kubectl, the CLI has
    /// a reader of its own.
    ///
    /// # Errors
    /// If it is not YAML, and as for [`Self::from_value`].
    pub fn from_yaml(text: &str) -> Result<Self, Problems> {
        spec::Pipeline::from_yaml(text).map(Self::from)
    }
}

/// Validates a Pipeline and derives its plan.
///
/// # Errors
/// With everything that makes it invalid, or with the features that it uses and [`Plan`] cannot hold.
pub fn plan(pipeline: &Pipeline) -> Result<Plan, Problems> {
    derive::plan(&pipeline.clone().into())?.try_into()
}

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

impl From<Pipeline> for spec::Pipeline {
    fn from(object: Pipeline) -> Self {
        Self {
            metadata: object.metadata,
            spec: object.spec.0,
            status: object.status.map(Into::into),
        }
    }
}

impl From<spec::Pipeline> for Pipeline {
    fn from(object: spec::Pipeline) -> Self {
        Self {
            metadata: object.metadata,
            spec: PipelineSpec(object.spec),
            status: object.status.map(Into::into),
        }
    }
}

impl From<Plan> for current::Plan {
    fn from(plan: Plan) -> Self {
        Self {
            name: plan.name,
            namespace: plan.namespace,
            message_timeout: plan.message_timeout,
            tick: plan.tick,
            warnings: plan.warnings,
            stages: plan.stages.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<PlannedStage> for current::PlannedStage {
    fn from(stage: PlannedStage) -> Self {
        Self {
            upstream: stage.upstream,
            depth: stage.depth,
            ceiling: stage.ceiling,
            formats: stage.formats,
            plan: stage.plan.into(),
        }
    }
}

impl TryFrom<current::Plan> for Plan {
    type Error = Problems;

    fn try_from(plan: current::Plan) -> Result<Self, Problems> {
        let current::Plan {
            name,
            namespace,
            message_timeout,
            tick,
            warnings,
            stages,
        } = plan;
        let stages = stages
            .into_iter()
            .enumerate()
            .map(|(index, stage)| released_stage(stage, index));
        Ok(Self {
            name,
            namespace,
            message_timeout,
            tick,
            warnings,
            stages: stages.collect::<Result<_, _>>()?,
        })
    }
}

fn released_stage(stage: current::PlannedStage, index: usize) -> Result<PlannedStage, Problems> {
    let current::PlannedStage {
        upstream,
        depth,
        ceiling,
        formats,
        plan,
    } = stage;
    let path = FieldPath::of("spec.stages").index(index);
    Ok(PlannedStage {
        upstream,
        depth,
        ceiling,
        formats,
        plan: StagePlan::try_from(plan).map_err(|features| features.at(path))?,
    })
}
