//! The rules that hold of a Pipeline and of a policy file alike. Their fields have other paths.

use std::num::NonZeroU32;

use super::matcher::TopicMatcher;
use super::stage::{QueuePlan, StagePlan};
use crate::problem::{FieldPath, Findings, quoted, suggest};
use crate::rules::choices::Discard;
use crate::rules::limits::MAX_GAIN;
use crate::rules::messages;
use crate::stable::choices::{OnExpire, OnTimeout, Ordering};
use crate::stable::plans::RatePlan;

const COMPLETES_ITSELF: &str = "is one of the stage's own queues, so a record could complete \
    itself; name the topic on which the last service reports";
const GROUPS_SPAN_TENANTS: &str = "must be the same as tenants.by, since a batch that is bound \
    to another group could not give each tenant its share; change it, or remove it";
const SUSPENDED_AND_DISCARDED: &str =
    "cannot go with suspend, which keeps the records; remove one of the two";
const EXPIRES_BEFORE_DUE: &str =
    "must end after delay, or no record would ever go; raise expire.after";
const TIME_WITH_HOLD: &str = "cannot go with hold, where a group's trigger and hold.maxAge decide \
    when its records go; remove one of the two";
const NEVER_SEEKS: &str =
    "must come after seek.to, or the seek would never happen; make it an hour or a day from now";
const APP_BATCHES: &str = "needs deliver.http, since behind the proxy the app's own client makes the \
    batches; remove it, or use that";

/// `path` leads to the completion.
pub(crate) fn completion(
    stage: &StagePlan,
    stage_path: &FieldPath,
    path: &FieldPath,
    findings: &mut Findings,
) {
    let Some(completion) = &stage.completion else {
        return;
    };
    for (index, topic) in completion.topics.iter().enumerate() {
        if stage.queues.iter().any(|queue| queue.topic == *topic) {
            findings.error(path.field("topics").index(index), COMPLETES_ITSELF);
        }
    }
    if completion.on_timeout == OnTimeout::DeadLetter && stage.retry.dead_letter_topic.is_none() {
        findings.error(
            stage_path.field("retry.deadLetterTopic"),
            messages::COMPLETION_NEEDS_DEAD_LETTER_TOPIC,
        );
    }
}

/// `path` leads to the field.
pub(crate) fn reclaim_after(stage: &StagePlan, path: FieldPath, findings: &mut Findings) {
    let outlasts_requests = stage.http().is_some_and(|http| http.deferred_acks)
        || stage.completion.is_some()
        || stage.proxy().is_some();
    if stage.reclaim_after.is_some() && outlasts_requests {
        findings.error(path, messages::WORK_OUTLASTS_REQUESTS);
    }
}

pub(crate) fn holds(stage: &StagePlan, stage_path: &FieldPath, findings: &mut Findings) {
    let mut holds = stage.queues.iter().flat_map(|queue| &queue.hold);
    if holds.any(|hold| hold.on_expire == OnExpire::DeadLetter)
        && stage.delivery.is_some()
        && stage.retry.dead_letter_topic.is_none()
    {
        findings.error(
            stage_path.field("retry.deadLetterTopic"),
            messages::HOLD_NEEDS_DEAD_LETTER_TOPIC,
        );
    }
}

/// `path` leads to the stage, and `group_by` on from a queue to that field.
pub(crate) fn tenants(
    stage: &StagePlan,
    path: &FieldPath,
    group_by: &str,
    findings: &mut Findings,
) {
    let Some(tenants) = &stage.tenants else {
        return;
    };
    if stage.proxy().is_some() {
        findings.error(path.field("tenants"), messages::NEEDS_HTTP);
    }
    if stage.ordering == Ordering::Partition {
        findings.error(path.field("ordering"), messages::TENANTS_OVERTAKE);
    }
    for (index, queue) in stage.queues.iter().enumerate() {
        let at = |field| path.field("queues").index(index).field(field);
        if queue.hold.is_some() {
            findings.error(at("hold"), messages::HOLD_WITH_TENANTS);
        }
        if queue.group_by.as_ref().is_some_and(|by| *by != tenants.by) {
            findings.error(at(group_by), GROUPS_SPAN_TENANTS);
        }
    }
    for (index, tenant) in tenants.overrides.iter().enumerate() {
        if tenant.suspend && tenant.discard.is_some() {
            let path = path.field("tenants.overrides").index(index);
            findings.error(path.field("discard"), SUSPENDED_AND_DISCARDED);
        }
    }
    let mut overrides = tenants.overrides.iter();
    if overrides.any(|tenant| tenant.discard == Some(Discard::DeadLetter))
        && stage.delivery.is_some()
        && stage.retry.dead_letter_topic.is_none()
    {
        findings.error(
            path.field("retry.deadLetterTopic"),
            messages::DISCARD_NEEDS_DEAD_LETTER_TOPIC,
        );
    }
}

/// `path` leads to the stage, and the names on from a queue to its delay, its expiry and `eager`.
pub(crate) fn times(
    stage: &StagePlan,
    path: &FieldPath,
    [delay, expire, eager]: [&str; 3],
    findings: &mut Findings,
) {
    for (index, queue) in stage.queues.iter().enumerate() {
        let at = |field| path.field("queues").index(index).field(field);
        for (field, is_set) in [
            (delay, queue.delay.is_some()),
            (expire, queue.expire.is_some()),
        ] {
            if is_set && stage.proxy().is_some() {
                findings.error(at(field), messages::NEEDS_HTTP);
            } else if is_set && queue.hold.is_some() {
                findings.error(at(field), TIME_WITH_HOLD);
            }
        }
        if queue.eager && stage.proxy().is_some() {
            findings.error(at(eager), APP_BATCHES);
        }
        if queue
            .expire
            .is_some_and(|expire| Some(expire.after) <= queue.delay)
        {
            findings.error(at(expire), EXPIRES_BEFORE_DUE);
        }
    }
    let mut expiries = stage.queues.iter().filter_map(|queue| queue.expire);
    if expiries.any(|expire| expire.action == Discard::DeadLetter)
        && stage.delivery.is_some()
        && stage.retry.dead_letter_topic.is_none()
    {
        findings.error(
            path.field("retry.deadLetterTopic"),
            messages::EXPIRE_NEEDS_DEAD_LETTER_TOPIC,
        );
    }
}

/// `path` leads to the stage.
pub(crate) fn repairs(stage: &StagePlan, path: &FieldPath, findings: &mut Findings) {
    for (field, is_set) in [
        ("skip", !stage.skip.is_empty()),
        ("seek", stage.seek.is_some()),
    ] {
        if is_set && stage.proxy().is_some() {
            findings.error(path.field(field), messages::APP_OWNS_OFFSETS);
        }
    }
    let topics = Vec::from_iter(stage.skip.iter().map(|name| name.topic.clone()));
    among(&topics, stage, "stage", &path.field("skip"), findings);
    if let Some(seek) = &stage.seek {
        among(
            &seek.topics,
            stage,
            "stage",
            &path.field("seek.topics"),
            findings,
        );
        if seek.to_millis() >= Some(seek.not_after_millis()) {
            findings.error(path.field("seek.notAfter"), NEVER_SEEKS);
        }
    }
}

/// Refuses the topics that `plan` does not read, which is `owner`'s. `path` leads to their list.
pub(crate) fn among(
    topics: &[String],
    plan: &StagePlan,
    owner: &str,
    path: &FieldPath,
    findings: &mut Findings,
) {
    let matcher = TopicMatcher::new(plan);
    let known = Vec::from_iter(plan.queues.iter().map(|queue| queue.topic.as_str()));
    for (index, topic) in topics.iter().enumerate() {
        if !matcher.knows(topic) {
            let advice = suggest(topic, &known);
            let message = format!("the {owner} does not read {}; {advice}", quoted(topic));
            findings.error(path.index(index), message);
        }
    }
}

pub(crate) fn rate(rate: &RatePlan, path: &FieldPath, findings: &mut Findings) {
    if rate
        .max_per_partition
        .is_some_and(|max| rate.min_per_partition > max.get())
    {
        findings.error(path.field("minPerPartition"), messages::FLOOR_ABOVE_LIMIT);
    }
    let Some(adaptive) = &rate.adaptive else {
        return;
    };
    let at = |field| path.field("adaptive").field(field);
    let max = rate.max.unwrap_or(NonZeroU32::MAX);
    if adaptive.min > max {
        findings.error(at("min"), messages::ABOVE_MAX_RATE);
    } else if adaptive.initial > max {
        findings.error(at("initial"), messages::ABOVE_MAX_RATE);
    } else if adaptive.initial < adaptive.min {
        findings.error(at("initial"), messages::BELOW_MIN_RATE);
    }
    for (field, gain) in [
        ("proportional", adaptive.proportional),
        ("integral", adaptive.integral),
        ("derivative", adaptive.derivative),
    ] {
        if !(0.0..=f64::from(MAX_GAIN)).contains(&gain) {
            findings.error(at(field), format!("must be a number from 0 to {MAX_GAIN}"));
        }
    }
}

/// Refuses shares that cannot all be kept. `path` leads to the queues.
pub(crate) fn shares(queues: &[QueuePlan], path: &FieldPath, findings: &mut Findings) {
    let total: u64 = queues.iter().map(|queue| u64::from(queue.min_share)).sum();
    if total > 100
        && let Some(last) = queues.iter().rposition(|queue| queue.min_share > 0)
    {
        findings.error(
            path.index(last).field("minShare"),
            format!(
                "brings the stage's minShares to {total} percent; {}",
                messages::LOWER_SHARES
            ),
        );
    }
}

/// What else `stage` uses `topic` for, which claims would corrupt.
pub(crate) fn other_use(topic: &str, stage: &StagePlan) -> Option<&'static str> {
    uses(stage).find_map(|(other, role)| (other == topic).then_some(role))
}

/// The topics of `stage` but for its ledger, each with what it is to the stage.
pub(crate) fn uses(stage: &StagePlan) -> impl Iterator<Item = (&str, &'static str)> {
    // Without a sidecar a queue is only a name, but that name is likely its app's topic.
    let queues = (stage.queues.iter()).map(|queue| (queue.topic.as_str(), "a queue"));
    let completions = (stage.completion.iter().flat_map(|plan| &plan.topics))
        .map(|topic| (topic.as_str(), "a completion topic"));
    let dead_letters = stage.retry.dead_letter_topic.as_deref();
    let dead_letters = dead_letters.map(|topic| (topic, "the dead-letter topic"));
    queues.chain(completions).chain(dead_letters)
}
