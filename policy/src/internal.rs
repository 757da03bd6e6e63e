//! What Weir's own crates share. It may change in any release.

pub use crate::job::{RunPlan, SnapshotPlan};
pub use crate::policy_file::{PolicyFile, PolicyFileError};
pub use crate::stage_plan::{
    AdaptivePlan, CompletionPlan, DeliveryPlan, Encoding, HoldPlan, HttpPlan, OnExpire, OnTimeout,
    Ordering, ProxyPlan, QueuePlan, RatePlan, RetryPlan, Selector, Sharing, StagePlan, StartFrom,
};
pub use crate::status;
