//! What a stage's sidecars or a job's clients enforce.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::Serialize;
use weir_policy::internal::{
    self as policy, Discard, Encoding, OnExpire, OnTimeout, Ordering, Sharing, StartFrom,
};

use super::records::{Condition, Decode};
use crate::plan::flush;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Plan<'a> {
    pipeline: &'a str,
    name: &'a str,
    message_timeout_ms: u128,
    suspend: bool,
    max_in_flight: u32,
    resume_threshold: u32,
    ledger_topic: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reclaim_after_ms: Option<u128>,
    completion: Option<Completion<'a>>,
    ordering: &'static str,
    sharing: &'static str,
    queues: Vec<Queue<'a>>,
    rate: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenants: Option<Tenants<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skip: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seek: Option<Seek<'a>>,
    retry: Retry<'a>,
    delivery: Option<Delivery<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<Run<'a>>,
}

impl<'a> Plan<'a> {
    /// A stage's, whose queues have the ages at which they flush.
    pub(super) fn of_stage(plan: &'a policy::StagePlan, tick: Duration) -> Self {
        let mut shown = Self::new(plan);
        for (entry, queue) in shown.queues.iter_mut().zip(&plan.queues) {
            entry.flush_window_ms =
                Some(flush::window(queue, plan, tick).map(|age| age.as_millis()));
        }
        shown
    }

    pub(super) fn new(plan: &'a policy::StagePlan) -> Self {
        Self {
            pipeline: &plan.pipeline,
            name: &plan.name,
            message_timeout_ms: plan.message_timeout.as_millis(),
            suspend: plan.suspend,
            max_in_flight: plan.max_in_flight.get(),
            resume_threshold: plan.resume_threshold,
            ledger_topic: plan.ledger_topic.as_deref(),
            reclaim_after_ms: plan.reclaim_after.map(|after| after.as_millis()),
            completion: plan.completion.as_ref().map(Completion::new),
            ordering: match plan.ordering {
                Ordering::Key => "Key",
                Ordering::Partition => "Partition",
                Ordering::None => "None",
            },
            sharing: match plan.sharing {
                Sharing::Lag => "Lag",
                Sharing::LiveFirst => "LiveFirst",
            },
            queues: plan.queues.iter().map(Queue::new).collect(),
            rate: plan.rate.as_ref().map(Rate::new),
            tenants: plan.tenants.as_ref().map(Tenants::new),
            skip: plan.skip.iter().map(ToString::to_string).collect(),
            seek: plan.seek.as_ref().map(Seek::new),
            retry: Retry::new(&plan.retry),
            delivery: plan.delivery.as_ref().map(Delivery::new),
            job: plan.job.as_ref().map(Run::new),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Queue<'a> {
    topic: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    exclude: &'a [String],
    batch_size: u32,
    batch_timeout_ms: u128,
    batch_max_bytes: u64,
    priority: i32,
    min_share: u8,
    bypass: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    group_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hold: Option<Hold<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    delay_ms: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expire: Option<Expire>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decode: Option<Decode>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    filter: Vec<Condition<'a>>,
    /// A job's queues have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    flush_window_ms: Option<[u128; 2]>,
}

impl<'a> Queue<'a> {
    fn new(queue: &'a policy::QueuePlan) -> Self {
        Self {
            topic: &queue.topic,
            exclude: &queue.exclude,
            batch_size: queue.batch_size.get(),
            batch_timeout_ms: queue.batch_timeout.as_millis(),
            batch_max_bytes: queue.batch_max_bytes.get(),
            priority: queue.priority,
            min_share: queue.min_share,
            bypass: queue.bypass,
            group_by: queue.group_by.as_ref().map(ToString::to_string),
            hold: queue.hold.as_ref().map(Hold::new),
            eager: queue.eager,
            delay_ms: queue.delay.map(|delay| delay.as_millis()),
            expire: queue.expire.map(|expire| Expire {
                after_ms: expire.after.as_millis(),
                action: discard_name(expire.action),
            }),
            decode: Decode::new(queue.decode),
            filter: queue.filter.iter().map(Condition::new).collect(),
            flush_window_ms: None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Expire {
    after_ms: u128,
    action: &'static str,
}

fn discard_name(discard: Discard) -> &'static str {
    match discard {
        Discard::DeadLetter => "DeadLetter",
        Discard::Drop => "Drop",
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hold<'a> {
    trigger_field: String,
    trigger_equals: &'a str,
    group_by: Option<String>,
    idle_timeout_ms: Option<u128>,
    max_age_ms: u128,
    on_expire: &'static str,
}

impl<'a> Hold<'a> {
    fn new(hold: &'a policy::HoldPlan) -> Self {
        Self {
            trigger_field: hold.trigger_field.to_string(),
            trigger_equals: &hold.trigger_equals,
            group_by: hold.group_by.as_ref().map(ToString::to_string),
            idle_timeout_ms: hold.idle_timeout.map(|timeout| timeout.as_millis()),
            max_age_ms: hold.max_age.as_millis(),
            on_expire: match hold.on_expire {
                OnExpire::Emit => "Emit",
                OnExpire::Drop => "Drop",
                OnExpire::DeadLetter => "DeadLetter",
            },
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Completion<'a> {
    topics: &'a [String],
    record_id: String,
    event_id: String,
    timeout_ms: u128,
    on_timeout: &'static str,
}

impl<'a> Completion<'a> {
    fn new(completion: &'a policy::CompletionPlan) -> Self {
        Self {
            topics: &completion.topics,
            record_id: completion.record_id.to_string(),
            event_id: completion.event_id.to_string(),
            timeout_ms: completion.timeout.as_millis(),
            on_timeout: match completion.on_timeout {
                OnTimeout::Retry => "Retry",
                OnTimeout::DeadLetter => "DeadLetter",
                OnTimeout::Release => "Release",
            },
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rate {
    max: Option<NonZeroU32>,
    max_per_partition: Option<NonZeroU32>,
    min_per_partition: u32,
    interval_ms: u128,
    adaptive: Option<Adaptive>,
}

#[derive(Serialize)]
struct Adaptive {
    initial: u32,
    min: u32,
    proportional: f64,
    integral: f64,
    derivative: f64,
}

impl Rate {
    fn new(rate: &policy::RatePlan) -> Self {
        Self {
            max: rate.max,
            max_per_partition: rate.max_per_partition,
            min_per_partition: rate.min_per_partition,
            interval_ms: rate.interval.as_millis(),
            adaptive: rate.adaptive.as_ref().map(|adaptive| Adaptive {
                initial: adaptive.initial.get(),
                min: adaptive.min.get(),
                proportional: adaptive.proportional,
                integral: adaptive.integral,
                derivative: adaptive.derivative,
            }),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tenants<'a> {
    by: String,
    rate: Option<NonZeroU32>,
    max_in_flight: Option<NonZeroU32>,
    overrides: Vec<Override<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Override<'a> {
    name: &'a str,
    weight: NonZeroU32,
    rate: Option<NonZeroU32>,
    max_in_flight: Option<NonZeroU32>,
    suspend: bool,
    discard: Option<&'static str>,
}

impl<'a> Tenants<'a> {
    fn new(tenants: &'a policy::TenantsPlan) -> Self {
        let overrides = tenants.overrides.iter().map(|tenant| Override {
            name: &tenant.name,
            weight: tenant.weight,
            rate: tenant.rate,
            max_in_flight: tenant.max_in_flight,
            suspend: tenant.suspend,
            discard: tenant.discard.map(discard_name),
        });
        Self {
            by: tenants.by.to_string(),
            rate: tenants.rate,
            max_in_flight: tenants.max_in_flight,
            overrides: overrides.collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Seek<'a> {
    serial: NonZeroU32,
    to: String,
    not_after: String,
    discard: bool,
    topics: &'a [String],
}

impl<'a> Seek<'a> {
    fn new(seek: &'a policy::SeekPlan) -> Self {
        Self {
            serial: seek.serial,
            to: seek.to.to_string(),
            not_after: seek.not_after.to_string(),
            discard: seek.discard,
            topics: &seek.topics,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Retry<'a> {
    attempts: u32,
    backoff_ms: u128,
    max_backoff_ms: u128,
    dead_letter_topic: Option<&'a str>,
}

impl<'a> Retry<'a> {
    fn new(retry: &'a policy::RetryPlan) -> Self {
        Self {
            attempts: retry.attempts.get(),
            backoff_ms: retry.backoff.as_millis(),
            max_backoff_ms: retry.max_backoff.as_millis(),
            dead_letter_topic: retry.dead_letter_topic.as_deref(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Delivery<'a> {
    bootstrap_servers: &'a str,
    properties: &'a BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_registry_url: Option<&'a str>,
    consumer_group: &'a str,
    start_from: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    http: Option<Http<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    proxy: Option<Proxy>,
}

#[derive(Serialize)]
struct Proxy {
    port: u16,
}

impl<'a> Delivery<'a> {
    fn new(delivery: &'a policy::DeliveryPlan) -> Self {
        Self {
            bootstrap_servers: &delivery.bootstrap_servers,
            properties: &delivery.properties,
            schema_registry_url: delivery.schema_registry_url.as_deref(),
            consumer_group: &delivery.consumer_group,
            start_from: match delivery.start_from {
                StartFrom::Earliest => "Earliest",
                StartFrom::Latest => "Latest",
            },
            http: delivery.http.as_ref().map(Http::new),
            proxy: delivery.proxy.as_ref().map(|proxy| Proxy {
                port: proxy.port.get(),
            }),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Http<'a> {
    port: u16,
    path: &'a str,
    encoding: &'static str,
    deferred_acks: bool,
    dead_letter_on: &'a [u16],
}

impl<'a> Http<'a> {
    fn new(http: &'a policy::HttpPlan) -> Self {
        Self {
            port: http.port.get(),
            path: &http.path,
            encoding: match http.encoding {
                Encoding::Text => "Text",
                Encoding::Base64 => "Base64",
                Encoding::Json => "Json",
            },
            deferred_acks: http.deferred_acks,
            dead_letter_on: &http.dead_letter_on,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    name: &'a str,
    live_group: &'a str,
    from: String,
    to: String,
    range_id: &'a str,
    snapshots: Option<Snapshots<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    redrive: Option<Redrive<'a>>,
}

#[derive(Serialize)]
struct Redrive<'a> {
    reason: Option<&'a str>,
    tenant: Option<&'a str>,
    topics: Vec<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Snapshots<'a> {
    every_ms: u128,
    topics: &'a [String],
    directory: Option<&'a str>,
}

impl<'a> Snapshots<'a> {
    pub(super) fn new(plan: &'a policy::SnapshotPlan) -> Self {
        Self {
            every_ms: plan.every.as_millis(),
            topics: &plan.topics,
            directory: plan.directory.as_deref(),
        }
    }
}

impl<'a> Run<'a> {
    fn new(run: &'a policy::RunPlan) -> Self {
        Self {
            name: &run.name,
            live_group: &run.live_group,
            from: run.from.to_string(),
            to: run.to.to_string(),
            range_id: &run.range_id,
            snapshots: run.snapshots.as_ref().map(Snapshots::new),
            redrive: run.redrive.as_ref().map(|redrive| Redrive {
                reason: redrive.selection.reason.as_deref(),
                tenant: redrive.selection.tenant.as_deref(),
                topics: redrive.origins.iter().map(|queue| &*queue.topic).collect(),
            }),
        }
    }
}
