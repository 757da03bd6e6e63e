//! What Weir's own crates share: the current types, under their released names. It may change in
//! any release.

#[cfg(feature = "kubernetes")]
pub use crate::derive::{
    SHARED_LIMITS, canonical_servers, ledger_of, plan, plan_job, shared_limit_warnings,
};
pub use crate::names::{
    JOB_LABEL, MANAGED_BY, PIPELINE_LABEL, POLICY_KEY, STAGE_LABEL, config_map_name,
    job_config_map_name,
};
pub use crate::plan::edit::{Edit, LedgerChange, first_start};
pub use crate::plan::features::{Features, NewFeatures, listed as listed_features};
pub use crate::plan::filter::Condition;
#[cfg(feature = "kubernetes")]
pub use crate::plan::job::JobPlan;
pub use crate::plan::matcher::TopicMatcher;
pub use crate::plan::pipeline::{Plan, PlannedStage};
pub use crate::plan::repair::{Redrive, SeekPlan, Selection};
pub use crate::plan::run::Run;
pub use crate::plan::stage::{
    DeliveryPlan, ExpirePlan, QueuePlan, QueueSource, RedrivePlan, RunPlan, StagePlan,
};
pub use crate::plan::tenants::{TenantPlan, TenantsPlan};
pub use crate::policy_file::{PolicyFile, PolicyFileError};
pub use crate::problem::{FieldPath, Problem, Problems, Step};
#[cfg(feature = "kubernetes")]
pub use crate::render::config_maps::{config_maps, job_config_map};
#[cfg(feature = "kubernetes")]
pub use crate::render::crds::crds;
#[cfg(feature = "kubernetes")]
pub use crate::rules::afterwards::Afterwards;
pub use crate::rules::choices::{Decode, DecodePlan, Discard, Operator};
pub use crate::rules::limits::{
    HOLD_DISK_MIB, MAX_MATCHED_TOPICS, MAX_QUEUES, MAX_SKIPPED, SHORT_BACKOFF,
};
pub use crate::rules::listing::first_few;
pub use crate::rules::pattern::{is_pattern, prefix_of};
pub use crate::rules::record_name::RecordName;
#[cfg(feature = "kubernetes")]
pub use crate::spec::job::{PipelineJob, PipelineJobSpec};
#[cfg(feature = "kubernetes")]
pub use crate::spec::job_status::PipelineJobStatus;
#[cfg(feature = "kubernetes")]
pub use crate::spec::pipeline::{Pipeline, PipelineSpec};
#[cfg(feature = "kubernetes")]
pub use crate::spec::pipeline_status::{
    PipelineStatus, SeekPhase, SeekSummary, SkipPhase, SkipSummary, StageRepairs, StageSummary,
};
pub use crate::stable::choices::{
    Encoding, Format, OnExpire, OnTimeout, Ordering, Sharing, StartFrom,
};
pub use crate::stable::duration::GoDuration;
pub use crate::stable::moment::Moment;
pub use crate::stable::plans::{
    AdaptivePlan, CompletionPlan, Dependency, HoldPlan, HttpPlan, ProxyPlan, RatePlan, RetryPlan,
    SnapshotPlan,
};
#[cfg(feature = "kubernetes")]
pub use crate::stable::resource_status::{EarlierTick, Phase, UnmetNeed};
pub use crate::stable::selector::Selector;
#[cfg(feature = "kubernetes")]
pub use crate::yaml::to_yaml;

/// What a sidecar can be asked about its stage's topics.
pub mod inspection {
    pub use crate::inspection::*;
}

/// Checks of names and addresses.
pub mod syntax {
    pub use crate::rules::syntax::is_address;
    pub use crate::rules::text::*;
}

/// The sidecar as a part of a pod.
#[cfg(feature = "kubernetes")]
pub mod sidecar {
    pub use crate::sidecar::*;
}

/// What a sidecar serves at `/status`, and says by its exit code.
pub mod status {
    pub use crate::sidecar_status::*;
}

/// What `weir simulate` runs.
pub mod workload {
    #[cfg(feature = "kubernetes")]
    pub use crate::derive::plan_workload;
    pub use crate::plan::workload::*;
    #[cfg(feature = "kubernetes")]
    pub use crate::spec::workload::Workload;
}
