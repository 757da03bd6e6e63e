//! When a partial batch is sent.

use std::time::Duration;

use weir_policy::internal::{HttpPlan, QueuePlan, StagePlan};

/// The youngest and the oldest that a partial batch can be when it is sent.
pub(super) fn window(queue: &QueuePlan, stage: &StagePlan, tick: Duration) -> [Duration; 2] {
    if queue.batch_size.get() == 1 {
        [Duration::ZERO; 2]
    } else if http(stage).is_some() {
        [queue.batch_timeout; 2]
    } else {
        [queue.batch_timeout, queue.batch_timeout + tick]
    }
}

/// Only with this does Weir keep the time itself. Any other app flushes on its tick.
pub(super) fn http(stage: &StagePlan) -> Option<&HttpPlan> {
    stage.delivery.as_ref()?.http.as_ref()
}
