//! The permissions that a stage's sidecar needs in Kafka.

use std::collections::BTreeSet;

use weir_policy::internal::{StagePlan, is_pattern, prefix_of};

use super::table::Table;

/// Operations on one resource, by Kafka's names. Read and Write each imply Describe.
#[derive(PartialEq)]
pub(super) struct Acls {
    pub(super) operations: Vec<&'static str>,
    pub(super) resource: &'static str,
    pub(super) name: String,
    /// They are for every name that starts so.
    pub(super) is_prefix: bool,
    /// What they are for, if the sidecar works without them.
    pub(super) optional_for: Option<&'static str>,
}

impl Acls {
    fn on(resource: &'static str, name: &str, operations: &[&'static str]) -> Self {
        Self {
            operations: operations.to_vec(),
            resource,
            name: name.to_owned(),
            is_prefix: false,
            optional_for: None,
        }
    }

    /// Kafka has no patterns but prefixes, and `*` for every topic.
    fn on_queue(topic: &str, operations: &[&'static str]) -> Self {
        match prefix_of(topic) {
            "" => Self::on("topic", "*", operations),
            prefix => Self {
                is_prefix: is_pattern(topic),
                ..Self::on("topic", prefix, operations)
            },
        }
    }

    fn read_on_groups(prefix: &str) -> Self {
        Self {
            is_prefix: true,
            ..Self::on("group", prefix, &["Read"])
        }
    }

    fn in_words(&self, operations: &str) -> String {
        let pattern = if self.is_prefix {
            "s with the prefix"
        } else {
            ""
        };
        format!("{operations} on {}{pattern} {}", self.resource, self.name)
    }

    fn optional(self, purpose: &'static str) -> Self {
        Self {
            optional_for: Some(purpose),
            ..self
        }
    }
}

/// Those with which records flow.
pub(super) fn needed(plan: &StagePlan) -> Vec<Acls> {
    let Some(delivery) = &plan.delivery else {
        return Vec::new();
    };
    let group = &delivery.consumer_group;
    let mut acls = vec![Acls::on("group", group, &["Read"])];
    if plan.redrive().is_some() {
        // The group of its range is named after the job's uid, which a file does not have yet.
        acls.push(Acls::read_on_groups(&format!("{group}.")));
    } else if let Some(group) = plan.range_group() {
        acls.push(Acls::on("group", &group, &["Read"]));
    }
    acls.extend(on_queues(plan, "Read"));
    if let Some(completion) = &plan.completion {
        for topic in &completion.topics {
            acls.push(Acls::on("topic", topic, &["Read"]));
        }
    }
    if let Some(topic) = &plan.retry.dead_letter_topic {
        acls.push(Acls::on("topic", topic, &["Write"]));
    }
    if let Some(topic) = &plan.ledger_topic {
        acls.push(Acls::on("topic", topic, &["Read", "Write"]));
        acls.push(
            Acls::on("topic", topic, &["Create", "DescribeConfigs"])
                .optional("to create and check it"),
        );
    }
    acls
}

/// Two patterns may have one prefix.
fn on_queues(plan: &StagePlan, operation: &'static str) -> Vec<Acls> {
    let mut seen = BTreeSet::new();
    let all = plan
        .queues
        .iter()
        .map(|queue| Acls::on_queue(&queue.topic, &[operation]));
    all.filter(|acls| seen.insert((acls.name.clone(), acls.is_prefix)))
        .collect()
}

/// Those for alerts and repairs, which are all optional.
pub(super) fn further(plan: &StagePlan) -> Vec<Acls> {
    if plan.http().is_none() {
        return Vec::new();
    }
    let retention = on_queues(plan, "DescribeConfigs").into_iter();
    let mut acls = Vec::from_iter(retention.map(|acls| acls.optional("for the retention alert")));
    if let Some((topic, group)) = plan.retry.dead_letter_topic.as_ref().zip(plan.live_group())
        && plan.job.is_none()
    {
        acls.push(Acls::on("topic", topic, &["Read"]).optional("to list and redrive dead letters"));
        acls.push(
            Acls::read_on_groups(&format!("{group}.job.dead-letters.")).optional("for redrives"),
        );
    }
    acls
}

/// Those that `new` cannot do without and `old` did not need, in words.
pub(super) fn added(old: &StagePlan, new: &StagePlan) -> impl Iterator<Item = String> {
    let required = |plan| {
        needed(plan)
            .into_iter()
            .filter(|acls| acls.optional_for.is_none())
    };
    let had = Vec::from_iter(required(old));
    let added = required(new).filter(move |acls| !had.contains(acls));
    added.map(|acls| acls.in_words(&acls.operations.join(", ")))
}

/// Adds a line for each resource, with its optional permissions on a line of their own.
pub(super) fn explain(plan: &StagePlan, table: &mut Table) {
    let is_alike = |a: &Acls, b: &Acls| {
        a.resource == b.resource
            && a.name == b.name
            && a.is_prefix == b.is_prefix
            && a.optional_for == b.optional_for
    };
    let mut all = needed(plan);
    all.extend(further(plan));
    let mut label = "Kafka ACLs";
    for alike in all.chunk_by(is_alike) {
        let operations: Vec<_> = alike
            .iter()
            .map(|acls| acls.operations.join(", "))
            .collect();
        let mut fact = alike[0].in_words(&operations.join(", "));
        if let Some(purpose) = alike[0].optional_for {
            fact += &format!(" (optional: {purpose})");
        }
        table.add(label, fact);
        label = "";
    }
}
