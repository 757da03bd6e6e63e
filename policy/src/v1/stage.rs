//! One stage's plan. Its JSON, field for field and in this order, is format 1.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::plan::features::{Features, NewFeatures};
use crate::plan::stage as current;
use crate::rules::choices::DecodePlan;
use crate::stable::choices::{Ordering, Sharing, StartFrom};
use crate::stable::millis;
use crate::stable::moment::Moment;
use crate::stable::plans::{
    CompletionPlan, HoldPlan, HttpPlan, ProxyPlan, RatePlan, RetryPlan, SnapshotPlan,
};
use crate::stable::selector::Selector;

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
}

/// How one topic's records are batched, and how they rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueuePlan {
    /// The topic, or in a ConfigMap-only stage just the queue's name.
    pub topic: String,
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
}

/// The two ends of a sidecar: Kafka and the app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeliveryPlan {
    /// Kafka's addresses, separated by commas.
    pub bootstrap_servers: String,
    /// Allow-listed librdkafka settings.
    pub properties: BTreeMap<String, String>,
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
}

impl From<StagePlan> for current::StagePlan {
    fn from(plan: StagePlan) -> Self {
        Self {
            pipeline: plan.pipeline,
            name: plan.name,
            message_timeout: plan.message_timeout,
            suspend: plan.suspend,
            max_in_flight: plan.max_in_flight,
            resume_threshold: plan.resume_threshold,
            ledger_topic: plan.ledger_topic,
            reclaim_after: None,
            completion: plan.completion,
            ordering: plan.ordering,
            sharing: plan.sharing,
            queues: plan.queues.into_iter().map(Into::into).collect(),
            rate: plan.rate,
            retry: plan.retry,
            tenants: None,
            skip: Vec::new(),
            seek: None,
            delivery: plan.delivery.map(Into::into),
            job: plan.job.map(Into::into),
        }
    }
}

impl From<QueuePlan> for current::QueuePlan {
    fn from(queue: QueuePlan) -> Self {
        Self {
            topic: queue.topic,
            batch_size: queue.batch_size,
            batch_timeout: queue.batch_timeout,
            batch_max_bytes: queue.batch_max_bytes,
            priority: queue.priority,
            min_share: queue.min_share,
            bypass: queue.bypass,
            group_by: queue.group_by,
            hold: queue.hold,
            exclude: Vec::new(),
            eager: false,
            delay: None,
            expire: None,
            decode: DecodePlan::default(),
            filter: Vec::new(),
        }
    }
}

impl From<DeliveryPlan> for current::DeliveryPlan {
    fn from(delivery: DeliveryPlan) -> Self {
        Self {
            bootstrap_servers: delivery.bootstrap_servers,
            properties: delivery.properties,
            schema_registry_url: None,
            consumer_group: delivery.consumer_group,
            start_from: delivery.start_from,
            http: delivery.http,
            proxy: delivery.proxy,
        }
    }
}

impl From<RunPlan> for current::RunPlan {
    fn from(run: RunPlan) -> Self {
        Self {
            name: run.name,
            live_group: run.live_group,
            from: run.from,
            to: run.to,
            range_id: run.range_id,
            snapshots: run.snapshots,
            redrive: None,
            other_queues: Vec::new(),
        }
    }
}

impl TryFrom<current::StagePlan> for StagePlan {
    type Error = NewFeatures;

    fn try_from(plan: current::StagePlan) -> Result<Self, NewFeatures> {
        in_format_1(&plan, Features::KNOWN)
    }
}

/// The plan as format 1 has it, unless it uses any of `features`.
pub(crate) fn in_format_1(
    plan: &current::StagePlan,
    features: Features,
) -> Result<StagePlan, NewFeatures> {
    features.refuse(plan)?;
    let released = released_stage(plan.clone());
    debug_assert_eq!(
        json!(current::StagePlan::from(released.clone())),
        json!(plan),
        "what format 1 cannot say needs a name in `Features::KNOWN`"
    );
    Ok(released)
}

fn released_stage(stage: current::StagePlan) -> StagePlan {
    let current::StagePlan {
        pipeline,
        name,
        message_timeout,
        suspend,
        max_in_flight,
        resume_threshold,
        ledger_topic,
        reclaim_after: _,
        completion,
        ordering,
        sharing,
        queues,
        rate,
        retry,
        tenants: _,
        skip: _,
        seek: _,
        delivery,
        job,
    } = stage;
    StagePlan {
        pipeline,
        name,
        message_timeout,
        suspend,
        max_in_flight,
        resume_threshold,
        ledger_topic,
        completion,
        ordering,
        sharing,
        queues: queues.into_iter().map(released_queue).collect(),
        rate,
        retry,
        delivery: delivery.map(released_delivery),
        job: job.map(released_run),
    }
}

fn released_queue(queue: current::QueuePlan) -> QueuePlan {
    let current::QueuePlan {
        topic,
        batch_size,
        batch_timeout,
        batch_max_bytes,
        priority,
        min_share,
        bypass,
        group_by,
        hold,
        exclude: _,
        eager: _,
        delay: _,
        expire: _,
        decode: _,
        filter: _,
    } = queue;
    QueuePlan {
        topic,
        batch_size,
        batch_timeout,
        batch_max_bytes,
        priority,
        min_share,
        bypass,
        group_by,
        hold,
    }
}

fn released_delivery(delivery: current::DeliveryPlan) -> DeliveryPlan {
    let current::DeliveryPlan {
        bootstrap_servers,
        properties,
        schema_registry_url: _,
        consumer_group,
        start_from,
        http,
        proxy,
    } = delivery;
    DeliveryPlan {
        bootstrap_servers,
        properties,
        consumer_group,
        start_from,
        http,
        proxy,
    }
}

fn released_run(run: current::RunPlan) -> RunPlan {
    let current::RunPlan {
        name,
        live_group,
        from,
        to,
        range_id,
        snapshots,
        redrive: _,
        other_queues: _,
    } = run;
    RunPlan {
        name,
        live_group,
        from,
        to,
        range_id,
        snapshots,
    }
}
