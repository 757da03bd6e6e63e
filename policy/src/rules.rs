//! The limits, syntax and wording that three checks share: the API server's (`schema`), that of a
//! Pipeline (`derive`) and that of a policy file (`plan`).

#[cfg(feature = "kubernetes")]
pub(crate) mod afterwards;
pub(crate) mod choices;
pub(crate) mod limits;
pub(crate) mod listing;
pub(crate) mod messages;
pub(crate) mod pattern;
pub(crate) mod properties;
pub(crate) mod record_name;
pub(crate) mod syntax;
pub(crate) mod text;
