//! Every write that the operator makes, but for its Lease.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference, Pod, Secret};
use k8s_openapi::api::events::v1::Event as KubeEvent;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{ApiResource, DynamicObject, ObjectMeta, PartialObjectMeta};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::{Map, Value, json};
use tracing::{debug, info, warn};
use weir_policy::internal::{PipelineJobStatus, PipelineStatus};

use super::config_map::Write;
use super::stored::{StoredJob, StoredPipeline};
use crate::report::event::Event;

const MANAGER: &str = "weir-operator";

/// `<revision>/<time>`. Any change to a pod makes the kubelet refresh its volumes.
pub(crate) const NUDGE_ANNOTATION: &str = "weir.dev/revision";

/// Server-side apply has no "create only". But it ignores the resource version when it creates,
/// and no stored object has this one, so with it an apply conflicts instead of taking over a
/// ConfigMap that appeared since we looked.
const VERSION_OF_NO_OBJECT: &str = "1";

/// Writes in one namespace.
pub(crate) struct Writer {
    pipelines: Api<StoredPipeline>,
    pipeline_jobs: Api<StoredJob>,
    jobs: Api<DynamicObject>,
    config_maps: Api<ConfigMap>,
    pods: Api<PartialObjectMeta<Pod>>,
    events: Api<KubeEvent>,
}

impl Writer {
    pub(crate) fn new(client: &Client, namespace: &str) -> Self {
        Self {
            pipelines: Api::namespaced(client.clone(), namespace),
            pipeline_jobs: Api::namespaced(client.clone(), namespace),
            jobs: Api::namespaced_with(client.clone(), namespace, &ApiResource::erase::<Job>(&())),
            config_maps: Api::namespaced(client.clone(), namespace),
            pods: Api::namespaced(client.clone(), namespace),
            events: Api::namespaced(client.clone(), namespace),
        }
    }

    /// Fails with a conflict if the ConfigMap has changed since it was observed.
    pub(crate) async fn config_map(&self, write: &Write<'_>) -> kube::Result<()> {
        match write {
            Write::Create(wanted) => self.apply(wanted, None).await?,
            Write::Update { current, wanted } => {
                let version = self.remove_stray_keys(current, wanted).await?;
                self.apply(wanted, version).await?;
            }
            Write::Recreate { current, wanted } => {
                self.delete(current).await?;
                self.apply(wanted, None).await?;
            }
            Write::Delete(current) => self.delete(current).await?,
        }
        info!(
            config_map = write.name(),
            verb = write.verb(),
            "wrote a ConfigMap"
        );
        Ok(())
    }

    /// Applies over the given resource version, or without one only creates.
    async fn apply(&self, wanted: &ConfigMap, over: Option<String>) -> kube::Result<()> {
        let mut object = wanted.clone();
        object.metadata.resource_version = over.or_else(|| Some(VERSION_OF_NO_OBJECT.to_owned()));
        let params = PatchParams::apply(MANAGER).force();
        self.config_maps
            .patch(&wanted.name_any(), &params, &Patch::Apply(object))
            .await?;
        Ok(())
    }

    /// An apply leaves the keys that others added, and those would reach the app as files or
    /// variables. Returns the resource version after the removal.
    async fn remove_stray_keys(
        &self,
        current: &ConfigMap,
        wanted: &ConfigMap,
    ) -> kube::Result<Option<String>> {
        let is_wanted = |key: &String| wanted.data.iter().any(|data| data.contains_key(key));
        let keys = current.data.iter().flat_map(|data| data.keys());
        let strays = keys.filter(|key| !is_wanted(key));
        let removals: Map<_, _> = strays.map(|key| (key.clone(), Value::Null)).collect();
        if removals.is_empty() && current.binary_data.is_none() {
            return Ok(current.resource_version());
        }
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": current.resource_version()},
            "data": removals,
            "binaryData": null,
        }));
        let name = current.name_any();
        let params = PatchParams::apply(MANAGER);
        Ok(self
            .config_maps
            .patch(&name, &params, &patch)
            .await?
            .resource_version())
    }

    async fn delete(&self, current: &ConfigMap) -> kube::Result<()> {
        let params = DeleteParams::default().preconditions(Preconditions {
            resource_version: current.resource_version(),
            uid: current.uid(),
        });
        self.config_maps
            .delete_opt(&current.name_any(), &params)
            .await?;
        Ok(())
    }

    pub(crate) async fn status(
        &self,
        pipeline: &StoredPipeline,
        status: &PipelineStatus,
    ) -> kube::Result<()> {
        let name = pipeline.name_any();
        let patch = Patch::Apply(json!({
            "apiVersion": StoredPipeline::api_version(&()),
            "kind": StoredPipeline::kind(&()),
            // The uid keeps this status off a successor of the same name.
            "metadata": {"name": name, "uid": pipeline.uid()},
            "status": status,
        }));
        let params = PatchParams::apply(MANAGER).force();
        self.pipelines.patch_status(&name, &params, &patch).await?;
        Ok(())
    }

    /// Fails with a conflict if the job has changed since it was observed, so that each phase is
    /// entered once, and for the spec that it was decided on.
    pub(crate) async fn job_status(
        &self,
        job: &StoredJob,
        status: &PipelineJobStatus,
    ) -> kube::Result<()> {
        let patch = Patch::Apply(json!({
            "apiVersion": StoredJob::api_version(&()),
            "kind": StoredJob::kind(&()),
            "metadata": {"name": job.name_any(), "resourceVersion": job.resource_version()},
            "status": status,
        }));
        let params = PatchParams::apply(MANAGER).force();
        self.pipeline_jobs
            .patch_status(&job.name_any(), &params, &patch)
            .await?;
        Ok(())
    }

    pub(crate) async fn create_job(&self, job: &Value) -> kube::Result<()> {
        let job = serde_json::from_value(job.clone()).map_err(kube::Error::SerdeError)?;
        let created = self.jobs.create(&PostParams::default(), &job).await?;
        info!(job = created.name_any(), "created a Job");
        Ok(())
    }

    /// Unless told otherwise, Kubernetes would leave its pods running.
    pub(crate) async fn delete_job(&self, job: &Job) -> kube::Result<()> {
        self.jobs
            .delete_opt(&job.name_any(), &DeleteParams::background())
            .await?;
        info!(job = job.name_any(), "deleted a Job");
        Ok(())
    }

    /// Without it the policy is only late, so a failure is only logged.
    pub(crate) async fn nudge(&self, pod: &str, revision: &str) {
        let value = format!("{revision}/{:.3}", Timestamp::now());
        let patch = Patch::Merge(json!({"metadata": {"annotations": {NUDGE_ANNOTATION: value}}}));
        match self
            .pods
            .patch(pod, &PatchParams::apply(MANAGER), &patch)
            .await
        {
            Ok(_) => debug!(pod, revision, "nudged a pod"),
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            Err(error) => warn!(
                %error,
                pod,
                "cannot annotate a pod, so its policy may take a minute to arrive"
            ),
        }
    }

    /// The status says the same, so a failure is only logged.
    ///
    /// kube's `Recorder` would fold Events of one reason into a series that keeps the first note,
    /// and so answer a second mistake with the message for the first.
    pub(crate) async fn events(
        &self,
        regarding: ObjectReference,
        events: impl IntoIterator<Item = Event>,
    ) {
        let object = regarding.name.as_deref().unwrap_or_default();
        for Event {
            is_warning,
            reason,
            note,
        } in events
        {
            if is_warning {
                warn!(reason, object, "{note}");
            } else {
                info!(reason, object, "{note}");
            }
            let event = KubeEvent {
                metadata: ObjectMeta {
                    generate_name: Some(format!("{object}-")),
                    ..ObjectMeta::default()
                },
                regarding: Some(regarding.clone()),
                type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
                action: Some("Reconcile".to_owned()),
                reason: Some(reason.to_owned()),
                note: Some(note),
                event_time: Some(MicroTime(Timestamp::now())),
                reporting_controller: Some(MANAGER.to_owned()),
                reporting_instance: Some(MANAGER.to_owned()),
                ..KubeEvent::default()
            };
            if let Err(error) = self.events.create(&PostParams::default(), &event).await {
                warn!(%error, "cannot record an Event");
            }
        }
    }
}

/// Fails with a conflict if another replica was quicker. `None` removes a key.
pub(crate) async fn secret(
    secrets: &Api<Secret>,
    current: &Secret,
    data: BTreeMap<&str, Option<ByteString>>,
) -> kube::Result<Secret> {
    let version = current.resource_version();
    let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "data": data}));
    secrets
        .patch(&current.name_any(), &PatchParams::apply(MANAGER), &patch)
        .await
}

/// Sets only `caBundle`, since the rest of a webhook configuration is the chart's.
pub(crate) async fn ca_bundle(
    configurations: &Api<DynamicObject>,
    current: &DynamicObject,
    webhooks: impl Iterator<Item = &Value>,
    bundle: &Value,
) -> kube::Result<()> {
    let entry = |name| json!({"name": name, "clientConfig": {"caBundle": bundle}});
    let patch = Patch::Strategic(json!({
        "metadata": {"resourceVersion": current.resource_version()},
        "webhooks": webhooks.map(|webhook| entry(&webhook["name"])).collect::<Value>(),
    }));
    configurations
        .patch(&current.name_any(), &PatchParams::apply(MANAGER), &patch)
        .await?;
    Ok(())
}

/// Why a write failed, in the API server's own words if it gave any.
pub(crate) fn cause(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}
