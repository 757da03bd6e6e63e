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
//!
//! The items here are frozen at Weir's first release. They refuse a later feature by name.
//!
//! The cargo feature `kubernetes`, which is on by default, adds the resources and all that needs
//! them. Without it the crate has what a sidecar needs: a stage's plan, its file, and the status.

// Each module imports only from those before it in this order: problem, names, sidecar, stable,
// yaml, rules, schema, spec, plan, sidecar_status, inspection, derive, v1, policy_file, render, internal.

// Some rules and messages serve only the resources. The full build finds those that serve nothing.
#![cfg_attr(not(feature = "kubernetes"), allow(dead_code))]

#[doc(hidden)]
pub mod internal;

#[cfg(feature = "kubernetes")]
mod derive;
mod inspection;
mod names;
mod plan;
mod policy_file;
mod problem;
#[cfg(feature = "kubernetes")]
mod render;
mod rules;
#[cfg(feature = "kubernetes")]
mod schema;
#[cfg(feature = "kubernetes")]
mod sidecar;
mod sidecar_status;
#[cfg(feature = "kubernetes")]
mod spec;
mod stable;
mod v1;
#[cfg(feature = "kubernetes")]
mod yaml;

pub use names::{
    JOB_LABEL, MANAGED_BY, PIPELINE_LABEL, POLICY_KEY, STAGE_LABEL, config_map_name,
    job_config_map_name,
};
pub use problem::{FieldPath, Problem, Problems, Step};
#[cfg(feature = "kubernetes")]
pub use render::crds::crds;
#[cfg(feature = "kubernetes")]
pub use render::v1::{config_maps, job_config_map};
#[cfg(feature = "kubernetes")]
pub use rules::afterwards::Afterwards;
pub use stable::choices::{Encoding, Format, OnExpire, OnTimeout, Ordering, Sharing, StartFrom};
pub use stable::duration::GoDuration;
pub use stable::moment::Moment;
pub use stable::plans::{
    AdaptivePlan, CompletionPlan, Dependency, HoldPlan, HttpPlan, ProxyPlan, RatePlan, RetryPlan,
    SnapshotPlan,
};
#[cfg(feature = "kubernetes")]
pub use stable::resource_status::{EarlierTick, Phase, UnmetNeed};
pub use stable::selector::Selector;
#[cfg(feature = "kubernetes")]
pub use v1::job::{JobPlan, PipelineJob, PipelineJobSpec};
#[cfg(feature = "kubernetes")]
pub use v1::pipeline::{Pipeline, PipelineSpec, Plan, PlannedStage, plan};
pub use v1::policy_file::{PolicyFile, PolicyFileError};
#[cfg(feature = "kubernetes")]
pub use v1::resource_status::{PipelineJobStatus, PipelineStatus, StageSummary};
pub use v1::run::Run;
pub use v1::stage::{DeliveryPlan, QueuePlan, RunPlan, StagePlan};
pub use v1::status;
#[cfg(feature = "kubernetes")]
pub use yaml::to_yaml;
