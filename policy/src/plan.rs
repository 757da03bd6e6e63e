//! Resources with every default applied: what sidecars enforce, and what is rendered.
//!
//! A new field of a stage's plan needs three things. It is left out of the JSON while it is unset,
//! so that revisions stay. It has a name in [`features`]. And `v1::stage` says what it is in a
//! released plan, without which the crate does not compile.

pub(crate) mod checks;
pub(crate) mod edit;
pub(crate) mod features;
pub(crate) mod filter;
pub(crate) mod invariants;
#[cfg(feature = "kubernetes")]
pub(crate) mod job;
pub(crate) mod json;
pub(crate) mod matcher;
pub(crate) mod pattern_checks;
pub(crate) mod pipeline;
pub(crate) mod record_checks;
pub(crate) mod repair;
pub(crate) mod run;
pub(crate) mod stage;
pub(crate) mod tenants;
pub(crate) mod workload;
