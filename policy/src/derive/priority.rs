//! The batch sizes that follow from how a stage's queues rank.

use std::num::NonZeroU32;

use crate::rules::limits::MAX_COUNT;
use crate::spec::pipeline::{Queue, Stage};

const DEFAULT_BATCH_SIZE: NonZeroU32 = NonZeroU32::new(100).unwrap();

/// An urgent record should not wait for a batch to fill, unless the user says so.
pub(crate) fn batch_size(stage: &Stage, queue: &Queue) -> NonZeroU32 {
    let outranks =
        |other: &Queue| !other.is_bypass() && other.planned_priority() < queue.planned_priority();
    queue.batch.size.unwrap_or_else(|| {
        if queue.is_bypass() || stage.queues.iter().any(outranks) {
            NonZeroU32::MIN
        } else {
            DEFAULT_BATCH_SIZE.min(stage.flow_control.max_in_flight.unwrap_or(MAX_COUNT))
        }
    })
}
