//! What `weir plan` tells people of a Pipeline.

use std::time::Duration;

use weir_flow::internal::claim_lifetime;
use weir_policy::internal::status::NO_CAP;
use weir_policy::internal::{
    AdaptivePlan, CompletionPlan, Discard, GoDuration, HoldPlan, MAX_MATCHED_TOPICS, OnExpire,
    OnTimeout, Plan, PlannedStage, QueuePlan, RatePlan, SHORT_BACKOFF, StagePlan,
};

use super::table::Table;
use super::{acls, flush, records, repairs, tenants};

const LONG_LOCK: Duration = Duration::from_mins(2);

pub(super) fn explain(plan: &Plan) -> String {
    let namespace = plan.namespace.as_ref().map(|name| format!("{name}/"));
    let mut text = format!(
        "Pipeline {}{}: message timeout {}, tick {}\n",
        namespace.unwrap_or_default(),
        plan.name,
        GoDuration(plan.message_timeout),
        GoDuration(plan.tick)
    );
    for stage in &plan.stages {
        let suspended = if stage.plan.suspend {
            " (suspended)"
        } else {
            ""
        };
        text += &format!("\n  Stage {}{suspended}\n", stage.plan.name);
        text += &explain_stage(stage, plan.tick);
    }
    text
}

fn explain_stage(stage: &PlannedStage, tick: Duration) -> String {
    let mut table = Table::default();
    if !stage.upstream.is_empty() {
        table.add("Upstream", stage.upstream.join(", "));
    }
    let ceiling = GoDuration(stage.ceiling);
    table.add(
        "Depth",
        format!("{}, so a batch may wait up to {ceiling}", stage.depth),
    );
    explain_queues(&stage.plan, tick, &mut table);
    explain_limits(&stage.plan, &mut table);
    if let Some(plan) = &stage.plan.tenants {
        tenants::explain(plan, &mut table);
    }
    explain_delivery(&stage.plan, &mut table);
    if !stage.formats.is_empty() {
        let keys: Vec<_> = stage.formats.iter().map(|format| format.key()).collect();
        table.add("Formats", keys.join(", "));
    }
    acls::explain(&stage.plan, &mut table);
    table.into_text()
}

fn explain_queues(plan: &StagePlan, tick: Duration, table: &mut Table) {
    for queue in &plan.queues {
        let batching = batching(queue, plan, tick);
        table.add(
            "Queue",
            format!("{}: {batching}{}", queue.topic, rank(queue)),
        );
        if queue.is_pattern() {
            table.add("Pattern", matching(queue));
        }
        if let Some(hold) = &queue.hold
            && plan.delivery.is_some()
        {
            table.add("Hold", awaited_trigger(hold));
            table.add("", expiry(hold));
        }
        if plan.http().is_some() {
            records::explain(queue, table);
            explain_times(queue, table);
        }
    }
}

fn matching(queue: &QueuePlan) -> String {
    let mut text = format!("every topic that matches, up to {MAX_MATCHED_TOPICS} in the stage");
    if !queue.exclude.is_empty() {
        text += &format!(", but not {}", queue.exclude.join(", "));
    }
    text
}

fn explain_times(queue: &QueuePlan, table: &mut Table) {
    if let Some(delay) = queue.delay.map(GoDuration) {
        table.add(
            "Delay",
            format!("no record goes until {delay} after its timestamp"),
        );
    }
    if let Some(expire) = queue.expire {
        let outcome = match expire.action {
            Discard::DeadLetter => "dead-lettered",
            Discard::Drop => "dropped",
        };
        table.add(
            "Expire",
            format!(
                "a record is {outcome} {} after its timestamp",
                GoDuration(expire.after)
            ),
        );
    }
}

fn explain_limits(plan: &StagePlan, table: &mut Table) {
    let in_flight = match plan.max_in_flight.get() {
        NO_CAP => "no cap".to_owned(),
        cap => format!("at most {cap}, resuming at {}", plan.resume_threshold),
    };
    table.add("In flight", in_flight);
    let Some(limits) = &plan.rate else {
        return table.add("Rate", "no limit");
    };
    table.add("Rate", rate(limits));
    if let Some(settings) = &limits.adaptive {
        table.add("Adaptive", adaptive(settings, limits));
    }
}

fn explain_delivery(plan: &StagePlan, table: &mut Table) {
    let sharing = format!("sharing {:?}", plan.sharing);
    if let Some(proxy) = plan.proxy() {
        explain_scope(plan, table);
        table.add(
            "Delivery",
            format!("Kafka proxy at localhost:{}, {sharing}", proxy.port),
        );
    } else if let Some(http) = plan.http() {
        explain_scope(plan, table);
        let target = format!("port {} at {}", http.port, http.path);
        table.add(
            "Delivery",
            format!("POST to {target}, ordering {:?}, {sharing}", plan.ordering),
        );
        if http.deferred_acks {
            table.add(
                "",
                "a 202 stays in flight until the app posts to its ackUrl",
            );
        }
        if let Some(completion) = &plan.completion {
            table.add("Completion", awaited_event(completion));
            table.add("", lost_event(completion));
        }
        table.add("Failures", failures(plan));
        if plan.retry.max_backoff > SHORT_BACKOFF {
            table.add(
                "",
                "a waiting record keeps its attempts and its due time through restarts",
            );
        }
        repairs::explain(plan, table);
    } else {
        table.add("Delivery", "no sidecar; the app reads its ConfigMaps");
    }
}

fn batching(queue: &QueuePlan, stage: &StagePlan, tick: Duration) -> String {
    let size = queue.batch_size;
    let [earliest, latest] = flush::window(queue, stage, tick).map(GoDuration);
    if stage.proxy().is_some() {
        "fetched by the app's own client".to_owned()
    } else if size.get() == 1 {
        "one record at a time, at once".to_owned()
    } else if stage.http().is_some() {
        let bytes = byte_size(queue.batch_max_bytes.get());
        let each = queue.group_by.as_ref().map(|by| format!(", for each {by}"));
        let when = match queue.hold {
            Some(_) => format!("released in batches of up to {size} records or {bytes}"),
            None if queue.eager => format!(
                "flushes at once while none is in flight, or else at {size} records, at {bytes}, or after {latest}"
            ),
            None => format!("flushes at {size} records, at {bytes}, or after {latest}"),
        };
        when + &each.unwrap_or_default()
    } else {
        format!("flushes at {size} records, or on a tick after {earliest} to {latest}")
    }
}

fn awaited_trigger(hold: &HoldPlan) -> String {
    let group = hold.group_by.as_ref();
    format!(
        "each {} waits for a record whose {} is {:?}",
        group.map_or("partition".to_owned(), ToString::to_string),
        hold.trigger_field,
        hold.trigger_equals
    )
}

fn expiry(hold: &HoldPlan) -> String {
    let outcome = match hold.on_expire {
        OnExpire::Emit => "delivered",
        OnExpire::Drop => "dropped",
        OnExpire::DeadLetter => "dead-lettered",
    };
    let idle = hold.idle_timeout.map(GoDuration);
    let idle = idle.map(|idle| format!("{idle} after its last record, or "));
    let age = GoDuration(hold.max_age);
    format!(
        "with none it is {outcome} {}{age} after its first record",
        idle.unwrap_or_default()
    )
}

fn rank(queue: &QueuePlan) -> String {
    let mut text = String::new();
    if queue.bypass {
        text += "; bypasses the cap and the rate";
    }
    if queue.priority != 0 {
        text += &format!("; priority {}", queue.priority);
    }
    if queue.min_share != 0 {
        text += &format!("; keeps {}% of the budget", queue.min_share);
    }
    text
}

fn explain_scope(plan: &StagePlan, table: &mut Table) {
    let Some(topic) = &plan.ledger_topic else {
        return table.add("Scope", "each replica has these limits to itself");
    };
    table.add(
        "Scope",
        format!("all replicas share these limits through {topic}"),
    );
    if plan.max_in_flight.get() == NO_CAP {
        return;
    }
    let lifetime = claim_lifetime(plan);
    table.add(
        "Crash",
        format!("locks the replica's slots for {}", GoDuration(lifetime)),
    );
    if lifetime > LONG_LOCK {
        let is_per_request =
            plan.completion.is_none() && plan.http().is_some_and(|http| !http.deferred_acks);
        let fix = if is_per_request {
            "if the app stops work when its connection closes, set flowControl.reclaimAfter below 2m"
        } else {
            "lower the timeouts if you can"
        };
        table.add(
            "",
            format!("warning: that can slow the stage for as long; {fix}"),
        );
    }
}

fn awaited_event(completion: &CompletionPlan) -> String {
    format!(
        "in flight until an event on {} has the record's {} in its {}",
        completion.topics.join(" or "),
        completion.record_id,
        completion.event_id
    )
}

fn lost_event(completion: &CompletionPlan) -> String {
    let outcome = match completion.on_timeout {
        OnTimeout::Retry => "retried",
        OnTimeout::DeadLetter => "dead-lettered",
        OnTimeout::Release => "released",
    };
    format!(
        "{outcome} if none comes within {}",
        GoDuration(completion.timeout)
    )
}

fn byte_size(bytes: u64) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{}Mi", bytes >> 20),
        10.. => format!("{}Ki", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

fn rate(rate: &RatePlan) -> String {
    let total = rate.max.map(|max| format!("at most {max}/s; "));
    let each = match rate.max_per_partition {
        Some(max) => format!("{} to {max}/s", rate.min_per_partition),
        None => format!("at least {}/s", rate.min_per_partition),
    };
    let interval = GoDuration(rate.interval);
    format!(
        "{}{each} a partition, split every {interval}",
        total.unwrap_or_default()
    )
}

fn adaptive(adaptive: &AdaptivePlan, rate: &RatePlan) -> String {
    let AdaptivePlan {
        initial,
        min,
        proportional,
        integral,
        derivative,
    } = adaptive;
    let range = match rate.max {
        Some(max) => format!("{min} to {max}/s"),
        None => format!("at least {min}/s, with no upper limit"),
    };
    format!(
        "starts at {initial}/s, then {range}; gains P {proportional}, I {integral}, D {derivative}"
    )
}

fn failures(plan: &StagePlan) -> String {
    let retry = &plan.retry;
    let first = GoDuration(retry.backoff);
    let last = GoDuration(retry.max_backoff);
    let end = match &retry.dead_letter_topic {
        Some(topic) => format!("sent to {topic} after attempt {}", retry.attempts),
        None => "never dropped".to_owned(),
    };
    format!("retried after {first} to {last}; {end}")
}
