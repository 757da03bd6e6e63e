//! Runs Weir's real engine and group member against models of Kafka and of the app, on a virtual
//! clock. The same seed and the same calls give the same run. It may change in any release.
//!
//! A [`World`] holds the models and the replicas. Between calls of [`World::run`], a caller produces
//! records and causes faults. Weir's promises are checked all the while, by what the app and Kafka
//! see and never by an engine's own counters, and a broken one comes back as a [`Violation`].
//!
//! ```
//! use std::time::Duration;
//!
//! use weir_policy::internal::{Pipeline, plan};
//! use weir_sim::{Behavior, Layout, World};
//!
//! let pipeline = Pipeline::from_yaml(
//!     "
//!     apiVersion: weir.dev/v1alpha1
//!     kind: Pipeline
//!     metadata: {name: orders}
//!     spec:
//!       stages: [{name: index, queues: [{topic: orders}]}]
//!     ",
//! )?;
//! let mut world = World::new(7, Behavior::steady(Duration::from_millis(200)));
//! let stage = world.add_stage(plan(&pipeline)?.stages.remove(0).plan, Layout::new(4))?;
//! for partition in world.stage(stage).topics().partitions() {
//!     world.produce(stage, partition, 100)?;
//! }
//! world.start(stage);
//! world.start(stage);
//! world.run(Duration::from_secs(60))?;
//! assert_eq!(world.app().outcomes().done(), 400);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod app;
mod checks;
mod events;
mod fact;
pub mod forecast;
mod id;
mod journal;
mod kafka;
mod observer;
mod registry;
mod replica;
mod replicas;
mod resources;
mod router;
mod servers;
mod stage;
mod violation;
mod world;

pub use app::{App, Behavior, Outcomes};
pub use checks::Delivery;
pub use id::{RecordId, ReplicaId, StageId};
pub use kafka::{ConsumerGroup, Layout, LedgerTopic, NoSuchPartition, Topics};
pub use registry::{RECORDS_OF_A_SCHEMA, Registry};
pub use resources::Resources;
pub use stage::Stage;
pub use violation::{Violation, ViolationKind};
pub use world::{SecondLedger, World};
