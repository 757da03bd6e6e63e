//! One stage's policy with every default applied and every timeout derived.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::filter::Condition;
use super::repair::{SeekPlan, Selection};
use super::tenants::TenantsPlan;
use crate::rules::choices::{DecodePlan, Discard};
use crate::rules::pattern::is_pattern;
use crate::rules::record_name::RecordName;
use crate::stable::choices::{Ordering, Sharing, StartFrom};
use crate::stable::millis;
use crate::stable::moment::Moment;
use crate::stable::plans::{
    CompletionPlan, HoldPlan, HttpPlan, ProxyPlan, RatePlan, RetryPlan, SnapshotPlan,
};
use crate::stable::selector::Selector;
use crate::stable::sidecar_status::NO_CAP;

/// All that a sidecar or a renderer needs to know about one stage.
///
/// Limits are non-zero types, and "no limit" is `None`, so that zero can never mean unlimited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagePlan {
    /// The Pipeline's name.
    pub pipeline: String,
    /// The stage's name.
    pub name: String,
    /// How long a record has, from joining a batch, to be settled.
    #[serde(rename = "messageTimeoutMs", with = "millis")]
    pub message_timeout: Duration,
    /// Whether the Pipeline or the stage is suspended.
    pub suspend: bool,
    /// The cap on records in flight.
    pub max_in_flight: NonZeroU32,
    /// The count in flight at or below which a closed gate reopens.
    pub resume_threshold: u32,
    /// The topic through which replicas share the cap and the rate; `None` where each replica has
    /// the full limits, and for a ConfigMap-only stage.
    pub ledger_topic: Option<String>,
    /// How soon others may take the slots of a replica that has gone silent, if that is before its
    /// records' deadlines.
    #[serde(
        rename = "reclaimAfterMs",
        default,
        with = "millis::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub reclaim_after: Option<Duration>,
    /// The events that settle accepted records; `None` where the app's answer does.
    pub completion: Option<CompletionPlan>,
    /// Which records may be in flight together.
    pub ordering: Ordering,
    /// How the budget is split over partitions.
    pub sharing: Sharing,
    /// The stage's queues, in the order written.
    pub queues: Vec<QueuePlan>,
    /// The rate limits, if there are any.
    pub rate: Option<RatePlan>,
    /// What happens to a record that fails.
    pub retry: RetryPlan,
    /// Whose records share the budget, if not simply its partitions'.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenants: Option<TenantsPlan>,
    /// Records that are not to be delivered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skip: Vec<RecordName>,
    /// A move of its offsets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seek: Option<SeekPlan>,
    /// Where records come from and go to; `None` for a ConfigMap-only stage.
    pub delivery: Option<DeliveryPlan>,
    /// The range that it ends with; `None` for a live stage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<RunPlan>,
}

impl StagePlan {
    /// Its proxy, if that is how it delivers.
    pub fn proxy(&self) -> Option<ProxyPlan> {
        self.delivery.as_ref()?.proxy
    }

    /// Likewise its app's HTTP endpoint.
    pub fn http(&self) -> Option<&HttpPlan> {
        self.delivery.as_ref()?.http.as_ref()
    }

    /// The cap on records in flight, unless there is none.
    pub fn cap(&self) -> Option<NonZeroU32> {
        Some(self.max_in_flight).filter(|cap| cap.get() != NO_CAP)
    }

    /// `rate.max`.
    pub fn max_rate(&self) -> Option<NonZeroU32> {
        self.rate.as_ref()?.max
    }

    /// The dead letters that it delivers, if it is a redrive.
    pub fn redrive(&self) -> Option<&RedrivePlan> {
        self.job.as_ref()?.redrive.as_ref()
    }

    /// The queues that its records come from. In a redrive those are the live stage's.
    pub fn origins(&self) -> &[QueuePlan] {
        self.redrive()
            .map_or(&self.queues, |redrive| &redrive.origins)
    }

    /// What any of them decodes.
    pub fn decodes(&self) -> DecodePlan {
        let each = self.origins().iter().map(|queue| queue.decode);
        each.fold(DecodePlan::default(), DecodePlan::or)
    }

    /// The consumer group of the live stage, which for a job is not its own.
    pub fn live_group(&self) -> Option<&str> {
        let own = self
            .delivery
            .as_ref()
            .map(|delivery| &*delivery.consumer_group);
        self.job.as_ref().map(|job| &*job.live_group).or(own)
    }

    /// The consumer group that stores a job's range. Redrives share their progress, but not that.
    pub fn range_group(&self) -> Option<String> {
        let (job, group) = (self.job.as_ref()?, &self.delivery.as_ref()?.consumer_group);
        Some(match job.redrive {
            Some(_) => format!("{group}.{}.range", job.range_id),
            None => format!("{group}.range"),
        })
    }
}

/// How the records of one topic or pattern are batched, and how they rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueuePlan {
    /// The topic or pattern, or in a ConfigMap-only stage just the queue's name.
    pub topic: String,
    /// The names and patterns that its pattern does not match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// The most records in a batch.
    pub batch_size: NonZeroU32,
    /// How long after its first record a batch is sent, however small.
    #[serde(rename = "batchTimeoutMs", with = "millis")]
    pub batch_timeout: Duration,
    /// The most bytes of keys, values and headers in a batch of more than one record.
    pub batch_max_bytes: NonZeroU64,
    /// Higher goes first. Zero for a bypass queue.
    #[serde(default)]
    pub priority: i32,
    /// The percent of the budget kept for this queue while it has work. Zero for a bypass queue.
    #[serde(default)]
    pub min_share: u8,
    /// Whether its records ignore the cap and the rate.
    #[serde(default)]
    pub bypass: bool,
    /// The field that all records of a batch share, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group_by: Option<Selector>,
    /// What its records wait for, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<HoldPlan>,
    /// Whether a partial batch goes at once while none of its records is in flight.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub eager: bool,
    /// How long after its timestamp a record is due.
    #[serde(
        rename = "delayMs",
        default,
        with = "millis::optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub delay: Option<Duration>,
    /// When a record is too old to deliver, if ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expire: Option<ExpirePlan>,
    /// Which parts of its records are turned into JSON.
    #[serde(default, skip_serializing_if = "DecodePlan::is_empty")]
    pub decode: DecodePlan,
    /// What must hold of a record for it to be delivered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<Condition>,
}

impl QueuePlan {
    /// Whether it reads whichever topics match.
    pub fn is_pattern(&self) -> bool {
        is_pattern(&self.topic)
    }

    pub(crate) fn source(&self) -> QueueSource {
        QueueSource {
            topic: self.topic.clone(),
            exclude: self.exclude.clone(),
        }
    }
}

/// The part of a queue that says which topics are its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueSource {
    /// A name or a pattern.
    pub topic: String,
    /// What the pattern does not match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

/// When a queue's records are too old, and what becomes of them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExpirePlan {
    /// From a record's timestamp.
    #[serde(rename = "afterMs", with = "millis")]
    pub after: Duration,
    /// What becomes of it then.
    pub action: Discard,
}

/// The two ends of a sidecar: Kafka and the app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeliveryPlan {
    /// Kafka's addresses, separated by commas.
    pub bootstrap_servers: String,
    /// Allow-listed librdkafka settings.
    pub properties: BTreeMap<String, String>,
    /// The schema registry that the Pipeline names, if the stage decodes anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema_registry_url: Option<String>,
    /// The consumer group that holds the stage's offsets.
    pub consumer_group: String,
    /// Where a group with no commits starts.
    pub start_from: StartFrom,
    /// The app's endpoint. Exactly one of this and the next is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpPlan>,
    /// Where the app's own Kafka client connects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<ProxyPlan>,
}

/// What makes a stage's plan that of a bounded run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunPlan {
    /// The job's name.
    pub name: String,
    /// The consumer group of the live stage, whose offsets it never touches.
    pub live_group: String,
    /// Where the range starts.
    pub from: Moment,
    /// Where it ends.
    pub to: Moment,
    /// A hash of those and the topics, which is stored with the offsets that they were fixed at.
    pub range_id: String,
    /// What to write of its progress.
    pub snapshots: Option<SnapshotPlan>,
    /// The dead letters that it delivers, if it is a redrive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redrive: Option<RedrivePlan>,
    /// If it has a pattern, the live stage's queues that it leaves out. Their topics stay theirs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_queues: Vec<QueueSource>,
}

/// What makes a run's plan that of a redrive. Its one queue is the dead-letter topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RedrivePlan {
    /// The letters to deliver.
    pub selection: Selection,
    /// The live stage's queues whose letters those may be.
    pub origins: Vec<QueuePlan>,
}
