//! Checks Weir's promises by what the app sees, never by an engine's counters.

use std::collections::{BTreeMap, BTreeSet};

use weir_policy::internal::{Ordering, StagePlan};

use super::broker::Stage;
use super::{RecordId, ms};
use weir_flow::internal::{Batch, BatchId, LEASE, PartitionId, ReleasedBy, Time};

const RATE_WINDOW_SECONDS: u64 = 5;

pub(super) struct Work {
    pub(super) records: Vec<RecordId>,
    pub(super) deadline: Time,
}

/// One batch's arrival at the app.
pub(super) struct Call {
    pub(super) at: Time,
    pub(super) replica: usize,
    pub(super) records: Vec<RecordId>,
    /// Over all replicas, with this batch.
    pub(super) in_flight: usize,
}

/// The limits of a plan that a replica has, or had.
struct Limits {
    replica: usize,
    cap: usize,
    rate: f64,
    batch: usize,
    dropped_at: Option<Time>,
}

#[derive(Default)]
pub(super) struct Referee {
    pub(super) at_app: BTreeMap<(usize, BatchId), Work>,
    /// Accepted, and waiting for completion events.
    pub(super) downstream: Vec<Work>,
    pub(super) accepted: BTreeSet<RecordId>,
    pub(super) complete: BTreeSet<RecordId>,
    pub(super) calls: Vec<Call>,
    /// The first breach of the cap.
    pub(super) overshoot: Option<String>,
    /// The first breach of the rate.
    pub(super) too_fast: Option<String>,
    limits: Vec<Limits>,
    /// How far each partition's commits have been checked.
    checked: BTreeMap<(usize, PartitionId), i64>,
}

impl Referee {
    /// Notes a replica's new plan, or its end.
    pub(super) fn note_plan(&mut self, replica: usize, plan: Option<&StagePlan>, now: Time) {
        for old in self.limits.iter_mut().filter(|old| old.replica == replica) {
            old.dropped_at.get_or_insert(now);
        }
        self.limits.extend(plan.map(|plan| {
            let rate = plan.rate.as_ref().and_then(|rate| rate.max);
            let batches = plan.queues.iter().map(|queue| queue.batch_size.get());
            Limits {
                replica,
                cap: plan.max_in_flight.get() as usize,
                rate: rate.map_or(f64::INFINITY, |rate| rate.get().into()),
                batch: batches.max().unwrap() as usize,
                dropped_at: None,
            }
        }));
    }

    pub(super) fn handed(&mut self, by: (usize, BatchId), work: Work, stage: &Stage, now: Time) {
        if stage.plan.ordering != Ordering::None {
            self.check_order(&work.records, stage.keys);
        }
        let records = work.records.clone();
        self.at_app.insert(by, work);
        let in_flight = self.in_flight(now);
        self.calls.push(Call {
            at: now,
            replica: by.0,
            records,
            in_flight,
        });
        self.check_cap(in_flight, now);
        self.check_rate(now);
    }

    /// A batch is of one group, no group leaves before its trigger is in the log, and that goes last.
    pub(super) fn check_group(&self, batch: &Batch, records: &[RecordId], stage: &Stage) {
        let queue = &stage.plan.queues[batch.queue];
        let by = (queue.hold.as_ref()).map_or(&queue.group_by, |hold| &hold.group_by);
        for (record, _) in &batch.records {
            let name = by.as_ref().and_then(|by| record.field(by));
            assert_eq!(name.as_ref(), batch.group.as_ref().map(|group| &group.name));
        }
        if batch.group.as_ref().and_then(|it| it.released_by()) != Some(ReleasedBy::Trigger) {
            return;
        }
        for &(index, id, offset) in records {
            let place = offset / stage.keys % 4;
            assert!(offset + (3 - place) * stage.keys < stage.logs[&id].end());
            if stage.is_trigger(offset) {
                let mut rest = (1..4).map(|back| (index, id, offset - back * stage.keys));
                assert!(records.len() == 1 && rest.all(|it| self.complete.contains(&it)));
            }
        }
    }

    /// Ends the app's work on a batch, unless its deadline has done so.
    pub(super) fn take(&mut self, replica: usize, batch: BatchId, now: Time) -> Option<Work> {
        let work = self.at_app.remove(&(replica, batch));
        work.filter(|work| now < work.deadline)
    }

    pub(super) fn completed(&mut self, id: RecordId) {
        self.complete.insert(id);
        for work in &mut self.downstream {
            work.records.retain(|each| *each != id);
        }
    }

    pub(super) fn committed(&mut self, stage: usize, id: PartitionId, offset: i64) {
        let checked = self.checked.entry((stage, id)).or_default();
        for record in (*checked..offset).map(|offset| (stage, id, offset)) {
            assert!(self.complete.contains(&record), "{record:?} was lost");
        }
        *checked = offset.max(*checked);
    }

    pub(super) fn in_flight(&mut self, now: Time) -> usize {
        self.at_app.retain(|_, work| now < work.deadline);
        (self.downstream).retain(|work| now < work.deadline && !work.records.is_empty());
        let all = self.at_app.values().chain(&self.downstream);
        all.map(|work| work.records.len()).sum()
    }

    fn check_order(&self, batch: &[RecordId], keys: i64) {
        for (index, &(stage, id, offset)) in batch.iter().enumerate() {
            let before = (stage, id, offset - keys);
            assert!(
                offset < keys
                    || self.accepted.contains(&before)
                    || batch[..index].contains(&before),
                "offset {offset} overtook {before:?}"
            );
        }
    }

    /// A grant made under an old plan lasts a lease, and until then the larger limit holds.
    fn in_force(&self, seconds_back: u64, now: Time) -> impl Iterator<Item = &Limits> {
        let lasts = LEASE + ms(seconds_back * 1000);
        let holds = move |limits: &&Limits| limits.dropped_at.is_none_or(|at| now < at + lasts);
        self.limits.iter().filter(holds)
    }

    fn check_cap(&mut self, in_flight: usize, now: Time) {
        let cap = self.in_force(0, now).map(|each| each.cap).max().unwrap();
        if in_flight > cap {
            let breach = format!("{in_flight} in flight under a cap of {cap} at {now:?}");
            self.overshoot.get_or_insert(breach);
        }
    }

    fn check_rate(&mut self, now: Time) {
        let limits = || self.in_force(RATE_WINDOW_SECONDS, now);
        let rate = limits().map(|each| each.rate).fold(0.0, f64::max);
        if rate.is_infinite() {
            return;
        }
        let batch = limits().map(|each| each.batch).max().unwrap();
        let recent = |call: &&Call| now.since(call.at).as_secs() < RATE_WINDOW_SECONDS;
        let (mut handed, mut senders) = (0, BTreeSet::new());
        for call in self.calls.iter().rev().take_while(recent) {
            handed += call.records.len();
            senders.insert(call.replica);
        }
        let most = 1.05 * rate * RATE_WINDOW_SECONDS as f64 + (batch * senders.len()) as f64;
        if handed as f64 > most {
            let breach = format!("{handed} records, not {most}, in the window up to {now:?}");
            self.too_fast.get_or_insert(breach);
        }
    }
}
