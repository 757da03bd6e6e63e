//! How librdkafka's threads get the loop's attention.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

/// Says that librdkafka's queue may have something. Clones share it.
#[derive(Clone)]
pub(super) struct ReadyFlag(Arc<AtomicBool>);

impl ReadyFlag {
    /// It starts out set.
    pub(super) fn new() -> Self {
        Self(Arc::new(AtomicBool::new(true)))
    }

    /// For librdkafka to call when the queue gets something. It sets the flag and wakes the loop.
    pub(super) fn callback(&self, wake: &Arc<Notify>) -> impl Fn() + Send + Sync + use<> {
        let flag = self.clone();
        let wake = wake.clone();
        move || {
            flag.set();
            wake.notify_one();
        }
    }

    pub(super) fn set(&self) {
        self.0.store(true, Ordering::Release);
    }

    pub(super) fn take(&self) -> bool {
        self.0.swap(false, Ordering::AcqRel)
    }
}
