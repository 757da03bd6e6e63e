//! Which of a file's stages to run, and over which range.

use std::collections::BTreeMap;

use weir_policy::internal::{Moment, Plan, PolicyFile, Problems, Run};

use crate::program;
use crate::terminal::escaped;

#[derive(clap::Args)]
pub(super) struct Choice {
    /// The stage to run
    #[arg(long, value_name = "NAME")]
    stage: String,

    /// The stage's Pipeline, if the file has several
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    pipeline: Option<String>,

    #[command(flatten, next_help_heading = "A bounded run")]
    range: Range,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("range").multiple(true))]
struct Range {
    /// Deliver from Earliest, an RFC 3339 time or a time ago such as -24h, and exit at the end.
    /// The stage's own offsets stay, and the same command resumes
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, group = "range")]
    from: Option<Moment>,

    /// Likewise up to Latest or such a time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, group = "range")]
    to: Option<Moment>,

    /// Any new text discards the progress of this range and starts it over
    #[arg(long, value_name = "TEXT", requires = "range")]
    reset_token: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ChoiceError {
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
    #[error("cannot run from {from} to {to}: {}", without_paths(problems))]
    Range {
        from: Moment,
        to: Moment,
        problems: Problems,
    },
}

/// Their paths are a PipelineJob's, and here there is none.
fn without_paths(problems: &Problems) -> String {
    let messages: Vec<_> = problems.iter().map(|problem| &*problem.message).collect();
    messages.join(". ")
}

impl Choice {
    pub(super) fn policy(&self, plans: &[Plan]) -> Result<PolicyFile, ChoiceError> {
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
        let Some(run) = self.range.run() else {
            return Ok(PolicyFile::new(stage.plan.clone()));
        };
        match run.plan(&stage.plan) {
            Ok(plan) => Ok(PolicyFile::new(plan)),
            Err(problems) => Err(ChoiceError::Range {
                from: run.from,
                to: run.to,
                problems,
            }),
        }
    }

    fn pipeline<'a>(&self, plans: &'a [Plan]) -> Result<&'a Plan, ChoiceError> {
        // Of two with one name the last wins, as with kubectl.
        let all: BTreeMap<_, _> = plans.iter().map(|plan| (full_name(plan), plan)).collect();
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

impl Range {
    fn run(&self) -> Option<Run> {
        if self.from.is_none() && self.to.is_none() {
            return None;
        }
        let from = self.from.unwrap_or(Moment::Earliest);
        let to = self.to.unwrap_or(Moment::Latest);
        Some(Run {
            reset_token: self.reset_token.clone().unwrap_or_default(),
            ..Run::between(from, to)
        })
    }
}

fn full_name(plan: &Plan) -> String {
    match &plan.namespace {
        Some(namespace) => format!("{namespace}/{}", plan.name),
        None => plan.name.clone(),
    }
}
