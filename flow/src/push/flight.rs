//! The batches that are at the app, and their deadlines.

use std::collections::{BTreeMap, BTreeSet};

use crate::backlog::{Pending, PendingBatch, by_partition};
use crate::budget::Budget;
use crate::protocol::BatchId;
use crate::record::PartitionId;
use crate::stage::QueueId;
use crate::time::Time;

/// A batch at the app.
#[derive(Debug)]
pub(super) struct Sent {
    pub(super) queue: QueueId,
    pub(super) batch: PendingBatch,
    /// Whether it is a settled record, sent only to see whether the app works.
    pub(super) is_probe: bool,
    pub(super) at: Time,
    pub(super) deadline: Time,
}

/// A batch's records hold slots for exactly as long as it is here.
#[derive(Debug)]
pub(super) struct Flight {
    batches: BTreeMap<BatchId, Sent>,
    deadlines: BTreeSet<(Time, BatchId)>,
    /// For each queue, how many of the batches are its.
    by_queue: Vec<u32>,
    last_id: BatchId,
}

impl Flight {
    pub(super) fn new(queues: usize) -> Self {
        Self {
            batches: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            by_queue: vec![0; queues],
            last_id: 0,
        }
    }

    pub(super) fn get(&self, id: BatchId) -> Option<&Sent> {
        self.batches.get(&id)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(super) fn batches_of(&self, queue: QueueId) -> u32 {
        self.by_queue[queue]
    }

    pub(super) fn first_overdue(&self, now: Time) -> Option<(BatchId, &Sent)> {
        let &(_, id) = self.deadlines.first().filter(|(at, _)| *at <= now)?;
        Some((id, &self.batches[&id]))
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|&(at, _)| at)
    }

    pub(super) fn last_deadline(&self) -> Option<Time> {
        self.deadlines.last().map(|&(at, _)| at)
    }

    pub(super) fn add(&mut self, sent: Sent, budget: &mut Budget) -> (BatchId, &Sent) {
        for (partition, records) in by_partition(sent.batch.records()) {
            budget.enter(partition, records.len() as u32);
        }
        self.last_id += 1;
        self.by_queue[sent.queue] += 1;
        self.deadlines.insert((sent.deadline, self.last_id));
        (
            self.last_id,
            self.batches.entry(self.last_id).or_insert(sent),
        )
    }

    /// Takes a batch out of flight, if it is still there.
    pub(super) fn remove(&mut self, id: BatchId, budget: &mut Budget, now: Time) -> Option<Sent> {
        let sent = self.batches.remove(&id)?;
        self.deadlines.remove(&(sent.deadline, id));
        debug_assert_eq!(self.deadlines.len(), self.batches.len());
        self.by_queue[sent.queue] -= 1;
        for (partition, records) in by_partition(sent.batch.records()) {
            budget.leave(partition, records.len() as u32, now.since(sent.at));
        }
        Some(sent)
    }

    pub(super) fn move_deadline(&mut self, id: BatchId, to: Time) {
        if let Some(sent) = self.batches.get_mut(&id) {
            self.deadlines.remove(&(sent.deadline, id));
            self.deadlines.insert((to, id));
            sent.deadline = to;
        }
    }

    /// Drops these partitions' records from the halves that were to follow.
    pub(super) fn revoke(&mut self, ids: &BTreeSet<PartitionId>) {
        for sent in self.batches.values_mut() {
            (sent.batch).retain_later(|pending: &Pending| !ids.contains(&pending.partition()));
        }
    }
}
