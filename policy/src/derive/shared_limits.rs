//! Pipelines that share a ledger and differ in its limits. The smallest holds for all, so an edit of
//! one can slow another.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::num::NonZeroU32;

use crate::plan::pipeline::Plan;
use crate::plan::stage::StagePlan;
use crate::problem::{FieldPath, Problem};

pub(super) const FIX: &str = "give them the same limit, or each its own ledgerTopic";

type Limit = fn(&StagePlan) -> Option<NonZeroU32>;

/// The fields of which the smallest holds for all stages of a ledger.
pub const SHARED_LIMITS: [(&str, Limit); 2] = [
    ("flowControl.maxInFlight", StagePlan::cap),
    ("rate.max", StagePlan::max_rate),
];

/// A stage that has a ledger.
struct User<'a> {
    pipeline: &'a Plan,
    pipeline_index: usize,
    stage: &'a StagePlan,
    stage_index: usize,
}

/// The warnings for each of `plans`, which are different Pipelines, about the others.
pub fn shared_limit_warnings(plans: &[&Plan]) -> Vec<Vec<Problem>> {
    let mut ledgers = BTreeMap::<_, Vec<User<'_>>>::new();
    for (pipeline_index, &pipeline) in plans.iter().enumerate() {
        for (stage_index, planned) in pipeline.stages.iter().enumerate() {
            let stage = &planned.plan;
            if let Some(ledger) = ledger_of(pipeline, stage) {
                let users = ledgers.entry(ledger).or_default();
                users.push(User {
                    pipeline,
                    pipeline_index,
                    stage,
                    stage_index,
                });
            }
        }
    }
    let mut warnings = vec![Vec::new(); plans.len()];
    for ((topic, _), users) in &ledgers {
        for (field, limit) in SHARED_LIMITS {
            for (user, message) in compare(topic, users, limit) {
                let path = FieldPath::of("spec.stages")
                    .index(user.stage_index)
                    .field(field);
                warnings[user.pipeline_index].push(Problem { path, message });
            }
        }
    }
    warnings
}

/// The topic and the brokers of a stage's ledger, which are equal for all that share it.
pub fn ledger_of(pipeline: &Plan, stage: &StagePlan) -> Option<(String, String)> {
    let namespace = pipeline.namespace.as_deref().unwrap_or("default");
    let servers = &stage.delivery.as_ref()?.bootstrap_servers;
    Some((
        stage.ledger_topic.clone()?,
        canonical_servers(servers, namespace),
    ))
}

/// One spelling for one list of brokers. `kafka` is another Service in each namespace, and so gets
/// that of the Pipeline.
pub fn canonical_servers(written: &str, namespace: &str) -> String {
    let address = |address: &str| {
        let address = address.trim().to_ascii_lowercase();
        let with_port = address.rsplit_once(':').filter(|_| !address.ends_with(']'));
        let (host, port) = with_port.unwrap_or((&address, "9092"));
        let host = host.trim_end_matches('.');
        let is_local = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback(),
            Err(_) => !host.contains('.'),
        };
        if is_local {
            return format!("{host}.{namespace}:{port}");
        }
        let service = [".svc.cluster.local", ".svc"]
            .iter()
            .find_map(|suffix| host.strip_suffix(suffix));
        format!("{}:{port}", service.unwrap_or(host))
    };
    let addresses: BTreeSet<_> = written.split(',').map(address).collect();
    Vec::from_iter(addresses).join(",")
}

/// Stages of one Pipeline are compared when that is planned.
fn compare<'a>(topic: &str, users: &'a [User<'a>], limit: Limit) -> Vec<(&'a User<'a>, String)> {
    let Some(least) = users.iter().filter_map(|user| limit(user.stage)).min() else {
        return Vec::new();
    };
    let (setters, slowed): (Vec<_>, Vec<_>) = users
        .iter()
        .partition(|user| limit(user.stage) == Some(least));
    let another_pipelines = |user: &User<'_>, among: &[&User<'_>]| {
        among
            .iter()
            .find(|other| other.pipeline_index != user.pipeline_index)
            .map(|other| other.name())
    };
    let mut messages = Vec::new();
    for &user in &slowed {
        if let Some(setter) = another_pipelines(user, &setters) {
            let message = format!(
                "{setter} shares the ledger {topic} and sets the limit for both, at {least}; {FIX}"
            );
            messages.push((user, message));
        }
    }
    for &user in &setters {
        if let Some(other) = another_pipelines(user, &slowed) {
            let own = user.name();
            let message = format!(
                "{own} sets the limit, at {least}, also for {other}, which shares the ledger {topic} and allows more; {FIX}"
            );
            messages.push((user, message));
        }
    }
    messages
}

impl User<'_> {
    fn name(&self) -> String {
        format!(
            "stage {} of Pipeline {}",
            self.stage.name,
            self.pipeline.full_name()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brokers_are_the_same_if_their_names_mean_the_same_from_each_namespace() {
        for (in_a, in_b, is_same) in [
            ("kafka:9092", "kafka:9092", false),
            ("127.0.0.1", "127.0.0.1", false),
            ("[::1]:1", "[::1]:1", false),
            ("kafka", "kafka.a.svc.cluster.local.:9092", true),
            ("X.example:1, y.example", "y.example:9092,x.example:1", true),
            ("[fd00::1]", "[fd00::1]:9092", true),
            ("x.example:1", "x.example:2", false),
        ] {
            assert_eq!(
                canonical_servers(in_a, "a") == canonical_servers(in_b, "b"),
                is_same,
                "{in_a} {in_b}"
            );
        }
    }
}
