//! Notices when a client fetches from past records that it was never given.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use weir_flow::internal::PartitionId;

use super::shaper::Shaper;

/// A client that stays away for longer may have read on through another broker.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

/// Of one connection.
#[derive(Default)]
pub(super) struct Skips {
    withheld: HashMap<PartitionId, Withheld>,
    /// How many offsets the app had looked up when its latest fetch came. A seek follows a lookup.
    lookups: u64,
}

/// Where a reply has left records behind.
struct Withheld {
    offset: i64,
    lookups: u64,
    at: Instant,
}

impl Skips {
    pub(super) fn note_fetch(&mut self, id: PartitionId, offset: i64, shaper: &Shaper) {
        self.lookups = shaper.lookups();
        if let Some(withheld) = self.withheld.remove(&id)
            && offset > withheld.offset
            && withheld.lookups == self.lookups
            && withheld.at.elapsed() < REMEMBERED_FOR
        {
            shaper.note_skip(id, withheld.offset..offset);
        }
    }

    pub(super) fn note_withheld(&mut self, id: PartitionId, offset: i64) {
        let (lookups, at) = (self.lookups, Instant::now());
        self.withheld.insert(
            id,
            Withheld {
                offset,
                lookups,
                at,
            },
        );
    }
}
