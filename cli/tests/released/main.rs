//! What `weir` prints for programs, held to what commit 6238abf printed.
//!
//! The files beside these tests were recorded from that build. Add new ones, and never renew these.
#![cfg(test)]

mod plan;
mod recorded;
mod top;
