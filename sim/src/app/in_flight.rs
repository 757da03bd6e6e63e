//! The records that the app, or the services downstream, are working on.

use std::collections::BTreeMap;

use weir_flow::internal::{BatchId, Time};

use crate::id::{RecordId, ReplicaId, StageId};

/// One batch's records.
pub(crate) struct Work {
    pub(crate) replica: ReplicaId,
    pub(crate) records: Vec<RecordId>,
    /// The attempt that each record is at, unless it comes through the proxy.
    pub(crate) attempts: Vec<u32>,
    /// When it reached the app.
    pub(crate) began: Time,
    /// From then on it no longer counts as in flight.
    pub(crate) deadline: Time,
    pub(crate) is_bypass: bool,
    /// Whether its replica has lost the partitions without a handover. No order is promised then.
    pub(crate) is_orphaned: bool,
}

#[derive(Default)]
pub(crate) struct InFlight {
    at_app: BTreeMap<(ReplicaId, BatchId), Work>,
    /// Accepted, and waiting for completion events.
    downstream: Vec<Work>,
    /// How often each record has gone there since its last event, which ends the search for it.
    copies: BTreeMap<RecordId, usize>,
}

impl InFlight {
    pub(crate) fn iter(&self, now: Time) -> impl Iterator<Item = &Work> {
        let all = self.at_app.values().chain(&self.downstream);
        all.filter(move |work| now < work.deadline)
    }

    pub(crate) fn begin(&mut self, batch: BatchId, mut work: Work, now: Time) {
        work.began = now;
        self.at_app.retain(|_, work| now < work.deadline);
        self.downstream
            .retain(|work| now < work.deadline && !work.records.is_empty());
        self.at_app.insert((work.replica, batch), work);
    }

    /// Ends the app's work on a batch, unless its deadline has done so.
    pub(super) fn end(&mut self, replica: ReplicaId, batch: BatchId, now: Time) -> Option<Work> {
        let work = self.at_app.remove(&(replica, batch));
        work.filter(|work| now < work.deadline)
    }

    pub(super) fn batches_of(&self, replica: ReplicaId) -> impl Iterator<Item = BatchId> {
        let own = self
            .at_app
            .keys()
            .filter(move |(sender, _)| *sender == replica);
        own.map(|&(_, batch)| batch)
    }

    pub(super) fn extend(&mut self, replica: ReplicaId, batch: BatchId, deadline: Time) {
        if let Some(work) = self.at_app.get_mut(&(replica, batch)) {
            work.deadline = deadline;
        }
    }

    pub(super) fn pass_downstream(&mut self, work: Work) {
        for &record in &work.records {
            *self.copies.entry(record).or_default() += 1;
        }
        self.downstream.push(work);
    }

    pub(super) fn complete(&mut self, record: RecordId) {
        let copies = self.copies.remove(&record).unwrap_or(0);
        let found = self.downstream.iter_mut().filter_map(|work| {
            let index = work.records.iter().position(|&each| each == record)?;
            Some((work, index))
        });
        for (work, index) in found.take(copies) {
            work.records.remove(index);
        }
    }

    /// The records of a stage that the app has not answered for.
    pub(crate) fn unanswered(&self, stage: StageId, now: Time) -> usize {
        let own = self
            .at_app
            .values()
            .filter(|work| work.replica.stage() == stage && now < work.deadline);
        own.map(|work| work.records.len()).sum()
    }

    /// Those that count against its cap.
    pub(crate) fn counted(&self, stage: StageId, now: Time) -> usize {
        let own = self
            .iter(now)
            .filter(|work| work.replica.stage() == stage && !work.is_bypass);
        own.map(|work| work.records.len()).sum()
    }

    pub(crate) fn orphan(&mut self, replica: ReplicaId) {
        for work in self.at_app.values_mut().chain(&mut self.downstream) {
            work.is_orphaned |= work.replica == replica;
        }
    }
}
