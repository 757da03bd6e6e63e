//! What the engine needs of a schema registry.

use std::fmt::Debug;

/// Turns keys and values into JSON. The driver provides it, and it must never block.
pub trait Decoder: Debug + Send + Sync {
    /// Appends the JSON of one key or value, and returns its schema's id.
    fn decode(&mut self, bytes: &[u8], json: &mut Vec<u8>) -> Result<u32, DecodeError>;
}

/// Why there is no JSON. Each text says so for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// The schema is on its way, or the registry is away. The driver must take a turn once it is
    /// worth asking again.
    Waiting,
    /// The registry has no such schema, or none that can be used. That may change.
    Schema(String),
    /// The bytes do not fit their schema, and never will.
    Bytes(String),
}
