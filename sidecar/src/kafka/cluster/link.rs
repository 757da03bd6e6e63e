//! One channel's connection, which is made anew when it fails, and when it may next be used.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use weir_flow::internal::doubled;

use crate::kafka::client::{CallError, Connection, Connector};
use crate::wire::calls::Address;

/// A broker's quota can ask for any pause. It goes on enforcing one that is longer.
const MAX_THROTTLE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Link {
    connection: Option<Connection>,
    failures: u32,
    paused_until: Option<Instant>,
}

impl Link {
    pub(super) async fn connect(
        &mut self,
        connector: &Arc<Connector>,
        address: &Address,
    ) -> Result<&mut Connection, CallError> {
        if let Some(until) = self.paused_until.take() {
            sleep_until(until).await;
        }
        let kept = self.connection.take();
        let connection = match kept.filter(|kept| kept.address() == address && !kept.is_stale()) {
            Some(kept) => kept,
            None => Connection::open(connector, address).await?,
        };
        Ok(self.connection.insert(connection))
    }

    /// `throttle` is the pause that the broker has asked for.
    pub(super) fn note_success(&mut self, throttle: Duration) {
        self.failures = 0;
        if !throttle.is_zero() {
            self.paused_until = Some(Instant::now() + throttle.min(MAX_THROTTLE));
        }
    }

    /// Returns how many have come in a row.
    pub(super) fn note_failure(&mut self, (first, longest): (Duration, Duration)) -> u32 {
        let pause = doubled(first, self.failures, longest);
        self.connection = None;
        self.paused_until = Some(Instant::now() + pause);
        self.failures = self.failures.saturating_add(1);
        self.failures
    }
}
