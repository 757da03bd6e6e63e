//! Which records an edit has delivered again, or not at all.

use weir_policy::internal::{
    Discard, Edit, GoDuration, OnExpire, QueuePlan, StagePlan, StartFrom, first_start,
};

use crate::figures::counted;
use crate::plan::against::affected::{Effect, Kind};

/// Of a stage whose consumer group is new to it.
pub(super) fn of_new_group(plan: &StagePlan) -> Option<Effect> {
    let group = &plan.delivery.as_ref()?.consumer_group;
    Some(start(
        plan,
        &format!("unless the group {group} has commits"),
        "its topics",
    ))
}

/// Both have a sidecar.
pub(super) fn between(old: &StagePlan, new: &StagePlan) -> Vec<Effect> {
    let mut effects = Vec::new();
    let servers = |plan: &StagePlan| Some(plan.delivery.as_ref()?.bootstrap_servers.clone());
    if old.live_group() != new.live_group() {
        effects.extend(of_new_group(new));
    } else if servers(old) != servers(new) {
        effects.push(start(new, "if that is another Kafka cluster", "its topics"));
    }
    for queue in &new.queues {
        match old.queues.iter().find(|before| before.topic == queue.topic) {
            Some(before) => {
                effects.extend(of_queue(before, queue));
                effects.extend(of_exclusions(before, queue));
            }
            None => effects.push(start(
                new,
                "unless the group has commits there",
                &queue.topic,
            )),
        }
    }
    let gone = old
        .queues
        .iter()
        .filter(|before| new.queues.iter().all(|queue| queue.topic != before.topic));
    effects.extend(gone.map(|queue| {
        Kind::Stop.because(format!(
            "{} is no longer read; its commits stay",
            queue.topic
        ))
    }));
    effects.extend(of_tenants(old, new));
    effects.extend(of_repairs(old, new));
    effects
}

fn start(plan: &StagePlan, condition: &str, topics: &str) -> Effect {
    match first_start(plan) {
        None => Kind::Replay.because(format!(
            "{condition}, the app's auto.offset.reset decides where it starts in {topics}"
        )),
        Some(StartFrom::Latest) => {
            Kind::Skip.because(format!("{condition}, it starts at the end of {topics}"))
        }
        Some(StartFrom::Earliest) => {
            Kind::Replay.because(format!("{condition}, it reads {topics} from the start"))
        }
    }
}

fn of_queue(old: &QueuePlan, new: &QueuePlan) -> Vec<Effect> {
    let (mut effects, topic) = (Vec::new(), &new.topic);
    if new
        .filter
        .iter()
        .any(|condition| !old.filter.contains(condition))
    {
        effects.push(Kind::Skip.because(format!(
            "records of {topic} that the new filter rejects are passed over for good"
        )));
    }
    if let Some(expire) = new.expire
        && old
            .expire
            .is_none_or(|old| expire.after < old.after || expire.action != old.action)
    {
        let (age, fate) = (GoDuration(expire.after), fate(expire.action));
        effects.push(Kind::Skip.because(format!(
            "waiting records of {topic} that are older than {age} are {fate}"
        )));
    }
    let drops = |queue: &QueuePlan| {
        queue
            .hold
            .as_ref()
            .is_some_and(|hold| hold.on_expire == OnExpire::Drop)
    };
    if drops(new) && !drops(old) {
        effects.push(Kind::Skip.because(format!(
            "groups of {topic} that get no trigger in time are dropped"
        )));
    }
    if let Some(hold) = &old.hold
        && (new.hold.is_none()
            || hold
                .group_by
                .as_ref()
                .is_some_and(|by| old.decode.covers(by) && !new.decode.covers(by)))
    {
        effects.push(Kind::Replay.because(format!(
            "groups of {topic} that have finished since the oldest held one may go again"
        )));
    }
    effects
}

fn of_exclusions(old: &QueuePlan, new: &QueuePlan) -> Vec<Effect> {
    let added = new
        .exclude
        .iter()
        .filter(|name| !old.exclude.contains(name));
    let removed = old
        .exclude
        .iter()
        .filter(|name| !new.exclude.contains(name));
    let stopped =
        added.map(|name| Kind::Stop.because(format!("{name} is no longer read; its commits stay")));
    let started = removed.map(|name| {
        Kind::Replay.because(format!(
            "{name} is read from its commits, or else from its start"
        ))
    });
    stopped.chain(started).collect()
}

fn of_tenants(old: &StagePlan, new: &StagePlan) -> Vec<Effect> {
    let mut effects = Vec::new();
    let rules = |plan: &StagePlan| {
        plan.tenants
            .as_ref()
            .map(|tenants| (tenants.by.clone(), plan.decodes().covers(&tenants.by)))
    };
    if rules(old).is_some() && rules(old) != rules(new) {
        effects.push(Kind::Replay.because(
            "the waiting records of suspended and discarded tenants go, and what others were given past the slowest may go again",
        ));
    }
    let before = old.tenants.iter().flat_map(|tenants| &tenants.overrides);
    for tenant in new.tenants.iter().flat_map(|tenants| &tenants.overrides) {
        let (name, was) = (
            &tenant.name,
            before.clone().find(|each| each.name == tenant.name),
        );
        if let Some(discard) = tenant
            .discard
            .filter(|_| was.is_none_or(|was| was.discard != tenant.discard))
        {
            effects.push(Kind::Skip.because(format!(
                "the records of the tenant \"{name}\" are {}, those that wait too",
                fate(discard)
            )));
        } else if tenant.suspend && was.is_none_or(|was| !was.suspend) {
            effects.push(Kind::Stop.because(format!(
                "the tenant \"{name}\" is suspended, which holds the commit back"
            )));
        }
    }
    effects
}

fn of_repairs(old: &StagePlan, new: &StagePlan) -> Vec<Effect> {
    let mut effects = Vec::new();
    let edit = Edit::new(old, new);
    let skipped = edit.new_skips().count();
    if skipped > 0 {
        effects
            .push(Kind::Skip.because(format!("skip gives up {}", counted(skipped, "more record"))));
    }
    if let Some(seek) = &new.seek
        && edit
            .earlier_seek()
            .is_none_or(|old| old.serial < seek.serial)
    {
        let (topics, to, until) = (seek.topics.join(", "), &seek.to, &seek.not_after);
        effects.push(Kind::Replay.because(format!(
            "if it is applied before {until}, the seek delivers {topics} again from {to}"
        )));
        if seek.discard {
            effects.push(Kind::Skip.because(format!(
                "the seek gives up the unsettled records before {to}"
            )));
        }
    }
    effects
}

fn fate(discard: Discard) -> &'static str {
    match discard {
        Discard::DeadLetter => "dead-lettered",
        Discard::Drop => "dropped",
    }
}
