//! A stage's plan, arranged as the engine's parts read it.

mod tenants;

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::{QueuePlan, RecordName, Selector, StagePlan, TopicMatcher};

use self::tenants::Overrides;
pub(crate) use self::tenants::TenantRules;
use crate::letters::LetterFilter;
use crate::record::{Origin, PartitionId, Record, RecordId, TenantId, TopicId};
use crate::topics::TopicTable;

/// How often lag is read when the plan has no rate to say so.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

/// A queue's place in [`Stage::queues`].
pub(crate) type QueueId = usize;

/// The plan in force. It never changes: an edit, or a change in its topics, makes a new one,
/// which each part is then given.
#[derive(Debug)]
pub(crate) struct Stage {
    plan: StagePlan,
    topics: Arc<TopicTable>,
    overrides: Overrides,
    skip: BTreeSet<RecordId>,
    redrive: Option<LetterFilter>,
}

impl Stage {
    pub(crate) fn new(plan: StagePlan) -> Self {
        let topics = Arc::new(TopicTable::new(&plan));
        Self::with_topics(plan, topics)
    }

    pub(crate) fn with_topics(mut plan: StagePlan, topics: Arc<TopicTable>) -> Self {
        // So that reordering the queues in a spec changes no id.
        plan.queues.sort_by(|a, b| a.topic.cmp(&b.topic));
        if plan.proxy().is_some() {
            // The batch size is then only the app's own setting, and no burst to allow for.
            for queue in &mut plan.queues {
                queue.batch_size = NonZeroU32::MIN;
            }
        }
        let overrides = Overrides::new(plan.tenants.as_ref());
        let id = |name: &RecordName| {
            let (topic, partition) = (topics.id(&name.topic)?, name.partition);
            Some((PartitionId { topic, partition }, name.offset))
        };
        Self {
            skip: plan.skip.iter().filter_map(id).collect(),
            redrive: (plan.redrive())
                .map(|redrive| LetterFilter::new(&plan, redrive.selection.clone())),
            plan,
            topics,
            overrides,
        }
    }

    /// The records that are not to be delivered.
    pub(crate) fn skip(&self) -> &BTreeSet<RecordId> {
        &self.skip
    }

    /// The letters that it delivers, if it is a redrive.
    pub(crate) fn redrive(&self) -> Option<&LetterFilter> {
        self.redrive.as_ref()
    }

    /// A record's id as users see it.
    pub(crate) fn name_of(&self, (id, offset): RecordId) -> String {
        format!("{}/{}/{offset}", self.topic_name(id.topic), id.partition)
    }

    pub(crate) fn plan(&self) -> &StagePlan {
        &self.plan
    }

    pub(crate) fn queues(&self) -> &[QueuePlan] {
        &self.plan.queues
    }

    /// The queue that a topic feeds. For a topic of another stage, one that does not exist.
    pub(crate) fn queue_of(&self, topic: TopicId) -> QueueId {
        topic.index()
    }

    /// The plan of that queue.
    pub(crate) fn queue_plan(&self, topic: TopicId) -> &QueuePlan {
        &self.queues()[self.queue_of(topic)]
    }

    pub(crate) fn topics(&self) -> &Arc<TopicTable> {
        &self.topics
    }

    pub(crate) fn has_topic(&self, topic: TopicId) -> bool {
        self.topics.has(topic)
    }

    /// A weaker test than that, which needs no look-up.
    pub(crate) fn has_queue_for(&self, topic: TopicId) -> bool {
        topic.index() < self.queues().len()
    }

    pub(crate) fn topic_name(&self, topic: TopicId) -> &str {
        self.topics.name(topic)
    }

    /// The plan that decodes and filters a record. For a dead letter it is that of its first queue.
    #[inline]
    pub(crate) fn origin_plan(&self, topic: TopicId, record: &Record) -> &QueuePlan {
        let first = || self.redrive()?.queue_of(&Origin::of(record)?);
        first().unwrap_or(self.queue_plan(topic))
    }

    /// The field that names a record's tenant, if it has tenants.
    pub(crate) fn tenants_by(&self) -> Option<&Selector> {
        self.plan.tenants.as_ref().map(|tenants| &tenants.by)
    }

    pub(crate) fn tenant(&self, id: TenantId) -> TenantRules {
        self.overrides.rules(id)
    }

    /// Whether some records may be too old or skipped.
    pub(crate) fn has_unwanted(&self) -> bool {
        !self.skip.is_empty() || self.queues().iter().any(|queue| queue.expire.is_some())
    }

    pub(crate) fn is_proxy(&self) -> bool {
        self.plan.proxy().is_some()
    }

    pub(crate) fn consumer_group(&self) -> &str {
        let delivery = self.plan.delivery.as_ref();
        delivery.map_or("", |delivery| &delivery.consumer_group)
    }

    /// Names the stage in the ledger. Its jobs have this name too, since they feed the same app.
    pub(crate) fn live_group(&self) -> &str {
        self.plan.live_group().unwrap_or_default()
    }

    /// How often lag is read and the budget is split anew.
    pub(crate) fn interval(&self) -> Duration {
        let rate = self.plan.rate.as_ref();
        rate.map_or(DEFAULT_INTERVAL, |rate| rate.interval)
    }

    /// How many records to look past locked keys, for further batches. More than the cap cannot go.
    pub(crate) fn lookahead(&self) -> u32 {
        self.plan.max_in_flight.get().saturating_mul(2)
    }

    /// `rate.max`.
    pub(crate) fn max_rate(&self) -> Option<f64> {
        Some(self.plan.max_rate()?.get().into())
    }

    /// `rate.maxPerPartition`.
    pub(crate) fn max_partition_rate(&self) -> Option<f64> {
        Some(self.plan.rate.as_ref()?.max_per_partition?.get().into())
    }

    /// `rate.minPerPartition`.
    pub(crate) fn min_partition_rate(&self) -> f64 {
        let rate = self.plan.rate.as_ref();
        rate.map_or(1, |rate| rate.min_per_partition).into()
    }

    /// How long an accepted record may wait for its completion event.
    pub(crate) fn completion_timeout(&self) -> Duration {
        completion_timeout(&self.plan)
    }

    /// Whether the records already read can be kept and counted under `next` as they are now.
    pub(crate) fn can_become(&self, next: &Self) -> bool {
        self.structure() == next.structure()
    }

    fn structure(&self) -> impl PartialEq {
        let plan = &self.plan;
        let queues = plan.queues.iter().map(|queue| {
            let hold = queue.hold.as_ref();
            let hold = hold.map(|hold| (&hold.trigger_field, &hold.trigger_equals, &hold.group_by));
            let records = (queue.decode, &queue.filter);
            (&queue.topic, queue.bypass, &queue.group_by, hold, records)
        });
        let events = plan.completion.as_ref();
        (
            Vec::from_iter(queues),
            plan.ordering,
            self.tenants_by(),
            &plan.ledger_topic,
            events.map(|events| (&events.topics, &events.record_id, &events.event_id)),
            plan.job.as_ref().map(|job| &job.range_id),
            // That has each `exclude`, and the other topics that no pattern may have.
            (plan.queues.iter().any(QueuePlan::is_pattern)).then(|| TopicMatcher::new(plan)),
            plan.proxy(),
        )
    }
}

/// Whether an engine that runs one plan would put the other in force, and not have to drain.
pub fn can_reconfigure(old: &StagePlan, new: &StagePlan) -> bool {
    Stage::new(old.clone()).can_become(&Stage::new(new.clone()))
}

/// The longest that a record can be in flight without an extension.
pub fn longest_flight(plan: &StagePlan) -> Duration {
    plan.message_timeout + completion_timeout(plan)
}

fn completion_timeout(plan: &StagePlan) -> Duration {
    let completion = plan.completion.as_ref();
    completion.map_or(Duration::ZERO, |completion| completion.timeout)
}
