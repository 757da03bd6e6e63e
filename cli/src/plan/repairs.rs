//! What `weir plan` tells people of a stage's `skip` and `seek`.

use k8s_openapi::jiff::Timestamp;
use weir_policy::internal::first_few;
use weir_policy::internal::{SeekPlan, StagePlan};

use super::table::Table;

/// There may be 256, which `-o json` lists.
const MAX_LISTED: usize = 5;

pub(super) fn explain(plan: &StagePlan, table: &mut Table) {
    if !plan.skip.is_empty() {
        table.add("Skip", skipped(plan));
    }
    if let Some(seek) = &plan.seek {
        explain_seek(seek, table);
    }
}

fn skipped(plan: &StagePlan) -> String {
    let names = first_few(&plan.skip, MAX_LISTED);
    match &plan.retry.dead_letter_topic {
        Some(topic) => format!("{names}: not delivered, but sent to {topic}"),
        None => format!("{names}: not delivered, and with no deadLetterTopic only counted"),
    }
}

fn explain_seek(seek: &SeekPlan, table: &mut Table) {
    let SeekPlan {
        serial,
        to,
        not_after,
        ..
    } = seek;
    let topics = seek.topics.join(", ");
    table.add(
        "Seek",
        format!("serial {serial}, once: delivers {topics} again from {to}"),
    );
    if seek.discard {
        table.add("", "unsettled records before that are given up");
    } else if seek.to_millis().is_some() {
        table.add("", "unsettled records before that are still delivered");
    }
    if seek.not_after_millis() <= Timestamp::now().as_millisecond() {
        table.add(
            "",
            format!("it has done nothing since {not_after}, and can be removed"),
        );
    } else {
        table.add("", format!("from {not_after} on it does nothing"));
    }
}
