//! How many of a tenant's records are worth keeping in memory.

use weir_policy::internal::QueuePlan;

use crate::backlog::lanes::Amount;
use crate::stage::Stage;

/// Fewer would make each read of the disk bring too little.
const MIN_RECORDS: u32 = 256;

/// For one tenant of one partition. It is also as far as a busy partition is read ahead.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Room {
    /// Of those that could go now.
    eligible: Amount,
    /// Of all that wait, but for those behind a failure.
    lookahead: u32,
}

impl Room {
    pub(crate) fn new(stage: &Stage, plan: &QueuePlan, burst: u32) -> Self {
        let records = (plan.batch_size.get().saturating_mul(2)).max(burst.max(MIN_RECORDS));
        Self {
            eligible: Amount {
                records,
                bytes: plan.batch_max_bytes.get() * 2,
            },
            lookahead: stage.lookahead().max(records),
        }
    }

    /// How much may be added to these.
    pub(crate) fn left(self, eligible: Amount, waiting: u32) -> Option<Amount> {
        let records = self.eligible.records.saturating_sub(eligible.records);
        let left = Amount {
            records: records.min(self.lookahead.saturating_sub(waiting)),
            bytes: self.eligible.bytes.saturating_sub(eligible.bytes),
        };
        (left.records > 0 && left.bytes > 0).then_some(left)
    }

    /// The same, within so many bytes of memory.
    pub(crate) fn left_of(self, bytes: u64, eligible: Amount, waiting: u32) -> Option<Amount> {
        let left = self.left(eligible, waiting)?;
        let bytes = bytes.min(left.bytes);
        Some(Amount { bytes, ..left })
    }

    pub(crate) fn lookahead(self) -> u32 {
        self.lookahead
    }

    /// Whether enough has gone that it is time for more.
    pub(crate) fn is_low(self, eligible: Amount, waiting: u32) -> bool {
        self.left(eligible, waiting).is_some_and(|left| {
            left.records >= self.eligible.records / 2 && left.bytes >= self.eligible.bytes / 2
        })
    }
}
