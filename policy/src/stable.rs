//! The released types that have never had to change, and so are the current ones too.
//!
//! They are as frozen as those in `v1`, and a part of format 1: none may gain a field or a variant.
//! To let one grow, move it to `v1`, and convert there from a copy in `plan` or `spec`.

pub(crate) mod choices;
pub(crate) mod duration;
pub(crate) mod millis;
pub(crate) mod moment;
pub(crate) mod plans;
#[cfg(feature = "kubernetes")]
pub(crate) mod resource_status;
pub(crate) mod selector;
pub(crate) mod sidecar_status;
