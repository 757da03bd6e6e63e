//! The harness for Weir's cross-crate tests and benchmarks.

pub mod broker;
pub mod claims;
pub mod cluster;
pub mod corpus;
pub mod helm;
pub mod issuer;
pub mod java;
pub mod kafka;
pub mod kube;
pub mod mock_http;
pub mod net;
pub mod process;
pub mod registry;
pub mod relay;
pub mod release;
pub mod secured;
pub mod server;
pub mod sidecar;
pub mod stats;
pub mod three;
pub mod traces;
pub mod wait;
pub mod wire;
pub mod worker;
pub mod writes;
