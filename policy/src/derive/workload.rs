//! From a workload and the Pipelines that it is about to what a simulation runs.

mod size;

use std::num::NonZeroU32;
use std::time::Duration;

use super::shared_limits::ledger_of;
use crate::plan::pipeline::Plan;
use crate::plan::stage::StagePlan;
use crate::plan::workload::{
    AppPlan, EventPlan, Expectations, LoadPlan, RecordsPlan, TopicPlan, WorkloadPlan,
};
use crate::problem::{FieldPath, Findings, Problems, quoted, suggest};
use crate::spec::workload::{Event, Load, Records, Topic, Workload};
use crate::stable::duration::GoDuration;

const DEFAULT_RECORD_BYTES: u32 = 200;

/// Finds a workload's stages among `pipelines`, and applies its defaults.
///
/// # Errors
/// With every stage, topic or partition that does not exist, and if it would take too long to run.
pub fn plan_workload(workload: &Workload, pipelines: &[Plan]) -> Result<WorkloadPlan, Problems> {
    let (duration, mut findings) = (workload.duration.0, Findings::default());
    let others = (workload.alongside.iter().enumerate())
        .map(|(index, load)| (FieldPath::of("alongside").index(index), load));
    let mut found = Vec::new();
    let mut loads = Vec::new();
    for (path, load) in [(FieldPath::default(), &workload.load)]
        .into_iter()
        .chain(others)
    {
        let mut planner = LoadPlanner {
            path,
            load,
            findings: &mut findings,
        };
        if let Some(own) = planner.stage(pipelines) {
            let plan = planner.plan(own.1, duration);
            if planner.can_join(own, &found) {
                found.push(own);
                loads.push(plan);
            }
        }
    }
    size::check(&loads, duration, &mut findings);
    let expect = &workload.expect;
    Ok(WorkloadPlan {
        duration,
        loads,
        expect: Expectations {
            drain_within: expect.drain_within.map(|within| within.0),
            p99_delay: expect.p99_delay.map(|delay| delay.0),
            peak_in_flight: expect.peak_in_flight,
        },
        warnings: findings.finish()?,
    })
}

type Found<'a> = (&'a Plan, &'a StagePlan);

struct LoadPlanner<'a> {
    path: FieldPath,
    load: &'a Load,
    findings: &'a mut Findings,
}

impl LoadPlanner<'_> {
    fn error<T>(&mut self, path: FieldPath, message: impl Into<String>) -> Option<T> {
        self.findings.error(path, message);
        None
    }

    fn stage<'p>(&mut self, pipelines: &'p [Plan]) -> Option<Found<'p>> {
        let (at, name) = (self.path.field("stage"), &self.load.stage);
        let wanted = self.load.pipeline.as_ref();
        let is_wanted = |plan: &&Plan| {
            wanted.is_none_or(|name| *name == plan.name || *name == plan.full_name())
        };
        let candidates = Vec::from_iter(Plan::in_force(pipelines).into_values().filter(is_wanted));
        let names =
            |plans: &[&Plan]| Vec::from_iter(plans.iter().map(|plan| plan.full_name())).join(", ");
        if candidates.is_empty() {
            let message = match pipelines {
                [] => "the files have no Pipeline; name the one that has the stage".to_owned(),
                _ => format!(
                    "the files have no such Pipeline; use one of {}",
                    names(&Vec::from_iter(pipelines))
                ),
            };
            return self.error(self.path.field("pipeline"), message);
        }
        let owners = Vec::from_iter(
            candidates
                .iter()
                .copied()
                .filter(|plan| plan.stage(name).is_some()),
        );
        let Some(&pipeline) = owners.first() else {
            let stages = candidates.iter().flat_map(|plan| &plan.stages);
            let advice = suggest(name, &Vec::from_iter(stages.map(|stage| &*stage.plan.name)));
            return self.error(at, format!("there is no stage {}; {advice}", quoted(name)));
        };
        if owners.len() > 1 {
            return self.error(
                at,
                format!(
                    "several Pipelines have it; set pipeline to one of {}",
                    names(&owners)
                ),
            );
        }
        let stage = &pipeline.stage(name)?.plan;
        if stage.delivery.is_none() {
            return self.error(
                at,
                "it has no sidecar, so there is nothing to simulate; give it a deliver",
            );
        }
        Some((pipeline, stage))
    }

    fn can_join(&mut self, own: Found<'_>, earlier: &[Found<'_>]) -> bool {
        let ledger = |(pipeline, stage): Found<'_>| ledger_of(pipeline, stage);
        let at = self.path.field("stage");
        if earlier.iter().any(|(_, other)| std::ptr::eq(*other, own.1)) {
            self.findings
                .error(at, "is in the workload twice; remove one");
            return false;
        }
        if earlier
            .first()
            .is_some_and(|&first| ledger(own).is_none() || ledger(first) != ledger(own))
        {
            // The old side of a comparison may well not share it yet.
            self.findings.warn(
                at,
                "is left out, since it shares no ledger with the first stage",
            );
            return false;
        }
        true
    }

    fn plan(&mut self, stage: &StagePlan, duration: Duration) -> LoadPlan {
        let load = self.load;
        let time = |written: Option<GoDuration>| written.map_or(Duration::ZERO, |time| time.0);
        let topics = Vec::from_iter(load.topics.iter().enumerate().map(|(index, topic)| {
            self.topic(topic, &self.path.field("topics").index(index), stage)
        }));
        let mut events =
            Vec::from_iter(load.events.iter().enumerate().filter_map(|(index, event)| {
                let path = self.path.field("events").index(index);
                if event.at.0 >= duration {
                    return self.error(path.field("at"), "is not before the end; raise duration");
                }
                Some((event.at.0, self.event(event, &path, &topics)?))
            }));
        events.sort_by_key(|(at, _)| *at);
        if load.app.completion_time.is_some() && stage.completion.is_none() {
            let message = "has no effect, since the stage has no flowControl.completion";
            self.findings
                .warn(self.path.field("app.completionTime"), message);
        }
        if load.app.failures > 0.0 && stage.proxy().is_some() {
            let message = "has no effect behind a proxy, where the app makes its own retries";
            self.findings.warn(self.path.field("app.failures"), message);
        }
        LoadPlan {
            stage: stage.clone(),
            replicas: load.replicas.map_or(1, NonZeroU32::get),
            app: AppPlan {
                batch_time: time(load.app.batch_time),
                record_time: time(load.app.record_time),
                completion_time: time(load.app.completion_time),
                concurrency: load.app.concurrency,
                failures: load.app.failures,
            },
            topics,
            events,
        }
    }

    fn topic(&mut self, topic: &Topic, path: &FieldPath, stage: &StagePlan) -> TopicPlan {
        let queues = Vec::from_iter(stage.queues.iter().map(|queue| &*queue.topic));
        if !queues.contains(&&*topic.topic) {
            let message = format!(
                "the stage has no queue {}; {}",
                quoted(&topic.topic),
                suggest(&topic.topic, &queues)
            );
            self.findings.error(path.field("topic"), message);
        }
        let partitions = topic.partitions.map_or(1, NonZeroU32::get);
        let backlog = topic.backlog.iter().enumerate();
        TopicPlan {
            name: topic.topic.clone(),
            partitions,
            arrivals: topic.arrivals,
            tenants: topic.tenants,
            keys: topic.keys.unwrap_or(NonZeroU32::MAX),
            record_bytes: topic.record_bytes.unwrap_or(DEFAULT_RECORD_BYTES),
            backlog: Vec::from_iter(backlog.map(|(index, records)| {
                self.records(records, &path.field("backlog").index(index), partitions)
            })),
        }
    }

    fn records(&mut self, records: &Records, path: &FieldPath, partitions: u32) -> RecordsPlan {
        if records.partition >= Some(partitions) {
            let message =
                format!("must be below the topic's partitions, {partitions}; they count from 0");
            self.findings.error(path.field("partition"), message);
        }
        RecordsPlan {
            count: records.records.get(),
            partition: records.partition,
            tenant: records.tenant.clone(),
        }
    }

    fn event(
        &mut self,
        event: &Event,
        path: &FieldPath,
        topics: &[TopicPlan],
    ) -> Option<EventPlan> {
        match (event.replicas, event.outage, event.crash, &event.burst) {
            (Some(replicas), None, None, None) => Some(EventPlan::Scale(replicas)),
            (None, Some(lasts), None, None) => Some(EventPlan::Outage(lasts.0)),
            (None, None, Some(replicas), None) => Some(EventPlan::Crash(replicas.get())),
            (None, None, None, Some(burst)) => {
                let path = path.field("burst");
                let names = Vec::from_iter(topics.iter().map(|topic| &*topic.name));
                let only = Some(names[0]).filter(|_| names.len() == 1);
                let name = burst.topic.as_deref().or(only).unwrap_or_default();
                let Some(index) = names.iter().position(|each| *each == name) else {
                    let message = format!(
                        "must be one of the workload's topics; {}",
                        suggest(name, &names)
                    );
                    return self.error(path.field("topic"), message);
                };
                Some(EventPlan::Burst(
                    index,
                    self.records(&burst.records, &path, topics[index].partitions),
                ))
            }
            _ => self.error(
                path.clone(),
                "needs exactly one of replicas, outage, crash and burst",
            ),
        }
    }
}
