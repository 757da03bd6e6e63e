//! A stage's topics by id and by name, as its patterns find and lose them.
//!
//! A driver lists Kafka's topics every few seconds, and gives the table that follows from that to the
//! engine. A topic that a listing lacks, or has under another of Kafka's ids, is *gone*: nothing more
//! of it is fetched or committed. It keeps its name until the driver has let go of its partitions.
//! Only then can that name join again, under a new id, so no offset of the old log ever meets the new.

#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use weir_policy::internal::{MAX_MATCHED_TOPICS, StagePlan, TopicMatcher, is_pattern};

use crate::record::TopicId;

/// A topic as Kafka lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedTopic {
    /// Its name.
    pub name: String,
    /// Kafka's id for it, if the broker has ids.
    pub uuid: Option<u128>,
    /// How many partitions it has.
    pub partitions: u32,
}

#[derive(Clone, Debug, PartialEq)]
struct Matched {
    name: Arc<str>,
    uuid: Option<u128>,
    partitions: u32,
    /// Whether an earlier listing lacked it, so that all of its records are new.
    is_new: bool,
    is_gone: bool,
}

/// The topics of one stage at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicTable {
    matcher: TopicMatcher,
    /// Each queue's topic or pattern, sorted.
    queues: Vec<Arc<str>>,
    matched: BTreeMap<TopicId, Matched>,
    by_name: HashMap<Arc<str>, TopicId>,
    by_uuid: HashMap<u128, TopicId>,
    last_serial: u32,
    /// Behind a proxy the offsets are the app's, so a topic is known by its name alone.
    is_proxy: bool,
    awaits_listing: bool,
    /// How many topics match, while that is too many.
    excess: Option<usize>,
}

/// Making one.
impl TopicTable {
    /// The topics that a plan names. Its patterns have none yet.
    pub fn new(plan: &StagePlan) -> Self {
        let matcher = TopicMatcher::new(plan);
        let awaits_listing = matcher.patterns().next().is_some();
        Self {
            matcher,
            is_proxy: plan.proxy().is_some(),
            awaits_listing,
            ..Self::named(plan.queues.iter().map(|queue| queue.topic.as_str()))
        }
    }

    /// These topics and no others.
    pub fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut queues = Vec::from_iter(names.into_iter().map(Arc::<str>::from));
        queues.sort_unstable();
        let ids = queues.iter().cloned().zip((0..).map(TopicId::new));
        Self {
            by_name: ids.filter(|(name, _)| !is_pattern(name)).collect(),
            queues,
            ..Self::default()
        }
    }

    /// What it is after a listing of all Kafka's topics. A name that `is_in_use` neither joins nor is
    /// forgotten. Above the limit no topic joins.
    #[must_use]
    pub fn after_listing(&self, listing: &[ListedTopic], is_in_use: impl Fn(&str) -> bool) -> Self {
        let matching = listing.iter().filter(|topic| self.matches(&topic.name));
        let matching = BTreeMap::from_iter(matching.map(|topic| (topic.name.as_str(), topic)));
        let mut next = self.clone();
        for (&id, known) in &self.matched {
            let listed = (matching.get(&*known.name))
                .filter(|listed| self.is_proxy || (!known.is_gone && is_same(known, listed.uuid)));
            if listed.is_none() && !is_in_use(&known.name) {
                next.forget(id);
            } else if let Some(entry) = next.matched.get_mut(&id) {
                entry.is_gone = listed.is_none();
                entry.partitions = listed
                    .map_or(0, |listed| listed.partitions)
                    .max(known.partitions);
            }
        }
        next.excess = Some(matching.len()).filter(|&count| count > MAX_MATCHED_TOPICS);
        if next.excess.is_none() {
            for topic in matching.into_values() {
                if topic.partitions > 0 && !is_in_use(&topic.name) {
                    next.add(topic);
                }
            }
            next.awaits_listing = false;
        }
        next
    }

    /// The same with those of these topics that match, as far as the limit allows. A proxy may meet
    /// one before a listing has it.
    #[must_use]
    pub fn with<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut next = self.clone();
        for name in names {
            if next.has_room() {
                next.add(&ListedTopic {
                    name: name.to_owned(),
                    uuid: None,
                    partitions: 0,
                });
            }
        }
        next
    }

    fn add(&mut self, topic: &ListedTopic) {
        let pattern = self.matcher.pattern_of(&topic.name);
        let Some(queue) = pattern
            .filter(|_| self.id(&topic.name).is_none())
            .and_then(|pattern| {
                self.queues
                    .binary_search_by(|each| (**each).cmp(pattern))
                    .ok()
            })
        else {
            return;
        };
        let id = loop {
            self.last_serial = self.last_serial.wrapping_add(1);
            let id = TopicId::matched(queue, self.last_serial);
            if !self.matched.contains_key(&id) {
                break id;
            }
        };
        let entry = Matched {
            name: topic.name.as_str().into(),
            uuid: topic.uuid.filter(|_| !self.is_proxy),
            partitions: topic.partitions,
            is_new: !self.awaits_listing,
            is_gone: false,
        };
        self.by_name.insert(entry.name.clone(), id);
        self.by_uuid.extend(entry.uuid.map(|uuid| (uuid, id)));
        self.matched.insert(id, entry);
    }

    fn forget(&mut self, id: TopicId) {
        if let Some(entry) = self.matched.remove(&id) {
            self.by_name.remove(&entry.name);
            entry.uuid.map(|uuid| self.by_uuid.remove(&uuid));
        }
    }
}

/// Asking it.
impl TopicTable {
    /// The rules by which topics get their queues.
    pub fn matcher(&self) -> &TopicMatcher {
        &self.matcher
    }

    /// Whether a pattern is for this topic.
    pub fn matches(&self, name: &str) -> bool {
        self.matcher.pattern_of(name).is_some()
    }

    /// Whether any queue is a pattern.
    pub fn has_patterns(&self) -> bool {
        self.matcher.patterns().next().is_some()
    }

    /// Whether its patterns have yet to get their topics.
    pub fn awaits_listing(&self) -> bool {
        self.awaits_listing
    }

    /// Whether another topic may join.
    pub fn has_room(&self) -> bool {
        self.excess.is_none() && self.matched.len() < MAX_MATCHED_TOPICS
    }

    /// Why no topic may join, and what to do, while too many match.
    pub fn refusal(&self) -> Option<String> {
        let (count, patterns) = (self.excess?, Vec::from_iter(self.matcher.patterns()));
        Some(format!(
            "{count} topics match {}, and the limit is {MAX_MATCHED_TOPICS}, so none joins; narrow \
             the pattern, add to its exclude, or split the stage",
            patterns.join(" or ")
        ))
    }

    /// Each queue's topic or pattern, in the order of their places.
    pub fn queues(&self) -> &[Arc<str>] {
        &self.queues
    }

    /// The topics that queues name.
    pub fn named_topics(&self) -> impl Iterator<Item = (TopicId, &str)> {
        let all = (0..).map(TopicId::new).zip(&self.queues);
        all.map(|(id, name)| (id, &**name))
            .filter(|(_, name)| !is_pattern(name))
    }

    /// The topics that patterns have matched, and that are not gone.
    pub fn matched_topics(&self) -> impl Iterator<Item = (TopicId, &str)> {
        let present = self.matched.iter().filter(|(_, entry)| !entry.is_gone);
        present.map(|(&id, entry)| (id, &*entry.name))
    }

    /// Both, in the order of their ids.
    pub fn topics(&self) -> impl Iterator<Item = (TopicId, &str)> {
        self.named_topics().chain(self.matched_topics())
    }

    /// A topic's id, even if it is gone.
    pub fn id(&self, name: &str) -> Option<TopicId> {
        self.by_name.get(name).copied()
    }

    /// The same, unless `uuid` shows a pattern's topic to be another than the one that joined.
    pub fn id_if_same(&self, name: &str, uuid: Option<u128>) -> Option<TopicId> {
        self.id(name).filter(|id| {
            let entry = self.matched.get(id);
            entry.is_none_or(|entry| !entry.is_gone && is_same(entry, uuid))
        })
    }

    /// The pattern's topic that Kafka has this id for.
    pub fn id_by_uuid(&self, uuid: u128) -> Option<TopicId> {
        self.by_uuid.get(&uuid).copied()
    }

    /// Whether the id is of a topic that it has not forgotten.
    pub fn has(&self, id: TopicId) -> bool {
        if id.is_matched() {
            self.matched.contains_key(&id)
        } else {
            (self.queues.get(id.index())).is_some_and(|name| !is_pattern(name))
        }
    }

    /// A topic's name. For one that it has forgotten that is its pattern, which Kafka takes for no topic.
    pub fn name(&self, id: TopicId) -> &Arc<str> {
        let entry = self.matched.get(&id);
        entry.map_or_else(|| &self.queues[id.index()], |entry| &entry.name)
    }

    /// Whether it is a pattern's topic that has been deleted or made anew.
    pub fn is_gone(&self, id: TopicId) -> bool {
        id.is_matched() && self.matched.get(&id).is_none_or(|entry| entry.is_gone)
    }

    /// Whether it is a pattern's topic that came after the first listing.
    pub fn is_new(&self, id: TopicId) -> bool {
        self.matched.get(&id).is_some_and(|entry| entry.is_new)
    }

    /// Kafka's id for a pattern's topic.
    pub fn uuid(&self, id: TopicId) -> Option<u128> {
        self.matched.get(&id)?.uuid
    }

    /// How many partitions a pattern's topic had when it was last listed.
    pub fn partitions(&self, id: TopicId) -> u32 {
        self.matched.get(&id).map_or(0, |entry| entry.partitions)
    }
}

fn is_same(known: &Matched, uuid: Option<u128>) -> bool {
    known.uuid.zip(uuid).is_none_or(|(then, now)| then == now)
}
