//! What the engine relies on in a policy file, which may have been edited since it was rendered.

use std::collections::BTreeSet;
use std::time::Duration;

use super::stage::{DeliveryPlan, RunPlan, StagePlan};
use super::{checks, pattern_checks, record_checks};
use crate::problem::{FieldPath, Findings, Problems};
use crate::rules::limits::{
    MAX_BATCH_BYTES, MAX_COUNT, MAX_OVERRIDES, MAX_PRIORITY, MAX_SKIPPED, MAX_WEIGHT,
    MIN_RECLAIM_MILLIS, may_dead_letter_on,
};
use crate::rules::syntax::Syntax;
use crate::rules::{messages, properties};
use crate::stable::duration::GoDuration;

pub(crate) fn check(revision: &str, plan: &StagePlan) -> Result<(), Problems> {
    let mut invariants = Invariants::default();
    invariants.text(FieldPath::of("revision"), Syntax::Group, revision);
    invariants.plan(plan);
    invariants.0.finish().map(drop)
}

#[derive(Default)]
struct Invariants(Findings);

impl Invariants {
    fn plan(&mut self, plan: &StagePlan) {
        let at = |field| FieldPath::of("plan").field(field);
        let cap = plan.max_in_flight;
        self.text(at("pipeline"), Syntax::Label, &plan.pipeline);
        self.text(at("name"), Syntax::Label, &plan.name);
        self.duration(at("messageTimeoutMs"), 1, plan.message_timeout);
        self.require(at("maxInFlight"), cap <= MAX_COUNT, "must fit in an int32");
        let reopens = plan.resume_threshold < cap.get();
        self.require(at("resumeThreshold"), reopens, "must be below maxInFlight");
        self.require(
            at("queues"),
            !plan.queues.is_empty(),
            "needs at least 1 item",
        );

        let mut topics = BTreeSet::new();
        for (index, queue) in plan.queues.iter().enumerate() {
            let at = |field| at("queues").index(index).field(field);
            self.text(at("topic"), Syntax::TopicOrPattern, &queue.topic);
            for (index, entry) in queue.exclude.iter().enumerate() {
                self.text(at("exclude").index(index), Syntax::TopicOrPattern, entry);
            }
            self.require(at("topic"), topics.insert(&queue.topic), "is listed twice");
            self.require(
                at("batchSize"),
                queue.bypass || queue.batch_size <= cap,
                "is above maxInFlight",
            );
            self.duration(at("batchTimeoutMs"), 1, queue.batch_timeout);
            let in_time = queue.batch_timeout < plan.message_timeout;
            self.require(
                at("batchTimeoutMs"),
                in_time,
                "must be below messageTimeoutMs",
            );
            let fits = queue.batch_max_bytes.get() <= MAX_BATCH_BYTES;
            self.require(at("batchMaxBytes"), fits, "is above 64Mi");
            let ranks = (-MAX_PRIORITY..=MAX_PRIORITY).contains(&queue.priority);
            let range = format!("must be from -{MAX_PRIORITY} to {MAX_PRIORITY}");
            self.require(at("priority"), ranks, &range);
            if let Some(delay) = queue.delay {
                self.wait(at("delayMs"), delay);
            }
            if let Some(expire) = queue.expire {
                self.wait(at("expire.afterMs"), expire.after);
            }
            if let Some(hold) = &queue.hold {
                self.duration(at("hold.maxAgeMs"), 1, hold.max_age);
                if let Some(idle) = hold.idle_timeout {
                    self.duration(at("hold.idleTimeoutMs"), 1, idle);
                }
            }
        }
        checks::holds(plan, &FieldPath::of("plan"), &mut self.0);
        checks::times(
            plan,
            &FieldPath::of("plan"),
            ["delayMs", "expire", "eager"],
            &mut self.0,
        );
        checks::shares(&plan.queues, &at("queues"), &mut self.0);
        record_checks::check(plan, &FieldPath::of("plan"), &mut self.0);
        pattern_checks::check(plan, &FieldPath::of("plan"), &mut self.0);
        self.ledger(plan);
        if let Some(after) = plan.reclaim_after {
            self.duration(at("reclaimAfterMs"), MIN_RECLAIM_MILLIS, after);
            checks::reclaim_after(plan, at("reclaimAfterMs"), &mut self.0);
        }
        self.completion(plan);
        self.tenants(plan);
        self.repairs(plan);
        let looks_inside = plan.completion.is_some()
            || plan.job.is_some()
            || plan
                .queues
                .iter()
                .any(|queue| queue.hold.is_some() || queue.group_by.is_some());
        let message = "cannot go with a hold, groupBy, completion or a job";
        self.require(
            at("delivery.proxy"),
            plan.proxy().is_none() || !looks_inside,
            message,
        );

        if let Some(rate) = &plan.rate {
            self.duration(at("rate.intervalMs"), 100, rate.interval);
            checks::rate(rate, &at("rate"), &mut self.0);
        }

        let retry = &plan.retry;
        self.wait(at("retry.backoffMs"), retry.backoff);
        self.wait(at("retry.maxBackoffMs"), retry.max_backoff);
        let ordered = retry.backoff <= retry.max_backoff;
        self.require(
            at("retry.backoffMs"),
            ordered,
            messages::BACKOFF_ABOVE_LIMIT,
        );
        let path = at("retry.deadLetterTopic");
        if let Some(topic) = &retry.dead_letter_topic {
            self.text(path.clone(), Syntax::Topic, topic);
            let comes_back = topics.contains(topic) && plan.redrive().is_none();
            self.require(path, !comes_back, messages::DEAD_LETTER_LOOP);
        } else if let Some(http) = plan.http() {
            let unused = http.dead_letter_on.is_empty();
            self.require(path, unused, messages::STATUSES_NEED_DEAD_LETTER_TOPIC);
        }

        if let Some(delivery) = &plan.delivery {
            self.delivery(delivery, plan.job.as_ref());
        }
    }

    fn job(&mut self, job: &RunPlan, group: &str) {
        let at = |field| FieldPath::of("plan.job").field(field);
        self.text(at("name"), Syntax::JobName, &job.name);
        self.text(at("liveGroup"), Syntax::Group, &job.live_group);
        self.text(at("rangeId"), Syntax::Label, &job.range_id);
        let own = group.strip_prefix(&format!("{}.job.", job.live_group));
        self.require(
            FieldPath::of("plan.delivery.consumerGroup"),
            own.is_some_and(|own| Syntax::ObjectName.accepts(own)),
            "must be job.liveGroup followed by .job. and the job's name",
        );
        if let Some(snapshots) = &job.snapshots {
            self.duration(at("snapshots.everyMs"), 1000, snapshots.every);
        }
    }

    fn ledger(&mut self, plan: &StagePlan) {
        let Some(topic) = &plan.ledger_topic else {
            return;
        };
        let path = FieldPath::of("plan.ledgerTopic");
        self.text(path.clone(), Syntax::Topic, topic);
        if let Some(other) = checks::other_use(topic, plan) {
            self.0.error(path, format!("is also {other}"));
        }
    }

    fn completion(&mut self, plan: &StagePlan) {
        let Some(completion) = &plan.completion else {
            return;
        };
        let path = FieldPath::of("plan.completion");
        let topics = path.field("topics");
        self.require(
            topics.clone(),
            !completion.topics.is_empty(),
            "needs at least 1 item",
        );
        let mut seen = BTreeSet::new();
        for (index, topic) in completion.topics.iter().enumerate() {
            self.text(topics.index(index), Syntax::Topic, topic);
            self.require(topics.index(index), seen.insert(topic), "is listed twice");
        }
        self.duration(path.field("timeoutMs"), 1, completion.timeout);
        checks::completion(plan, &FieldPath::of("plan"), &path, &mut self.0);
    }

    fn tenants(&mut self, plan: &StagePlan) {
        let Some(tenants) = &plan.tenants else {
            return;
        };
        let path = FieldPath::of("plan.tenants.overrides");
        let fit = tenants.overrides.len() <= MAX_OVERRIDES;
        let too_many = format!("may have at most {MAX_OVERRIDES} items");
        self.require(path.clone(), fit, &too_many);
        let too_heavy = format!("must be from 1 to {MAX_WEIGHT}");
        let mut seen = BTreeSet::new();
        for (index, tenant) in tenants.overrides.iter().enumerate() {
            let at = |field| path.index(index).field(field);
            self.require(at("name"), seen.insert(&tenant.name), "is listed twice");
            self.require(at("weight"), tenant.weight.get() <= MAX_WEIGHT, &too_heavy);
        }
        checks::tenants(plan, &FieldPath::of("plan"), "groupBy", &mut self.0);
    }

    fn repairs(&mut self, plan: &StagePlan) {
        let at = |field| FieldPath::of("plan").field(field);
        let too_many = format!("may have at most {MAX_SKIPPED} items");
        self.require(at("skip"), plan.skip.len() <= MAX_SKIPPED, &too_many);
        if let Some(seek) = &plan.seek {
            self.text(at("seek.to"), Syntax::TimeOrEarliest, &seek.to.to_string());
            self.text(
                at("seek.notAfter"),
                Syntax::Time,
                &seek.not_after.to_string(),
            );
        }
        checks::repairs(plan, &FieldPath::of("plan"), &mut self.0);
        let is_repaired = plan.seek.is_some() || !plan.skip.is_empty();
        self.require(
            at("job"),
            plan.job.is_none() || !is_repaired,
            "cannot go with skip or seek",
        );
        if plan.redrive().is_some() {
            let topics = plan.queues.iter().map(|queue| &queue.topic);
            let reads_letters = topics.eq(&plan.retry.dead_letter_topic);
            self.require(
                at("queues"),
                reads_letters,
                "must be retry.deadLetterTopic alone",
            );
        }
    }

    fn delivery(&mut self, delivery: &DeliveryPlan, job: Option<&RunPlan>) {
        let at = |field| FieldPath::of("plan.delivery").field(field);
        self.text(
            at("bootstrapServers"),
            Syntax::Servers,
            &delivery.bootstrap_servers,
        );
        if let Some(url) = &delivery.schema_registry_url {
            self.text(at("schemaRegistryUrl"), Syntax::Url, url);
        }
        match job {
            Some(job) => self.job(job, &delivery.consumer_group),
            None => self.text(at("consumerGroup"), Syntax::Group, &delivery.consumer_group),
        }
        let is_one_kind = delivery.http.is_some() != delivery.proxy.is_some();
        self.require(
            FieldPath::of("plan.delivery"),
            is_one_kind,
            messages::ONE_KIND_OF_DELIVERY,
        );
        if let Some(http) = &delivery.http {
            self.text(at("http.path"), Syntax::UriPath, &http.path);
            let allowed = http
                .dead_letter_on
                .iter()
                .all(|&status| may_dead_letter_on(status));
            self.require(
                at("http.deadLetterOn"),
                allowed,
                &messages::reserved_status(),
            );
        }
        properties::check(&delivery.properties, &at("properties"), &mut self.0);
    }

    fn duration(&mut self, path: FieldPath, min_millis: u64, value: Duration) {
        let holds = Syntax::duration_from(min_millis).accepts(&GoDuration(value).to_string());
        self.require(
            path,
            holds,
            &format!("must be from {min_millis} ms to 24 h"),
        );
    }

    fn wait(&mut self, path: FieldPath, value: Duration) {
        let holds = Syntax::Wait.accepts(&GoDuration(value).to_string());
        self.require(path, holds, "must be from 1 ms to 168 h");
    }

    fn text(&mut self, path: FieldPath, syntax: Syntax, text: &str) {
        self.require(path, syntax.accepts(text), &syntax.requirement());
    }

    fn require(&mut self, path: FieldPath, holds: bool, message: &str) {
        if !holds {
            self.0.error(path, message);
        }
    }
}
