//! The permissions that a stage's sidecar needs in Kafka.

use weir_policy::internal::StagePlan;

use super::table::Table;

/// Operations on one resource, by Kafka's names. Read and Write each imply Describe.
pub(super) struct Acls {
    pub(super) operations: Vec<&'static str>,
    pub(super) resource: &'static str,
    pub(super) name: String,
    /// The sidecar works without them, once someone else has created the topic.
    pub(super) is_optional: bool,
}

pub(super) fn needed(plan: &StagePlan) -> Vec<Acls> {
    let Some(delivery) = &plan.delivery else {
        return Vec::new();
    };
    let required = |operations: &[&'static str], resource, name: &str| Acls {
        operations: operations.to_vec(),
        resource,
        name: name.to_owned(),
        is_optional: false,
    };
    let group = &delivery.consumer_group;
    let mut acls = vec![required(&["Read"], "group", group)];
    if plan.job.is_some() {
        acls.push(required(&["Read"], "group", &format!("{group}.range")));
    }
    for queue in &plan.queues {
        acls.push(required(&["Read"], "topic", &queue.topic));
    }
    if let Some(completion) = &plan.completion {
        for topic in &completion.topics {
            acls.push(required(&["Read"], "topic", topic));
        }
    }
    if let Some(topic) = &plan.retry.dead_letter_topic {
        acls.push(required(&["Write"], "topic", topic));
    }
    if let Some(topic) = &plan.ledger_topic {
        acls.push(required(&["Read", "Write"], "topic", topic));
        acls.push(Acls {
            is_optional: true,
            ..required(&["Create", "DescribeConfigs"], "topic", topic)
        });
    }
    acls
}

/// Adds a line for each resource, with its optional permissions on a line of their own.
pub(super) fn explain(plan: &StagePlan, table: &mut Table) {
    let is_alike = |a: &Acls, b: &Acls| {
        a.resource == b.resource && a.name == b.name && a.is_optional == b.is_optional
    };
    let mut label = "Kafka ACLs";
    for alike in needed(plan).chunk_by(is_alike) {
        let operations: Vec<_> = alike
            .iter()
            .map(|acls| acls.operations.join(", "))
            .collect();
        let Acls { resource, name, .. } = &alike[0];
        let mut fact = format!("{} on {resource} {name}", operations.join(", "));
        if alike[0].is_optional {
            fact += " (optional: to create and check it)";
        }
        table.add(label, fact);
        label = "";
    }
}
