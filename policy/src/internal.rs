//! What Weir's own crates share. It may change in any release.

pub use crate::formats::Format;
pub use crate::job::{
    Afterwards, Dependency, JobPlan, Moment, Phase, PipelineJob, PipelineJobSpec,
    PipelineJobStatus, Run, RunPlan, SnapshotPlan, UnmetNeed,
};
pub use crate::pipeline_status::{EarlierTick, PipelineStatus, StageSummary};
pub use crate::plan::{Plan, PlannedStage, plan};
pub use crate::policy_file::{PolicyFile, PolicyFileError};
pub use crate::problem::{FieldPath, Problem, Problems, Step};
pub use crate::render::{
    JOB_LABEL, MANAGED_BY, PIPELINE_LABEL, POLICY_KEY, STAGE_LABEL, config_map_name, config_maps,
    job_config_map, job_config_map_name,
};
pub use crate::schema::crds;
pub use crate::spec::{Pipeline, PipelineSpec};
pub use crate::stage_plan::{
    AdaptivePlan, CompletionPlan, DeliveryPlan, Encoding, HoldPlan, HttpPlan, OnExpire, OnTimeout,
    Ordering, ProxyPlan, QueuePlan, RatePlan, RetryPlan, Selector, Sharing, StagePlan, StartFrom,
};
pub use crate::status;
pub use crate::units::GoDuration;
pub use crate::yaml::to_yaml;

/// Checks all of a job that can be checked without its Pipeline, and applies the defaults.
///
/// # Errors
/// With everything that makes it invalid.
pub fn plan_job(job: &PipelineJob) -> Result<JobPlan, Problems> {
    job.plan()
}
