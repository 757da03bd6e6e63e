//! A circuit breaker for the app, which tells an app in trouble from bad records.
//!
//! A busy or absent app says so, and opens it at once. A plain failure says nothing by itself,
//! since one bad record fails every batch that it is in. So failures are counted from the last
//! success on: when many batches have failed that no one record could explain, the app is down.
//! While it is open nothing goes, and then one batch at a time, until one succeeds.

use std::collections::BTreeSet;
use std::time::Duration;

use weir_policy::internal::RetryPlan;
use weir_policy::internal::status::Limit;

use crate::budget::Wait;
use crate::protocol::BatchId;
use crate::record::RecordId;
use crate::time::{Time, doubled};

/// This many different records failing with no success between them puts the blame on the app.
const OUTAGE_RECORDS: usize = 20;

/// Probes go one at a time and are cheap, and a short wait notices recovery soon.
const MAX_PROBE_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Trouble {
    limit: Limit,
    reason: String,
    until: Time,
    /// Failed probes in a row; `None` once something has succeeded.
    failed_probes: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Health {
    /// Records in any batch that failed since the last success.
    failed: BTreeSet<RecordId>,
    /// One record for each of those failures, since one bad record can fail a whole batch.
    causes: BTreeSet<RecordId>,
    /// Those of `failed` that have failed more than once.
    repeated: BTreeSet<RecordId>,
    trouble: Option<Trouble>,
    /// The one batch that may be out while the app is in trouble.
    probe: Option<BatchId>,
}

impl Health {
    /// Why nothing may be sent now, and until when if that is known.
    pub(super) fn pause(&self, now: Time) -> Option<Wait> {
        match &self.trouble {
            Some(trouble) if now < trouble.until => {
                Some(Wait::on(trouble.limit, Some(trouble.until)))
            }
            _ if self.probe.is_some() => {
                Some(Wait::on(self.trouble().unwrap_or(Limit::Retry), None))
            }
            _ => None,
        }
    }

    /// The trouble that no success has ended.
    pub(super) fn trouble(&self) -> Option<Limit> {
        let trouble = self
            .trouble
            .as_ref()
            .filter(|t| t.failed_probes.is_some())?;
        Some(trouble.limit)
    }

    /// What the app last did wrong.
    pub(super) fn reason(&self) -> &str {
        self.trouble.as_ref().map_or("", |trouble| &trouble.reason)
    }

    /// Whether so much has failed that a failure says nothing about a record.
    pub(super) fn in_doubt(&self) -> bool {
        self.failed.len() >= OUTAGE_RECORDS || self.is_down()
    }

    /// Whether nothing has succeeded since this record's previous failure, and the app would be in
    /// doubt if the `untried` records, which have yet to be tried, failed too.
    pub(super) fn would_doubt(&self, record: RecordId, untried: u64) -> bool {
        self.repeated.contains(&record)
            && untried >= OUTAGE_RECORDS.saturating_sub(self.failed.len()) as u64
    }

    fn is_down(&self) -> bool {
        self.trouble() == Some(Limit::AppDown)
    }

    /// Whether no single bad record could explain the failures.
    pub(super) fn has_several_causes(&self) -> bool {
        self.causes.len() > 1
    }

    /// Notes a batch going out. In trouble, or if it must go `alone`, it is the only one.
    pub(super) fn sent(&mut self, id: BatchId, alone: bool) {
        self.probe = (alone || self.trouble().is_some()).then_some(id);
    }

    pub(super) fn answered(&mut self, id: BatchId) {
        self.probe.take_if(|probe| *probe == id);
    }

    pub(super) fn succeeded(&mut self) {
        self.failed.clear();
        self.causes.clear();
        self.repeated.clear();
        self.end_trouble();
    }

    /// Notes one failure, which any of these records may have caused.
    pub(super) fn failed(&mut self, records: impl IntoIterator<Item = RecordId>) {
        for (index, record) in records.into_iter().take(OUTAGE_RECORDS).enumerate() {
            if index == 0 && self.causes.len() < OUTAGE_RECORDS {
                self.causes.insert(record);
            }
            if self.failed.contains(&record) {
                self.repeated.insert(record);
            } else if self.failed.len() < OUTAGE_RECORDS {
                self.failed.insert(record);
            }
        }
    }

    /// Concludes from the failures noted whether the app is down.
    pub(super) fn check_for_outage(&mut self, reason: &str, retry: &RetryPlan, now: Time) {
        if self.causes.len() < OUTAGE_RECORDS && !self.is_down() {
            self.end_trouble();
        } else {
            self.back_off(Limit::AppDown, reason, None, retry, now);
        }
    }

    /// Sends nothing for a while, and then one batch at a time until one succeeds.
    pub(super) fn back_off(
        &mut self,
        limit: Limit,
        reason: &str,
        asked: Option<Duration>,
        retry: &RetryPlan,
        now: Time,
    ) {
        let old = self.trouble.take();
        let waiting_until = old.as_ref().map_or(now, |old| old.until);
        // Batches that were out together fail together, and that counts once.
        let failed_probes = match old.and_then(|old| old.failed_probes) {
            None => 0,
            Some(count) if now < waiting_until => count,
            Some(count) => count.saturating_add(1),
        };
        let max_wait = match limit {
            Limit::AppBusy => retry.max_backoff,
            _ => retry.max_backoff.min(MAX_PROBE_WAIT),
        };
        let wait = match asked {
            Some(asked) if !asked.is_zero() => asked,
            _ => doubled(retry.backoff, failed_probes, max_wait),
        };
        self.trouble = Some(Trouble {
            limit,
            reason: reason.to_owned(),
            until: waiting_until.max(now + wait),
            failed_probes: Some(failed_probes),
        });
    }

    /// Notes that the app is there and has room, which says nothing of whether its work succeeds.
    pub(super) fn end_pause(&mut self) {
        if !self.is_down() {
            self.end_trouble();
        }
    }

    /// Notes that the app is there and judges records.
    pub(super) fn end_trouble(&mut self) {
        self.probe = None;
        if let Some(trouble) = &mut self.trouble {
            trouble.failed_probes = None;
            // Another batch's success does not cancel a Retry-After.
            if trouble.limit != Limit::AppBusy {
                self.trouble = None;
            }
        }
    }
}
