//! Warnings about valid edits whose effect on a running stage may surprise. Pure.

use k8s_openapi::api::core::v1::ConfigMap;
use weir_policy::internal::{StagePlan, StartFrom};

use crate::cluster::config_map::stage_plan;
use crate::report::event::Event;

/// What follows from replacing the policy in `current` with that in `wanted`.
pub(crate) fn of_edit(current: &ConfigMap, wanted: &ConfigMap) -> Vec<Event> {
    match (stage_plan(current), stage_plan(wanted)) {
        (Some(old), Some(new)) => of_change(&old, &new),
        _ => Vec::new(),
    }
}

/// What follows from a stage's going from one plan to another.
pub(crate) fn of_change(old: &StagePlan, new: &StagePlan) -> Vec<Event> {
    if old.delivery.is_none() || new.delivery.is_none() {
        return Vec::new();
    }
    let events = [group_changed(old, new), ledger_changed(old, new)];
    events.into_iter().flatten().collect()
}

fn group_changed(old: &StagePlan, new: &StagePlan) -> Option<Event> {
    let from = old.delivery.as_ref()?;
    let to = new.delivery.as_ref()?;
    if from.consumer_group == to.consumer_group {
        return None;
    }
    let consequence = match to.start_from {
        StartFrom::Earliest => "reads its topics again from the start",
        StartFrom::Latest => "skips the records that it has not read yet",
    };
    let note = format!(
        "stage {} changed consumerGroup from {:?} to {:?}; unless the new group has commits, the \
         stage {consequence}",
        new.name, from.consumer_group, to.consumer_group
    );
    Some(Event::warning("ConsumerGroupChanged", note))
}

fn ledger_changed(old: &StagePlan, new: &StagePlan) -> Option<Event> {
    const UNTIL: &str = "old and new replicas do not share a budget until all have the new policy, \
        so together they may exceed the limits";
    let change = match (&old.ledger_topic, &new.ledger_topic) {
        (Some(from), Some(to)) if from != to => {
            format!("ledgerTopic from {from:?} to {to:?}; {UNTIL}")
        }
        (None, Some(to)) => format!("scope from Pod to Stage, with the ledger {to:?}; {UNTIL}"),
        (Some(from), None) => format!(
            "scope from Stage to Pod; each replica leaves the ledger {from:?} and takes the full \
             limits, so the total grows with the number of replicas"
        ),
        _ => return None,
    };
    let note = format!("stage {} changed {change}", new.name);
    Some(Event::warning("LedgerChanged", note))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pipeline::desired::decide;
    use crate::pipeline::fixtures::{edit, published};

    fn notes(change: impl FnOnce(&mut Value)) -> Vec<String> {
        let observed = edit(published(), |spec| change(&mut spec["stages"][0]));
        let events = decide(&observed)
            .changes
            .into_iter()
            .flat_map(|change| change.events);
        events.map(|event| event.note).collect()
    }

    #[test]
    fn a_new_consumer_group_draws_a_warning_that_says_what_follows() {
        for (start_from, consequence) in [("Earliest", "again from the start"), ("Latest", "skips")]
        {
            let notes = notes(|stage| {
                stage["consumerGroup"] = json!("new");
                stage["startFrom"] = json!(start_from);
                stage["flowControl"] = json!({"ledgerTopic": "old-weir-ledger"});
            });
            assert_eq!(notes.len(), 1);
            assert!(notes[0].contains(r#"from "old" to "new""#), "{notes:?}");
            assert!(notes[0].contains(consequence), "{notes:?}");
        }
    }

    #[test]
    fn a_new_consumer_group_also_moves_the_default_ledger() {
        let notes = notes(|stage| stage["consumerGroup"] = json!("new"));
        assert_eq!(notes.len(), 2);
        let expected =
            r#""old-weir-ledger" to "new-weir-ledger"; old and new replicas do not share"#;
        assert!(notes[1].contains(expected), "{notes:?}");
    }

    #[test]
    fn a_change_of_scope_draws_a_warning_in_either_direction() {
        let notes = notes(|stage| stage["flowControl"] = json!({"scope": "Pod"}));
        assert_eq!(notes.len(), 1);
        assert!(notes[0].contains("takes the full limits"), "{notes:?}");

        let shared = stage_plan(&published().config_maps["weir.p.a"]).unwrap();
        let private = StagePlan {
            ledger_topic: None,
            ..shared.clone()
        };
        let note = ledger_changed(&private, &shared).unwrap().note;
        assert!(note.contains("from Pod to Stage"), "{note}");
    }
}
