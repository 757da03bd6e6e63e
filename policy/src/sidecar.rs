//! The sidecar as a part of a pod.

/// Where it serves its status and metrics.
pub const STATUS_PORT: u16 = 9470;
