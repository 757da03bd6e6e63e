//! `rate.maxPerPartition`.

use foldhash::HashMap;

use super::pacer::Pacer;
use crate::record::PartitionId;
use crate::time::Time;

/// A pacer for each partition that has a rate of its own.
#[derive(Debug, Default)]
pub(crate) struct PartitionRates {
    pacers: HashMap<PartitionId, Pacer>,
}

impl PartitionRates {
    pub(crate) fn pacer(&self, id: PartitionId) -> Option<&Pacer> {
        self.pacers.get(&id)
    }

    /// How many records a partition's own rate allows now.
    pub(crate) fn allowance(&self, id: PartitionId, now: Time) -> u32 {
        self.pacer(id)
            .map_or(u32::MAX, |pacer| pacer.available(now))
    }

    pub(super) fn set(&mut self, id: PartitionId, per_second: Option<f64>, batch: u32, now: Time) {
        let mut pacer = self.pacers.remove(&id);
        Pacer::set(&mut pacer, per_second, batch, now);
        self.pacers.extend(pacer.map(|pacer| (id, pacer)));
    }

    pub(super) fn remove(&mut self, id: PartitionId) {
        self.pacers.remove(&id);
    }

    pub(super) fn refund(&mut self, id: PartitionId, records: u32, now: Time) {
        if let Some(pacer) = self.pacers.get_mut(&id) {
            pacer.refund(records, now);
        }
    }

    pub(super) fn spend(&mut self, id: PartitionId, records: u32, now: Time) {
        if let Some(pacer) = self.pacers.get_mut(&id) {
            pacer.spend(records, now);
        }
    }
}
