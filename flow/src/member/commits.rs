//! Commits what is settled. One commit is out at a time, so an older one never overwrites a newer one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::broker::{Broker, Commit};
use crate::backlog::Checkpoint;
use crate::engine::Engine;
use crate::record::PartitionId;
use crate::time::Time;

const INTERVAL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(200);

type Checkpoints = BTreeMap<PartitionId, Checkpoint>;

/// Knows what Kafka has of each partition, and when to tell it more.
#[derive(Debug, Default)]
pub(super) struct Committer {
    /// What each partition would resume from.
    committed: Checkpoints,
    /// The partitions that Kafka has been seen to have a commit for.
    stored: BTreeSet<PartitionId>,
    /// Where logs that went back on their offsets now continue.
    rewinds: BTreeMap<PartitionId, i64>,
    is_committing: bool,
    due: Time,
    paused_until: Time,
}

impl Committer {
    /// `is_stored` says whether Kafka has any commit for it. A job's `start` may be another.
    pub(super) fn assign(&mut self, id: PartitionId, start: Option<Checkpoint>, is_stored: bool) {
        if let Some(start) = start {
            self.committed.insert(id, start);
        }
        if is_stored {
            self.stored.insert(id);
        }
    }

    pub(super) fn unassign(&mut self, id: PartitionId) {
        self.committed.remove(&id);
        self.stored.remove(&id);
    }

    /// Has these partitions committed once more, even if nothing of them settles.
    pub(super) fn repeat(&mut self, ids: &BTreeSet<PartitionId>) {
        self.committed.retain(|id, _| !ids.contains(id));
    }

    /// Commits no more than `offset` for this partition from now on.
    pub(super) fn rewind(&mut self, id: PartitionId, offset: i64) {
        self.rewinds.insert(id, offset);
    }

    /// Makes the next commit due without waiting for the interval.
    pub(super) fn hurry(&mut self, now: Time) {
        self.due = now;
    }

    /// Whether Kafka has all that is settled of these partitions, and no commit is out.
    pub(super) fn has_saved(&self, engine: &Engine, ids: &BTreeSet<PartitionId>) -> bool {
        !self.is_committing && ids.iter().all(|&id| self.uncommitted(engine, id).is_none())
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        (!self.is_committing).then_some(self.due.max(self.paused_until))
    }

    pub(super) fn is_due(&self, now: Time) -> bool {
        self.next_deadline().is_some_and(|due| due <= now)
    }

    /// Begins the commit that is due, unless there is nothing to commit.
    pub(super) fn begin(&mut self, engine: &Engine, now: Time) -> Option<CommitRequest> {
        debug_assert!(!self.is_committing, "one commit is out at a time");
        self.due = now + INTERVAL;
        let checkpoints: Checkpoints = engine
            .partitions()
            .filter_map(|id| Some((id, self.uncommitted(engine, id)?)))
            .collect();
        if checkpoints.is_empty() {
            return None;
        }
        self.is_committing = true;
        let (stored, first) = checkpoints.keys().partition(|id| self.stored.contains(id));
        Some(CommitRequest {
            checkpoints,
            stored,
            first,
        })
    }

    /// Returns the partitions whose logs turn out to have been made anew.
    pub(super) fn handle_outcome(&mut self, saved: Option<Saved>, now: Time) -> Vec<PartitionId> {
        debug_assert!(self.is_committing, "an outcome follows a request");
        self.is_committing = false;
        let mut new_logs = Vec::new();
        match saved {
            Some(Saved::These(checkpoints)) => {
                self.stored.extend(checkpoints.keys());
                self.committed.extend(checkpoints);
            }
            Some(Saved::NoneOfNewLogs(ids)) => {
                for id in ids {
                    self.committed.remove(&id);
                    if self.stored.remove(&id) {
                        new_logs.push(id);
                    }
                }
            }
            None => self.paused_until = now + PAUSE_AFTER_ERROR,
        }
        new_logs
    }

    fn uncommitted(&self, engine: &Engine, id: PartitionId) -> Option<Checkpoint> {
        let settled = engine.checkpoint(id)?;
        let checkpoint = match self.rewinds.get(&id) {
            Some(&offset) => Checkpoint::from_commit(offset.min(settled.offset), b""),
            None => settled,
        };
        (self.committed.get(&id) != Some(&checkpoint)).then_some(checkpoint)
    }
}

/// Commits some checkpoints, unless a partition that had a commit has lost it.
///
/// Kafka deletes a topic's commits with it. That is the only sign of one that was made anew between
/// two fetches, where a consumer reads on from the old offset.
#[derive(Debug, PartialEq)]
pub struct CommitRequest {
    checkpoints: Checkpoints,
    /// Those of its partitions that had a commit.
    stored: BTreeSet<PartitionId>,
    /// The others.
    first: BTreeSet<PartitionId>,
}

/// What a [`CommitRequest`] has done.
#[derive(Debug, PartialEq)]
pub enum Saved {
    /// Kafka has these checkpoints now.
    These(BTreeMap<PartitionId, Checkpoint>),
    /// Nothing was committed, because these partitions are no longer the ones that were read.
    NoneOfNewLogs(BTreeSet<PartitionId>),
}

impl CommitRequest {
    /// Makes the calls, as the stage's consumer group.
    pub fn run<B: Broker>(mut self, broker: &mut B) -> Result<Saved, B::Error> {
        let lost = without_commit(broker, self.stored)?;
        if let Some(id) = lost.first() {
            // This fails for a topic that is only deleted, and has no new log yet.
            broker.partitions(id.topic)?;
            return Ok(Saved::NoneOfNewLogs(lost));
        }
        let commits = self.checkpoints.iter().map(|(&id, checkpoint)| {
            let offset = checkpoint.offset;
            let metadata = checkpoint.metadata().into_bytes();
            (id, Commit { offset, metadata })
        });
        broker.commit(&commits.collect())?;
        let refused = without_commit(broker, self.first)?;
        self.checkpoints.retain(|id, _| !refused.contains(id));
        Ok(Saved::These(self.checkpoints))
    }
}

fn without_commit<B: Broker>(
    broker: &mut B,
    mut ids: BTreeSet<PartitionId>,
) -> Result<BTreeSet<PartitionId>, B::Error> {
    let commits = broker.read_commits(&ids)?;
    ids.retain(|id| !commits.contains_key(id));
    Ok(ids)
}
