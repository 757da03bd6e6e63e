//! Bounds on values, and the defaults that the CRD's rules have to know.

use std::num::NonZeroU32;
use std::time::Duration;

use crate::stable::sidecar_status::NO_CAP;

/// The longest duration that a Pipeline's field may hold.
pub(crate) const MAX_DURATION: Duration = Duration::from_hours(24);

/// The same for a delay, an expiry and a backoff.
pub(crate) const MAX_WAIT: Duration = Duration::from_hours(168);

/// With a `retry.maxBackoff` above this, waiting records keep their attempts and due times in the commit.
pub const SHORT_BACKOFF: Duration = Duration::from_mins(1);

/// The largest `batch.maxBytes`.
pub(crate) const MAX_BATCH_BYTES: u64 = 64 << 20;

/// Counts fit the int32 of Kubernetes and of the JVM engines.
pub(crate) const MAX_COUNT: NonZeroU32 = NonZeroU32::new(NO_CAP).unwrap();

/// Priorities go from minus this to this.
pub(crate) const MAX_PRIORITY: i32 = 1000;

/// Of a stage's tenants.
pub(crate) const MAX_OVERRIDES: usize = 1000;
pub(crate) const MAX_WEIGHT: u32 = 1000;

/// Of a stage's `skip`.
pub const MAX_SKIPPED: usize = 256;

/// Of a queue's `filter`, and of each of those.
pub(crate) const MAX_CONDITIONS: usize = 16;
pub(crate) const MAX_FILTER_VALUES: usize = 256;

/// Of a queue's `exclude`, as written.
#[cfg(feature = "kubernetes")]
pub(crate) const MAX_EXCLUDED: usize = 64;

/// The queues of a stage that has a pattern, which is also the most that any Pipeline can list.
pub const MAX_QUEUES: usize = 256;

/// The topics that one stage's patterns may match together.
pub const MAX_MATCHED_TOPICS: usize = 5000;

/// Far above any gain that settles, and low enough to keep the estimator's sums finite.
pub(crate) const MAX_GAIN: u8 = 100;

/// Two of the ledger's leases, so that one late claim closes no request.
pub(crate) const MIN_RECLAIM_MILLIS: u64 = 10_000;

/// Besides success, the statuses that say something about the app or the batch, not a record.
pub(crate) const RESERVED_STATUSES: [u16; 9] = [401, 403, 404, 405, 413, 429, 502, 503, 504];

pub(crate) const DEFAULT_MESSAGE_TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const DEFAULT_TIMEOUT_MARGIN: Duration = Duration::from_secs(1);

/// A sidecar's disk for parked records, unless it is told otherwise. The operator sizes its pod's by it.
pub const HOLD_DISK_MIB: u32 = 2048;

/// After the consumer group, it makes the default name of the ledger topic.
pub(crate) const DEFAULT_LEDGER_SUFFIX: &str = "-weir-ledger";

pub(crate) fn may_dead_letter_on(status: u16) -> bool {
    (300..600).contains(&status) && !RESERVED_STATUSES.contains(&status)
}
