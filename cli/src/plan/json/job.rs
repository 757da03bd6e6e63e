//! A PipelineJob.

use std::collections::BTreeMap;

use serde::Serialize;
use weir_policy::internal::{Dependency, JobPlan, Run};

use super::acl::Acl;
use super::plan::{Plan, Snapshots};
use crate::input::PlannedJob;
use crate::plan::acls;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Job<'a> {
    name: &'a str,
    stage: &'a str,
    deployment: &'a str,
    clients: u16,
    node_selector: &'a BTreeMap<String, String>,
    pod_labels: &'a BTreeMap<String, String>,
    requires: Vec<Requirement<'a>>,
    discovery_timeout_ms: u128,
    active_deadline_ms: Option<u128>,
    afterwards: Option<Afterwards<'a>>,
    reset_token: &'a str,
    topics: &'a [String],
    from: String,
    to: String,
    priority: i32,
    min_share: u8,
    snapshots: Option<Snapshots<'a>>,
    dead_letters: Option<DeadLetters<'a>>,
    plan: Option<Plan<'a>>,
    acls: Option<Vec<Acl>>,
    further_acls: Option<Vec<Acl>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Requirement<'a> {
    Service {
        service: &'a str,
        count: u32,
    },
    Nodes {
        nodes: &'a BTreeMap<String, String>,
        count: u32,
    },
}

#[derive(Serialize)]
struct Afterwards<'a> {
    container: Option<&'a str>,
    command: &'a [String],
}

#[derive(Serialize)]
struct DeadLetters<'a> {
    reason: Option<&'a str>,
    tenant: Option<&'a str>,
}

impl<'a> Job<'a> {
    pub(super) fn new(job: &'a PlannedJob) -> Self {
        // With every field named, so that a new one cannot be left out of `--against`.
        let JobPlan {
            namespace: _,
            pipeline: _,
            stage,
            deployment,
            clients,
            node_selector,
            pod_labels,
            requires,
            discovery_timeout,
            active_deadline,
            afterwards,
            run,
        } = &job.plan;
        let Run {
            name,
            reset_token,
            topics,
            from,
            to,
            priority,
            min_share,
            snapshots,
            redrive,
        } = run;
        let requirement = |&(ref dependency, count): &'a (Dependency, u32)| match dependency {
            Dependency::Service(service) => Requirement::Service { service, count },
            Dependency::Nodes(nodes) => Requirement::Nodes { nodes, count },
        };
        let plan = job.clients.as_ref();
        Self {
            name,
            stage,
            deployment,
            clients: clients.get(),
            node_selector,
            pod_labels,
            requires: requires.iter().map(requirement).collect(),
            discovery_timeout_ms: discovery_timeout.as_millis(),
            active_deadline_ms: active_deadline.map(|deadline| deadline.as_millis()),
            afterwards: afterwards.as_ref().map(|afterwards| Afterwards {
                container: afterwards.container.as_deref(),
                command: &afterwards.command,
            }),
            reset_token,
            topics,
            from: from.to_string(),
            to: to.to_string(),
            priority: *priority,
            min_share: *min_share,
            snapshots: snapshots.as_ref().map(Snapshots::new),
            dead_letters: redrive.as_ref().map(|redrive| DeadLetters {
                reason: redrive.selection.reason.as_deref(),
                tenant: redrive.selection.tenant.as_deref(),
            }),
            plan: plan.map(Plan::new),
            acls: plan.map(|plan| Acl::each_of(acls::needed(plan))),
            further_acls: plan.map(|plan| Acl::each_of(acls::further(plan))),
        }
    }
}
