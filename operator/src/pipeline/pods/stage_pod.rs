//! The little that the operator keeps of a pod.

use std::net::SocketAddr;

use k8s_openapi::api::core::v1::{ContainerState, ObjectReference, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use weir_policy::internal::sidecar::is_over;
use weir_policy::internal::sidecar::{Sidecar, status_address};
use weir_policy::internal::{JOB_LABEL, PIPELINE_LABEL, STAGE_LABEL, StageSummary};

use crate::cluster::key::Key;
use crate::cluster::write::NUDGE_ANNOTATION;

/// A live stage's pod that names a Pipeline, and is neither finished nor being deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StagePod {
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) pipeline: Key,
    pub(crate) stage: Option<String>,
    pub(crate) has_sidecar: bool,
    /// Where its sidecar serves `/status`, while that runs.
    pub(crate) address: Option<SocketAddr>,
    /// When that began to run.
    pub(crate) sidecar_started: Option<Timestamp>,
    /// When the oldest of its running containers read its settings.
    pub(crate) started: Option<Timestamp>,
    /// The revision that it was last nudged for.
    pub(crate) nudged_for: Option<String>,
}

impl StagePod {
    pub(crate) fn of(pod: &Pod) -> Option<Self> {
        let status = pod.status.as_ref()?;
        let is_of_job = pod.labels().contains_key(JOB_LABEL);
        if is_over(pod) || is_of_job || pod.metadata.deletion_timestamp.is_some() {
            return None;
        }

        let apps = status.container_statuses.iter().flatten();
        let nudge = pod.annotations().get(NUDGE_ANNOTATION);
        Some(Self {
            name: pod.name_any(),
            uid: pod.uid()?,
            pipeline: Key {
                namespace: pod.namespace()?,
                name: pod.labels().get(PIPELINE_LABEL)?.clone(),
            },
            stage: pod.labels().get(STAGE_LABEL).cloned(),
            has_sidecar: Sidecar::of(pod).is_some(),
            address: status_address(pod),
            sidecar_started: Sidecar::of(pod).and_then(|sidecar| running_since(sidecar.state()?)),
            started: apps
                .filter_map(|app| running_since(app.state.as_ref()?))
                .min(),
            nudged_for: nudge.and_then(|text| Some(text.split_once('/')?.0.to_owned())),
        })
    }

    pub(crate) fn stage_in<'a>(&self, stages: &'a [StageSummary]) -> Option<&'a StageSummary> {
        stages
            .iter()
            .find(|stage| Some(&stage.name) == self.stage.as_ref())
    }

    pub(crate) fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("Pod".to_owned()),
            namespace: Some(self.pipeline.namespace.clone()),
            name: Some(self.name.clone()),
            uid: Some(self.uid.clone()),
            ..ObjectReference::default()
        }
    }
}

fn running_since(state: &ContainerState) -> Option<Timestamp> {
    Some(state.running.as_ref()?.started_at.as_ref()?.0)
}
