//! Starts the controllers of each watched namespace, and stops them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, future};
use kube::Client;
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;
use crate::sidecar::settings::SidecarDefaults;
use crate::{job, pipeline};

/// How long passes under way may take to finish at shutdown. Any pass can safely be cut short.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Reconciles the Pipelines of these namespaces, or with none of all, until `stop`. Given the
/// sidecar for their clients, it runs PipelineJobs too.
pub(crate) async fn run(
    client: &Client,
    namespaces: &BTreeSet<String>,
    jobs: Option<&SidecarDefaults>,
    metrics: &Arc<Metrics>,
    stop: &CancellationToken,
) {
    let _leading = metrics.lead();
    let mut scopes: Vec<_> = namespaces.iter().map(|name| Some(name.as_str())).collect();
    if scopes.is_empty() {
        scopes.push(None);
    }
    let controllers = scopes.into_iter().map(|namespace| {
        let jobs = jobs.map(|sidecar| job::control(client, namespace, sidecar, metrics, stop));
        let pipelines = pipeline::control(client, namespace, metrics, stop);
        future::join(pipelines, future::OptionFuture::from(jobs))
    });
    tokio::select! {
        _ = future::join_all(controllers) => {}
        () = stop.cancelled().then(|()| tokio::time::sleep(SHUTDOWN_GRACE)) => {}
    }
}
