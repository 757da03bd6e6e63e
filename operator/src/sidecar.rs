//! The sidecar from outside: how a pod gets one, and what a running one says.

pub(crate) mod inject;
pub(crate) mod settings;
pub(crate) mod status;
