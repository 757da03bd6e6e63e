//! The part of Kafka's protocol that the sidecar speaks itself: as a reader, and as a proxy. Only
//! [`frames`] does I/O.
//!
//! The input is anybody's, so no length in it is trusted: nothing is allocated or repeated for
//! bytes that are not there. That is why this is not the kafka-protocol crate, which reserves
//! whatever an array claims. The layouts follow the message definitions of Apache Kafka 4, and the
//! tests hold them to that crate.

pub(crate) mod addresses;
pub(crate) mod apis;
pub(crate) mod batches;
pub(crate) mod calls;
mod codec;
pub(crate) mod codes;
pub(crate) mod commits;
pub(crate) mod fetch;
pub(crate) mod frames;
pub(crate) mod records;
#[cfg(test)]
mod tests;

pub(crate) use self::codec::Malformed;
