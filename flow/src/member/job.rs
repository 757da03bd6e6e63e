//! What makes a member a job's client: its range, and the progress of all clients.
//!
//! A client may be given any partition at any time, so it is done only when the group's commits
//! say that all are.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::RunPlan;

use super::broker::Broker;
use super::range::{RangeRequest, Ranges};
use super::starts::Start;
use crate::backlog::Checkpoint;
use crate::distance::distance;
use crate::record::PartitionId;
use crate::time::Time;
use crate::topics::TopicTable;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

/// Kafka drops the commits of a group with no members, by default after a week.
const RANGE_RENEWAL_INTERVAL: Duration = Duration::from_mins(10);

#[derive(Debug)]
pub(super) struct Job {
    run: RunPlan,
    topics: Arc<TopicTable>,
    ranges: Option<Ranges>,
    /// Each is `None` while its request is out.
    range_due: Option<Time>,
    progress_due: Option<Time>,
}

impl Job {
    pub(super) fn new(run: &RunPlan, topics: Arc<TopicTable>) -> Self {
        Self {
            run: run.clone(),
            topics,
            ranges: None,
            range_due: Some(Time::ZERO),
            progress_due: Some(Time::ZERO),
        }
    }

    /// A topic that is gone leaves the range. One that joins has no part in it.
    pub(super) fn follow_topics(&mut self, topics: Arc<TopicTable>) {
        self.topics = topics;
        self.drop_gone();
    }

    pub(super) fn ranges(&self) -> Option<&Ranges> {
        self.ranges.as_ref()
    }

    /// Empty for a partition that was added after the range was fixed.
    pub(super) fn range_of(&self, id: PartitionId) -> Range<i64> {
        debug_assert!(self.ranges.is_some(), "an assignment waits for the range");
        let range = self.ranges().and_then(|ranges| ranges.get(&id));
        range.cloned().unwrap_or_default()
    }

    /// Moves a partition that has not reached the range to its start.
    pub(super) fn confine(&self, id: PartitionId, start: Option<Start>) -> Start {
        let first = self.range_of(id).start;
        match start {
            Some(start) if start.checkpoint.offset >= first => start,
            _ => Start {
                checkpoint: Checkpoint::from_commit(first, b""),
                epoch: None,
                mark: None,
                moved: None,
                is_stored: start.is_some_and(|start| start.is_stored),
            },
        }
    }

    pub(super) fn poll_range(&mut self, now: Time) -> Option<RangeRequest> {
        let is_listed = !self.topics.awaits_listing();
        self.range_due.take_if(|due| is_listed && *due <= now)?;
        let known = self.ranges.clone();
        Some(RangeRequest::new(&self.run, &self.topics, known))
    }

    pub(super) fn handle_range(&mut self, ranges: Option<Ranges>, now: Time) {
        debug_assert!(self.range_due.is_none(), "an outcome follows a request");
        match ranges {
            Some(ranges) => {
                self.ranges.get_or_insert(ranges);
                self.drop_gone();
                self.range_due = Some(now + RANGE_RENEWAL_INTERVAL);
            }
            None => self.range_due = Some(now + PAUSE_AFTER_ERROR),
        }
    }

    pub(super) fn poll_progress(&mut self, now: Time) -> Option<ProgressRequest> {
        let ranges = self.ranges.as_ref()?;
        self.progress_due.take_if(|due| *due <= now)?;
        Some(ProgressRequest(ranges.clone()))
    }

    pub(super) fn handle_progress(&mut self, now: Time) {
        debug_assert!(self.progress_due.is_none(), "an outcome follows a request");
        self.progress_due = Some(now + PROGRESS_INTERVAL);
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        let progress_due = self.progress_due.filter(|_| self.ranges.is_some());
        let range_due = self.range_due.filter(|_| !self.topics.awaits_listing());
        range_due.into_iter().chain(progress_due).min()
    }

    fn drop_gone(&mut self) {
        if let Some(ranges) = &mut self.ranges {
            ranges.retain(|id, _| !self.topics.is_gone(id.topic));
        }
    }
}

/// Reads how much of a job's range is committed, by any of its clients.
#[derive(Debug, PartialEq)]
pub struct ProgressRequest(Ranges);

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The offsets in its range.
    pub total: u64,
    /// Those that are committed.
    pub done: u64,
}

impl ProgressRequest {
    /// Makes the call, as the job's consumer group.
    pub fn run<B: Broker>(self, broker: &mut B) -> Result<Progress, B::Error> {
        let commits = broker.read_commits(&self.0.keys().copied().collect())?;
        let mut progress = Progress::default();
        for (id, range) in &self.0 {
            let count = |to: i64| distance(range.start, to);
            let reached = commits.get(id).map_or(range.start, |commit| commit.offset);
            progress.total = progress.total.saturating_add(count(range.end));
            progress.done = progress.done.saturating_add(count(reached.min(range.end)));
        }
        Ok(progress)
    }
}

impl Progress {
    pub(super) fn is_complete(self) -> bool {
        self.done == self.total
    }
}
