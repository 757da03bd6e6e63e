//! The memory for unsettled records.

/// What it takes to keep one tenant's records of one partition in order, besides the records.
const TENANT_BYTES: u64 = 2304;

/// So much is always worth the work of bringing it back from the disk.
const MIN_TENANT_PART: u64 = 4096;

/// A partition may always have so many tenants here.
const MIN_TENANTS: u64 = 16;

/// The records that all partitions read before the driver gets a turn.
pub(super) const BURST: u32 = 4096;

/// Half is split evenly, so that no partition can be crowded out, and half goes to whichever needs it.
#[derive(Debug)]
pub(super) struct Buffer {
    configured: u64,
    size: u64,
    used: u64,
    accounts: u64,
    own_part: u64,
    /// Those with records here, each counted once for each partition.
    tenants: u64,
    /// What new tenants take that found no other room.
    reserved: u64,
}

/// What one partition has taken of the buffer. Only the buffer can change it, so the two agree.
#[derive(Debug)]
pub(super) struct Account {
    used: u64,
    tenants: u64,
    reserved: u64,
}

impl Buffer {
    pub(super) fn new(size: u64) -> Self {
        Self {
            configured: size,
            size,
            used: 0,
            accounts: 0,
            own_part: size / 2,
            tenants: 0,
            reserved: 0,
        }
    }

    /// Lets one partition have a batch of this size out and another one ready.
    pub(super) fn fit_batches_of(&mut self, bytes: u64) {
        self.size = self.configured.max(bytes.saturating_mul(4));
        self.split();
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }

    /// One partition's part of [`BURST`].
    pub(super) fn burst(&self) -> u32 {
        (u64::from(BURST) / self.partitions()) as u32
    }

    pub(super) fn used(&self) -> u64 {
        self.used
    }

    pub(super) fn open_account(&mut self) -> Account {
        self.accounts += 1;
        self.split();
        Account {
            used: 0,
            tenants: 0,
            reserved: 0,
        }
    }

    pub(super) fn close_account(&mut self, account: Account) {
        self.accounts -= 1;
        self.split();
        self.used -= account.used;
        self.tenants -= account.tenants;
        self.reserved -= account.reserved;
        debug_assert!(self.accounts > 0 || self.used == 0);
    }

    pub(super) fn partitions(&self) -> u64 {
        self.accounts.max(1)
    }

    /// What each partition may take whatever the others do.
    pub(super) fn own_part(&self) -> u64 {
        self.own_part
    }

    /// The room for a partition. With any, even none, it may add a record.
    pub(super) fn room(&self, account: &Account) -> Option<u64> {
        let shared = (self.size / 2).checked_sub(self.used);
        let own = self.own_part.checked_sub(account.used);
        shared.filter(|&room| room > 0).max(own)
    }

    /// Whether records that cannot go soon should leave the rest of it to those that can.
    pub(super) fn is_crowded(&self) -> bool {
        self.used >= self.size / 4
    }

    /// Whether records that are here anyway may move to a tenant's lanes.
    pub(super) fn has_headroom(&self) -> bool {
        self.used < self.size / 8 * 5
    }

    /// Whether a partition may have a further tenant here. Thousands would only take turns more slowly.
    pub(super) fn has_room_for_tenant(&self, account: &Account) -> bool {
        account.tenants < (self.own_part / 4 / TENANT_BYTES).max(MIN_TENANTS)
    }

    /// Whether a tenant that may be a quiet one can come in, however many busy ones are here.
    pub(super) fn has_reserve(&self) -> bool {
        self.reserved < self.size / 8
    }

    /// Counts a tenant with records of this footprint against the reserve. Returns what to release.
    pub(super) fn reserve(&mut self, account: &mut Account, footprint: u64) -> u64 {
        account.reserved += TENANT_BYTES + footprint;
        self.reserved += TENANT_BYTES + footprint;
        TENANT_BYTES + footprint
    }

    pub(super) fn release(&mut self, account: &mut Account, bytes: u64) {
        account.reserved -= bytes;
        self.reserved -= bytes;
    }

    /// What one tenant of one partition may have waiting. Each further one gets less than the last,
    /// so that they fill it only when there are thousands.
    pub(super) fn tenant_part(&self) -> u64 {
        if self.is_crowded() {
            (self.size / 32 / self.tenants()).max(MIN_TENANT_PART)
        } else {
            self.size / 8
        }
    }

    pub(super) fn tenants(&self) -> u64 {
        self.tenants.max(1)
    }

    pub(super) fn add_tenant(&mut self, account: &mut Account) {
        account.tenants += 1;
        self.tenants += 1;
        self.take(account, TENANT_BYTES);
    }

    pub(super) fn remove_tenant(&mut self, account: &mut Account) {
        account.tenants -= 1;
        self.tenants -= 1;
        self.free(account, TENANT_BYTES);
    }

    pub(super) fn take(&mut self, account: &mut Account, bytes: u64) {
        account.used += bytes;
        self.used += bytes;
    }

    pub(super) fn free(&mut self, account: &mut Account, bytes: u64) {
        debug_assert!(bytes <= account.used && account.used <= self.used);
        account.used -= bytes;
        self.used -= bytes;
    }

    fn split(&mut self) {
        self.own_part = self.size / 2 / self.partitions();
    }
}
