//! Where one partition's records may be put.

use super::buffer::{Account, Buffer};
use super::space::Space;
use super::waits::Waits;

/// One partition's reads from the disk that are under way at once.
pub(super) const MAX_LOADS: usize = 8;

/// The buffer with the partition's account of it, the space for parking, and its waits for retries.
pub(super) struct Storage<'a> {
    buffer: &'a mut Buffer,
    account: &'a mut Account,
    space: &'a mut Space,
    waits: &'a mut Waits,
}

impl<'a> Storage<'a> {
    pub(super) fn new(
        buffer: &'a mut Buffer,
        account: &'a mut Account,
        space: &'a mut Space,
        waits: &'a mut Waits,
    ) -> Self {
        Self {
            buffer,
            account,
            space,
            waits,
        }
    }

    pub(super) fn buffer(&self) -> &Buffer {
        self.buffer
    }

    pub(super) fn space(&self) -> &Space {
        self.space
    }

    pub(super) fn space_mut(&mut self) -> &mut Space {
        self.space
    }

    pub(super) fn waits(&mut self) -> &mut Waits {
        self.waits
    }

    /// As in [`Buffer::room`].
    pub(super) fn room(&self) -> Option<u64> {
        self.buffer.room(self.account)
    }

    /// Whether a record that is read again might find no place, in memory or on the disk.
    pub(super) fn must_wait(&self) -> bool {
        let spill = self.space.spill();
        spill.is_busy() || (spill.is_full() && self.room().is_none())
    }

    /// As [`Self::room`], for a tenant that has nothing in memory yet.
    pub(super) fn room_for_tenant(&self) -> Option<u64> {
        self.room()
            .filter(|_| self.buffer.has_room_for_tenant(self.account))
    }

    /// As in [`Buffer::reserve`].
    pub(super) fn reserve(&mut self, footprint: u64) -> u64 {
        self.buffer.reserve(self.account, footprint)
    }

    pub(super) fn release(&mut self, bytes: u64) {
        self.buffer.release(self.account, bytes);
    }

    pub(super) fn take(&mut self, bytes: u64) {
        self.buffer.take(self.account, bytes);
    }

    pub(super) fn free(&mut self, bytes: u64) {
        self.buffer.free(self.account, bytes);
    }

    pub(super) fn add_tenant(&mut self) {
        self.buffer.add_tenant(self.account);
    }

    pub(super) fn remove_tenant(&mut self) {
        self.buffer.remove_tenant(self.account);
    }
}
