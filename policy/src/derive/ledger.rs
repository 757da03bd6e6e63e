//! Which ledger topic a stage uses, and the rules between the stages that use one.

use super::shared_limits::{FIX, SHARED_LIMITS};
use crate::plan::checks::{other_use, uses};
use crate::plan::pipeline::PlannedStage;
use crate::problem::{FieldPath, Findings};
use crate::rules::limits::DEFAULT_LEDGER_SUFFIX;
use crate::rules::messages::{LEDGER_NEEDS_NAME, LEDGER_NEEDS_OWN_TOPIC};
use crate::rules::syntax::Syntax;
use crate::spec::pipeline::{Queue, Scope, Stage};

/// The stage's ledger topic, if it has one. `path` leads to the stage.
pub(crate) fn topic(stage: &Stage, path: &FieldPath, findings: &mut Findings) -> Option<String> {
    let written = &stage.flow_control;
    // Such a stage takes no part in a budget, and must not lower the limits of those that do.
    let only_bypass = stage.queues.iter().all(Queue::is_bypass);
    if stage.deliver.is_none() || written.scope == Some(Scope::Pod) || only_bypass {
        return None;
    }
    if written.ledger_topic.is_some() {
        return written.ledger_topic.clone();
    }
    if stage.is_uncapped() && stage.rate.as_ref().is_none_or(|rate| rate.max.is_none()) {
        // There is nothing to share.
        return None;
    }
    let topic = format!("{}{DEFAULT_LEDGER_SUFFIX}", stage.consumer_group.as_ref()?);
    if !Syntax::Topic.accepts(&topic) {
        findings.error(path.field("flowControl.ledgerTopic"), LEDGER_NEEDS_NAME);
    }
    Some(topic)
}

/// Refuses a ledger that the Pipeline uses for something else, and warns where its users disagree.
pub(crate) fn check(stages: &[PlannedStage], findings: &mut Findings) {
    let plans = || stages.iter().map(|stage| &stage.plan);
    for (index, plan) in plans().enumerate() {
        let Some(topic) = &plan.ledger_topic else {
            continue;
        };
        let path = FieldPath::of("spec.stages").index(index);
        let clash = plans().find_map(|other| Some((other_use(topic, other)?, &other.name)));
        if let Some((role, stage)) = clash {
            let message =
                format!("{topic} is also {role} of stage {stage}; {LEDGER_NEEDS_OWN_TOPIC}");
            findings.error(path.field("flowControl.ledgerTopic"), message);
        }
        if let Some(message) = name_clash(topic, index, stages) {
            // The first release accepted such a Pipeline, and its other stages work.
            findings.warn(path.field("flowControl.ledgerTopic"), message);
        }
        let sharers: Vec<_> = plans()
            .filter(|other| other.ledger_topic == plan.ledger_topic)
            .collect();
        for (field, limit) in SHARED_LIMITS {
            let limits = sharers
                .iter()
                .filter_map(|other| Some((limit(other)?, &other.name)));
            if let Some((least, stage)) = limits.min()
                && limit(plan) != Some(least)
            {
                let message = format!(
                    "stage {stage} shares the ledger {topic} with a limit of {least}, and the \
                     smallest holds for both; {FIX}"
                );
                findings.warn(path.field(field), message);
            }
        }
    }
}

/// Why Kafka cannot have both `ledger`, which is that of the stage at `index`, and another topic of
/// the Pipeline. Of two ledgers the later is the one to rename.
fn name_clash(ledger: &str, index: usize, stages: &[PlannedStage]) -> Option<String> {
    let plans = || stages.iter().map(|stage| &stage.plan);
    let ledgers = plans()
        .take(index)
        .filter_map(|plan| Some((plan.ledger_topic.as_deref()?, "the ledger", plan)));
    let others = plans().flat_map(|plan| uses(plan).map(move |(topic, role)| (topic, role, plan)));
    let (topic, role, plan) = ledgers.chain(others).find(|&(topic, ..)| {
        topic != ledger && topic.replace('.', "_") == ledger.replace('.', "_")
    })?;
    Some(format!(
        "{ledger} clashes with {topic}, {role} of stage {}, since Kafka refuses topics that differ \
         only in dots and underscores; set ledgerTopic to another name",
        plan.name
    ))
}
