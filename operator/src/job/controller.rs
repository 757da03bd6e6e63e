//! When a PipelineJob gets a pass.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryStreamExt};
use kube::Client;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::{self, Action, applier};
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::{WatchStreamExt, watcher};
use tokio_util::sync::CancellationToken;
use tracing::warn;
use weir_policy::internal::PipelineJob;

use super::reconciler::Reconciler;
use crate::cluster::key::Key;
use crate::cluster::watch::{config, trim, watch};
use crate::metrics::Metrics;
use crate::pass::RETRY;
use crate::sidecar::settings::SidecarDefaults;

type Watched = PartialObjectMeta<PipelineJob>;

/// Runs the jobs of this namespace, or of all, until `stop`. Their clients get this sidecar.
pub(crate) async fn control(
    client: &Client,
    namespace: Option<&str>,
    sidecar: &SidecarDefaults,
    metrics: &Arc<Metrics>,
    stop: &CancellationToken,
) {
    let reconciler = Arc::new(Reconciler::new(
        client.clone(),
        sidecar.clone(),
        metrics.clone(),
    ));
    let (store, cache) = reflector::store::<Watched>();
    let jobs = watch(client, namespace, "").modify(trim::<Watched>);
    let due = jobs
        .reflect(cache)
        .applied_objects()
        .map_ok(|job| ObjectRef::from_obj(&job))
        .take_until(stop.cancelled());
    let pass = |watched: Arc<Watched>, reconciler: Arc<Reconciler>| {
        async move { reconciler.pass(Key::of(&*watched)).await }.boxed_local()
    };
    let retry = |_, _: &_, _| Action::requeue(RETRY);
    applier(pass, retry, reconciler, store, due, config())
        .for_each(async |outcome| match outcome {
            Ok(_) | Err(controller::Error::ObjectNotFound(_)) => {}
            Err(controller::Error::<_, watcher::Error>::QueueError(error)) => warn!(
                %error,
                "cannot watch PipelineJobs, and will try again; check that their CRD is installed, \
                 and that this account may list and watch them"
            ),
            Err(error) => warn!(%error, "a pass failed, and will be tried again"),
        })
        .await;
}
