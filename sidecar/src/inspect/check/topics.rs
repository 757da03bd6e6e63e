//! The stage's topics as Kafka has them, and whether they are there.

use std::collections::{BTreeMap, BTreeSet};

use weir_flow::internal::{ListedTopic, TopicTable};
use weir_policy::internal::{MAX_MATCHED_TOPICS, QueuePlan, StagePlan};

use super::finding::{Finding, counted, named};
use super::permission::Permission;
use crate::kafka::{Survey, SurveyError, TopicSettings, explain};
use crate::wire::calls::TopicState;
use crate::wire::codes;

pub(super) enum Presence<'a> {
    There(&'a TopicState),
    Missing,
    /// The login may not describe it, so Kafka does not say whether it exists.
    Hidden,
    /// With the cause and the fix.
    Unknown(String),
}

pub(super) struct StageTopics {
    table: TopicTable,
    states: BTreeMap<String, TopicState>,
    settings: BTreeMap<String, TopicSettings>,
}

impl StageTopics {
    pub(super) fn ask(
        plan: &StagePlan,
        survey: &Survey,
        permissions: &[Permission],
    ) -> Result<Self, SurveyError> {
        let mut table = TopicTable::new(plan);
        if table.has_patterns() {
            let listed = survey.topics(None)?.into_iter().map(|topic| ListedTopic {
                name: topic.name,
                uuid: None,
                partitions: topic.partitions,
            });
            table = table.after_listing(&Vec::from_iter(listed), |_| false);
        }
        let mut with_settings = Vec::from_iter(table.topics().map(|(_, name)| name));
        with_settings.extend(plan.ledger_topic.as_deref());

        let on_topics = permissions.iter().filter(|each| each.is_on_topics());
        let examples = Vec::from_iter(on_topics.map(Permission::example));
        let mut names = BTreeSet::from_iter(with_settings.iter().copied());
        names.extend(others(plan).map(|(_, name)| name));
        names.extend(examples.iter().map(String::as_str));
        let states = survey.topics(Some(&Vec::from_iter(names)))?.into_iter();
        Ok(Self {
            states: states.map(|topic| (topic.name.clone(), topic)).collect(),
            settings: survey.settings(&with_settings),
            table,
        })
    }

    pub(super) fn presence(&self, name: &str) -> Presence<'_> {
        let Some(topic) = self.states.get(name) else {
            return Presence::Unknown("the broker leaves it out of its answer; try again".into());
        };
        match topic.error {
            0 => Presence::There(topic),
            codes::UNKNOWN_TOPIC_OR_PARTITION => Presence::Missing,
            codes::TOPIC_AUTHORIZATION_FAILED => Presence::Hidden,
            code => Presence::Unknown(format!("the broker answers {}; try again", explain(code))),
        }
    }

    pub(super) fn state(&self, name: &str) -> Option<&TopicState> {
        self.states.get(name)
    }

    pub(super) fn settings(&self, name: &str) -> Option<TopicSettings> {
        self.settings.get(name).copied()
    }

    /// Those of the queues' topics that exist.
    pub(super) fn read(&self) -> impl Iterator<Item = &TopicState> {
        let names = self.table.topics().map(|(_, name)| name);
        (names.filter_map(|name| self.states.get(name))).filter(|topic| topic.error == 0)
    }

    /// Likewise of one queue.
    pub(super) fn of(&self, queue: &QueuePlan) -> impl Iterator<Item = &TopicState> {
        let matcher = self.table.matcher();
        self.read()
            .filter(|topic| matcher.queue_of(&topic.name) == Some(&queue.topic))
    }

    /// The topics that patterns match.
    pub(super) fn matched(&self) -> impl Iterator<Item = &str> {
        self.table.matched_topics().map(|(_, name)| name)
    }

    /// Whether a list of queues and topics, such as a seek's, covers a topic.
    pub(super) fn is_listed(&self, topic: &str, list: &[String]) -> bool {
        self.table.matcher().is_listed(topic, list)
    }
}

/// The topics that are neither a queue's nor the ledger, each with what it is for.
fn others(plan: &StagePlan) -> impl Iterator<Item = (&'static str, &str)> {
    let events = plan.completion.iter().flat_map(|events| &events.topics);
    let letters = plan.retry.dead_letter_topic.iter();
    (events.map(|name| ("completion", &**name))).chain(letters.map(|name| ("dead-letter", &**name)))
}

pub(super) fn check(plan: &StagePlan, topics: &StageTopics) -> Vec<Finding> {
    let refusal = topics.table.refusal();
    let mut findings = Vec::new();
    for queue in &plan.queues {
        if !queue.is_pattern() {
            findings.push(of_topic("queue's", &queue.topic, topics));
        } else if refusal.is_none() {
            findings.push(of_pattern(queue, topics));
        }
    }
    findings.extend(refusal.map(|refusal| Finding::failure("topic", refusal)));
    findings.extend(others(plan).map(|(role, name)| of_topic(role, name, topics)));
    findings
}

fn of_topic(role: &str, name: &str, topics: &StageTopics) -> Finding {
    let subject = format!("the {role} topic {name:?}");
    match topics.presence(name) {
        Presence::There(topic) if topic.leaderless > 0 => {
            let without = counted(topic.leaderless as usize, "partition");
            let message = format!("{subject} has {without} with no leader; start their brokers");
            Finding::warning("topic", message)
        }
        Presence::There(topic) => {
            let partitions = counted(topic.partitions as usize, "partition");
            Finding::ok("topic", format!("{subject} has {partitions}"))
        }
        Presence::Missing => {
            let message = format!("{subject} does not exist; check its name, or create it");
            Finding::failure("topic", message)
        }
        Presence::Hidden => {
            let message = format!("{subject} is hidden from the login; give it its ACLs");
            Finding::unchecked("topic", message)
        }
        Presence::Unknown(why) => Finding::unchecked("topic", format!("{subject}: {why}")),
    }
}

fn of_pattern(queue: &QueuePlan, topics: &StageTopics) -> Finding {
    let pattern = &queue.topic;
    let names = Vec::from_iter(topics.of(queue).map(|topic| &*topic.name));
    if names.is_empty() {
        let message = format!(
            "the pattern {pattern:?} matches no topic that the login may describe; if some exist, \
             check it, its exclude and the ACLs"
        );
        return Finding::warning("topic", message);
    }
    let message = format!(
        "the pattern {pattern:?} matches {}, of at most {MAX_MATCHED_TOPICS} for the stage: {}",
        counted(names.len(), "topic"),
        named(&names)
    );
    Finding::ok("topic", message)
}
