//! From a live stage's plan to that of a bounded run beside it.

use std::collections::BTreeSet;

use super::checks;
use super::json::short_hash;
use super::matcher::TopicMatcher;
use super::repair::{Redrive, Selection};
use super::stage::{QueuePlan, QueueSource, RedrivePlan, RunPlan, StagePlan};
use crate::problem::{FieldPath, Findings, Problems};
use crate::rules::choices::DecodePlan;
use crate::rules::messages;
use crate::stable::choices::StartFrom;
use crate::stable::moment::Moment;
use crate::stable::plans::SnapshotPlan;

/// A bounded run as it is asked for, by a PipelineJob or on a command line.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// Runs of one name and reset token share their progress.
    pub name: String,
    /// See `name`.
    pub reset_token: String,
    /// The queues to read, or topics of a pattern; with none, all but the bypass queues.
    pub topics: Vec<String>,
    /// Where the range starts.
    pub from: Moment,
    /// Where it ends.
    pub to: Moment,
    /// Its rank against the live stage's queues.
    pub priority: i32,
    /// The percent of the budget kept for it.
    pub min_share: u8,
    /// What to write of its progress.
    pub snapshots: Option<SnapshotPlan>,
    /// The dead letters that it delivers in place of a range.
    pub redrive: Option<Redrive>,
}

impl Run {
    /// All that the stage's topics hold, after live records.
    pub fn new(name: String) -> Self {
        Self {
            name,
            reset_token: String::new(),
            topics: Vec::new(),
            from: Moment::Earliest,
            to: Moment::Latest,
            priority: -1,
            min_share: 0,
            snapshots: None,
            redrive: None,
        }
    }

    /// A run whose name follows from its range, so that asking for the same again resumes it.
    pub fn between(from: Moment, to: Moment) -> Self {
        let name = format!("run-{}", short_hash(format!("{from} {to}")));
        Self {
            from,
            to,
            ..Self::new(name)
        }
    }

    pub(crate) fn check(&self, findings: &mut Findings) {
        if self.from.is_never_before(self.to) {
            findings.error(FieldPath::of("spec.range"), messages::EMPTY_RANGE);
        }
    }

    /// The live stage's plan, with this run's queues, priority and consumer group.
    ///
    /// # Errors
    /// If the range is empty, or the stage lacks HTTP delivery or one of the topics.
    pub fn plan(&self, live: &StagePlan) -> Result<StagePlan, Problems> {
        let mut plan = live.clone();
        let Some(delivery) = plan
            .delivery
            .as_mut()
            .filter(|delivery| delivery.http.is_some())
        else {
            return Err(Problems::one(
                FieldPath::of("spec.stage"),
                "needs deliver.http, since only then does Weir choose what is read",
            ));
        };
        let mut findings = Findings::default();
        self.check(&mut findings);
        plan.queues = self.queues(live, &mut findings);
        let other_queues = left_out(live, &plan.queues);
        let redrive = (self.redrive.as_ref()).map(|redrive| {
            let queue = letters_queue(&plan.queues, live, &redrive.selection, &mut findings);
            let queue = queue.map(|queue| QueuePlan {
                min_share: self.min_share,
                ..queue
            });
            RedrivePlan {
                selection: redrive.selection.clone(),
                origins: std::mem::replace(&mut plan.queues, Vec::from_iter(queue)),
            }
        });
        (plan.skip, plan.seek) = (Vec::new(), None);
        let mut topics: Vec<_> = plan
            .queues
            .iter()
            .map(|queue| queue.topic.as_str())
            .collect();
        topics.sort_unstable();

        let live_group = delivery.consumer_group.clone();
        delivery.consumer_group = self.consumer_group(&live_group);
        delivery.start_from = StartFrom::Earliest;
        plan.job = Some(RunPlan {
            name: self.name.clone(),
            live_group,
            from: self.from,
            to: self.to,
            range_id: short_hash(match &self.redrive {
                Some(redrive) => format!("{} {}", self.name, redrive.instance),
                None => format!("{} {} {}", self.from, self.to, topics.join(" ")),
            }),
            snapshots: self.snapshots.clone(),
            redrive,
            other_queues,
        });
        if let Some(snapshots) = &self.snapshots {
            let path = FieldPath::of("spec.snapshots.topics");
            checks::among(&snapshots.topics, &plan, "job", &path, &mut findings);
        }
        findings.finish()?;
        Ok(plan)
    }

    /// A name holds no dot, so no two runs of a stage share a group.
    fn consumer_group(&self, live: &str) -> String {
        if let Some(redrive) = &self.redrive {
            return (redrive.selection).consumer_group(live, &self.topics, &self.reset_token);
        }
        match self.reset_token.as_str() {
            "" => format!("{live}.job.{}", self.name),
            token => format!("{live}.job.{}.{}", self.name, short_hash(token)),
        }
    }

    fn queues(&self, live: &StagePlan, findings: &mut Findings) -> Vec<QueuePlan> {
        let path = FieldPath::of("spec.topics");
        checks::among(&self.topics, live, "stage", &path, findings);
        let is_read = |queue: &&QueuePlan| match self.topics[..] {
            [] => !queue.bypass || self.redrive.is_some(),
            _ => self.topics.contains(&queue.topic),
        };
        let mut queues: Vec<_> = live.queues.iter().filter(is_read).cloned().collect();
        queues.extend(self.single_topics(live));
        if queues.is_empty() && self.topics.is_empty() {
            findings.error(path, "the stage has only bypass queues; name those to read");
        }
        let mut unshared = usize::from(self.min_share);
        for (left, queue) in (1..=queues.len()).rev().zip(&mut queues) {
            let share = unshared.div_ceil(left);
            unshared -= share;
            queue.priority = self.priority;
            queue.min_share = share as u8;
            queue.bypass = false;
            // A job is asked for old records.
            queue.expire = None;
            queue.batch_size = queue.batch_size.min(live.max_in_flight);
        }
        queues
    }

    /// A queue for each topic that it names, of a pattern that it does not.
    fn single_topics(&self, live: &StagePlan) -> Vec<QueuePlan> {
        let matcher = TopicMatcher::new(live);
        let queue = |topic: &String| {
            let pattern = matcher.pattern_of(topic)?;
            let queue = live.queues.iter().find(|queue| queue.topic == pattern)?;
            (!self.topics.contains(&queue.topic)).then(|| QueuePlan {
                topic: topic.clone(),
                exclude: Vec::new(),
                ..queue.clone()
            })
        };
        let topics = BTreeSet::from_iter(&self.topics);
        topics.into_iter().filter_map(queue).collect()
    }
}

/// The live queues that a run does not read, if their topics could fall to one of its patterns.
fn left_out(live: &StagePlan, read: &[QueuePlan]) -> Vec<QueueSource> {
    if !read.iter().any(QueuePlan::is_pattern) {
        return Vec::new();
    }
    let is_left_out = |queue: &&QueuePlan| read.iter().all(|each| each.topic != queue.topic);
    let others = live.queues.iter().filter(is_left_out);
    others.map(QueuePlan::source).collect()
}

/// The dead-letter topic as a queue, with batches that suit all of these.
fn letters_queue(
    origins: &[QueuePlan],
    live: &StagePlan,
    selection: &Selection,
    findings: &mut Findings,
) -> Option<QueuePlan> {
    let path = FieldPath::of("spec.deadLetters");
    if selection.tenant.is_some() && live.tenants.is_none() {
        findings.error(
            path.field("tenant"),
            "the stage has no tenants; leave the tenant out",
        );
    }
    if live.retry.dead_letter_topic.is_none() {
        findings.error(
            path,
            "the stage has no retry.deadLetterTopic, and so no dead letters",
        );
    }
    let mut queue = QueuePlan {
        topic: live.retry.dead_letter_topic.clone()?,
        exclude: Vec::new(),
        // They have been released, and were due.
        hold: None,
        delay: None,
        // Each letter goes by those of its own queue.
        decode: DecodePlan::default(),
        filter: Vec::new(),
        ..origins.first()?.clone()
    };
    for origin in origins {
        queue.batch_size = queue.batch_size.max(origin.batch_size);
        queue.batch_timeout = queue.batch_timeout.min(origin.batch_timeout);
        queue.batch_max_bytes = queue.batch_max_bytes.min(origin.batch_max_bytes);
        queue
            .group_by
            .take_if(|by| Some(&*by) != origin.group_by.as_ref());
    }
    Some(queue)
}
