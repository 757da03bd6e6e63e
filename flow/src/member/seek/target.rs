//! Where a seek takes each partition.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::backlog::Checkpoint;
use crate::distance::distance;
use crate::member::broker::{Broker, Commit, Commits, Position};
use crate::member::mark::Mark;
use crate::record::PartitionId;

/// A seek that is to happen now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The start of each log, or a time.
    pub position: Position,
    /// Whether unsettled records before that are given up.
    pub discard: bool,
}

/// What a seek does to one partition. The counts are of offsets, and where a commit names tenants,
/// groups or keys they are the most that it may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    /// The offset from which all is delivered.
    pub target: i64,
    /// Settled from there on.
    pub replayed: u64,
    /// Unsettled before it, and never delivered.
    pub given_up: u64,
    /// Unsettled before it, and still delivered.
    pub kept: u64,
    /// The serial of the seek before, or 0.
    pub last_serial: u32,
    pub(in crate::member) checkpoint: Checkpoint,
    /// With what is left of an earlier seek's.
    pub(in crate::member) replay: Range<i64>,
}

impl Target {
    /// Works it out for partitions with these commits, and changes nothing.
    pub fn moves<B: Broker>(
        self,
        broker: &mut B,
        ids: &BTreeSet<PartitionId>,
        commits: &Commits,
    ) -> Result<BTreeMap<PartitionId, Move>, B::Error> {
        // First, or a record that arrived between the two calls would lie before the target.
        let ends = broker.offsets(ids, Position::End)?;
        let starts = broker.offsets(ids, Position::Start)?;
        let found = broker.offsets(ids, self.position)?;
        let each = |(&id, &end): (&PartitionId, &i64)| {
            let log_start = *starts.get(&id)?;
            let target = found.get(&id).copied().unwrap_or(end);
            Some((id, self.of(commits.get(&id), log_start..end, target)))
        };
        Ok(ends.iter().filter_map(each).collect())
    }

    fn of(self, commit: Option<&Commit>, log: Range<i64>, target: i64) -> Move {
        let log_start = log.start;
        let (mark, metadata) = Mark::split(commit.map_or(&[], |commit| &commit.metadata));
        let old =
            Checkpoint::from_commit(commit.map_or(log_start, |commit| commit.offset), metadata);
        let (settled, _) = old.settled_within(log_start..target);
        let unsettled = distance(log_start, target) - settled;
        let given_up = if self.discard { unsettled } else { 0 };
        let checkpoint = if self.discard {
            Checkpoint::from_commit(target, b"")
        } else {
            old.before(target)
        };
        let earlier = mark
            .as_ref()
            .map(|mark| mark.replay.start.max(checkpoint.offset)..mark.replay.end);
        // Not only what the commit lists, since that may be less than is settled.
        let replays = earlier
            .into_iter()
            .chain(Some(target..log.end.max(old.end())));
        let replay = (replays.filter(|replay| !replay.is_empty()))
            .reduce(|one, other| one.start.min(other.start)..one.end.max(other.end));
        Move {
            target,
            replayed: old.settled_within(target..i64::MAX).1,
            given_up,
            kept: unsettled - given_up,
            last_serial: mark.map_or(0, |mark| mark.serial),
            checkpoint,
            replay: replay.unwrap_or_default(),
        }
    }
}
