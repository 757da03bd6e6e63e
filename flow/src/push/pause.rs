//! How long a whole replica waits for an app that is in trouble.

use std::time::Duration;

use weir_policy::internal::RetryPlan;

use crate::time::{Time, doubled};

const FIRST_PAUSE: Duration = Duration::from_millis(200);

/// One batch at a time is cheap, and a short wait notices recovery soon.
pub(super) const MAX_PAUSE: Duration = Duration::from_secs(1);
pub(super) const MAX_BUSY_PAUSE: Duration = Duration::from_secs(30);

/// The wait for records that may not be to blame. A long `retry.backoff` is for those that are.
pub(super) fn short_pause(retry: &RetryPlan) -> Duration {
    retry.backoff.min(FIRST_PAUSE)
}

#[derive(Debug, Default)]
pub(super) struct Pause {
    reason: String,
    until: Time,
    /// How often it has doubled; `None` once the trouble is over.
    doublings: Option<u32>,
}

impl Pause {
    pub(super) fn reason(&self) -> &str {
        &self.reason
    }

    /// Its end, while it lasts.
    pub(super) fn until(&self, now: Time) -> Option<Time> {
        Some(self.until).filter(|&until| now < until)
    }

    /// Pauses for as long as the app has `asked`, or else for twice as long as the last time.
    pub(super) fn begin(
        &mut self,
        reason: &str,
        asked: Option<Duration>,
        longest: Duration,
        retry: &RetryPlan,
        now: Time,
    ) {
        let doublings = match self.doublings {
            None => 0,
            // Batches that were out together fail together, and that counts once.
            Some(count) if now < self.until => count,
            Some(count) => count.saturating_add(1),
        };
        let own = doubled(
            short_pause(retry),
            doublings,
            longest.min(retry.max_backoff),
        );
        let length = asked.filter(|asked| !asked.is_zero()).unwrap_or(own);
        self.until = self.until.max(now + length);
        self.doublings = Some(doublings);
        reason.clone_into(&mut self.reason);
    }

    /// Lets it run out, and has the next one be short again.
    pub(super) fn end_after_this(&mut self) {
        self.doublings = None;
    }

    pub(super) fn end(&mut self) {
        *self = Self::default();
    }
}
