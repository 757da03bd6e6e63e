//! Lag in seconds, and how long retention leaves unsettled records.

use std::collections::BTreeMap;
use std::time::Duration;

use weir_policy::internal::status::FlowStatus;

use super::snapshot::PartitionSnapshot;
use crate::record::TopicId;

#[derive(Debug, Default)]
pub(crate) struct Ages {
    retention: BTreeMap<TopicId, Duration>,
}

impl Ages {
    pub(crate) fn set_retention(&mut self, topic: TopicId, retention: Option<Duration>) {
        match retention {
            Some(retention) => self.retention.insert(topic, retention),
            None => self.retention.remove(&topic),
        };
    }

    pub(crate) fn retain_topics(&mut self, keep: impl Fn(TopicId) -> bool) {
        self.retention.retain(|&topic, _| keep(topic));
    }

    /// Fills them in. The status has the same partitions, and `now` is by the wall clock.
    pub(crate) fn add_to(
        &self,
        status: &mut FlowStatus,
        partitions: &[PartitionSnapshot],
        now: i64,
    ) {
        for (each, partition) in status.partitions.iter_mut().zip(partitions) {
            let retention = self
                .retention
                .get(&partition.id.topic)
                .map(Duration::as_secs_f64);
            let left = retention
                .zip(partition.oldest.age_seconds(now))
                .map(|(all, age)| all - age);
            each.lag_seconds = partition.oldest.lag_seconds(now);
            each.retention_seconds = retention;
            each.retention_left_seconds = left.map(|left| left.max(0.0).floor());
        }
        let lags = || status.partitions.iter().map(|each| each.lag_seconds);
        // A partition that is not measured yet may well be behind.
        status.lag_seconds = (lags().flatten().reduce(f64::max))
            .filter(|&most| most > 0.0 || lags().all(|lag| lag.is_some()));
        let ages = partitions
            .iter()
            .filter_map(|partition| partition.oldest.age_seconds(now));
        status.oldest_unsettled_seconds = ages.reduce(f64::max);
        let left = status
            .partitions
            .iter()
            .filter_map(|each| each.retention_left_seconds);
        status.retention_left_seconds = left.reduce(f64::min);
    }
}
