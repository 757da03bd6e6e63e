//! The worker contract: posts a batch to the app on loopback, and reads its answer.

mod acks;
mod client;
mod request;
mod response;

pub(crate) use self::acks::{Ack, AckListener};
pub(crate) use self::client::{App, posting_runtime};
