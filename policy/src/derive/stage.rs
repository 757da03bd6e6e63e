//! One stage's defaults, and the rules between its fields.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use super::priority::batch_size;
use super::timeouts::Budget;
use super::{completion, hold, ledger, proxy, rate, sidecar, tenants};
use crate::plan::filter::Condition;
use crate::plan::repair::SeekPlan;
use crate::plan::stage::{DeliveryPlan, ExpirePlan, QueuePlan, StagePlan};
use crate::plan::{checks, pattern_checks, record_checks};
use crate::problem::{FieldPath, Findings};
use crate::rules::limits::{MAX_COUNT, may_dead_letter_on};
use crate::rules::messages;
use crate::sidecar::STATUS_PORT;
use crate::spec::pipeline::{Http, PipelineSpec, Queue, Stage};
use crate::stable::plans::{HttpPlan, RetryPlan};

const DEFAULT_BATCH_BYTES: NonZeroU64 = NonZeroU64::new(1 << 20).unwrap();
const DEFAULT_BATCHES_IN_FLIGHT: NonZeroU32 = NonZeroU32::new(10).unwrap();
const DEFAULT_ATTEMPTS: NonZeroU32 = NonZeroU32::new(5).unwrap();
const DEFAULT_BACKOFF: Duration = Duration::from_millis(200);
const DEFAULT_MAX_BACKOFF: Duration = Duration::from_secs(30);

pub(crate) fn check_servers(spec: &PipelineSpec, findings: &mut Findings) {
    let servers = spec
        .kafka
        .as_ref()
        .and_then(|kafka| kafka.bootstrap_servers.as_ref());
    if servers.is_none() && spec.stages.iter().any(|stage| stage.deliver.is_some()) {
        findings.error(
            FieldPath::of("spec.kafka.bootstrapServers"),
            messages::NEEDS_SERVERS,
        );
    }
}

/// Whether any of the stage's queues makes a record wait for others.
pub(crate) fn batches(stage: &Stage) -> bool {
    let mut queues = stage.queues.iter();
    queues.any(|queue| batch_size(stage, queue).get() > 1)
}

/// A stage, and what the rest of the Pipeline decides for it.
pub(crate) struct StageInput<'a> {
    pub(crate) pipeline: &'a str,
    pub(crate) spec: &'a PipelineSpec,
    pub(crate) stage: &'a Stage,
    pub(crate) path: FieldPath,
    pub(crate) budget: Budget,
    pub(crate) depth: u32,
}

impl StageInput<'_> {
    /// The stage's plan, which means nothing if an error was added to `findings`.
    pub(crate) fn plan(&self, findings: &mut Findings) -> StagePlan {
        let stage = self.stage;
        let queues = self.queues(findings);
        let (max_in_flight, resume_threshold) = self.gate(&queues, findings);
        checks::shares(&queues, &self.path.field("queues"), findings);
        let completion = stage.flow_control.completion.as_ref();
        let rate = stage.rate.as_ref();
        let plan = StagePlan {
            pipeline: self.pipeline.to_owned(),
            name: stage.name.clone(),
            message_timeout: self.budget.message_timeout,
            suspend: self.spec.suspend == Some(true) || stage.suspend == Some(true),
            max_in_flight,
            resume_threshold,
            ledger_topic: ledger::topic(stage, &self.path, findings),
            reclaim_after: stage.flow_control.reclaim_after.map(|after| after.0),
            completion: completion
                .map(|written| completion::plan(written, self.budget.message_timeout)),
            ordering: stage.ordering.unwrap_or_default(),
            sharing: stage.sharing.unwrap_or_default(),
            queues,
            rate: rate.map(|written| rate::plan(written, &self.path.field("rate"), findings)),
            retry: self.retry(findings),
            tenants: stage.tenants.as_ref().map(tenants::plan),
            skip: stage.skip.clone(),
            seek: self.seek(),
            delivery: self.delivery(findings),
            job: None,
        };
        let path = self.path.field("flowControl.completion");
        checks::completion(&plan, &self.path, &path, findings);
        checks::holds(&plan, &self.path, findings);
        checks::reclaim_after(&plan, self.path.field("flowControl.reclaimAfter"), findings);
        checks::tenants(&plan, &self.path, "batch.groupBy", findings);
        checks::times(
            &plan,
            &self.path,
            ["delay", "expire", "batch.eager"],
            findings,
        );
        checks::repairs(&plan, &self.path, findings);
        record_checks::check(&plan, &self.path, findings);
        pattern_checks::check(&plan, &self.path, findings);
        tenants::warn(stage, &plan, &self.path, findings);
        sidecar::check(&plan, &self.path, findings);
        plan
    }

    fn queues(&self, findings: &mut Findings) -> Vec<QueuePlan> {
        let plan = |(index, queue): (usize, &Queue)| {
            let at = |field| self.path.field("queues").index(index).field(field);
            let batch = &queue.batch;
            QueuePlan {
                topic: queue.topic.clone(),
                exclude: queue.exclude.clone(),
                batch_size: batch_size(self.stage, queue),
                batch_timeout: self.budget.batch_timeout(
                    batch.timeout,
                    self.depth,
                    at("batch.timeout"),
                    findings,
                ),
                batch_max_bytes: batch.max_bytes.map_or(DEFAULT_BATCH_BYTES, |size| size.0),
                priority: queue.planned_priority(),
                min_share: queue.planned_min_share(),
                bypass: queue.is_bypass(),
                group_by: batch.group_by.clone(),
                hold: queue
                    .hold
                    .as_ref()
                    .map(|written| hold::plan(written, &at("hold"), findings)),
                eager: batch.eager == Some(true),
                delay: queue.delay.map(|delay| delay.0),
                expire: queue.expire.as_ref().map(|expire| ExpirePlan {
                    after: expire.after.0,
                    action: expire.action,
                }),
                decode: queue.decode,
                filter: Vec::from_iter(queue.filter.iter().map(|written| Condition {
                    field: written.field.clone(),
                    operator: written.operator,
                    values: written.values.clone(),
                })),
            }
        };
        self.stage.queues.iter().enumerate().map(plan).collect()
    }

    /// The cap and the resume threshold.
    fn gate(&self, queues: &[QueuePlan], findings: &mut Findings) -> (NonZeroU32, u32) {
        if self.stage.is_uncapped() {
            return (MAX_COUNT, MAX_COUNT.get() / 2);
        }
        let written = &self.stage.flow_control;
        let path = |field| self.path.field("flowControl").field(field);
        let capped = queues.iter().filter(|queue| !queue.bypass);
        let sizes = capped.map(|queue| queue.batch_size);
        let size = sizes.max().unwrap_or(NonZeroU32::MIN);
        let default_cap = size
            .saturating_mul(DEFAULT_BATCHES_IN_FLIGHT)
            .min(MAX_COUNT);
        let cap = written.max_in_flight.unwrap_or(default_cap);
        let threshold = written.resume_threshold.unwrap_or(cap.get() / 2);

        if cap < size {
            let message =
                format!("{cap} is below a batch.size of {size}; raise it or lower the batch size");
            findings.error(path("maxInFlight"), message);
        }
        if threshold >= cap.get() {
            let message = format!(
                "{threshold} must be below maxInFlight, which is {cap}; lower it, or leave it out \
                 for half of maxInFlight"
            );
            findings.error(path("resumeThreshold"), message);
        }
        for (field, count) in [
            ("maxInFlight", written.max_in_flight.map(NonZeroU32::get)),
            ("resumeThreshold", written.resume_threshold),
        ] {
            if let Some(count) = count.filter(|count| !count.is_multiple_of(size.get()))
                && self.stage.proxy().is_none()
            {
                let message = format!(
                    "{count} is not a multiple of the batch size, {size}, so with full batches it \
                     acts as {}; use a multiple, or change batch.size",
                    count - count % size
                );
                findings.warn(path(field), message);
            }
        }
        (cap, threshold)
    }

    fn retry(&self, findings: &mut Findings) -> RetryPlan {
        let retry = &self.stage.retry;
        // An unwritten end of the range gives way to the written one.
        let (backoff, max_backoff) = match (retry.backoff, retry.max_backoff) {
            (None, None) => (DEFAULT_BACKOFF, DEFAULT_MAX_BACKOFF),
            (Some(first), None) => (first.0, DEFAULT_MAX_BACKOFF.max(first.0)),
            (None, Some(max)) => (DEFAULT_BACKOFF.min(max.0), max.0),
            (Some(first), Some(max)) => (first.0, max.0),
        };
        if backoff > max_backoff {
            findings.error(
                self.path.field("retry.backoff"),
                messages::BACKOFF_ABOVE_LIMIT,
            );
        }
        if let Some(topic) = &retry.dead_letter_topic
            && self.stage.queues.iter().any(|queue| queue.topic == *topic)
        {
            findings.error(
                self.path.field("retry.deadLetterTopic"),
                messages::DEAD_LETTER_LOOP,
            );
        }
        RetryPlan {
            attempts: retry.attempts.unwrap_or(DEFAULT_ATTEMPTS),
            backoff,
            max_backoff,
            dead_letter_topic: retry.dead_letter_topic.clone(),
        }
    }

    fn seek(&self) -> Option<SeekPlan> {
        let seek = self.stage.seek.as_ref()?;
        let all = self.stage.queues.iter().map(|queue| queue.topic.clone());
        Some(SeekPlan {
            serial: seek.serial,
            to: seek.to,
            not_after: seek.not_after,
            discard: seek.discard == Some(true),
            topics: match seek.topics[..] {
                [] => all.collect(),
                _ => seek.topics.clone(),
            },
        })
    }

    fn delivery(&self, findings: &mut Findings) -> Option<DeliveryPlan> {
        let http = self.stage.deliver.as_ref()?.http.as_ref();
        let http = http.map(|http| self.http(http, findings));
        let proxy = proxy::plan(self.spec, self.stage, &self.path, findings);
        if http.is_some() == proxy.is_some() {
            findings.error(self.path.field("deliver"), messages::ONE_KIND_OF_DELIVERY);
        }
        let Some(group) = &self.stage.consumer_group else {
            findings.error(self.path.field("consumerGroup"), messages::NEEDS_GROUP);
            return None;
        };
        // Missing servers are reported once for all stages, by `check_servers`.
        let kafka = self.spec.kafka.as_ref()?;
        Some(DeliveryPlan {
            bootstrap_servers: kafka.bootstrap_servers.clone()?,
            properties: kafka.properties.clone(),
            // A stage that does not need it stays readable to older sidecars.
            schema_registry_url: kafka
                .schema_registry_url
                .clone()
                .filter(|_| self.stage.decodes()),
            consumer_group: group.clone(),
            start_from: self.stage.start_from.unwrap_or_default(),
            http,
            proxy,
        })
    }

    fn http(&self, http: &Http, findings: &mut Findings) -> HttpPlan {
        if http.port.get() == STATUS_PORT {
            findings.error(self.path.field("deliver.http.port"), messages::PORT_TAKEN);
        }
        for (index, &status) in http.dead_letter_on.iter().enumerate() {
            if !may_dead_letter_on(status) {
                let path = self.path.field("deliver.http.deadLetterOn").index(index);
                findings.error(path, messages::reserved_status());
            }
        }
        if !http.dead_letter_on.is_empty() && self.stage.retry.dead_letter_topic.is_none() {
            findings.error(
                self.path.field("retry.deadLetterTopic"),
                messages::STATUSES_NEED_DEAD_LETTER_TOPIC,
            );
        }
        HttpPlan {
            port: http.port,
            path: http.path.clone().unwrap_or_else(|| "/".to_owned()),
            encoding: http.encoding.unwrap_or_default(),
            deferred_acks: http.deferred_acks == Some(true),
            dead_letter_on: http.dead_letter_on.clone(),
        }
    }
}
