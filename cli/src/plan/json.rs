//! The format of `weir plan -o json`. Programs read it, so fields are added and never renamed.
//!
//! It spells out every name itself, and serialises no type from elsewhere.

mod acl;
mod job;
mod plan;
mod records;

use std::time::Duration;

use serde::Serialize;
use weir_policy::internal::{self as policy, Format, PolicyFile};

use self::acl::Acl;
use self::job::Job;
use self::plan::Plan;
use super::acls;
use crate::input::{Planned, PlannedJob};

/// As a value, which has its keys in alphabetical order.
pub(super) fn pipelines(planned: &Planned) -> serde_json::Result<serde_json::Value> {
    let pipeline = |plan| Pipeline::new(plan, &planned.jobs);
    serde_json::to_value(planned.plans.iter().map(pipeline).collect::<Vec<_>>())
}

/// One stage as it is among those, with its Pipeline's tick.
pub(super) fn stage(
    (plan, stage): (&policy::Plan, &policy::PlannedStage),
) -> serde_json::Result<serde_json::Value> {
    let mut value = serde_json::to_value(Stage::new(stage, plan.tick))?;
    value["tickMs"] = serde_json::to_value(plan.tick.as_millis())?;
    Ok(value)
}

pub(super) fn job(job: &PlannedJob) -> serde_json::Result<serde_json::Value> {
    serde_json::to_value(Job::new(job))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Pipeline<'a> {
    name: &'a str,
    namespace: Option<&'a str>,
    message_timeout_ms: u128,
    tick_ms: u128,
    warnings: Vec<String>,
    stages: Vec<Stage<'a>>,
    jobs: Vec<Job<'a>>,
}

impl<'a> Pipeline<'a> {
    fn new(plan: &'a policy::Plan, jobs: &'a [PlannedJob]) -> Self {
        let stages = plan.stages.iter();
        let jobs = jobs.iter().filter(|job| job.belongs_to(plan));
        Self {
            name: &plan.name,
            namespace: plan.namespace.as_deref(),
            message_timeout_ms: plan.message_timeout.as_millis(),
            tick_ms: plan.tick.as_millis(),
            warnings: plan.warnings.iter().map(ToString::to_string).collect(),
            stages: stages.map(|stage| Stage::new(stage, plan.tick)).collect(),
            jobs: jobs.map(Job::new).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stage<'a> {
    #[serde(flatten)]
    plan: Plan<'a>,
    revision: String,
    upstream: &'a [String],
    depth: u32,
    ceiling_ms: u128,
    formats: Vec<&'static str>,
    acls: Vec<Acl>,
    further_acls: Vec<Acl>,
}

impl<'a> Stage<'a> {
    fn new(stage: &'a policy::PlannedStage, tick: Duration) -> Self {
        let format_name = |format: &Format| match format {
            Format::Storm => "Storm",
            Format::Spark => "Spark",
            Format::Consumer => "Consumer",
        };
        Self {
            plan: Plan::of_stage(&stage.plan, tick),
            revision: PolicyFile::new(stage.plan.clone()).revision,
            upstream: &stage.upstream,
            depth: stage.depth,
            ceiling_ms: stage.ceiling.as_millis(),
            formats: stage.formats.iter().map(format_name).collect(),
            acls: Acl::each_of(acls::needed(&stage.plan)),
            further_acls: Acl::each_of(acls::further(&stage.plan)),
        }
    }
}
