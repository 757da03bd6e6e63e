//! Checks Weir's promises by what the app and Kafka see, and keeps the history of the run.

mod age;
mod delivery;
mod groups;
mod limits;
mod order;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::mem::discriminant;

use weir_flow::internal::{Group, PartitionId, Time};

pub use self::delivery::Delivery;
use self::limits::LimitCheck;
use crate::app::{App, Outcomes, Work};
use crate::fact::Fact;
use crate::id::{RecordId, StageId};
use crate::stage::Stage;
use crate::violation::{Violation, ViolationKind};

#[derive(Default)]
pub(crate) struct Checks {
    limits: LimitCheck,
    deliveries: Vec<Delivery>,
    /// The offset below which each partition's records are known to be settled.
    verified: BTreeMap<(StageId, PartitionId), i64>,
    /// The first of each kind, oldest first.
    violations: Vec<Violation>,
}

impl Checks {
    pub(crate) fn deliveries(&self) -> &[Delivery] {
        &self.deliveries
    }

    pub(crate) fn violations(&self) -> &[Violation] {
        &self.violations
    }

    pub(crate) fn report(&mut self, kind: ViolationKind, at: Time) {
        let is_same_kind = |known: &Violation| discriminant(&known.kind) == discriminant(&kind);
        if !self.violations.iter().any(is_same_kind) {
            self.violations.push(Violation { at, kind });
        }
    }

    pub(crate) fn observe(&mut self, fact: Fact<'_>, app: &App, now: Time) {
        match fact {
            Fact::PlanInForce(replica, stage) => {
                let record_batch = stage.topics().record_batch_size();
                self.limits
                    .note_plan(replica, stage.plan(), record_batch, now);
            }
            Fact::Assigned(replica, id) => self.limits.note_assigned(replica, id, now),
            Fact::Ended(replica) => self.limits.note_end(replica, now),
            Fact::LedgerDeleted => self.limits.note_ledger_deleted(now),
            Fact::Delivering(work, group, stage) => self.check_batch(work, group, stage, app, now),
            Fact::Fetching(work) => self.check_limits(work, app, now),
            Fact::Committed(next, stage) => self.check_commit(next, stage, app.outcomes(), now),
            Fact::Accepted(_) | Fact::DeadLettered(_) | Fact::InFlightChanged(_) => {}
        }
    }

    /// Checks a batch that is about to reach the app over HTTP.
    fn check_batch(
        &mut self,
        work: &Work,
        group: Option<&Group>,
        stage: &Stage,
        app: &App,
        now: Time,
    ) {
        if work.deadline <= now {
            self.report(ViolationKind::Overdue, now);
        }
        if let Some(&record) = work.records.iter().find(|&&each| stage.is_rejected(each)) {
            self.report(ViolationKind::Rejected(record), now);
        }
        let results = [
            order::check_sequence(work, stage, app.outcomes(), now),
            order::check_exclusive(work, stage, app.in_flight(), now),
            age::check(&work.records, stage, now),
            groups::check(&work.records, group, stage, app.outcomes()),
        ];
        self.report_all(results, now);
        self.check_limits(work, app, now);
    }

    /// Checks what is about to reach the app, by either delivery.
    fn check_limits(&mut self, work: &Work, app: &App, now: Time) {
        let mut delivery = Delivery {
            at: now,
            replica: work.replica,
            records: work.records.clone(),
            attempts: work.attempts.clone(),
            is_bypass: work.is_bypass,
            in_flight: app.records_in_flight(now),
        };
        if !work.is_bypass {
            delivery.in_flight += work.records.len();
            let results = [
                self.limits.check_cap(&delivery, app.in_flight()),
                self.limits.check_rate(&delivery, &self.deliveries),
                self.limits
                    .check_partition_rates(&delivery, &self.deliveries),
            ];
            self.report_all(results, now);
        }
        self.deliveries.push(delivery);
    }

    /// Checks a commit, after which `next` is the first record that a new owner reads.
    fn check_commit(&mut self, next: RecordId, stage: &Stage, outcomes: &Outcomes, now: Time) {
        let verified = self
            .verified
            .entry((next.stage, next.partition))
            .or_default();
        let mut passed = (*verified..next.offset).map(|offset| next.at(offset));
        *verified = next.offset.max(*verified);
        if let Some(lost) =
            passed.find(|&record| !outcomes.is_settled(record) && !stage.may_drop(record, now))
        {
            self.report(ViolationKind::Lost(lost), now);
        }
    }

    fn report_all(
        &mut self,
        results: impl IntoIterator<Item = Result<(), ViolationKind>>,
        now: Time,
    ) {
        for kind in results.into_iter().filter_map(Result::err) {
            self.report(kind, now);
        }
    }
}
