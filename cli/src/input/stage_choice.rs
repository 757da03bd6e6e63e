//! Which of a file's stages a command is about.

use weir_policy::internal::{Plan, StagePlan};

use crate::program;
use crate::terminal::escaped;

#[derive(clap::Args)]
pub(crate) struct StageChoice {
    /// The stage
    #[arg(long, value_name = "NAME")]
    stage: String,

    /// The stage's Pipeline, if the file has several
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    pipeline: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ChoiceError {
    #[error("the file has no Pipeline; name the one that has the stage")]
    NoPipeline,
    #[error("the file has no Pipeline {name:?}; set --pipeline to one of: {}", known.join(", "))]
    UnknownPipeline { name: String, known: Vec<String> },
    #[error("the file has several Pipelines; set --pipeline to one of: {}", known.join(", "))]
    SeveralPipelines { known: Vec<String> },
    #[error(
        "Pipeline {pipeline} has no stage {stage:?}; set --stage to one of: {}",
        known.join(", ")
    )]
    UnknownStage {
        pipeline: String,
        stage: String,
        known: Vec<String>,
    },
    #[error(
        "stage {stage} is ConfigMap-only, so it has no sidecar; give it a `deliver`, or see its \
         settings with `{} render`",
        program::name()
    )]
    NoSidecar { stage: String },
}

impl StageChoice {
    pub(crate) fn stage_name(&self) -> &str {
        &self.stage
    }

    pub(crate) fn pipeline_name(&self) -> Option<&str> {
        self.pipeline.as_deref()
    }

    /// The stage, which has a sidecar.
    pub(crate) fn among<'a>(&self, plans: &'a [Plan]) -> Result<&'a StagePlan, ChoiceError> {
        let pipeline = self.pipeline(plans)?;
        let Some(stage) = pipeline.stage(&self.stage) else {
            let stages = pipeline.stages.iter();
            return Err(ChoiceError::UnknownStage {
                pipeline: pipeline.name.clone(),
                stage: self.stage.clone(),
                known: stages.map(|stage| stage.plan.name.clone()).collect(),
            });
        };
        if stage.plan.delivery.is_none() {
            let stage = self.stage.clone();
            return Err(ChoiceError::NoSidecar { stage });
        }
        Ok(&stage.plan)
    }

    fn pipeline<'a>(&self, plans: &'a [Plan]) -> Result<&'a Plan, ChoiceError> {
        let all = Plan::in_force(plans);
        if all.is_empty() {
            return Err(ChoiceError::NoPipeline);
        }
        let wanted = self.pipeline.as_ref();
        if let Some(plan) = wanted.and_then(|name| all.get(name)) {
            return Ok(plan);
        }
        let is_wanted = |plan: &&Plan| wanted.is_none_or(|name| *name == plan.name);
        let matching: Vec<_> = all.values().copied().filter(is_wanted).collect();
        let known = all.keys().map(|name| escaped(name)).collect();
        match (&matching[..], wanted.cloned()) {
            ([plan], _) => Ok(plan),
            ([], Some(name)) => Err(ChoiceError::UnknownPipeline { name, known }),
            _ => Err(ChoiceError::SeveralPipelines { known }),
        }
    }
}
