//! Commits what is settled. One commit is out at a time, so an older one never overwrites a newer one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::commit_request::{Checkpoints, CommitRequest, Outcome, Saved};
use super::mark::Mark;
use super::room::Room;
use crate::backlog::Checkpoint;
use crate::engine::Engine;
use crate::record::PartitionId;
use crate::time::Time;
use crate::topics::TopicTable;

const INTERVAL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(200);

/// Kafka drops a commit that is older than `offsets.retention.minutes`, which may be 1, as soon as
/// its group has no members.
const REFRESH_INTERVAL: Duration = Duration::from_secs(30);

/// Knows what Kafka has of each partition, and when to tell it more.
#[derive(Debug, Default)]
pub(super) struct Committer {
    /// What each partition would resume from.
    committed: Checkpoints,
    /// The partitions that Kafka has been seen to have a commit for.
    stored: BTreeSet<PartitionId>,
    /// Where logs that went back on their offsets now continue.
    rewinds: BTreeMap<PartitionId, i64>,
    /// The last commits of partitions that have gone, in case Kafka has none when they come back.
    former: Checkpoints,
    /// Of those and the present ones.
    marks: BTreeMap<PartitionId, Mark>,
    room: Room,
    is_committing: bool,
    due: Time,
    refresh_due: Time,
    paused_until: Time,
}

impl Committer {
    /// `is_stored` says whether Kafka has any commit for it. A job's `start` may be another.
    pub(super) fn assign(&mut self, id: PartitionId, start: Option<Checkpoint>, is_stored: bool) {
        self.former.remove(&id);
        if let Some(start) = start {
            self.committed.insert(id, start);
        }
        if is_stored {
            self.stored.insert(id);
        }
    }

    /// Has each of a partition's commits carry this.
    pub(super) fn set_mark(&mut self, id: PartitionId, mark: Option<Mark>) {
        match mark {
            Some(mark) => self.marks.insert(id, mark),
            None => self.marks.remove(&id),
        };
    }

    pub(super) fn marks(&self) -> &BTreeMap<PartitionId, Mark> {
        &self.marks
    }

    /// `last` is what was settled of it.
    pub(super) fn unassign(&mut self, id: PartitionId, last: Option<Checkpoint>) {
        self.former.extend(last.map(|last| (id, last)));
        self.committed.remove(&id);
        self.stored.remove(&id);
    }

    /// Drops all that it knows of topics that are gone.
    pub(super) fn follow_topics(&mut self, topics: &TopicTable) {
        let stays = |id: &PartitionId| !topics.is_gone(id.topic);
        self.committed.retain(|id, _| stays(id));
        self.stored.retain(stays);
        self.former.retain(|id, _| stays(id));
        self.marks.retain(|id, _| stays(id));
    }

    pub(super) fn former(&self) -> &Checkpoints {
        &self.former
    }

    /// The least metadata that the broker has refused.
    pub(super) fn refused_bytes(&self) -> Option<usize> {
        self.room.refused()
    }

    /// Has these partitions committed once more, even if nothing of them settles.
    pub(super) fn repeat(&mut self, ids: &BTreeSet<PartitionId>) {
        self.committed.retain(|id, _| !ids.contains(id));
    }

    /// Commits nothing from `offset` on for this partition.
    pub(super) fn rewind(&mut self, id: PartitionId, offset: i64) {
        let end = self.rewinds.entry(id).or_insert(offset);
        *end = offset.min(*end);
        if let Some(mark) = self.marks.get_mut(&id) {
            mark.replay.end = offset.min(mark.replay.end);
        }
    }

    /// Makes the next commit due without waiting for the interval.
    pub(super) fn hurry(&mut self, now: Time) {
        self.due = now;
    }

    /// Whether Kafka has all that is settled of these partitions, and no commit is out.
    pub(super) fn has_saved(&self, engine: &Engine, ids: &BTreeSet<PartitionId>) -> bool {
        !self.is_committing && ids.iter().all(|&id| self.uncommitted(engine, id).is_none())
    }

    pub(super) fn is_committing(&self) -> bool {
        self.is_committing
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        (!self.is_committing).then_some(self.due.max(self.paused_until))
    }

    pub(super) fn is_due(&self, now: Time) -> bool {
        self.next_deadline().is_some_and(|due| due <= now)
    }

    /// Begins the commit that is due, unless there is nothing to commit.
    /// With `is_signed` each shows that it is Weir's.
    pub(super) fn begin(
        &mut self,
        engine: &Engine,
        is_signed: bool,
        now: Time,
    ) -> Option<CommitRequest> {
        debug_assert!(!self.is_committing, "one commit is out at a time");
        self.due = now + INTERVAL;
        if self.refresh_due <= now {
            if self.refresh_due > Time::ZERO {
                self.committed.retain(|id, _| !self.stored.contains(id));
            }
            self.refresh_due = now + REFRESH_INTERVAL;
        }
        let checkpoints: Checkpoints = engine
            .partitions()
            .filter_map(|id| Some((id, self.uncommitted(engine, id)?)))
            .collect();
        if checkpoints.is_empty() {
            return None;
        }
        self.is_committing = true;
        let mark = |id: &PartitionId| Some((*id, self.marks.get(id)?.clone()));
        let marks = checkpoints.keys().filter_map(mark).collect();
        Some(CommitRequest::new(
            checkpoints,
            marks,
            &self.stored,
            self.room,
            is_signed,
        ))
    }

    /// Returns the partitions whose logs turn out to have been made anew.
    pub(super) fn handle_outcome(&mut self, saved: Option<Saved>, now: Time) -> Vec<PartitionId> {
        debug_assert!(self.is_committing, "an outcome follows a request");
        self.is_committing = false;
        let mut new_logs = Vec::new();
        match saved.map(Saved::into_outcome) {
            Some(Outcome::These {
                checkpoints,
                room,
                had_vanished,
            }) => {
                if had_vanished {
                    // The others' are likely to have gone too.
                    self.committed.clear();
                }
                self.room = room;
                self.stored.extend(checkpoints.keys());
                self.committed.extend(checkpoints);
            }
            Some(Outcome::NoneOfNewLogs(ids)) => {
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
        if engine.topic_table().is_gone(id.topic) {
            return None;
        }
        let settled = engine.checkpoint(id)?;
        let checkpoint = match self.rewinds.get(&id) {
            Some(&offset) => settled.before(offset),
            None => settled,
        };
        (self.committed.get(&id) != Some(&checkpoint)).then_some(checkpoint)
    }
}
