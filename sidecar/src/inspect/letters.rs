//! Counts a stage's dead letters, and keeps the newest.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use rdkafka::error::KafkaResult;
use weir_flow::internal::member::{Broker, Position, Ranges};
use weir_flow::internal::{LeftOut, LetterFilter, Origin, Record, Tenant, TopicId};
use weir_policy::internal::StagePlan;
use weir_policy::internal::inspection::{
    Letters, LettersQuestion, MAX_SHOWN, Scanned, ShownLetter,
};

use super::breakdown::Counter;
use super::error::InspectError;
use super::shown;
use crate::kafka::{Clients, Onlooker, Topics, scan};

const REASON_BYTES: usize = 200;

pub(super) fn read(
    plan: &StagePlan,
    clients: &Clients,
    question: &LettersQuestion,
    with_content: bool,
    progress: impl FnMut(Scanned) -> ControlFlow<()>,
) -> Result<Letters, InspectError> {
    let Some(topic) = &plan.retry.dead_letter_topic else {
        return Err(InspectError::new(
            "the stage has no retry.deadLetterTopic, and so no dead letters",
        ));
    };
    if question.selection.tenant.is_some() && plan.tenants.is_none() {
        return Err(InspectError::new(
            "the stage has no tenants; leave the tenant out",
        ));
    }
    if question.show > MAX_SHOWN {
        return Err(InspectError::new(format!(
            "at most {MAX_SHOWN} letters can be shown; ask for fewer"
        )));
    }
    let what = format!("the dead-letter topic {topic:?}");
    let redrives =
        (question.selection).consumer_group(plan.live_group().unwrap_or_default(), &[], "");
    let (ranges, redriven) =
        measure(clients, topic, &redrives).map_err(|error| InspectError::reading(&what, error))?;
    let mut tally = Tally::new(plan, question, redriven);
    scan(
        clients,
        (topic, &ranges),
        |record| tally.add(record),
        progress,
    )
    .map_err(|error| InspectError::reading(&what, error))?;
    Ok(tally.finish(topic, with_content))
}

/// The offset up to which each partition has been redriven. The login may not be allowed to ask.
type Redriven = Option<BTreeMap<i32, i64>>;

fn measure(clients: &Clients, topic: &str, redrives: &str) -> KafkaResult<(Ranges, Redriven)> {
    let mut kafka = Onlooker::new(clients, redrives, &Topics::new([topic].into_iter()))?;
    let ids: BTreeSet<_> = kafka.partitions(TopicId::new(0))?;
    let (starts, ends) = (
        kafka.offsets(&ids, Position::Start)?,
        kafka.offsets(&ids, Position::End)?,
    );
    let ranges =
        (ends.into_iter()).map(|(id, end)| (id, starts.get(&id).copied().unwrap_or(0)..end));
    let commits = kafka.read_commits(&ids).ok();
    let redriven = commits.map(|all| {
        all.iter()
            .map(|(id, commit)| (id.partition, commit.offset))
            .collect()
    });
    Ok((ranges.collect(), redriven))
}

struct Tally {
    filter: LetterFilter,
    redriven: Redriven,
    show: usize,
    totals: Letters,
    by_reason: Counter,
    by_topic: Counter,
    by_tenant: Option<Counter>,
    /// By when and where each was written.
    newest: BTreeMap<(Option<i64>, i64, i32), Record>,
}

impl Tally {
    fn new(plan: &StagePlan, question: &LettersQuestion, redriven: Redriven) -> Self {
        Self {
            filter: LetterFilter::new(plan, question.selection.clone()),
            show: question.show,
            totals: Letters {
                not_redriven: redriven.as_ref().map(|_| 0),
                ..Letters::default()
            },
            redriven,
            by_reason: Counter::default(),
            by_topic: Counter::default(),
            by_tenant: plan.tenants.as_ref().map(|_| Counter::default()),
            newest: BTreeMap::new(),
        }
    }

    fn add(&mut self, letter: Record) {
        let totals = &mut self.totals;
        let origin = match self.filter.select(&letter) {
            Ok(origin) => origin,
            Err(LeftOut::Foreign) => return totals.foreign += 1,
            Err(LeftOut::OtherTopic) => return totals.of_former_topics += 1,
            Err(LeftOut::Unselected) => return totals.unselected += 1,
        };
        totals.letters += 1;
        if let Some((count, redriven)) = totals.not_redriven.as_mut().zip(self.redriven.as_ref()) {
            *count += u64::from(Some(&letter.offset()) >= redriven.get(&letter.partition()));
        }
        totals.oldest = totals.oldest.into_iter().chain(letter.timestamp()).min();
        totals.newest = totals.newest.max(letter.timestamp());
        self.by_reason
            .add(&origin.reason[..origin.reason.floor_char_boundary(REASON_BYTES)]);
        self.by_topic.add(origin.topic);
        if let Some((counter, tenant)) = self.by_tenant.as_mut().zip(self.filter.tenant_of(&letter))
        {
            counter.add(&name(&tenant));
        }
        if self.show > 0 {
            self.newest.insert(
                (letter.timestamp(), letter.offset(), letter.partition()),
                letter,
            );
            if self.newest.len() > self.show {
                self.newest.pop_first();
            }
        }
    }

    fn finish(self, topic: &str, with_content: bool) -> Letters {
        let show = |letter: &Record| {
            let origin = Origin::of(letter)?;
            Some(ShownLetter {
                written_at: letter.timestamp(),
                reason: origin.reason[..origin.reason.floor_char_boundary(5 * REASON_BYTES)]
                    .to_owned(),
                attempts: origin.attempts,
                tenant: self.filter.tenant_of(letter).as_ref().map(name),
                record: shown::record(origin.id(), &origin.record(letter), with_content),
            })
        };
        Letters {
            topic: topic.to_owned(),
            shown: self.newest.values().rev().filter_map(show).collect(),
            by_reason: self.by_reason.finish(),
            by_topic: self.by_topic.finish(),
            by_tenant: self.by_tenant.map(Counter::finish),
            ..self.totals
        }
    }
}

fn name(tenant: &Tenant) -> String {
    String::from_utf8_lossy(tenant.name()).into_owned()
}
