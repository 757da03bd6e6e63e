//! Whether the ledger's topic is sound, or can be created.

use weir_flow::internal::longest_claim_lifetime;
use weir_policy::internal::StagePlan;

use super::finding::{Finding, Status};
use super::topics::{Presence, StageTopics};
use crate::kafka::{LedgerFacts, Survey};

pub(super) fn check(plan: &StagePlan, topics: &StageTopics, survey: &Survey) -> Vec<Finding> {
    let Some(name) = &plan.ledger_topic else {
        return Vec::new();
    };
    let subject = format!("the ledger topic {name:?}");
    let lifetime = longest_claim_lifetime(plan);
    let replicas_wanted = topics.read().filter_map(|topic| topic.replicas).max();
    let finding = match topics.presence(name) {
        Presence::There(topic) if topic.leaderless == topic.partitions => {
            let message = format!("{subject} has no leader, so nothing flows; start its broker");
            Finding::failure("ledger", message)
        }
        Presence::There(topic) => {
            let facts = LedgerFacts {
                topic: name,
                settings: topics.settings(name),
                partitions: Some(topic.partitions),
                replicas: topic.replicas,
                replicas_wanted,
                lifetime,
            };
            return of_existing(&facts, &subject);
        }
        Presence::Missing => match survey.rehearse_ledger(name, replicas_wanted, lifetime) {
            Ok(None) => {
                let message = format!("{subject} does not exist, and the sidecar can create it");
                Finding::ok("ledger", message)
            }
            Ok(Some(shortfall)) => {
                let message = format!(
                    "{subject} does not exist, and a dry run gives it {shortfall}; create it yourself if it \
                     can have more"
                );
                Finding::warning("ledger", message)
            }
            Err(error) if error.is_refusal_to_create() => Finding::failure("ledger", error),
            Err(error) => Finding::unchecked("ledger", error),
        },
        Presence::Hidden => {
            let message = format!("{subject} is hidden from the login; allow Read and Write on it");
            Finding::unchecked("ledger", message)
        }
        Presence::Unknown(why) => Finding::unchecked("ledger", format!("{subject}: {why}")),
    };
    vec![finding]
}

fn of_existing(facts: &LedgerFacts, subject: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for weakness in facts.weaknesses() {
        let status = if weakness.breaks_a_promise() {
            Status::Failure
        } else {
            Status::Warning
        };
        findings.push(Finding::new("ledger", status, weakness));
    }
    if facts.settings.is_none() {
        let message =
            format!("Kafka does not give the settings of {subject}; allow DescribeConfigs on it");
        findings.push(Finding::unchecked("ledger", message));
    }
    if findings.is_empty() {
        findings.push(Finding::ok("ledger", format!("{subject} is sound")));
    }
    findings
}
