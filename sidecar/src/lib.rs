//! The Weir sidecar: drives the flow engine with Kafka, HTTP and files.
//!
//! It has no Kubernetes client. A policy comes from [`follow`], [`run`] enforces it, and a
//! [`Monitor`] shows what is happening.

#[doc(hidden)]
pub mod internal;

mod app;
mod drain;
mod driver;
mod kafka;
mod metrics;
mod monitor;
mod policy_source;
mod process;
mod proxy;
mod resources;
mod secrets;
mod session;
mod supervisor;

pub use drain::{DrainError, drain};
pub use monitor::Monitor;
pub use policy_source::{Policy, follow};
pub use process::{Options, Role, run_process};
pub use resources::Resources;
pub use supervisor::run;

/// A number that no other process picks, from the operating system's randomness.
fn random_id() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}
