//! Warnings about valid edits whose effect on a running stage may surprise. Pure.

mod repair;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;

use weir_policy::internal::{Edit, LedgerChange, StagePlan, StartFrom, first_start};

use crate::cluster::config_map::stage_plan;
use crate::report::event::Event;

/// What follows from replacing the policy in `current`, or none, with that in `wanted`.
pub(crate) fn of_write(
    current: Option<&ConfigMap>,
    wanted: &ConfigMap,
    now: Timestamp,
) -> Vec<Event> {
    let old = current.and_then(stage_plan);
    stage_plan(wanted).map_or_else(Vec::new, |new| of_change(old.as_ref(), &new, now))
}

/// What follows from a stage's going from one plan, or from none, to another.
pub(crate) fn of_change(old: Option<&StagePlan>, new: &StagePlan, now: Timestamp) -> Vec<Event> {
    if new.delivery.is_none() {
        return Vec::new();
    }
    let old = old.filter(|old| old.delivery.is_some());
    let events = [
        old.and_then(|old| group_changed(old, new)),
        old.and_then(|old| ledger_changed(old, new)),
        repair::seek(old, new, now),
        repair::skip(old, new),
    ];
    events.into_iter().flatten().collect()
}

fn group_changed(old: &StagePlan, new: &StagePlan) -> Option<Event> {
    let from = old.delivery.as_ref()?;
    let to = new.delivery.as_ref()?;
    if from.consumer_group == to.consumer_group {
        return None;
    }
    let consequence = match first_start(new) {
        None => "starts where the app's auto.offset.reset says",
        Some(StartFrom::Earliest) => "reads its topics again from the start",
        Some(StartFrom::Latest) => "skips the records that it has not read yet",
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
    let change = match Edit::new(old, new).ledger_change()? {
        LedgerChange::Moves(from, to) => {
            format!("ledgerTopic from {from:?} to {to:?}; {UNTIL}")
        }
        LedgerChange::Joins(to) => {
            format!("scope from Pod to Stage, with the ledger {to:?}; {UNTIL}")
        }
        LedgerChange::Leaves(from) => format!(
            "scope from Stage to Pod; each replica leaves the ledger {from:?} and takes the full \
             limits, so the total grows with the number of replicas"
        ),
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
    fn behind_a_proxy_the_app_decides_where_a_new_group_starts() {
        let notes = notes(|stage| {
            stage["consumerGroup"] = json!("new");
            stage["deliver"] = json!({"proxy": {}});
        });
        assert!(notes[0].contains("auto.offset.reset"), "{notes:?}");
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
    fn a_first_limit_on_a_proxy_is_no_change_of_scope_and_nor_is_its_removal() {
        let [free, limited] = [json!({}), json!({"rate": {"max": 5}})].map(|patch| {
            let observed = edit(published(), |spec| {
                spec["stages"][0]["deliver"] = json!({"proxy": {}});
                json_patch::merge(&mut spec["stages"][0], &patch);
            });
            observed.plan.unwrap().stages.remove(0).plan
        });
        assert_ne!(free.ledger_topic, limited.ledger_topic);
        assert_eq!(ledger_changed(&free, &limited), None);
        assert_eq!(ledger_changed(&limited, &free), None);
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
