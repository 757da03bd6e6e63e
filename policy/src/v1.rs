//! The crate as it was first released, and the definition of format 1 of `policy.json`.
//!
//! Callers can build and match these types in full, and format 1 must be the same bytes for ever.
//! So nothing here may gain a field or a variant, or change how it is written. The work is done by
//! the current types, to and from which these convert:
//!
//! - To a current type, with `From`, and every newer field unset.
//! - From a current plan, with `TryFrom`, which refuses a newer feature by name. It takes the plan
//!   apart with no `..`, so a new field does not compile until it has been considered here.
//! - From a current status, with `From`, which leaves out what is newer, as an old reader does.

#[cfg(feature = "kubernetes")]
pub(crate) mod job;
#[cfg(feature = "kubernetes")]
pub(crate) mod pipeline;
pub(crate) mod policy_file;
#[cfg(feature = "kubernetes")]
pub(crate) mod resource_status;
pub(crate) mod run;
pub(crate) mod stage;
pub mod status;
