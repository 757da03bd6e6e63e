//! Weir's resources, and the plans that it derives from them. Nothing here does I/O.
//!
//! ```
//! use std::time::Duration;
//!
//! let pipeline = weir_policy::Pipeline::from_yaml(
//!     "
//!     apiVersion: weir.dev/v1alpha1
//!     kind: Pipeline
//!     metadata: {name: orders}
//!     spec:
//!       stages: [{name: index, queues: [{topic: orders}]}]
//!     ",
//! )?;
//! let plan = weir_policy::plan(&pipeline)?;
//! assert_eq!(plan.tick, Duration::from_secs(14));
//! # Ok::<(), weir_policy::Problems>(())
//! ```

#[doc(hidden)]
pub mod internal;
pub mod status;

mod cel;
mod completion;
mod decode;
mod formats;
mod graph;
mod hold;
mod ineffective;
mod job;
mod ledger;
mod millis;
mod pipeline_status;
mod plan;
mod policy_file;
mod priority;
mod problem;
mod properties;
mod proxy;
mod rate;
mod render;
mod schema;
mod selector;
mod shape;
mod spec;
mod stage;
mod stage_plan;
mod syntax;
mod timeouts;
mod units;
mod yaml;

pub use formats::Format;
pub use job::{
    Afterwards, Dependency, JobPlan, Moment, Phase, PipelineJob, PipelineJobSpec,
    PipelineJobStatus, Run, RunPlan, SnapshotPlan, UnmetNeed,
};
pub use pipeline_status::{EarlierTick, PipelineStatus, StageSummary};
pub use plan::{Plan, PlannedStage, plan};
pub use policy_file::{PolicyFile, PolicyFileError};
pub use problem::{FieldPath, Problem, Problems, Step};
pub use render::{
    JOB_LABEL, MANAGED_BY, PIPELINE_LABEL, POLICY_KEY, STAGE_LABEL, config_map_name, config_maps,
    job_config_map, job_config_map_name,
};
pub use schema::crds;
pub use spec::{Pipeline, PipelineSpec};
pub use stage_plan::{
    AdaptivePlan, CompletionPlan, DeliveryPlan, Encoding, HoldPlan, HttpPlan, OnExpire, OnTimeout,
    Ordering, ProxyPlan, QueuePlan, RatePlan, RetryPlan, Selector, Sharing, StagePlan, StartFrom,
};
pub use units::GoDuration;
pub use yaml::to_yaml;
