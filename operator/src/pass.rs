//! What a pass over a Pipeline and one over a job have in common.

use std::time::{Duration, Instant};

use crate::metrics::Metrics;

/// The wait after a failure, and between looks at a ConfigMap in the way, which no watch covers.
pub(crate) const RETRY: Duration = Duration::from_secs(5);
/// The wait after someone else wrote between our read and our write.
pub(crate) const RETRY_AFTER_RACE: Duration = Duration::from_millis(200);
/// A request that hangs must not keep one of the few places for ever.
const PASS_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read the object or what it depends on: {0}")]
    Observe(#[source] kube::Error),
    #[error("cannot write the status: {0}")]
    Report(#[source] kube::Error),
    #[error("cannot delete a Job: {0}")]
    Stop(#[source] kube::Error),
    #[error("the API server took more than {PASS_TIMEOUT:?}")]
    Timeout,
}

/// Runs the steps of one pass within its timeout, and counts it.
pub(crate) async fn timed<T>(
    metrics: &Metrics,
    steps: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let started = Instant::now();
    let outcome = tokio::time::timeout(PASS_TIMEOUT, steps).await;
    let outcome = outcome.unwrap_or(Err(Error::Timeout));
    metrics.count_pass(outcome.is_ok(), started.elapsed());
    outcome
}
