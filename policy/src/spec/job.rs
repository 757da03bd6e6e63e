//! A PipelineJob as users write it.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::sync::LazyLock;

use kube::CustomResource;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::job_status::PipelineJobStatus;
use super::repair::DeadLetters;
use crate::problem::Problems;
use crate::rules::afterwards::Afterwards;
use crate::rules::limits::MAX_PRIORITY;
use crate::rules::syntax::Syntax;
use crate::schema::text::list_of;
use crate::schema::{job_rules, manifest, shape};
use crate::stable::duration::GoDuration;
use crate::stable::moment::Moment;

static MANIFEST: LazyLock<Value> =
    LazyLock::new(|| manifest::schema::<PipelineJob, PipelineJobSpec>(Syntax::JobName));

/// What to run, over which records, and when. While it runs, only priority, minShare,
/// activeDeadline and discoveryTimeout may change, unless resetToken changes too.
#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "PipelineJob",
    namespaced,
    category = "weir",
    status = "PipelineJobStatus",
    schema = "disabled",
    doc = "A bounded run of one stage."
)]
#[serde(rename_all = "camelCase")]
pub struct PipelineJobSpec {
    /// The Pipeline, in the same namespace.
    #[schemars(transform = Syntax::Label)]
    pub(crate) pipeline: String,
    /// Its stage, which must have HTTP delivery and flowControl.scope Stage.
    #[schemars(transform = Syntax::Label)]
    pub(crate) stage: String,
    /// The Deployment, in the same namespace, whose pod template the clients run.
    #[schemars(transform = Syntax::ObjectName)]
    pub(crate) deployment: String,
    /// Which of the stage's queues to read, or which topics of a pattern. Defaults to all but its
    /// bypass queues. With deadLetters it is whose letters to deliver, and defaults to all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(min = 1, max = 256),
        transform = list_of(Syntax::TopicOrPattern),
        extend("x-kubernetes-list-type" = "set")
    )]
    pub(crate) topics: Vec<String>,
    /// The records to deliver. It is turned into offsets once, when the job first starts.
    #[serde(default)]
    pub(crate) range: Range,
    /// Makes it a redrive, which delivers the stage's dead letters in place of a range. It goes on
    /// from where the last one with these fields, topics and resetToken ended. Write {} for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) dead_letters: Option<DeadLetters>,
    /// How many pods share the range's partitions. From 1 to 256; defaults to 1.
    #[schemars(range(max = 256))]
    pub(crate) clients: Option<NonZeroU16>,
    /// Node labels, added to the template's nodeSelector. The clients spread over those nodes.
    #[serde(default)]
    #[schemars(transform = labels)]
    pub(crate) node_selector: BTreeMap<String, String>,
    /// Labels that the clients must have. Weir never drops these to keep them out of a Service.
    #[serde(default)]
    #[schemars(transform = labels, extend("x-kubernetes-validations" = job_rules::pod_labels()))]
    pub(crate) pod_labels: BTreeMap<String, String>,
    /// Its rank against the live stage's queues, whose cap and rate it shares. From -1000 to 1000;
    /// defaults to -1, so that live records go first.
    #[schemars(range(min = -MAX_PRIORITY, max = MAX_PRIORITY))]
    pub(crate) priority: Option<i32>,
    /// The percent of the cap and the rate kept for the job, split evenly over its topics.
    /// Defaults to 0.
    #[schemars(range(max = 100))]
    pub(crate) min_share: Option<u8>,
    /// What must be ready before the clients start.
    #[serde(default)]
    #[schemars(length(max = 16))]
    pub(crate) requires: Vec<Requirement>,
    /// How long the job may wait before it fails. Defaults to 5m.
    #[schemars(transform = Syntax::LongDuration)]
    pub(crate) discovery_timeout: Option<GoDuration>,
    /// How long the clients and afterwards may take together. Unset, there is no limit.
    #[schemars(transform = Syntax::LongDuration)]
    pub(crate) active_deadline: Option<GoDuration>,
    /// Any text. A value that this job has not had before discards its progress and starts it over.
    #[schemars(length(max = 255))]
    pub(crate) reset_token: Option<String>,
    /// Makes each client write its partitions' offsets, lag and rate as JSON Lines.
    pub(crate) snapshots: Option<Snapshots>,
    /// A command to run once the whole range is settled. The job ends as it does.
    pub(crate) afterwards: Option<Afterwards>,
}

impl PipelineJob {
    /// Reads a manifest as strictly as `kubectl apply` does. Its status, if any, is ignored.
    ///
    /// # Errors
    /// With every unknown or missing field, wrong type and value out of bounds.
    pub fn from_value(value: Value) -> Result<Self, Problems> {
        manifest::decode(value, &MANIFEST)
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

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = job_rules::range()))]
pub(crate) struct Range {
    /// Earliest, an RFC 3339 time, or a time before the start such as -24h. Defaults to Earliest.
    #[schemars(with = "Option<String>", transform = Syntax::Moment)]
    pub(crate) from: Option<Moment>,
    /// Latest, or a time as for from, which is itself left out. Defaults to Latest. Records that
    /// arrive after the start are never in the range.
    #[schemars(with = "Option<String>", transform = Syntax::Moment)]
    pub(crate) to: Option<Moment>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = job_rules::requirement()))]
pub(crate) struct Requirement {
    /// A Service in the same namespace, whose ready endpoints count.
    #[schemars(transform = Syntax::Label)]
    pub(crate) service: Option<String>,
    /// The labels of nodes, of which the ready and schedulable ones count.
    #[schemars(transform = labels)]
    pub(crate) nodes: Option<BTreeMap<String, String>>,
    /// How many there must be. Defaults to 1.
    pub(crate) min_ready: Option<NonZeroU32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Snapshots {
    /// The time between two. There is also one at the end.
    #[schemars(transform = Syntax::duration_from(1000))]
    pub(crate) every: GoDuration,
    /// Only these of the job's topics. Defaults to all.
    #[serde(default)]
    #[schemars(
        length(max = 256),
        transform = list_of(Syntax::TopicOrPattern),
        extend("x-kubernetes-list-type" = "set")
    )]
    pub(crate) topics: Vec<String>,
    /// A folder in a volume that the pod template mounts. Unset, they go to standard output.
    #[schemars(transform = Syntax::Directory)]
    pub(crate) directory: Option<String>,
}

fn labels(schema: &mut Schema) {
    let value = json!({"type": "string", "maxLength": 63});
    schema.insert("maxProperties".to_owned(), json!(32));
    schema.insert("additionalProperties".to_owned(), value);
}
