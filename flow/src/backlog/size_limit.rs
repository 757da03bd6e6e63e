//! The size of batch that the app takes, as its 413 answers have shown.

use std::num::NonZeroU64;
use std::time::Duration;

use crate::time::Time;

/// The app's limit may have been raised, which only a larger batch can show.
const RETRY_AFTER: Duration = Duration::from_mins(1);

/// In bytes of records, of which a body's size is about a multiple.
#[derive(Debug, Default)]
pub(super) struct SizeLimit(Option<(NonZeroU64, Time)>);

impl SizeLimit {
    /// What a batch may have, where the plan allows `planned`.
    pub(super) fn within(&self, planned: NonZeroU64) -> NonZeroU64 {
        self.0.map_or(planned, |(bytes, _)| bytes.min(planned))
    }

    pub(super) fn note_refused(&mut self, bytes: u64, now: Time) {
        let half = NonZeroU64::new(bytes.div_ceil(2)).unwrap_or(NonZeroU64::MIN);
        self.0 = Some((self.within(half), now + RETRY_AFTER));
    }

    /// Doubles it if that is due, and says whether it has.
    pub(super) fn raise_if_due(&mut self, now: Time) -> bool {
        let Some((bytes, due)) = self.0.as_mut().filter(|(_, due)| *due <= now) else {
            return false;
        };
        *bytes = bytes.saturating_add(bytes.get());
        *due = now + RETRY_AFTER;
        true
    }
}
