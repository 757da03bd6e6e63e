//! The memory for records that wait for the app's next fetch. All connections share it.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(super) struct Buffer {
    bytes: usize,
    room: Arc<Semaphore>,
}

impl Buffer {
    pub(super) fn new(bytes: usize) -> Self {
        Self {
            bytes,
            room: Arc::new(Semaphore::new(bytes)),
        }
    }

    /// The bytes for each of so many partitions.
    pub(super) fn even_part(&self, partitions: usize) -> usize {
        self.bytes / partitions.max(1)
    }

    /// Room for `bytes` until the permit is dropped, if there is that much.
    pub(super) fn reserve(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let bytes = bytes.try_into().unwrap_or(u32::MAX);
        self.room.clone().try_acquire_many_owned(bytes).ok()
    }
}
