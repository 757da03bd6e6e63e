//! One pass over one Pipeline: the order of the steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::controller::Action;
use kube::{Client, Resource};
use tracing::debug;
use weir_policy::internal::{PipelineStatus, config_map_name};

use crate::desired::{self, Verdict};
use crate::metrics::Metrics;
use crate::observe::{self, Key};
use crate::pods::{self, Census, Errand, Member, PodIndex, Rollout};
use crate::published::Published;
use crate::write::Writer;
use crate::{derived, report};

/// The wait after a failure, and between looks at a ConfigMap in the way, which no watch covers.
pub(crate) const RETRY: Duration = Duration::from_secs(5);
/// The wait after someone else wrote between our read and our write.
pub(crate) const RETRY_AFTER_RACE: Duration = Duration::from_millis(200);
/// A request that hangs must not keep one of the few places for ever.
pub(crate) const PASS_TIMEOUT: Duration = Duration::from_secs(60);
const PODS_AT_ONCE: usize = 32;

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

/// What a pass leaves for the next. Losing it costs one question to each sidecar.
#[derive(Default)]
struct Memory {
    rollout: Rollout,
    /// The uid of each pod that has been told of a fault, with the fault.
    told: BTreeSet<(String, &'static str)>,
}

pub(crate) struct Reconciler {
    client: Client,
    metrics: Arc<Metrics>,
    pub(crate) pods: PodIndex,
    pub(crate) published: Published,
    memories: Mutex<BTreeMap<Key, Memory>>,
}

impl Reconciler {
    pub(crate) fn new(client: Client, metrics: Arc<Metrics>) -> Self {
        Self {
            client,
            metrics,
            pods: PodIndex::default(),
            published: Published::default(),
            memories: Mutex::default(),
        }
    }

    /// The Pipelines that have had a pass, or that pods name.
    pub(crate) fn remembered(&self) -> Vec<Key> {
        self.memories().keys().cloned().collect()
    }

    pub(crate) async fn pass(&self, key: Key) -> Result<Action, Error> {
        let started = Instant::now();
        let mut memory = self.memories().remove(&key).unwrap_or_default();
        let outcome = tokio::time::timeout(PASS_TIMEOUT, self.steps(&key, &mut memory)).await;
        let outcome = outcome.unwrap_or(Err(Error::Timeout));
        debug!(pipeline = key.name, "finished a pass");
        self.memories().insert(key, memory);
        self.metrics.count_pass(outcome.is_ok(), started.elapsed());
        outcome.map(|wait| wait.map_or_else(Action::await_change, Action::requeue))
    }

    /// Stands in for a pass where there is no such Pipeline.
    pub(crate) async fn absent(&self, key: Key) {
        let mut memory = self.memories().remove(&key).unwrap_or_default();
        let members = self.pods.members(&key);
        if members.is_empty() {
            return self.metrics.forget(&key);
        }
        let census = Census::of_orphans(&members);
        self.metrics.show(&key, &[], census.counts());
        self.tell(&key, &census, &mut memory).await;
        self.memories().entry(key).or_insert(memory);
    }

    /// Returns the wait until the next pass, if one is due without any change.
    async fn steps(&self, key: &Key, memory: &mut Memory) -> Result<Option<Duration>, Error> {
        self.pods.listed().await;
        let observed = observe::observe(&self.client, key, self.published.of(key)).await;
        let Some(observed) = observed.map_err(Error::Observe)? else {
            return Ok(None);
        };
        let pipeline = &observed.pipeline;
        let writer = Writer::new(&self.client, &key.namespace);

        let desired::Decision {
            changes,
            mut verdict,
        } = desired::decide(&observed);
        let mut written = BTreeSet::new();
        for change in changes {
            match writer.config_map(&change.write).await {
                Ok(()) => {
                    written.insert(change.write.name());
                    writer.events(pipeline.object_ref(&()), change.events).await;
                }
                Err(kube::Error::Api(status)) if status.is_conflict() => {
                    return Ok(Some(RETRY_AFTER_RACE));
                }
                // The other ConfigMaps may still be writable.
                Err(error) => verdict = Verdict::failed(&change.write, &error),
            }
        }

        let values = derived::values(pipeline, &verdict, Timestamp::now());
        let members = self.pods.members(key);
        let was_written = |stage: &str| written.contains(&config_map_name(&key.name, stage));
        roll_out(&writer, &mut memory.rollout, &values, &members, was_written).await;

        let census = Census::take(&values, &members, &memory.rollout);
        let report = report::report(pipeline, &verdict, values, &census, Timestamp::now());
        self.metrics
            .show(key, &report.status.conditions, census.counts());
        if report.is_news {
            let write = writer.status(pipeline, &report.status).await;
            write.map_err(Error::Report)?;
            writer.events(pipeline.object_ref(&()), report.events).await;
        }
        self.tell(key, &census, memory).await;

        let retry = matches!(verdict, Verdict::Blocked { .. } | Verdict::Failed(_));
        let errand = memory.rollout.wait(Instant::now());
        Ok(errand.into_iter().chain(retry.then_some(RETRY)).min())
    }

    /// Puts each fault on its pod, once: that is where its owner will look.
    async fn tell(&self, key: &Key, census: &Census<'_>, memory: &mut Memory) {
        let writer = Writer::new(&self.client, &key.namespace);
        let told = std::mem::take(&mut memory.told);
        for (member, event) in census.faults() {
            let fault = (member.uid.clone(), event.reason);
            if !told.contains(&fault) {
                writer.events(member.reference(), [event]).await;
            }
            memory.told.insert(fault);
        }
    }

    fn memories(&self) -> MutexGuard<'_, BTreeMap<Key, Memory>> {
        self.memories.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn roll_out(
    writer: &Writer,
    rollout: &mut Rollout,
    values: &PipelineStatus,
    members: &[Arc<Member>],
    was_written: impl Fn(&str) -> bool,
) {
    let nudge = async |errands: Vec<Errand<'_>>| {
        stream::iter(errands)
            .for_each_concurrent(PODS_AT_ONCE, |it| {
                writer.nudge(&it.member.name, it.revision)
            })
            .await;
    };
    let errands = rollout.errands(&values.stages, members, was_written, Instant::now());
    nudge(errands.nudge).await;

    let answers: Vec<_> = stream::iter(errands.ask)
        .map(async |errand| (pods::ask(errand.address).await, errand))
        .buffer_unordered(PODS_AT_ONCE)
        .collect()
        .await;
    let now = Instant::now();
    let behind = answers
        .into_iter()
        .filter_map(|(answer, errand)| rollout.heard(errand, answer, now).then_some(errand));
    nudge(behind.collect()).await;
}
