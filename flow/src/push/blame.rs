//! Whether a failure is the record's or the app's.
//!
//! A record is dead-lettered after so many attempts, so an outage must not use them up. A failure is
//! therefore charged only if the app is known to work: the circuit breaker ([`Health`]) has no doubt,
//! and before a record's last attempt counts, something else has succeeded since its previous one.
//! Where nothing else is left to succeed, a [`Probe`] repeats the last success. And where nothing has
//! ever worked and there is nothing else to try, waiting could never end, so the record is charged.

use std::collections::BTreeSet;

use weir_policy::internal::RetryPlan;
use weir_policy::internal::status::Limit;

use super::health::Health;
use super::probe::Probe;
use crate::backlog::{Backlog, Pending};
use crate::budget::InFlight;
use crate::protocol::{Answer, BatchId, Verdict};
use crate::record::PartitionId;
use crate::time::Time;

/// What could still show whether the app works.
#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence {
    is_to_be_had: bool,
    /// At most so many records have yet to be tried.
    untried: u64,
}

#[derive(Debug, Default)]
pub(super) struct Blame {
    health: Health,
    probe: Probe,
}

impl Blame {
    pub(super) fn health(&self) -> &Health {
        &self.health
    }

    pub(super) fn revoke(&mut self, ids: &BTreeSet<PartitionId>) {
        self.probe.revoke(ids);
    }

    /// The record to probe with, if nothing else can decide an open case.
    pub(super) fn due_probe(&self, backlog: &Backlog, in_flight: &InFlight) -> Option<Pending> {
        let record = self.probe.needed()?;
        (in_flight.is_empty() && !backlog.has_untested()).then(|| record.clone())
    }

    pub(super) fn note_sent(&mut self, id: BatchId, is_probe: bool) {
        if is_probe {
            self.probe.set_needed(false);
        }
        self.health.sent(id, is_probe);
    }

    /// Notes that the app has taken a batch and will answer later.
    pub(super) fn note_deferral(&mut self) {
        self.health.end_pause();
    }

    /// Takes in what any answer says of the app itself.
    pub(super) fn note_answer(
        &mut self,
        id: BatchId,
        answer: &Answer,
        retry: &RetryPlan,
        now: Time,
    ) {
        self.health.answered(id);
        match answer {
            Answer::Busy(reason, wait) => {
                self.health
                    .back_off(Limit::AppBusy, reason, *wait, retry, now)
            }
            Answer::Absent(reason) => {
                self.health
                    .back_off(Limit::AppAbsent, reason, None, retry, now)
            }
            _ => {}
        }
    }

    pub(super) fn note_probe_answer(&mut self, answer: &Answer, retry: &RetryPlan, now: Time) {
        let reason = match answer {
            // An app may well refuse a repeat, and that shows it working too.
            Answer::Done | Answer::Rejected(_) => return self.health.succeeded(),
            Answer::Verdicts(verdicts) => match verdicts.first() {
                Some(Verdict::Done | Verdict::DeadLetter(_)) => return self.health.succeeded(),
                Some(Verdict::Retry(reason, _)) => reason,
                None => return,
            },
            Answer::Failed(reason) | Answer::CutOff(reason) => reason,
            Answer::TooLarge(_) | Answer::Busy(..) | Answer::Absent(_) => return,
        };
        self.health
            .back_off(Limit::AppDown, reason, None, retry, now);
    }

    /// Notes an answer in which some record succeeded.
    pub(super) fn note_success(&mut self) {
        self.health.succeeded();
    }

    /// Notes an answer that only named dead letters, which shows that the app judges records.
    pub(super) fn note_rejections(&mut self) {
        self.health.end_trouble();
    }

    /// Notes failures with no success among them. Any record of each may have caused it.
    pub(super) fn note_failures<'a>(
        &mut self,
        failures: impl IntoIterator<Item = &'a [Pending]>,
        reason: &str,
        retry: &RetryPlan,
        now: Time,
    ) {
        for records in failures {
            self.health.failed(records.iter().map(Pending::id));
        }
        self.health.check_for_outage(reason, retry, now);
    }

    /// Notes a settled success, with its record if that may be sent again.
    pub(super) fn note_done(&mut self, record: Option<Pending>) {
        self.probe.note_success(record);
    }

    /// Notes records that the app has accepted, and that did not settle as done.
    pub(super) fn note_accepted(&mut self, records: &[Pending]) {
        self.probe.supersede(records);
    }

    pub(super) fn evidence(&self, backlog: &Backlog, in_flight: &InFlight) -> Evidence {
        let untried = backlog.partitions().map(|(_, partition)| {
            // Lag is up to an interval old, so it is a bound only once all has been read.
            if partition.log().waits_for_kafka() {
                partition.lag().records
            } else {
                u64::MAX
            }
        });
        Evidence {
            is_to_be_had: self.health.has_several_causes()
                || self.probe.has_record()
                || !in_flight.is_empty()
                || backlog.has_untested(),
            untried: untried.fold(0, u64::saturating_add),
        }
    }

    /// Whether a record that failed on its own is charged an attempt. If not, a probe may follow.
    pub(super) fn charges(
        &mut self,
        record: &Pending,
        is_last_attempt: bool,
        evidence: Evidence,
    ) -> bool {
        // With few lanes an outage never fails enough different records to show as one.
        let is_unproven = is_last_attempt && self.health.would_doubt(record.id(), evidence.untried);
        let is_excused = evidence.is_to_be_had && (self.health.in_doubt() || is_unproven);
        if is_excused {
            self.probe.set_needed(true);
        }
        !is_excused
    }
}
