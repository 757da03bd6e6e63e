//! Where newly assigned partitions start.

use std::collections::{BTreeMap, BTreeSet};

use weir_policy::internal::{StagePlan, StartFrom};

use super::broker::{Broker, Commit, Commits, Position};
use crate::backlog::Checkpoint;
use crate::record::{PartitionId, TopicId};

/// Where each partition resumes. With no checkpoint it is read from its start.
pub type Starts = BTreeMap<PartitionId, Option<Checkpoint>>;

/// Where a topic starts if the group has never read it.
#[derive(Debug)]
pub(super) struct StartRule {
    is_latest: bool,
    /// Topics that were seen not to exist, so that all of their records are new.
    once_missing: BTreeSet<TopicId>,
}

impl StartRule {
    pub(super) fn new(plan: &StagePlan) -> Self {
        Self {
            is_latest: starts_from_latest(plan),
            once_missing: BTreeSet::new(),
        }
    }

    pub(super) fn reconfigure(&mut self, plan: &StagePlan) {
        self.is_latest = starts_from_latest(plan);
    }

    pub(super) fn note_missing(&mut self, topics: BTreeSet<TopicId>) {
        self.once_missing.extend(topics);
    }

    pub(super) fn is_latest(&self) -> bool {
        self.is_latest
    }

    pub(super) fn request(&self, ids: BTreeSet<PartitionId>) -> StartsRequest {
        let topics = ids.iter().map(|id| id.topic);
        let from_latest = topics
            .filter(|topic| self.is_latest && !self.once_missing.contains(topic))
            .collect();
        StartsRequest { ids, from_latest }
    }
}

fn starts_from_latest(plan: &StagePlan) -> bool {
    let delivery = plan.delivery.as_ref();
    delivery.is_some_and(|delivery| delivery.start_from == StartFrom::Latest)
}

/// Finds where some partitions start.
#[derive(Debug, PartialEq)]
pub struct StartsRequest {
    ids: BTreeSet<PartitionId>,
    /// The topics that start at their end if the group has never read them.
    from_latest: BTreeSet<TopicId>,
}

impl StartsRequest {
    /// Makes the calls, as the stage's consumer group.
    pub fn run<B: Broker>(self, broker: &mut B) -> Result<Starts, B::Error> {
        let mut commits = broker.read_commits(&self.ids)?;
        let uncommitted = self.ids.iter().filter(|id| !commits.contains_key(id));
        let topics: BTreeSet<_> = uncommitted.map(|id| id.topic).collect();
        for &topic in topics.intersection(&self.from_latest) {
            commits.retain(|id, _| id.topic != topic);
            commits.extend(start_at_end_if_unread(broker, topic)?);
        }
        let start = |id| {
            let commit = commits.get(&id)?;
            Some(Checkpoint::from_commit(commit.offset, &commit.metadata))
        };
        Ok(self.ids.iter().map(|&id| (id, start(id))).collect())
    }
}

/// Commits the end of every partition of an unread topic, other members' too. From then on a
/// partition with no commit can only be one that was added, and all of its records are new.
fn start_at_end_if_unread<B: Broker>(broker: &mut B, topic: TopicId) -> Result<Commits, B::Error> {
    let ids = broker.partitions(topic)?;
    let mut commits = broker.read_commits(&ids)?;
    if commits.is_empty() {
        for (id, offset) in broker.offsets(&ids, Position::End)? {
            let metadata = Vec::new();
            commits.insert(id, Commit { offset, metadata });
        }
        broker.commit(&commits)?;
    }
    Ok(commits)
}
