//! What the API server checks, and the same checks for a file.
//!
//! Nothing here knows a resource's type. Those in `spec` name their rules in attributes.

pub(crate) mod job_rules;
pub(crate) mod manifest;
pub(crate) mod pipeline_rules;
pub(crate) mod rule;
pub(crate) mod shape;
pub(crate) mod structural;
pub(crate) mod text;
