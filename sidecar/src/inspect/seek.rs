//! What a seek would do, by the same rules as the seek itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_flow::internal::member::{Broker, Position, Target};
use weir_flow::internal::{TopicId, TopicTable};
use weir_policy::internal::inspection::{SeekPreview, SeekQuestion, TopicMove};
use weir_policy::internal::{Moment, StagePlan};

use super::error::InspectError;
use crate::kafka::{Clients, Onlooker, Topics};

pub(super) fn preview(
    plan: &StagePlan,
    clients: &Clients,
    question: &SeekQuestion,
) -> Result<SeekPreview, InspectError> {
    if plan.job.is_some() {
        return Err(InspectError::new(
            "this is a job's client; ask one of the stage's own pods",
        ));
    }
    let position = match question.to {
        Moment::Earliest => Position::Start,
        Moment::At(time) => Position::Time(time.as_millisecond().max(0)),
        Moment::Latest | Moment::Ago(_) => {
            return Err(InspectError::new("to must be Earliest or an RFC 3339 time"));
        }
    };
    let table = Arc::new(TopicTable::new(plan));
    let matcher = table.matcher();
    if let Some(unknown) = question.topics.iter().find(|topic| !matcher.knows(topic)) {
        let known = table.queues().join(", ");
        return Err(InspectError::new(format!(
            "the stage does not read {unknown:?}; use one of {known}"
        )));
    }
    let (group, topics) = (clients.group(), Topics::of(table.clone()));
    let of_group = |error| InspectError::reading(&format!("the commits of group {group:?}"), error);
    let mut kafka = Onlooker::new(clients, group, &topics).map_err(of_group)?;
    let found = kafka
        .find_topics()
        .map_err(|error| InspectError::reading("the list of topics", error))?;
    if let Some(refusal) = found.refusal() {
        return Err(InspectError::new(refusal));
    }
    // A pattern's topics are summed, but for those that the question names.
    let mut rows: BTreeMap<&str, Vec<TopicId>> = BTreeMap::new();
    for (topic, name) in found.topics() {
        let is_named = question.topics.iter().any(|asked| asked == name);
        let row = matcher.pattern_of(name).filter(|_| !is_named);
        rows.entry(row.unwrap_or(name)).or_default().push(topic);
    }
    let target = Target {
        position,
        discard: question.discard,
    };
    let mut preview = SeekPreview {
        last_serial: plan.seek.as_ref().map_or(0, |seek| seek.serial.get()),
        topics: Vec::new(),
    };
    for (name, topics) in rows {
        let of_topic = |error| InspectError::reading(&format!("the topic {name:?}"), error);
        let mut ids = BTreeSet::new();
        for topic in topics {
            ids.extend(kafka.partitions(topic).map_err(of_topic)?);
        }
        let commits = kafka.read_commits(&ids).map_err(of_group)?;
        let moves = target.moves(&mut kafka, &ids, &commits).map_err(of_topic)?;
        let mut sum = TopicMove {
            topic: name.to_owned(),
            partitions: ids.len() as u32,
            ..TopicMove::default()
        };
        for moved in moves.values() {
            preview.last_serial = preview.last_serial.max(moved.last_serial);
            sum.replayed += moved.replayed;
            sum.given_up += moved.given_up;
            sum.kept += moved.kept;
        }
        if question.topics.is_empty() || question.topics.iter().any(|asked| asked == name) {
            preview.topics.push(sum);
        }
    }
    Ok(preview)
}
