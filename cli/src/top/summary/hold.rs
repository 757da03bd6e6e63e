//! A stage's held groups, over all of its replicas.

use std::cmp::Reverse;

use weir_policy::internal::status::{HeldGroup, HoldStatus};

const MAX_LISTED: usize = 10;

#[derive(Debug, Default)]
pub(in crate::top) struct Hold {
    pub(in crate::top) records: u64,
    pub(in crate::top) groups: u64,
    pub(in crate::top) disk_bytes: u64,
    pub(in crate::top) oldest: Vec<HeldGroup>,
}

impl Hold {
    pub(super) fn of<'a>(replicas: impl Iterator<Item = &'a HoldStatus>) -> Option<Self> {
        let mut sum: Option<Self> = None;
        for replica in replicas {
            let sum = sum.get_or_insert_default();
            sum.records = sum.records.saturating_add(replica.records);
            sum.groups += u64::from(replica.groups);
            sum.disk_bytes = sum.disk_bytes.saturating_add(replica.disk_bytes);
            sum.oldest.extend(replica.oldest.iter().cloned());
            sum.oldest.sort_by_key(|group| Reverse(group.age_ms));
            sum.oldest.truncate(MAX_LISTED);
        }
        sum
    }
}
