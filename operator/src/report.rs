//! The parts from which a status and its Events are made.

pub(crate) mod conditions;
pub(crate) mod event;
