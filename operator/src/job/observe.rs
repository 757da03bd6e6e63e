//! Reads what a decision about one PipelineJob depends on.

use std::collections::BTreeMap;

use futures::future::join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::ListParams;
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use weir_policy::internal::sidecar::status_address;
use weir_policy::internal::{
    Dependency, JOB_LABEL, JobPlan, Phase, Problems, StagePlan, config_map_name,
    job_config_map_name,
};

use super::dependencies;
use super::names::{afterwards_name, clients_name, is_of_run};
use crate::cluster::config_map::stage_plan;
use crate::cluster::key::Key;
use crate::cluster::stored::StoredJob;
use crate::sidecar::status::{SidecarReport, ask};

pub(super) struct Observed {
    pub(super) job: StoredJob,
    pub(super) plan: Result<JobPlan, Problems>,
    /// Those with the job's label, of any run.
    pub(super) jobs: Vec<Job>,
    pub(super) pods: Vec<Pod>,
    /// What the running clients say, by pod.
    pub(super) answers: BTreeMap<String, SidecarReport>,
    /// The stage's published plan, which after an invalid edit is still the last good one.
    pub(super) live: Option<StagePlan>,
    pub(super) config_map: Option<ConfigMap>,
    /// Read only when pods may have to be made.
    pub(super) template_inputs: TemplateInputs,
    /// For each of the plan's `requires`; read only while it waits, as the next is.
    pub(super) ready: Vec<u32>,
    /// The usable nodes that its `nodeSelector` allows, if it has one.
    pub(super) nodes: Option<u32>,
}

/// What a job's pods are made from, and what may select them.
#[derive(Default)]
pub(super) struct TemplateInputs {
    pub(super) deployment: Option<Deployment>,
    pub(super) services: Vec<Service>,
    pub(super) network_policies: Vec<NetworkPolicy>,
}

impl Observed {
    pub(super) fn job_named(&self, name: &str) -> Option<&Job> {
        self.jobs.iter().find(|job| job.name_any() == name)
    }

    /// By uid, since a Job that was stuck is made anew under its name.
    pub(super) fn pods_of(&self, job: Option<&Job>) -> Vec<&Pod> {
        let uid = job.and_then(ResourceExt::uid);
        let is_owned = |pod: &&Pod| {
            pod.owner_references()
                .iter()
                .any(|owner| Some(&owner.uid) == uid.as_ref())
        };
        self.pods.iter().filter(is_owned).collect()
    }
}

/// `None` if the job is gone or going; what it started is then the garbage collector's.
pub(super) async fn observe(client: &Client, key: &Key) -> kube::Result<Option<Observed>> {
    let job = api::<StoredJob>(client, key).get_opt(&key.name).await?;
    let Some(job) = job.filter(|job| job.metadata.deletion_timestamp.is_none()) else {
        return Ok(None);
    };
    let labelled = ListParams::default().labels(&format!("{JOB_LABEL}={}", key.name));
    let status = job.status();
    let mut observed = Observed {
        plan: job.plan(),
        job,
        jobs: api(client, key).list(&labelled).await?.items,
        pods: api(client, key).list(&labelled).await?.items,
        answers: BTreeMap::new(),
        live: None,
        config_map: None,
        template_inputs: TemplateInputs::default(),
        ready: Vec::new(),
        nodes: None,
    };
    let (Ok(plan), Some(phase @ (Phase::Waiting | Phase::Running | Phase::Finalizing))) =
        (&observed.plan, status.phase)
    else {
        return Ok(Some(observed));
    };

    let maps = api::<ConfigMap>(client, key);
    let live = config_map_name(&plan.pipeline, &plan.stage);
    observed.live = maps.get_opt(&live).await?.as_ref().and_then(stage_plan);
    observed.config_map = maps.get_opt(&job_config_map_name(&key.name)).await?;
    let due = match phase {
        Phase::Finalizing => afterwards_name(&key.name, &status.run),
        _ => clients_name(&key.name, &status.run),
    };
    if observed.job_named(&due).is_none() {
        observed.template_inputs = TemplateInputs {
            deployment: api(client, key).get_opt(&plan.deployment).await?,
            services: api(client, key).list(&from_cache("")).await?.items,
            network_policies: api(client, key).list(&from_cache("")).await?.items,
        };
    }
    if phase == Phase::Waiting {
        for (dependency, _) in &plan.requires {
            observed.ready.push(count(client, key, dependency).await?);
        }
        if !plan.node_selector.is_empty() {
            let allowed = Dependency::Nodes(plan.node_selector.clone());
            observed.nodes = Some(count(client, key, &allowed).await?);
        }
    }
    let asked = observed
        .pods
        .iter()
        .filter(|pod| is_of_run(*pod, &status.run))
        .map(async |pod| {
            let answer = ask(status_address(pod)?).await.ok()?;
            Some((pod.name_any(), answer))
        });
    observed.answers = join_all(asked).await.into_iter().flatten().collect();
    Ok(Some(observed))
}

async fn count(client: &Client, key: &Key, dependency: &Dependency) -> kube::Result<u32> {
    match dependency {
        Dependency::Service(name) => {
            let of_service = from_cache(&format!("kubernetes.io/service-name={name}"));
            let slices = api::<EndpointSlice>(client, key).list(&of_service).await?;
            Ok(dependencies::ready_endpoints(&slices.items))
        }
        Dependency::Nodes(labels) => {
            let matching = from_cache(&dependencies::selector(labels));
            let nodes = Api::<Node>::all(client.clone()).list(&matching).await?;
            Ok(dependencies::usable_nodes(&nodes.items))
        }
    }
}

/// The API server answers such a list without etcd. The operator writes none of those objects.
fn from_cache(labels: &str) -> ListParams {
    ListParams::default().labels(labels).match_any()
}

fn api<K>(client: &Client, key: &Key) -> Api<K>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
{
    Api::namespaced(client.clone(), &key.namespace)
}
