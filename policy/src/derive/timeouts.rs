//! The arithmetic that turns one message timeout into batch timeouts.
//!
//! The scheme is Apache Metron's (METRON-516). An app that checks its queues on a tick can hold a
//! record for a batch timeout plus a tick, and the tick is at most a batch timeout. So batch
//! timeouts along a path may use only half of the message timeout.

use std::time::Duration;

use crate::problem::{FieldPath, Findings};
use crate::rules::limits::MAX_DURATION;
use crate::stable::duration::GoDuration;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub(crate) message_timeout: Duration,
    pub(crate) margin: Duration,
}

impl Budget {
    /// The longest batch timeout at this depth. It is zero when less than a millisecond is left.
    pub(crate) fn ceiling(self, depth: u32) -> Duration {
        let share = (self.message_timeout / 2).saturating_sub(self.margin) / depth;
        match share.as_secs() {
            0 => Duration::from_millis(share.subsec_millis().into()),
            seconds => Duration::from_secs(seconds),
        }
    }

    /// Refuses a budget that leaves no time for the deepest stage.
    pub(crate) fn check(self, depth: u32, findings: &mut Findings) {
        if self.ceiling(depth).is_zero() {
            let message = format!(
                "half of {} less a timeoutMargin of {} leaves no time for batches at depth \
                 {depth}; lower timeoutMargin, or {}",
                GoDuration(self.message_timeout),
                GoDuration(self.margin),
                self.advice_for(Duration::from_millis(1), depth),
            );
            findings.error(FieldPath::of("spec.messageTimeout"), message);
        }
    }

    /// The batch timeout of a queue that asked for `requested`.
    pub(crate) fn batch_timeout(
        self,
        requested: Option<GoDuration>,
        depth: u32,
        path: FieldPath,
        findings: &mut Findings,
    ) -> Duration {
        let ceiling = self.ceiling(depth);
        let Some(requested) = requested.filter(|requested| !requested.0.is_zero()) else {
            return ceiling;
        };
        if requested.0 > ceiling {
            let message = format!(
                "{requested} does not fit in messageTimeout, so {} is used; to allow it, {}",
                GoDuration(ceiling),
                self.advice_for(requested.0, depth),
            );
            findings.warn(path, message);
        }
        requested.0.min(ceiling)
    }

    /// The least message timeout whose ceiling at this depth is at least `batch_timeout`.
    fn needed_for(self, batch_timeout: Duration, depth: u32) -> Duration {
        let ceiling = match batch_timeout.as_secs() {
            seconds @ 1.. if batch_timeout.subsec_nanos() > 0 => Duration::from_secs(seconds + 1),
            _ => batch_timeout,
        };
        (ceiling * depth + self.margin) * 2
    }

    fn advice_for(self, batch_timeout: Duration, depth: u32) -> String {
        let needed = GoDuration(self.needed_for(batch_timeout, depth));
        if needed.0 <= MAX_DURATION {
            format!("raise messageTimeout to {needed}")
        } else {
            format!("messageTimeout would have to be {needed}, above its limit of 24h")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advised_message_timeout_is_the_least_that_allows_the_request() {
        let millis = Duration::from_millis;
        for request in [1, 700, 999, 1_000, 1_001, 2_500, 100_000].map(millis) {
            for (depth, margin) in [(1, millis(1_000)), (3, millis(1)), (64, millis(333))] {
                let budget = |message_timeout| Budget {
                    message_timeout,
                    margin,
                };
                let needed = budget(Duration::ZERO).needed_for(request, depth);
                assert!(budget(needed).ceiling(depth) >= request);
                assert!(budget(needed - millis(1)).ceiling(depth) < request);
            }
        }
    }
}
