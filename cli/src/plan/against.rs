//! `weir plan --against`: what an edit changes, and what that causes.

mod affected;
mod changes;
mod effects;
mod json;
mod neighbours;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use weir_policy::internal::Plan;

use self::affected::{Affected, Staged, Subject};
pub(super) use self::json::Edit;
pub(super) use self::text::explain;
use crate::input::{Planned, PlannedJob};

pub(super) fn compare(old: &Planned, new: &Planned) -> serde_json::Result<Vec<Affected>> {
    let stages = [old, new].map(stages_of);
    let mut affected = Vec::new();
    for (subject, old, new) in pairs(&stages[0], &stages[1]) {
        let (mut changes, mut effects) = (Vec::new(), effects::of_stage(old, new));
        if let Some((old, new)) = old.zip(new) {
            changes = changes::between(&super::json::stage(old)?, &super::json::stage(new)?);
            effects.extend(neighbours::effects(subject, &stages));
        }
        affected.push(Affected::new(
            subject,
            [old.is_some(), new.is_some()],
            changes,
            effects,
        ));
    }
    for (subject, old, new) in pairs(&jobs_of(old), &jobs_of(new)) {
        let mut changes = Vec::new();
        if let Some((old, new)) = old.zip(new) {
            changes = changes::between(&super::json::job(old)?, &super::json::job(new)?);
        }
        let effects = effects::of_job(old, new);
        affected.push(Affected::new(
            subject,
            [old.is_some(), new.is_some()],
            changes,
            effects,
        ));
    }
    affected.retain(Affected::is_worth_telling);
    Ok(affected)
}

fn stages_of(planned: &Planned) -> BTreeMap<Subject, Staged<'_>> {
    let stages = Plan::in_force(&planned.plans)
        .into_values()
        .flat_map(|plan| plan.stages.iter().map(move |stage| (plan, stage)));
    let subject = |(plan, stage): Staged<'_>| Subject {
        namespace: plan.namespace.clone(),
        pipeline: plan.name.clone(),
        stage: stage.plan.name.clone(),
        job: None,
    };
    stages.map(|staged| (subject(staged), staged)).collect()
}

fn jobs_of(planned: &Planned) -> BTreeMap<Subject, &PlannedJob> {
    let subject = |job: &PlannedJob| Subject {
        namespace: job.plan.namespace.clone(),
        pipeline: job.plan.pipeline.clone(),
        stage: job.plan.stage.clone(),
        job: Some(job.plan.run.name.clone()),
    };
    planned.jobs.iter().map(|job| (subject(job), job)).collect()
}

/// Each subject of either, with what it is in each.
fn pairs<'a, T: Copy>(
    old: &'a BTreeMap<Subject, T>,
    new: &'a BTreeMap<Subject, T>,
) -> impl Iterator<Item = (&'a Subject, Option<T>, Option<T>)> {
    let subjects = BTreeSet::from_iter(old.keys().chain(new.keys()));
    subjects.into_iter().map(|subject| {
        (
            subject,
            old.get(subject).copied(),
            new.get(subject).copied(),
        )
    })
}
