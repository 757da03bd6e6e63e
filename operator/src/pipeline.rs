//! Pipelines.
//!
//! The [`controller`] says when one is due a pass. The [`reconciler`] then reads ([`observe`],
//! [`pods`]), decides ([`desired`], [`derived`], [`status`]) and writes.

pub(crate) mod consequences;
mod controller;
pub(crate) mod derived;
mod desired;
#[cfg(test)]
pub(crate) mod fixtures;
mod observe;
mod pods;
mod published;
mod reconciler;
mod status;

pub(crate) use controller::control;
