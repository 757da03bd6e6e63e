//! The count of records in flight.

use foldhash::HashMap;

use crate::record::{PartitionId, TenantId};
use crate::stage::QueueId;

/// By partition and by queue, whether or not the cap applies to them.
#[derive(Debug)]
pub(crate) struct InFlight {
    /// Only those that have any.
    partitions: HashMap<PartitionId, u32>,
    queues: Vec<u32>,
    /// Only those on bypass queues. The tenants' budgets count the others.
    bypassing: HashMap<TenantId, u32>,
}

impl InFlight {
    pub(super) fn new(queues: usize) -> Self {
        Self {
            partitions: HashMap::default(),
            queues: vec![0; queues],
            bypassing: HashMap::default(),
        }
    }

    pub(crate) fn of_partition(&self, id: PartitionId) -> u32 {
        self.partitions.get(&id).copied().unwrap_or(0)
    }

    pub(crate) fn of_queue(&self, queue: QueueId) -> u32 {
        self.queues[queue]
    }

    pub(super) fn bypassing(&self, tenant: TenantId) -> u32 {
        self.bypassing.get(&tenant).copied().unwrap_or(0)
    }

    pub(super) fn enter_bypassing(&mut self, tenant: TenantId, records: u32) {
        *self.bypassing.entry(tenant).or_default() += records;
    }

    pub(super) fn leave_bypassing(&mut self, tenant: TenantId, records: u32) {
        let left = self.bypassing.entry(tenant).or_default();
        *left -= records;
        if *left == 0 {
            self.bypassing.remove(&tenant);
        }
    }

    pub(crate) fn total(&self) -> u64 {
        self.queues.iter().copied().map(u64::from).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.total() == 0
    }

    pub(super) fn enter(&mut self, queue: QueueId, id: PartitionId, records: u32) {
        *self.partitions.entry(id).or_default() += records;
        self.queues[queue] += records;
    }

    pub(super) fn leave(&mut self, queue: QueueId, id: PartitionId, records: u32) {
        let left = self.partitions.entry(id).or_default();
        debug_assert!(records <= *left, "{id:?} has only {left} in flight");
        *left -= records;
        if *left == 0 {
            self.partitions.remove(&id);
        }
        self.queues[queue] -= records;
        debug_assert_eq!(self.is_empty(), self.partitions.is_empty());
    }
}
