//! Parts of a stage's plan, and of a job's.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::choices::{Encoding, OnExpire, OnTimeout};
use super::millis;
use super::selector::Selector;

/// How records wait in groups for a trigger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HoldPlan {
    /// Where a trigger is recognised.
    pub trigger_field: Selector,
    /// The text that it has there.
    pub trigger_equals: String,
    /// The field that names a record's group; `None` for one group a partition.
    pub group_by: Option<Selector>,
    /// How long after its last record a group expires, if that counts.
    #[serde(rename = "idleTimeoutMs", default, with = "millis::optional")]
    pub idle_timeout: Option<Duration>,
    /// How long after its first record a group expires.
    #[serde(rename = "maxAgeMs", with = "millis")]
    pub max_age: Duration,
    /// What happens to it then.
    pub on_expire: OnExpire,
}

/// How a record that the app accepted is settled by an event further downstream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompletionPlan {
    /// The topics on which the events appear.
    pub topics: Vec<String>,
    /// Where the id is in the admitted record.
    pub record_id: Selector,
    /// Where the id is in the event.
    pub event_id: Selector,
    /// How long a record waits for its event.
    #[serde(rename = "timeoutMs", with = "millis")]
    pub timeout: Duration,
    /// What happens to a record whose event does not come.
    pub on_timeout: OnTimeout,
}

/// Rate limits, in records per second.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RatePlan {
    /// The limit for the stage.
    pub max: Option<NonZeroU32>,
    /// The limit for any one partition.
    pub max_per_partition: Option<NonZeroU32>,
    /// The floor for a partition that has work.
    pub min_per_partition: u32,
    /// How often lag is read and the rate is split anew.
    #[serde(rename = "intervalMs", with = "millis")]
    pub interval: Duration,
    /// How the total follows the app's capacity, up to `max` if there is one.
    pub adaptive: Option<AdaptivePlan>,
}

/// The settings of the PID estimator that moves a stage's rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdaptivePlan {
    /// The rate before anything has been measured.
    pub initial: NonZeroU32,
    /// The lowest rate.
    pub min: NonZeroU32,
    /// The gain on the gap between the rate and the app's capacity.
    pub proportional: f64,
    /// The gain on the work that has queued up.
    pub integral: f64,
    /// The gain on the change in that gap.
    pub derivative: f64,
}

/// How failed records are retried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RetryPlan {
    /// The failures after which a record goes to the dead-letter topic, if there is one.
    pub attempts: NonZeroU32,
    /// The wait after a first failure; it doubles with each further one.
    #[serde(rename = "backoffMs", with = "millis")]
    pub backoff: Duration,
    /// The longest wait between two attempts.
    #[serde(rename = "maxBackoffMs", with = "millis")]
    pub max_backoff: Duration,
    /// Where records go once their attempts are used up. Without it nothing is ever dropped.
    pub dead_letter_topic: Option<String>,
}

/// The proxy's bootstrap address on loopback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProxyPlan {
    /// The port.
    pub port: NonZeroU16,
}

/// The app's endpoint on loopback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HttpPlan {
    /// The port.
    pub port: NonZeroU16,
    /// The path, with a leading slash.
    pub path: String,
    /// How bytes are written in the request.
    pub encoding: Encoding,
    /// Whether a 202 leaves a batch in flight until the app posts its results.
    #[serde(default)]
    pub deferred_acks: bool,
    /// Statuses by which the app says that a record can never succeed.
    pub dead_letter_on: Vec<u16>,
}

/// When and where a run writes its partitions' progress.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotPlan {
    /// The time between two.
    #[serde(rename = "everyMs", with = "millis")]
    pub every: Duration,
    /// The topics to list; with none, all.
    pub topics: Vec<String>,
    /// The folder for the files; `None` for standard output.
    pub directory: Option<String>,
}

/// Something that a job waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dependency {
    /// Ready endpoints of this Service.
    Service(String),
    /// Ready, schedulable nodes with these labels.
    Nodes(BTreeMap<String, String>),
}
