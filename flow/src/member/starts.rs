//! Where newly assigned partitions start.

use std::collections::{BTreeMap, BTreeSet};

use weir_policy::{StagePlan, StartFrom};

use super::broker::{Broker, Commit, Commits, Position};
use crate::checkpoint::Checkpoint;
use crate::record::PartitionId;

/// Where each partition resumes. With no checkpoint it is read from its start.
pub type Starts = BTreeMap<PartitionId, Option<Checkpoint>>;

/// Where a topic starts if the group has never read it.
#[derive(Debug)]
pub(super) struct StartRule {
    is_latest: bool,
    /// Queues whose topic was seen not to exist, so that all of its records are new.
    once_missing: BTreeSet<usize>,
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

    pub(super) fn note_missing(&mut self, queues: BTreeSet<usize>) {
        self.once_missing.extend(queues);
    }

    pub(super) fn is_latest(&self) -> bool {
        self.is_latest
    }

    pub(super) fn request(&self, ids: BTreeSet<PartitionId>) -> StartsRequest {
        let queues = ids.iter().map(|id| id.queue);
        let from_latest = queues
            .filter(|queue| self.is_latest && !self.once_missing.contains(queue))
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
    /// The queues that start at their end if the group has never read them.
    from_latest: BTreeSet<usize>,
}

impl StartsRequest {
    /// Makes the calls, as the stage's consumer group.
    pub fn run<B: Broker>(self, broker: &mut B) -> Result<Starts, B::Error> {
        let mut commits = broker.read_commits(&self.ids)?;
        let uncommitted = self.ids.iter().filter(|id| !commits.contains_key(id));
        let queues: BTreeSet<_> = uncommitted.map(|id| id.queue).collect();
        for &queue in queues.intersection(&self.from_latest) {
            commits.retain(|id, _| id.queue != queue);
            commits.extend(start_at_end_if_unread(broker, queue)?);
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
fn start_at_end_if_unread<B: Broker>(broker: &mut B, queue: usize) -> Result<Commits, B::Error> {
    let ids = broker.partitions(queue)?;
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
