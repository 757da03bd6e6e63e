//! Where newly assigned partitions start.

use std::collections::{BTreeMap, BTreeSet};

use weir_policy::internal::{StagePlan, StartFrom};

use super::broker::{Broker, Commit, Commits, Position, StageGroup, find_gone};
use super::commits::Committer;
use super::mark::Mark;
use super::seek::{Due, Move};
use crate::backlog::Checkpoint;
use crate::fetch::Epoch;
use crate::record::{PartitionId, TopicId};
use crate::stage::QueueId;
use crate::topics::TopicTable;

/// Where each partition resumes. With `None` it is read from its log's start.
pub type Starts = BTreeMap<PartitionId, Option<Start>>;

/// Where one partition resumes.
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    /// What is settled.
    pub checkpoint: Checkpoint,
    /// The leader epoch that was committed with it.
    pub epoch: Option<Epoch>,
    /// Whether Kafka has a commit for the partition.
    pub is_stored: bool,
    /// The last seek that it has applied.
    pub mark: Option<Mark>,
    /// What that has done, if it happened just now.
    pub moved: Option<Move>,
}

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

    pub(super) fn request(
        &self,
        ids: BTreeSet<PartitionId>,
        topics: &TopicTable,
        committer: &Committer,
        seek: Option<Due>,
    ) -> StartsRequest {
        let former = committer.former();
        let may_start_at_end = |topic: &TopicId| {
            let was_read = former.range(topic.partitions()).next().is_some();
            self.is_latest
                && !was_read
                && !self.once_missing.contains(topic)
                && !topics.is_new(*topic)
        };
        let own: BTreeSet<_> = ids
            .iter()
            .map(|id| id.topic)
            .filter(may_start_at_end)
            .collect();
        let mut from_latest: BTreeMap<_, Latest> = BTreeMap::new();
        for topic in own {
            from_latest.entry(topic.index()).or_default();
        }
        for (topic, _) in topics.topics() {
            if let Some(latest) = from_latest.get_mut(&topic.index()) {
                latest.all.insert(topic);
                latest.at_end.extend(Some(topic).filter(may_start_at_end));
            }
        }
        let last = |id: &PartitionId| {
            Some((
                *id,
                (former.get(id)?.clone(), committer.marks().get(id).cloned()),
            ))
        };
        let former = ids.iter().filter_map(last).collect();
        StartsRequest {
            ids,
            from_latest,
            former,
            seek,
        }
    }
}

fn starts_from_latest(plan: &StagePlan) -> bool {
    let delivery = plan.delivery.as_ref();
    delivery.is_some_and(|delivery| delivery.start_from == StartFrom::Latest)
}

/// One queue's topics.
#[derive(Debug, Default, PartialEq)]
struct Latest {
    all: BTreeSet<TopicId>,
    /// Those that may be older than the group.
    at_end: BTreeSet<TopicId>,
}

/// Finds where some partitions start.
#[derive(Debug, PartialEq)]
pub struct StartsRequest {
    ids: BTreeSet<PartitionId>,
    /// The queues that start at their end if the group has never read them.
    from_latest: BTreeMap<QueueId, Latest>,
    /// Where partitions go on if Kafka has dropped their commits.
    former: BTreeMap<PartitionId, (Checkpoint, Option<Mark>)>,
    seek: Option<Due>,
}

impl StartsRequest {
    /// Makes the calls, as the stage's consumer group.
    pub fn run<G: StageGroup>(mut self, group: &mut G) -> Result<Starts, G::Error> {
        let siblings = self.from_latest.values().flat_map(|latest| &latest.all);
        let topics = self.ids.iter().map(|id| id.topic).chain(siblings.copied());
        let gone = find_gone(group, topics)?;
        // The group is about to take those back.
        let is_present = |id: &PartitionId| !gone.contains(&id.topic);
        let ids = BTreeSet::from_iter(self.ids.iter().copied().filter(is_present));
        self.former.retain(|id, _| is_present(id));
        let mut commits = group.read_commits(&ids)?;
        let uncommitted = ids.iter().filter(|id| !commits.contains_key(id));
        let topics: BTreeSet<_> = uncommitted.map(|id| id.topic).collect();
        for topic in topics {
            if let Some(mut latest) = self.from_latest.remove(&topic.index()) {
                latest.all.retain(|topic| !gone.contains(topic));
                commits.retain(|id, _| !latest.all.contains(&id.topic));
                commits.extend(start_at_end_if_unread(group, &latest)?);
            }
            if self.former.range(topic.partitions()).next().is_some()
                && !group.is_same_topic(topic)?
            {
                self.former.retain(|id, _| id.topic != topic);
            }
        }
        let stored = BTreeSet::from_iter(commits.keys().copied());
        for (id, (checkpoint, mark)) in self.former {
            commits
                .entry(id)
                .or_insert(Mark::commit(mark.as_ref(), &checkpoint));
        }
        let mut moves = match self.seek {
            Some(seek) => seek.apply(group, &ids, &stored, &mut commits)?,
            None => BTreeMap::new(),
        };
        let mut start = |id| {
            let (commit, moved) = (commits.get(&id)?, moves.remove(&id));
            let (mark, metadata) = Mark::split(&commit.metadata);
            Some(Start {
                checkpoint: Checkpoint::from_commit(commit.offset, metadata),
                epoch: commit.epoch,
                is_stored: stored.contains(&id) || moved.is_some(),
                mark,
                moved,
            })
        };
        Ok(self.ids.iter().map(|&id| (id, start(id))).collect())
    }
}

/// If Weir has read no topic of a queue, commits the end of each partition that has no commit, other
/// members' too. Its commits are signed, so from then on a partition with none can only be one that
/// was added, alone or with its topic, and all of its records are new.
fn start_at_end_if_unread<B: Broker>(broker: &mut B, queue: &Latest) -> Result<Commits, B::Error> {
    let mut ids = BTreeSet::new();
    for &topic in &queue.all {
        ids.extend(broker.partitions(topic)?);
    }
    let mut commits = broker.read_commits(&ids)?;
    ids.retain(|id| !commits.contains_key(id) && queue.at_end.contains(&id.topic));
    if ids.is_empty() || (commits.values()).any(|commit| Checkpoint::is_signed(&commit.metadata)) {
        return Ok(commits);
    }
    let commit = |(id, offset)| {
        let metadata = Checkpoint::signature(offset).into_bytes();
        (
            id,
            Commit {
                offset,
                metadata,
                epoch: None,
            },
        )
    };
    let ends: Commits = (broker.offsets(&ids, Position::End)?.into_iter().map(commit)).collect();
    broker.commit(&ends)?;
    commits.extend(ends);
    Ok(commits)
}
