//! Bounds librdkafka's prefetch, which it can itself only bound for each partition.
//!
//! Beyond a fixed number of partitions with unread prefetch, those read longest ago are *parked*:
//! paused, which drops it. They are fetched again when the engine next asks for a record.

use std::collections::BTreeMap;

use weir_flow::internal::PartitionId;

use super::feed::Feed;

const MAX_PREFETCHED_PARTITIONS: usize = 64;

/// Parks the feeds that are too many, and returns their partitions for the caller to pause.
pub(super) fn park_excess(feeds: &mut BTreeMap<PartitionId, Feed>) -> Vec<PartitionId> {
    if feeds.len() <= MAX_PREFETCHED_PARTITIONS {
        return Vec::new();
    }
    let mut unread: Vec<_> = feeds
        .iter_mut()
        .filter_map(|(&id, feed)| Some((feed.unread_since()?, id, feed)))
        .collect();
    let excess = unread.len().saturating_sub(MAX_PREFETCHED_PARTITIONS);
    if excess > 0 {
        unread.select_nth_unstable_by_key(excess, |&(since, id, _)| (since, id));
    }
    let mut parked = Vec::new();
    for (_, id, feed) in unread.into_iter().take(excess) {
        feed.park();
        parked.push(id);
    }
    parked
}
