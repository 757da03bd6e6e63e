//! What Weir's own crates share. It may change in any release.

pub use crate::monitor::Monitor;
pub use crate::policy_source::{Policy, follow};
pub use crate::process::{Options, Role, run_process};
pub use crate::resources::Resources;
pub use crate::supervisor::run;
