//! Drives the engine.

mod scratch;

pub(crate) use self::scratch::Scratch;
