//! Which of a stage's records are still to be settled.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use weir_flow::internal::{PartitionId, Time};

use crate::app::RecordSet;
use crate::events::wall_clock;
use crate::id::RecordId;
use crate::stage::Stage;

#[derive(Default)]
pub(super) struct Waiting {
    partitions: BTreeMap<PartitionId, Partition>,
    settled: RecordSet,
}

#[derive(Default)]
struct Partition {
    /// All below it are settled.
    committed: i64,
    /// None below it is of a tenant whose records are dropped.
    sorted: i64,
}

impl Waiting {
    /// Returns whether that is news.
    pub(super) fn settle(&mut self, record: RecordId) -> bool {
        self.settled.insert(record)
    }

    /// Settles what a policy has dropped, of which the app hears nothing. Returns how many records.
    pub(super) fn settle_dropped(&mut self, stage: &Stage) -> u64 {
        let before = self.settled.len();
        for id in stage.topics().partitions() {
            let partition = self.partitions.entry(id).or_default();
            let committed = stage.consumer_group().committed(id).unwrap_or(0);
            let passed = std::mem::replace(&mut partition.committed, committed)..committed;
            // Another tenant may keep the commit from passing those.
            let end = stage.topics().end(id);
            let new = std::mem::replace(&mut partition.sorted, end)..end;
            let dropped =
                records_of(stage, id, new).filter(|&record| stage.drops_tenant_of(record));
            for record in records_of(stage, id, passed).chain(dropped) {
                self.settled.insert(record);
            }
        }
        (self.settled.len() - before) as u64
    }

    /// How many of those that are due.
    pub(super) fn count(&self, stage: &Stage, now: Time) -> u64 {
        let due = self
            .partitions
            .keys()
            .map(|&id| due_end(stage, id, now) as u64);
        due.sum::<u64>().saturating_sub(self.settled.len() as u64)
    }

    pub(super) fn records(&self, stage: &Stage, now: Time) -> impl Iterator<Item = RecordId> {
        self.partitions.iter().flat_map(move |(&id, partition)| {
            let offsets = partition.committed..due_end(stage, id, now);
            records_of(stage, id, offsets).filter(|&record| !self.settled.contains(record))
        })
    }
}

fn records_of(
    stage: &Stage,
    partition: PartitionId,
    offsets: Range<i64>,
) -> impl Iterator<Item = RecordId> {
    offsets.map(move |offset| RecordId {
        stage: stage.id(),
        partition,
        offset,
    })
}

/// A queue's `delay`.
pub(super) fn delay_of(stage: &Stage, id: PartitionId) -> Duration {
    stage.plan().queues[id.topic.index()]
        .delay
        .unwrap_or_default()
}

fn due_end(stage: &Stage, id: PartitionId, now: Time) -> i64 {
    let (topics, delay) = (stage.topics(), delay_of(stage, id).as_millis() as i64);
    let first_early = (delay > 0).then(|| topics.offset_at(id, wall_clock(now) - delay + 1));
    first_early.flatten().unwrap_or_else(|| topics.end(id))
}
