//! Work that runs beside the loop, and comes back to it as an outcome.

use tokio::runtime::Handle;
use tokio::task::{AbortHandle, JoinError, JoinSet};

/// A task's panic becomes the loop's, and an aborted task has no outcome. Dropping it aborts them all.
pub(super) struct Tasks<T>(JoinSet<T>);

impl<T: Send + 'static> Tasks<T> {
    pub(super) fn new() -> Self {
        Self(JoinSet::new())
    }

    pub(super) fn spawn(&mut self, task: impl Future<Output = T> + Send + 'static) {
        self.0.spawn(task);
    }

    pub(super) fn spawn_on(
        &mut self,
        task: impl Future<Output = T> + Send + 'static,
        runtime: &Handle,
    ) -> AbortHandle {
        self.0.spawn_on(task, runtime)
    }

    pub(super) fn spawn_blocking(&mut self, task: impl FnOnce() -> T + Send + 'static) {
        self.0.spawn_blocking(task);
    }

    /// Whether every outcome has been taken.
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The next outcome. With no task it waits for ever. Cancelling it loses none.
    pub(super) async fn next(&mut self) -> T {
        while let Some(joined) = self.0.join_next().await {
            if let Some(outcome) = outcome(joined) {
                return outcome;
            }
        }
        std::future::pending().await
    }

    /// An outcome that is there already.
    pub(super) fn try_next(&mut self) -> Option<T> {
        std::iter::from_fn(|| self.0.try_join_next()).find_map(outcome)
    }
}

/// Runs blocking work on another thread, and waits for it.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let mut tasks = Tasks::new();
    tasks.spawn_blocking(work);
    tasks.next().await
}

fn outcome<T>(joined: Result<T, JoinError>) -> Option<T> {
    match joined {
        Ok(outcome) => Some(outcome),
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        Err(_) => None,
    }
}
