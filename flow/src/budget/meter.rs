//! Measures real deliveries for the adaptive rate.

use std::time::Duration;

use super::estimator::Sample;
use crate::time::Time;

/// What has happened since the last sample.
#[derive(Debug, Default)]
pub(super) struct Meter {
    done: u64,
    /// Each record's time in flight, summed. Over the cap, that is the time that the same work
    /// would take with every slot in use. Wall time would only ever show the current rate.
    record_seconds: f64,
    batches: u32,
    /// Only ready batches' waits for the app count. The backlog's would hold the rate at `min`.
    waited: Duration,
    waiting_since: Option<Time>,
}

impl Meter {
    /// Notes whether a ready batch is waiting for the app to make room.
    pub(super) fn note_waiting(&mut self, waiting: bool, now: Time) {
        if waiting {
            self.waiting_since.get_or_insert(now);
        } else if let Some(since) = self.waiting_since.take() {
            self.waited += now.since(since);
        }
    }

    pub(super) fn note_sent(&mut self, now: Time) {
        self.note_waiting(false, now);
        self.batches = self.batches.saturating_add(1);
    }

    pub(super) fn note_flight(&mut self, records: u32, took: Duration) {
        self.record_seconds += f64::from(records) * took.as_secs_f64();
    }

    pub(super) fn note_done(&mut self, records: u64) {
        self.done += records;
    }

    /// Ends the sample, unless no record has been done in it yet.
    pub(super) fn take_sample(&mut self, cap: u32, now: Time) -> Option<Sample> {
        if self.done == 0 {
            return None;
        }
        let processing = Duration::from_secs_f64(self.record_seconds / f64::from(cap));
        let sample = Sample {
            at: now,
            records: self.done,
            processing: processing.max(Duration::from_nanos(1)),
            queueing: self.waited / self.batches.max(1),
        };
        *self = Self {
            waiting_since: self.waiting_since,
            ..Self::default()
        };
        Some(sample)
    }
}
