//! The calls that apply a seek, and those that see how far all members have come with it.

use std::collections::{BTreeMap, BTreeSet};

use super::target::{Move, Target};
use crate::backlog::Checkpoint;
use crate::member::broker::{Broker, Commit, Commits, StageGroup};
use crate::member::commit_request::CommitRequest;
use crate::member::mark::Mark;
use crate::member::room::Room;
use crate::record::{PartitionId, TopicId};

/// A seek that is due.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::member) struct Due {
    pub(super) serial: u32,
    pub(super) target: Target,
    pub(super) topics: BTreeSet<TopicId>,
}

impl Due {
    /// Whether it is for a partition that last applied this serial.
    pub(in crate::member) fn is_for(&self, id: PartitionId, last_serial: u32) -> bool {
        self.topics.contains(&id.topic) && last_serial < self.serial
    }

    /// Moves those of these partitions that it is for, and puts their new commits in `commits`.
    /// The move and its mark are one commit, so a crash leaves both or neither.
    pub(in crate::member) fn apply<G: StageGroup>(
        &self,
        group: &mut G,
        ids: &BTreeSet<PartitionId>,
        stored: &BTreeSet<PartitionId>,
        commits: &mut Commits,
    ) -> Result<BTreeMap<PartitionId, Move>, G::Error> {
        let ids = BTreeSet::from_iter(
            ids.iter()
                .copied()
                .filter(|&id| self.is_for(id, serial_of(commits, id))),
        );
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut moves = self.target.moves(group, &ids, commits)?;
        let mark = |moved: &Move| Mark {
            serial: self.serial,
            replay: moved.replay.clone(),
        };
        // An epoch that is older than the new offset would look like a truncation.
        let epoch = |id, moved: &Checkpoint| {
            let old = commits.get(&id)?;
            let end = Checkpoint::from_commit(old.offset, Mark::split(&old.metadata).1).end();
            old.epoch.filter(|_| moved.end() <= end)
        };
        let marks = moves.iter().map(|(&id, moved)| (id, mark(moved))).collect();
        let checkpoints = moves
            .iter()
            .map(|(&id, moved)| (id, moved.checkpoint.clone()))
            .collect();
        let request = CommitRequest::new(checkpoints, marks, stored, Room::default(), false);
        let saved = request.with_epochs(epoch).run(group)?;
        moves.retain(|id, _| {
            saved
                .checkpoints()
                .is_some_and(|taken| taken.contains_key(id))
        });
        let commit = |(&id, moved): (&PartitionId, &Move)| {
            let epoch = epoch(id, &moved.checkpoint);
            (
                id,
                Commit {
                    epoch,
                    ..Mark::commit(Some(&mark(moved)), &moved.checkpoint)
                },
            )
        };
        let made = Vec::from_iter(moves.iter().map(commit));
        commits.extend(made);
        Ok(moves)
    }
}

/// Reads how many partitions have applied a seek, on any member.
#[derive(Debug, PartialEq)]
pub struct SeekProgressRequest {
    pub(super) serial: u32,
    pub(super) topics: BTreeSet<TopicId>,
}

/// What that has found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SeekProgress {
    pub(super) partitions: u32,
    pub(super) applied: u32,
}

impl SeekProgressRequest {
    /// Makes the calls, as the stage's consumer group.
    pub fn run<B: Broker>(self, broker: &mut B) -> Result<SeekProgress, B::Error> {
        let mut ids = BTreeSet::new();
        for topic in self.topics {
            ids.extend(broker.partitions(topic)?);
        }
        let commits = broker.read_commits(&ids)?;
        Ok(SeekProgress {
            partitions: ids.len() as u32,
            applied: ids
                .iter()
                .filter(|&&id| serial_of(&commits, id) >= self.serial)
                .count() as u32,
        })
    }
}

fn serial_of(commits: &Commits, id: PartitionId) -> u32 {
    commits
        .get(&id)
        .map_or(0, |commit| Mark::serial_in(&commit.metadata))
}
