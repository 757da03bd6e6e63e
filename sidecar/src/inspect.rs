//! Answers questions about a stage's topics: its dead letters, what a seek would do, and whether the
//! stage would work. It changes nothing in Kafka. The CLI asks it directly, or through
//! a sidecar's [`routes`].

mod breakdown;
mod check;
mod error;
mod inspector;
mod letters;
mod routes;
mod seek;
mod shown;

pub use self::check::{Checker, Finding, Permission, Status};
pub use self::error::InspectError;
pub use self::inspector::Inspector;
pub(crate) use self::routes::Routes;
