//! The calls that make one commit.

use std::collections::{BTreeMap, BTreeSet};

use super::broker::{Broker, Commit, Commits, StageGroup, find_gone};
use super::mark::Mark;
use super::room::Room;
use crate::backlog::{Checkpoint, MAX_METADATA};
use crate::fetch::Epoch;
use crate::record::{PartitionId, TopicId};

pub(super) type Checkpoints = BTreeMap<PartitionId, Checkpoint>;

/// Commits some checkpoints, unless their topic has been made anew.
///
/// Kafka deletes a topic's commits with it. So if a partition has lost its commit, and the topic is
/// not known to be the same, the offsets are taken to be those of a log that is gone. A pattern's topic
/// that is gone is left out, and the rest are committed.
#[derive(Debug, PartialEq)]
pub struct CommitRequest {
    checkpoints: Checkpoints,
    marks: BTreeMap<PartitionId, Mark>,
    epochs: BTreeMap<PartitionId, Epoch>,
    /// Those of its partitions that had a commit.
    stored: BTreeSet<PartitionId>,
    /// The others.
    first: BTreeSet<PartitionId>,
    room: Room,
    is_signed: bool,
}

/// What a [`CommitRequest`] has done.
#[derive(Debug, PartialEq)]
pub struct Saved(Outcome);

#[derive(Debug, PartialEq)]
pub(super) enum Outcome {
    /// Kafka has these now, as far as it had room for them.
    These {
        checkpoints: Checkpoints,
        room: Room,
        /// Whether it had dropped an earlier commit.
        had_vanished: bool,
    },
    /// Nothing was committed, because these partitions are no longer the ones that were read.
    NoneOfNewLogs(BTreeSet<PartitionId>),
}

impl Saved {
    /// What Kafka has taken, if anything.
    pub fn checkpoints(&self) -> Option<&BTreeMap<PartitionId, Checkpoint>> {
        match &self.0 {
            Outcome::These { checkpoints, .. } => Some(checkpoints),
            Outcome::NoneOfNewLogs(_) => None,
        }
    }

    pub(super) fn into_outcome(self) -> Outcome {
        self.0
    }
}

impl CommitRequest {
    pub(super) fn new(
        checkpoints: Checkpoints,
        marks: BTreeMap<PartitionId, Mark>,
        stored: &BTreeSet<PartitionId>,
        room: Room,
        is_signed: bool,
    ) -> Self {
        let (stored, first) = checkpoints.keys().partition(|id| stored.contains(id));
        Self {
            checkpoints,
            marks,
            epochs: BTreeMap::new(),
            stored,
            first,
            room,
            is_signed,
        }
    }

    /// Has each checkpoint committed with its leader epoch, so that the next owner can tell whether
    /// the log was truncated meanwhile.
    #[must_use]
    pub fn with_epochs(
        mut self,
        epoch_of: impl Fn(PartitionId, &Checkpoint) -> Option<Epoch>,
    ) -> Self {
        let each = |(&id, checkpoint)| Some((id, epoch_of(id, checkpoint)?));
        self.epochs = self.checkpoints.iter().filter_map(each).collect();
        self
    }

    /// Makes the calls, as the stage's consumer group.
    pub fn run<G: StageGroup>(mut self, group: &mut G) -> Result<Saved, G::Error> {
        let mut lost = without_commit(group, &self.stored)?;
        let unproven = lost.iter().chain(&self.first).map(|id| id.topic);
        let gone = find_gone(group, unproven)?;
        lost.retain(|id| !gone.contains(&id.topic));
        self.leave_out(&gone);
        let had_vanished = !lost.is_empty();
        for topic in BTreeSet::from_iter(lost.iter().map(|id| id.topic)) {
            if group.is_same_topic(topic)? {
                lost.retain(|id| id.topic != topic);
            }
        }
        if !lost.is_empty() {
            return Ok(Saved(Outcome::NoneOfNewLogs(lost)));
        }
        while let Err(error) = self.commit_what_fits(group) {
            // Kafka drops a deleted topic's commits a moment after it begins to refuse new ones.
            match find_gone(group, self.checkpoints.keys().map(|id| id.topic)) {
                Ok(gone) if !gone.is_empty() => self.leave_out(&gone),
                _ => return Err(error),
            }
        }
        let refused = without_commit(group, &self.first)?;
        self.checkpoints.retain(|id, _| !refused.contains(id));
        Ok(Saved(Outcome::These {
            checkpoints: self.checkpoints,
            room: self.room,
            had_vanished,
        }))
    }

    fn leave_out(&mut self, topics: &BTreeSet<TopicId>) {
        self.checkpoints.retain(|id, _| !topics.contains(&id.topic));
        self.first.retain(|id| !topics.contains(&id.topic));
    }

    /// Each refusal halves what is left to try, so it ends after a dozen at most.
    fn commit_what_fits<G: StageGroup>(&mut self, group: &mut G) -> Result<(), G::Error> {
        if self.checkpoints.is_empty() {
            return Ok(());
        }
        let least = self.marks.values().map(|mark| mark.prefix().len()).max();
        loop {
            let ids = self.checkpoints.keys();
            let commits: Commits = ids.map(|&id| (id, self.commit_of(id))).collect();
            let sizes = commits.values().map(|commit| commit.metadata.len());
            let largest = sizes.max().unwrap_or(0);
            match group.commit(&commits) {
                Err(error) if largest > least.unwrap_or(0) && G::is_metadata_too_large(&error) => {
                    self.room.note_refused(largest);
                }
                outcome => return outcome.map(|()| self.room.note_taken(largest)),
            }
        }
    }

    fn commit_of(&self, id: PartitionId) -> Commit {
        // A seek's mark is never what is cut.
        let prefix = self.marks.get(&id).map(Mark::prefix).unwrap_or_default();
        let room = self
            .room
            .bytes()
            .min(MAX_METADATA)
            .saturating_sub(prefix.len());
        let checkpoint = self.checkpoints[&id].within(room);
        let mut metadata = prefix + &checkpoint.metadata();
        if metadata.is_empty() && self.is_signed {
            let signature = Some(Checkpoint::signature(checkpoint.offset));
            metadata = signature
                .filter(|text| text.len() <= room)
                .unwrap_or_default();
        }
        Commit {
            offset: checkpoint.offset,
            metadata: metadata.into_bytes(),
            epoch: self.epochs.get(&id).copied(),
        }
    }
}

fn without_commit<B: Broker>(
    broker: &mut B,
    ids: &BTreeSet<PartitionId>,
) -> Result<BTreeSet<PartitionId>, B::Error> {
    let commits = broker.read_commits(ids)?;
    Ok(ids
        .iter()
        .filter(|id| !commits.contains_key(id))
        .copied()
        .collect())
}
