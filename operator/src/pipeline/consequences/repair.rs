//! What a new `seek` or new entries of `skip` will do. Pure.

use k8s_openapi::jiff::Timestamp;
use weir_policy::internal::{Edit, SeekPlan, StagePlan};

use crate::report::event::{Event, first_few};

pub(super) fn seek(old: Option<&StagePlan>, new: &StagePlan, now: Timestamp) -> Option<Event> {
    let seek = new.seek.as_ref()?;
    let is_expired = seek.not_after_millis() <= now.as_millisecond();
    let earlier = if is_expired {
        old.and_then(|old| old.seek.as_ref())
    } else {
        old.and_then(|old| Edit::new(old, new).earlier_seek())
    };
    let (reason, text) = match earlier {
        Some(earlier) if earlier == seek => return None,
        _ if is_expired => (
            "SeekIneffective",
            format!(
                "does nothing, since its notAfter, {}, has passed; remove it, or give it a later one",
                seek.not_after
            ),
        ),
        Some(earlier) if seek.serial <= earlier.serial => (
            "SeekIneffective",
            format!(
                "has changed, but does nothing in partitions that have applied serial {0}; to move \
                 them again, raise its serial above {0}. In any other partition it {1}",
                earlier.serial,
                effect(seek, now)
            ),
        ),
        _ => ("SeekRequested", effect(seek, now)),
    };
    Some(Event::warning(
        reason,
        format!("stage {}: seek {} {text}", new.name, seek.serial),
    ))
}

fn effect(seek: &SeekPlan, now: Timestamp) -> String {
    let topics = first_few(&Vec::from_iter(seek.topics.iter().map(String::as_str)));
    let (to, not_after) = (seek.to, seek.not_after);
    let what = match seek.to_millis() {
        None => format!("will deliver again all that Kafka still has of {topics}"),
        Some(millis) => {
            let wait = if millis > now.as_millisecond() {
                "wait for its time, and then "
            } else {
                ""
            };
            let earlier = if seek.discard {
                "give up for good all earlier ones that are not settled"
            } else {
                "keep earlier ones that are not settled"
            };
            format!("will {wait}deliver again the records of {topics} from {to} on, and {earlier}")
        }
    };
    format!("{what}; that happens once in each partition, and not after {not_after}")
}

pub(super) fn skip(old: Option<&StagePlan>, new: &StagePlan) -> Option<Event> {
    let letters = new.retry.dead_letter_topic.as_ref();
    let added: Vec<_> = match old {
        Some(old) => Edit::new(old, new)
            .new_skips()
            .map(ToString::to_string)
            .collect(),
        None => new.skip.iter().map(ToString::to_string).collect(),
    };
    if added.is_empty() {
        return None;
    }
    let fate = match letters {
        Some(topic) => {
            format!("goes to the dead-letter topic {topic}, with the reason \"skipped\"")
        }
        None => "is lost, and only counted; to keep it, set retry.deadLetterTopic".to_owned(),
    };
    let ids = first_few(&Vec::from_iter(added.iter().map(String::as_str)));
    let note = format!(
        "stage {} will skip {ids}: unless it is settled already, each {fate}",
        new.name
    );
    Some(Event::warning("SkipRequested", note))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::of_change;
    use crate::pipeline::fixtures::{edit, unseen};

    /// Of going from a stage with these fields to one that has `patch` as well, in 2030.
    fn note(fields: &Value, patch: &Value) -> String {
        let [old, new] = [&json!({}), patch].map(|patch| {
            let observed = edit(unseen(), |spec| {
                json_patch::merge(&mut spec["stages"][0], fields);
                json_patch::merge(&mut spec["stages"][0], patch);
            });
            observed.plan.unwrap().stages.remove(0).plan
        });
        let mut events = of_change(Some(&old), &new, "2030-01-01T00:00:00Z".parse().unwrap());
        events.pop().map(|event| event.note).unwrap_or_default()
    }

    #[test]
    fn each_edit_of_a_seek_says_what_it_does() {
        let old = json!({"seek": {"serial": 2, "to": "2029-01-01T00:00:00Z", "notAfter": "2031-01-01T00:00:00Z"}});
        assert_eq!(note(&old, &json!({"suspend": true})), "");
        for (seek, expected) in [
            (
                json!({"serial": 3}),
                "3 will deliver again the records of t from 2029-01-01T00:00:00Z on, and keep",
            ),
            (
                json!({"serial": 3, "discard": true}),
                "and give up for good",
            ),
            (
                json!({"serial": 3, "to": "Earliest"}),
                "all that Kafka still has of t",
            ),
            (
                json!({"serial": 3, "to": "2030-06-01T00:00:00Z"}),
                "will wait for its time",
            ),
            (
                json!({"serial": 3, "notAfter": "2029-06-01T00:00:00Z"}),
                "does nothing, since its notAfter",
            ),
            (json!({"to": "Earliest"}), "raise its serial above 2"),
            (json!({"serial": 1}), "raise its serial above 2"),
        ] {
            let note = note(&old, &json!({"seek": seek}));
            assert!(note.contains(expected), "{note}");
        }
        let note = note(&old, &json!({"consumerGroup": "new"}));
        assert!(note.contains("seek 2 will deliver again"), "{note}");
    }

    #[test]
    fn only_new_entries_of_skip_are_named_with_their_fate() {
        let old = json!({"skip": ["t/0/1"], "retry": {"deadLetterTopic": "dead"}});
        assert_eq!(note(&old, &json!({"suspend": true})), "");
        let added = note(&old, &json!({"skip": ["t/0/1", "t/0/2"]}));
        assert!(
            added.contains("skip t/0/2: ") && added.contains("topic dead"),
            "{added}"
        );
        let lost = note(&old, &json!({"retry": null}));
        assert!(
            lost.contains("skip t/0/1: ") && lost.contains("is lost"),
            "{lost}"
        );
    }
}
