//! A Pipeline as users write it.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::sync::LazyLock;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::filter::Condition;
use super::pipeline_status::PipelineStatus;
use super::repair::Seek;
use super::size::ByteSize;
use super::tenants::Tenants;
use crate::problem::Problems;
use crate::rules::choices::{DecodePlan, Discard};
use crate::rules::limits::{
    MAX_CONDITIONS, MAX_EXCLUDED, MAX_GAIN, MAX_PRIORITY, MAX_SKIPPED, MIN_RECLAIM_MILLIS,
};
use crate::rules::record_name::RecordName;
use crate::rules::syntax::Syntax;
use crate::schema::text::{by_pattern, list_of, queue_selector, queue_wait};
use crate::schema::{manifest, pipeline_rules, shape};
use crate::stable::choices::{Encoding, Format, OnExpire, OnTimeout, Ordering, Sharing, StartFrom};
use crate::stable::duration::GoDuration;
use crate::stable::selector::Selector;
use crate::yaml;

static MANIFEST: LazyLock<Value> =
    LazyLock::new(|| manifest::schema::<Pipeline, PipelineSpec>(Syntax::Label));

/// The stages that share one message timeout, and their flow policy.
#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "Pipeline",
    namespaced,
    category = "weir",
    status = "PipelineStatus",
    schema = "disabled",
    doc = "Stages that share one message timeout."
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = pipeline_rules::spec()))]
pub struct PipelineSpec {
    /// How long a record has to pass through the stages. Every batch timeout is derived from it.
    /// Defaults to 30s.
    #[schemars(transform = Syntax::duration_from(1))]
    pub(crate) message_timeout: Option<GoDuration>,
    /// Time kept free for work other than waiting in a batch. The batch timeouts along a path sum
    /// to at most half of messageTimeout, less this. Defaults to 1s.
    #[schemars(transform = Syntax::duration_from(1))]
    pub(crate) timeout_margin: Option<GoDuration>,
    /// Stops every sidecar from admitting records. They stay in their groups. Defaults to false.
    pub(crate) suspend: Option<bool>,
    /// How sidecars reach Kafka. Required when any stage has deliver.
    pub(crate) kafka: Option<Kafka>,
    /// The stages, in any order.
    #[schemars(
        length(min = 1, max = 64),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub(crate) stages: Vec<Stage>,
}

impl Pipeline {
    /// Reads a manifest as strictly as `kubectl apply` does. Its status, if any, is ignored.
    ///
    /// # Errors
    /// With every unknown or missing field, wrong type and value out of bounds. The rules between
    /// fields are left to `plan`.
    pub fn from_value(value: Value) -> Result<Self, Problems> {
        manifest::decode(value, &MANIFEST)
    }

    /// Reads one YAML document that is part of a program, such as an example or a fixture.
    ///
    /// This is YAML 1.2. For users' files, which must mean what they mean to kubectl, the CLI has
    /// a reader of its own.
    ///
    /// # Errors
    /// If it is not YAML, and as for [`Self::from_value`].
    pub fn from_yaml(text: &str) -> Result<Self, Problems> {
        Self::from_value(yaml::parse(text)?)
    }

    /// One that came through plain serde has not met the schema's bounds yet.
    pub(crate) fn check_shape(&self) -> Result<(), Problems> {
        let manifest = json!(Self {
            status: None,
            ..self.clone()
        });
        shape::check(&manifest, &MANIFEST)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Kafka {
    /// The brokers to contact first, as host:port pairs separated by commas.
    #[schemars(transform = Syntax::Servers)]
    pub(crate) bootstrap_servers: Option<String>,
    /// librdkafka settings for the sidecar's clients, from an allow-list. Values are strings, so
    /// quote numbers and booleans.
    #[serde(default)]
    #[schemars(extend(
        "maxProperties" = 32,
        "additionalProperties" = {"type": "string", "maxLength": 255},
        "x-kubernetes-validations" = pipeline_rules::properties()
    ))]
    pub(crate) properties: BTreeMap<String, String>,
    /// The schema registry, for queues with decode. The Secret's schema.registry.url wins over it.
    /// In a cluster it is used only if the chart or the pod allows its host.
    #[schemars(transform = Syntax::Url)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) schema_registry_url: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = pipeline_rules::stage()))]
pub(crate) struct Stage {
    /// A DNS label. The stage's ConfigMaps are named after the Pipeline and this.
    #[schemars(transform = Syntax::Label)]
    pub(crate) name: String,
    /// The stages that feed this one within the same messageTimeout.
    #[serde(default)]
    #[schemars(length(max = 64), inner(length(max = 63)), extend("x-kubernetes-list-type" = "set"))]
    pub(crate) upstream: Vec<String>,
    /// Stops this stage's sidecars from admitting records. They stay in the group. Defaults to
    /// false.
    pub(crate) suspend: Option<bool>,
    /// The Kafka consumer group that holds the stage's offsets. Required with deliver. A new name
    /// has no offsets, so changing it replays or skips records, as startFrom says.
    #[schemars(transform = Syntax::Group)]
    pub(crate) consumer_group: Option<String>,
    /// Where a group with no commits starts. Defaults to Earliest.
    pub(crate) start_from: Option<StartFrom>,
    /// The engines for which the stage's ConfigMap also holds the plan, in their own settings.
    #[serde(default)]
    #[schemars(length(max = 3), extend("x-kubernetes-list-type" = "set"))]
    pub(crate) formats: Vec<Format>,
    /// How a sidecar hands records to the app. Without it the stage has only its ConfigMaps.
    pub(crate) deliver: Option<Deliver>,
    /// Which records may be in flight together. Defaults to Key.
    pub(crate) ordering: Option<Ordering>,
    /// How the rate and free slots are split over partitions. Defaults to Lag.
    pub(crate) sharing: Option<Sharing>,
    /// The topics that the stage reads, and how each is batched.
    #[schemars(
        length(min = 1, max = 256),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["topic"])
    )]
    pub(crate) queues: Vec<Queue>,
    /// The cap on records that the app has been handed and has not settled.
    #[serde(default)]
    pub(crate) flow_control: FlowControl,
    /// Limits in records per second. Without it there is no rate limit.
    pub(crate) rate: Option<Rate>,
    /// What happens to a record that fails.
    #[serde(default)]
    pub(crate) retry: Retry,
    /// Shares the cap and the rate among tenants, so that one's backlog, limit or failures never
    /// delay another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tenants: Option<Tenants>,
    /// Records that are not to be delivered, each as topic/partition/offset. They go to
    /// retry.deadLetterTopic, or without one are counted and lost. Jobs ignore it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        with = "Vec<String>",
        length(max = MAX_SKIPPED),
        transform = list_of(by_pattern(Syntax::RecordId)),
        extend("x-kubernetes-list-type" = "set")
    )]
    pub(crate) skip: Vec<RecordName>,
    /// Moves the stage's offsets once, with no pod stopping. Jobs ignore it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) seek: Option<Seek>,
}

impl Stage {
    pub(crate) fn proxy(&self) -> Option<&Proxy> {
        self.deliver.as_ref()?.proxy.as_ref()
    }

    pub(crate) fn decodes(&self) -> bool {
        self.queues.iter().any(|queue| !queue.decode.is_empty())
    }

    /// How soon slots free is up to the app's commits, so no default would suit every app.
    pub(crate) fn is_uncapped(&self) -> bool {
        self.proxy().is_some() && self.flow_control.max_in_flight.is_none()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = pipeline_rules::deliver()))]
pub(crate) struct Deliver {
    /// POSTs each batch as JSON to the app, on loopback.
    pub(crate) http: Option<Http>,
    /// Paces the app's own Kafka client, which connects to the sidecar in place of the brokers.
    pub(crate) proxy: Option<Proxy>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Http {
    /// The port that the app listens on. Not 9470, which is the sidecar's own.
    #[schemars(extend("x-kubernetes-validations" = pipeline_rules::port()))]
    pub(crate) port: NonZeroU16,
    /// The path of the app's handler. Defaults to /.
    #[schemars(transform = Syntax::UriPath)]
    pub(crate) path: Option<String>,
    /// How keys, values and header values are written in the request. Defaults to Text.
    pub(crate) encoding: Option<Encoding>,
    /// Lets the app answer 202 and settle the batch later, at the batch's ackUrl. Its records stay
    /// in flight until then. Defaults to false: a 202 settles the batch like any other 2xx.
    pub(crate) deferred_acks: Option<bool>,
    /// HTTP statuses by which the app says that a record can never succeed, such as 422. The batch
    /// is halved until the record is alone, and it is then dead-lettered at once. Needs
    /// retry.deadLetterTopic.
    #[serde(default)]
    #[schemars(
        length(max = 64),
        inner(range(min = 100, max = 599)),
        extend("x-kubernetes-list-type" = "set", "x-kubernetes-validations" = pipeline_rules::dead_letter_on())
    )]
    pub(crate) dead_letter_on: Vec<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Proxy {
    /// Where the sidecar listens on loopback. Give the app localhost and this as its bootstrap
    /// address. Defaults to 9092.
    #[schemars(extend("x-kubernetes-validations" = pipeline_rules::port()))]
    pub(crate) port: Option<NonZeroU16>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Queue {
    /// The Kafka topic, or a pattern such as orders.* whose topics all share this queue. In a stage
    /// without deliver, just the queue's name.
    #[schemars(transform = Syntax::TopicOrPattern)]
    pub(crate) topic: String,
    /// Topics that the pattern does not match, each a name or a pattern.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = MAX_EXCLUDED),
        transform = list_of(by_pattern(Syntax::TopicOrPattern))
    )]
    pub(crate) exclude: Vec<String>,
    /// When a batch is sent: at its size, its maxBytes or its timeout, whichever comes first.
    #[serde(default)]
    pub(crate) batch: Batch,
    /// Free slots and rate go to the highest priority that has work, across all stages that share
    /// the ledger. From -1000 to 1000; defaults to 0.
    #[schemars(range(min = -MAX_PRIORITY, max = MAX_PRIORITY))]
    pub(crate) priority: Option<i32>,
    /// The percent of the cap and the rate kept for this queue while it has work, whatever its
    /// priority. A stage's minShares sum to at most 100. Defaults to 0.
    #[schemars(range(max = 100))]
    pub(crate) min_share: Option<u8>,
    /// Lets this queue's records ignore the cap and the rate, as manual operations should. Defaults
    /// to false.
    pub(crate) bypass: Option<bool>,
    /// Makes records wait in groups, each until a record of it matches the trigger.
    pub(crate) hold: Option<Hold>,
    /// No record goes before its timestamp plus this, up to 168h. Until then it counts as no lag.
    #[schemars(transform = queue_wait)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) delay: Option<GoDuration>,
    /// Settles records that are too old without delivering them. Jobs ignore it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) expire: Option<Expire>,
    /// Turns keys or values into JSON by their schemas, for selectors and for the app.
    #[serde(default, skip_serializing_if = "DecodePlan::is_empty")]
    pub(crate) decode: DecodePlan,
    /// A record is delivered only if all of these hold. The others are settled and counted, and
    /// spend no budget.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_CONDITIONS))]
    pub(crate) filter: Vec<Condition>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Expire {
    /// How long after its timestamp a record may still go, up to 168h. It must exceed delay.
    #[schemars(transform = queue_wait)]
    pub(crate) after: GoDuration,
    /// What becomes of an older one.
    pub(crate) action: Discard,
}

impl Queue {
    pub(crate) fn is_bypass(&self) -> bool {
        self.bypass == Some(true)
    }

    /// A bypass queue is outside the budget, so it has no rank in it.
    pub(crate) fn planned_priority(&self) -> i32 {
        self.priority.filter(|_| !self.is_bypass()).unwrap_or(0)
    }

    pub(crate) fn planned_min_share(&self) -> u8 {
        self.min_share.filter(|_| !self.is_bypass()).unwrap_or(0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hold {
    /// The record that releases its group. It is delivered last, after the rest has settled.
    pub(crate) trigger: Trigger,
    /// The field that names a record's group: key, header.NAME or value.DOTTED.PATH. Groups are per
    /// partition, so key by it. Unset, or for a record without it, the group is "default".
    #[schemars(with = "Option<String>", transform = queue_selector)]
    pub(crate) group_by: Option<Selector>,
    /// A group expires this long after its last record. Unset, only maxAge counts.
    #[schemars(transform = Syntax::duration_from(1))]
    pub(crate) idle_timeout: Option<GoDuration>,
    /// A group expires this long after its first record. Keep it well below the topic's retention.
    /// Defaults to 1h.
    #[schemars(transform = Syntax::duration_from(1))]
    pub(crate) max_age: Option<GoDuration>,
    /// What happens to a group that expires. Defaults to Emit.
    pub(crate) on_expire: Option<OnExpire>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Trigger {
    /// Where to look: key, header.NAME or value.DOTTED.PATH.
    #[schemars(with = "String", transform = queue_selector)]
    pub(crate) field: Selector,
    /// The text that the field must have. It is a string, and matches a JSON number or boolean as
    /// written, so quote "7" and "true".
    #[schemars(length(max = 255))]
    pub(crate) equals: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Batch {
    /// The most records in a batch; 1 turns batching off. Defaults to 100, or to
    /// flowControl.maxInFlight if that is less; and to 1 for a bypass queue or one above the
    /// stage's lowest priority.
    pub(crate) size: Option<NonZeroU32>,
    /// How long after its first record a batch is sent. Unset or 0s, it is the longest that
    /// messageTimeout allows. A longer one is ignored, with a warning.
    #[schemars(transform = Syntax::duration_from(0))]
    pub(crate) timeout: Option<GoDuration>,
    /// The most bytes of keys, values and headers in a batch, such as 512Ki, up to 64Mi. A larger
    /// record is sent alone. Defaults to 1Mi.
    #[schemars(transform = Syntax::Size)]
    pub(crate) max_bytes: Option<ByteSize>,
    /// Fills one batch for each value of this field: key, header.NAME or value.DOTTED.PATH. A record
    /// without it is in the group "default".
    #[schemars(with = "Option<String>", transform = queue_selector)]
    pub(crate) group_by: Option<Selector>,
    /// Sends a partial batch at once while none of this queue's records is in flight. That gives a
    /// low delay when it is quiet, and full batches under load. Defaults to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) eager: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = pipeline_rules::flow_control()))]
pub(crate) struct FlowControl {
    /// What the cap and the rate apply to. Defaults to Stage.
    pub(crate) scope: Option<Scope>,
    /// The most records in flight. Defaults to ten times the largest batch size among the queues
    /// that are not bypass. With deliver.proxy it is the most fetched and not yet committed, and
    /// unset there is no cap.
    pub(crate) max_in_flight: Option<NonZeroU32>,
    /// Once the cap has stopped a batch, delivery resumes when this many records or fewer are in
    /// flight. Must be below maxInFlight, and defaults to half of it.
    pub(crate) resume_threshold: Option<u32>,
    /// The Kafka topic through which replicas share the cap and the rate. Stages that name the same
    /// one, in any Pipeline, share one budget. Defaults to consumerGroup followed by -weir-ledger.
    #[schemars(transform = Syntax::Topic)]
    pub(crate) ledger_topic: Option<String>,
    /// Frees the slots of a replica that has crashed after this long, and not only after its records'
    /// deadlines. Set it only if the app stops work when a request's connection closes. At least 10s.
    #[schemars(transform = Syntax::duration_from(MIN_RECLAIM_MILLIS))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reclaim_after: Option<GoDuration>,
    /// Keeps a record that the app accepted in flight until an event with its id appears on another
    /// topic. Without it the app's answer settles the record.
    pub(crate) completion: Option<Completion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Scope {
    /// All replicas together, which share the limits through ledgerTopic.
    Stage,
    /// Each replica, which has the full limits to itself. There is no ledger.
    Pod,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Completion {
    /// The topics on which the events appear, such as one for successes and one for errors.
    #[schemars(
        length(min = 1, max = 16),
        transform = list_of(Syntax::Topic),
        extend("x-kubernetes-list-type" = "set")
    )]
    pub(crate) topics: Vec<String>,
    /// Where the id is in the admitted record: key, header.NAME or value.DOTTED.PATH.
    #[schemars(with = "String", transform = Syntax::Selector)]
    pub(crate) record_id: Selector,
    /// Where the id is in the event. Defaults to recordId.
    #[schemars(with = "Option<String>", transform = Syntax::Selector)]
    pub(crate) event_id: Option<Selector>,
    /// How long a record waits for its event. Defaults to messageTimeout.
    #[schemars(transform = Syntax::duration_from(1))]
    pub(crate) timeout: Option<GoDuration>,
    /// What happens to a record whose event does not come. Defaults to Retry.
    pub(crate) on_timeout: Option<OnTimeout>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = pipeline_rules::rate()))]
pub(crate) struct Rate {
    /// The limit over all of the stage's partitions, split between them as sharing says.
    pub(crate) max: Option<NonZeroU32>,
    /// The limit for any one partition.
    pub(crate) max_per_partition: Option<NonZeroU32>,
    /// The floor for a partition that has work, taken out of max. Defaults to 1.
    pub(crate) min_per_partition: Option<u32>,
    /// How often lag is read and the rate is split anew. At least 100ms; defaults to 1s.
    #[schemars(transform = Syntax::duration_from(100))]
    pub(crate) interval: Option<GoDuration>,
    /// Moves the total rate with the app's measured capacity, using Spark's PID estimator. It stays
    /// between min and rate.max; without rate.max it has no upper limit.
    pub(crate) adaptive: Option<Adaptive>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Adaptive {
    /// The rate before anything has been measured. Defaults to 100, or to the nearer of min and
    /// rate.max if 100 is not between them.
    pub(crate) initial: Option<NonZeroU32>,
    /// The lowest rate. Defaults to the least of 100, initial and rate.max.
    pub(crate) min: Option<NonZeroU32>,
    /// The gain on the gap between the rate and the app's capacity. Defaults to 1.
    #[schemars(range(min = 0, max = MAX_GAIN))]
    pub(crate) proportional: Option<f64>,
    /// The gain on the work that has queued up. Defaults to 0.2.
    #[schemars(range(min = 0, max = MAX_GAIN))]
    pub(crate) integral: Option<f64>,
    /// The gain on the change in that gap. Defaults to 0.
    #[schemars(range(min = 0, max = MAX_GAIN))]
    pub(crate) derivative: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = pipeline_rules::retry()))]
pub(crate) struct Retry {
    /// The failures after which a record goes to deadLetterTopic. Defaults to 5.
    pub(crate) attempts: Option<NonZeroU32>,
    /// The wait after a first failure; it doubles with each further one. Defaults to 200ms, or to
    /// maxBackoff if that is less.
    #[schemars(transform = Syntax::Wait)]
    pub(crate) backoff: Option<GoDuration>,
    /// The longest wait between two attempts, up to 168h. Defaults to 30s, or to backoff if that is
    /// more. Above 1m, a waiting record keeps its attempts and its due time through restarts.
    #[schemars(transform = Syntax::Wait)]
    pub(crate) max_backoff: Option<GoDuration>,
    /// The topic for records that have used up their attempts. Without it no record is ever
    /// dropped, and retries go on.
    #[schemars(transform = Syntax::Topic)]
    pub(crate) dead_letter_topic: Option<String>,
}
