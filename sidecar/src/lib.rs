//! The Weir sidecar: drives the flow engine with Kafka, HTTP and files.
//!
//! It has no Kubernetes client. A policy comes from [`follow`], [`run`] enforces it, and a
//! [`Monitor`] shows what is happening.

// Each module imports only from those before it in this order: clock, contained, https, random,
// telemetry, wire, kafka, decode, traces, inspect, app, proxy, driver, process, v1, internal.

#[doc(hidden)]
pub mod internal;

mod app;
mod clock;
mod contained;
mod decode;
mod driver;
mod https;
mod inspect;
mod kafka;
mod process;
mod proxy;
mod random;
mod telemetry;
mod traces;
mod v1;
mod wire;

pub use v1::{
    DrainError, Monitor, Options, Policy, Resources, Role, drain, follow, run, run_process,
};
