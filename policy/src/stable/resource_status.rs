//! Parts of the resources' status. The comments are what `kubectl explain` shows.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::duration::GoDuration;

/// A tick that was once in force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EarlierTick {
    /// The tick.
    pub tick: GoDuration,
    /// When the next one was published.
    pub until: Time,
}

/// Where a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// It waits for what is listed in unmet.
    Waiting,
    /// The clients work through the range.
    Running,
    /// The range is settled, and afterwards runs.
    Finalizing,
    /// All is done.
    Succeeded,
    /// It has stopped, and keeps its progress.
    Failed,
}

/// Something that a job has too few or too many of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnmetNeed {
    /// What is counted.
    pub need: String,
    /// How many there are.
    pub have: u32,
    /// How many there should be.
    pub want: u32,
}

impl fmt::Display for UnmetNeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: have {}, want {}", self.need, self.have, self.want)
    }
}
