//! When a Pipeline or a PipelineJob gets a pass.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, future, stream};
use kube::core::{NamespaceResourceScope, PartialObjectMeta};
use kube::runtime::controller::{self, Action, applier};
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;
use tracing::warn;
use weir_policy::internal::{MANAGED_BY, PIPELINE_LABEL, Pipeline, PipelineJob};

use crate::inject::SidecarDefaults;
use crate::job::JobReconciler;
use crate::metrics::Metrics;
use crate::observe::Key;
use crate::pass::{RETRY, Reconciler};

/// Pipelines that are reconciled at once, for each watched namespace.
const CONCURRENCY: u16 = 8;
/// Lets the events from one pass's own writes cause one further pass, not one each.
const DEBOUNCE: Duration = Duration::from_millis(20);
/// How long passes under way may take to finish at shutdown. Any pass can safely be cut short.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Watches carry only metadata, so no spec, however broken, can stall one.
type Watched = PartialObjectMeta<Pipeline>;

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
        let reconciler = Reconciler::new(client.clone(), metrics.clone());
        let jobs = jobs.map(|sidecar| {
            let reconciler = JobReconciler {
                client: client.clone(),
                sidecar: sidecar.clone(),
                metrics: metrics.clone(),
            };
            control_jobs(client, namespace, Arc::new(reconciler), stop)
        });
        let pipelines = control(client, namespace, Arc::new(reconciler), stop);
        future::join(pipelines, future::OptionFuture::from(jobs))
    });
    tokio::select! {
        _ = future::join_all(controllers) => {}
        () = stop.cancelled().then(|()| tokio::time::sleep(SHUTDOWN_GRACE)) => {}
    }
}

async fn control(
    client: &Client,
    namespace: Option<&str>,
    reconciler: Arc<Reconciler>,
    stop: &CancellationToken,
) {
    let (store, cache) = reflector::store::<Watched>();
    let pipelines = watch(client, namespace, "")
        .modify(trim::<Watched>)
        .reflect(cache)
        .map_ok(|event| match event {
            watcher::Event::Apply(it) | watcher::Event::Delete(it) => vec![Key::of(&it)],
            watcher::Event::Init | watcher::Event::InitApply(_) => Vec::new(),
            // A list does not say what was deleted while the watch was down.
            watcher::Event::InitDone => {
                let listed = store.state().into_iter().map(|it| Key::of(&*it));
                listed.chain(reconciler.remembered()).collect()
            }
        });
    let config_maps = watch(
        client,
        namespace,
        &format!("{}={}", MANAGED_BY.0, MANAGED_BY.1),
    )
    .map_ok(|event| reconciler.published.apply(event));
    let pods = watch(client, namespace, PIPELINE_LABEL);
    let pods = pods.map_ok(|event| reconciler.pods.apply(event));

    let due = stream::select(pipelines, stream::select(config_maps, pods))
        .map_ok(|keys| {
            stream::iter(keys).map(|key| Ok(ObjectRef::new(&key.name).within(&key.namespace)))
        })
        .try_flatten()
        .take_until(stop.cancelled());
    let pass = |watched: Arc<Watched>, reconciler: Arc<Reconciler>| {
        async move { reconciler.pass(Key::of(&*watched)).await }.boxed_local()
    };
    let retry = |_, _: &_, _| Action::requeue(RETRY);
    applier(
        pass,
        retry,
        reconciler.clone(),
        store.clone(),
        due,
        config(),
    )
    .filter_map(|outcome| future::ready(outcome.err()))
    .for_each_concurrent(usize::from(CONCURRENCY), async |error| match error {
        controller::Error::ObjectNotFound(gone) => {
            let (namespace, name) = (gone.namespace.unwrap_or_default(), gone.name);
            reconciler.absent(Key { namespace, name }).await;
        }
        controller::Error::<_, watcher::Error>::QueueError(error) => warn!(
            %error,
            "cannot watch, and will try again; check that the API server is up, that the CRD \
             is installed (`weir-operator crds`), and that this account may list and watch \
             Pipelines, ConfigMaps and Pods"
        ),
        _ => warn!(%error, "a pass failed, and will be tried again"),
    })
    .await;
}

async fn control_jobs(
    client: &Client,
    namespace: Option<&str>,
    reconciler: Arc<JobReconciler>,
    stop: &CancellationToken,
) {
    type WatchedJob = PartialObjectMeta<PipelineJob>;
    let (store, cache) = reflector::store::<WatchedJob>();
    let jobs = watch(client, namespace, "").modify(trim::<WatchedJob>);
    let due = (jobs.reflect(cache).applied_objects())
        .map_ok(|job| ObjectRef::from_obj(&job))
        .take_until(stop.cancelled());
    let pass = |watched: Arc<WatchedJob>, reconciler: Arc<JobReconciler>| {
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

fn config() -> controller::Config {
    controller::Config::default()
        .concurrency(CONCURRENCY)
        .debounce(DEBOUNCE)
}

/// Drops what would only fill the cache.
fn trim<K: ResourceExt>(object: &mut K) {
    object.managed_fields_mut().clear();
    object.annotations_mut().clear();
}

fn watch<K>(
    client: &Client,
    namespace: Option<&str>,
    labels: &str,
) -> impl Stream<Item = watcher::Result<watcher::Event<K>>> + use<K>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    K: Clone + Debug + DeserializeOwned + Send + 'static,
{
    let api = match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    watcher(api, watcher::Config::default().labels(labels)).default_backoff()
}
