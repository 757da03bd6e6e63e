//! What an edit of a stage or a job causes, beyond its new values.

mod records;

use weir_policy::internal::{
    Edit, Features, GoDuration, JobPlan, LedgerChange, Run, StagePlan, listed_features,
};
use weir_sidecar::internal::applies_in_place;

use super::affected::{Effect, Kind, Staged};
use crate::input::PlannedJob;
use crate::plan::acls;

pub(super) fn of_stage(old: Option<Staged<'_>>, new: Option<Staged<'_>>) -> Vec<Effect> {
    let mut effects = Vec::new();
    let [before, after] = [old, new].map(|staged| staged.map(|(_, stage)| &stage.plan));
    match (
        before.filter(|plan| plan.delivery.is_some()),
        after.filter(|plan| plan.delivery.is_some()),
    ) {
        (Some(before), Some(after)) => effects.extend(of_sidecars(before, after)),
        (None, Some(after)) => {
            effects.extend(records::of_new_group(after));
            if before.is_some() {
                let message = "its pods need sidecars; remove their label weir.dev/inject, which replaces them";
                effects.push(Kind::Restart.because(message));
            }
        }
        (Some(_), None) => {
            let message = "it has no sidecars any more; remove its pods, or label them weir.dev/inject: \"false\"";
            effects.push(Kind::Restart.because(message));
        }
        (None, None) => effects.extend(
            old.zip(new)
                .and_then(|(old, new)| of_own_consumers(old, new)),
        ),
    }
    effects
}

fn of_sidecars(old: &StagePlan, new: &StagePlan) -> Vec<Effect> {
    let mut effects = records::between(old, new);
    if !applies_in_place(old, new) {
        effects.push(Kind::Rebalance.because(match old.proxy() {
            Some(_) => "each proxy closes its connections, and the app's client connects again",
            None => "each sidecar finishes its batches, commits and joins its group again",
        }));
    }
    match (old.proxy(), new.proxy()) {
        (Some(before), Some(after)) if before.port != after.port => {
            effects.push(Kind::Restart.because(format!(
                "the app must connect to localhost:{} instead",
                after.port
            )));
        }
        (Some(_), None) => {
            effects.push(Kind::Restart.because("the app must take batches over HTTP instead"))
        }
        (None, Some(_)) => {
            effects.push(Kind::Restart.because("the app must read through the proxy instead"))
        }
        _ => {}
    }
    let (used, mut features) = (Features::KNOWN.used_by(old), Features::KNOWN.used_by(new));
    features.retain(|name| !used.contains(name));
    if !features.is_empty() {
        effects.push(Kind::Restart.because(format!(
            "only of sidecars that are too old for {}, which refuse this edit and all later ones",
            listed_features(&features)
        )));
    }
    if new.suspend && !old.suspend {
        effects.push(Kind::Stop.because("it is suspended, and its records wait in Kafka"));
    }
    effects.extend(Edit::new(old, new).ledger_change().map(|change| {
        Kind::Limit.because(match change {
            LedgerChange::Leaves(_) => {
                "each replica gets the full limits, so they multiply with the replicas"
            }
            LedgerChange::Joins(_) => "the replicas share the limits that each had to itself",
            LedgerChange::Moves(..) => {
                "old and new replicas have separate budgets until all have the edit"
            }
        })
    }));
    effects.extend(
        acls::added(old, new).map(|acl| Kind::Access.because(format!("first allow {acl}"))),
    );
    effects
}

/// Of a stage with no sidecar.
fn of_own_consumers(old: Staged<'_>, new: Staged<'_>) -> Option<Effect> {
    let settings = |(plan, stage): Staged<'_>| {
        let queues = Vec::from_iter(
            stage
                .plan
                .queues
                .iter()
                .map(|queue| (queue.batch_size, queue.batch_timeout)),
        );
        let limits = (
            stage.plan.max_in_flight,
            stage.plan.resume_threshold,
            stage.plan.rate.clone(),
        );
        (plan.message_timeout, queues, limits, stage.formats.clone())
    };
    if old.0.tick != new.0.tick {
        let tick = GoDuration(old.0.tick);
        return Some(Kind::Restart.because(format!(
            "its pods keep the tick of {tick} until they are restarted"
        )));
    }
    let message = "an app that reads its ConfigMaps only as it starts keeps the old values";
    (settings(old) != settings(new)).then(|| Kind::Restart.because(message))
}

pub(super) fn of_job(old: Option<&PlannedJob>, new: Option<&PlannedJob>) -> Vec<Effect> {
    let records = |run: &Run| match run.redrive {
        Some(_) => "dead letters".to_owned(),
        None => format!("the records from {} to {}", run.from, run.to),
    };
    let effect = match (old.map(|job| &job.plan), new.map(|job| &job.plan)) {
        (None, Some(new)) => Kind::Replay.because(format!("it delivers {} again", records(&new.run))),
        (Some(_), None) => Kind::Stop.because("if it still runs, it ends where it is"),
        (Some(old), Some(new)) if old.run.reset_token != new.run.reset_token => {
            Kind::Replay.because(format!("it starts over with {}", records(&new.run)))
        }
        (Some(old), Some(new)) if !is_same_run(old, new) => Kind::Restart.because(
            "its range and its pods cannot change once it runs; change resetToken too, to start it over",
        ),
        _ => return Vec::new(),
    };
    vec![effect]
}

fn is_same_run(old: &JobPlan, new: &JobPlan) -> bool {
    // These may change at any time.
    let run = Run {
        priority: old.run.priority,
        min_share: old.run.min_share,
        ..new.run.clone()
    };
    *old == JobPlan {
        run,
        discovery_timeout: old.discovery_timeout,
        active_deadline: old.active_deadline,
        ..new.clone()
    }
}
