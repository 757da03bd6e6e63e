//! What a job still lacks to start. Pure.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use weir_policy::internal::{Dependency, JobPlan, StagePlan, UnmetNeed, job_config_map_name};

use super::observe::Observed;
use super::template::Template;
use crate::desired::is_owned;
use crate::inject::SidecarDefaults;
use crate::report::{listed, shortened};

/// The clients' plan, or everything that is in the way.
pub(super) fn check(
    observed: &Observed,
    plan: &JobPlan,
    sidecar: &SidecarDefaults,
) -> Result<StagePlan, Vec<UnmetNeed>> {
    let mut needs = Vec::new();
    let mut need = |what: String, have, want| {
        let need = shortened(what);
        needs.extend((have < want).then_some(UnmetNeed { need, have, want }));
    };
    for ((dependency, want), &have) in plan.requires.iter().zip(&observed.ready) {
        need(describe(dependency), have, *want);
    }
    let allowed = Dependency::Nodes(plan.node_selector.clone());
    if let Some(have) = observed.nodes
        && plan.requires.iter().all(|(it, _)| *it != allowed)
    {
        need(describe(&allowed), have, 1);
    }

    let clients = clients_plan(observed, plan);
    if let Err(why) = &clients {
        let (stage, pipeline) = (&plan.stage, &plan.pipeline);
        need(
            format!("usable stage {stage} of Pipeline {pipeline} ({why})"),
            0,
            1,
        );
    }
    let pods = Template::new(observed, plan).and_then(|template| {
        template.clients(sidecar)?;
        (plan.afterwards.iter()).try_for_each(|it| template.afterwards(it).map(drop))
    });
    if let Err(why) = pods {
        need(
            format!("usable Deployment {} ({why})", plan.deployment),
            0,
            1,
        );
    }
    if (observed.config_map.as_ref()).is_some_and(|map| !is_owned(map, &observed.job)) {
        let name = job_config_map_name(&plan.run.name);
        need(
            format!("free name for ConfigMap {name} (delete the one that has it)"),
            0,
            1,
        );
    }
    clients.ok().filter(|_| needs.is_empty()).ok_or(needs)
}

pub(super) fn clients_plan(observed: &Observed, plan: &JobPlan) -> Result<StagePlan, String> {
    let live = observed.live.as_ref().ok_or("it is not published")?;
    let clients = plan
        .clients_plan(live)
        .map_err(|problems| listed(&problems))?;
    let group = clients.delivery.as_ref().map(|it| &it.consumer_group);
    match observed.job.status().consumer_group {
        Some(started) if group != Some(&started) => Err(
            "it has another consumerGroup than the job's progress is in; restore that, or change \
             resetToken"
                .to_owned(),
        ),
        _ => Ok(clients),
    }
}

fn describe(dependency: &Dependency) -> String {
    match dependency {
        Dependency::Service(name) => format!("ready endpoints of Service {name}"),
        Dependency::Nodes(labels) if labels.is_empty() => "ready, schedulable nodes".to_owned(),
        Dependency::Nodes(labels) => format!("ready, schedulable nodes with {}", selector(labels)),
    }
}

pub(super) fn selector(labels: &BTreeMap<String, String>) -> String {
    let pairs: Vec<_> = labels
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    pairs.join(",")
}

/// A pod may be in several slices at once, and is in one for each address family.
pub(super) fn ready_endpoints(slices: &[EndpointSlice]) -> u32 {
    let mut families: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for slice in slices {
        let ready = slice.endpoints.iter().filter(|endpoint| {
            // Kubernetes reads an unset `ready` as true. With publishNotReadyAddresses it is
            // always true, and only `serving` tells.
            endpoint.conditions.as_ref().is_none_or(|it| {
                it.ready != Some(false) && it.serving != Some(false) && it.terminating != Some(true)
            })
        });
        let addresses = ready.filter_map(|endpoint| endpoint.addresses.first());
        families
            .entry(&slice.address_type)
            .or_default()
            .extend(addresses);
    }
    families.values().map(BTreeSet::len).max().unwrap_or(0) as u32
}

/// Taints are left to the scheduler: a pool for batch work often has one.
pub(super) fn usable_nodes(nodes: &[Node]) -> u32 {
    let is_usable = |node: &&Node| {
        let mut conditions = node
            .status
            .iter()
            .flat_map(|it| it.conditions.iter().flatten());
        conditions.any(|it| it.type_ == "Ready" && it.status == "True")
            && node.spec.as_ref().and_then(|it| it.unschedulable) != Some(true)
            && node.metadata.deletion_timestamp.is_none()
    };
    nodes.iter().filter(is_usable).count() as u32
}
