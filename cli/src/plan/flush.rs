//! When a partial batch is sent.

use std::time::Duration;

use weir_policy::internal::{GoDuration, QueuePlan, StagePlan};

/// The youngest and the oldest that a partial batch can be when it is sent.
pub(super) fn window(queue: &QueuePlan, stage: &StagePlan, tick: Duration) -> [Duration; 2] {
    if queue.batch_size.get() == 1 {
        [Duration::ZERO; 2]
    } else if stage.http().is_some() {
        // Only then does Weir keep the time itself. Any other app flushes on its tick.
        let youngest = if queue.eager {
            Duration::ZERO
        } else {
            queue.batch_timeout
        };
        [youngest, queue.batch_timeout]
    } else {
        [queue.batch_timeout, queue.batch_timeout + tick]
    }
}

/// What someone who sends a single record should know, for each queue in which that would wait.
pub(crate) fn notes(stage: &StagePlan) -> impl Iterator<Item = String> {
    let waits = |queue: &&QueuePlan| {
        stage.http().is_some() && queue.batch_size.get() > 1 && queue.hold.is_none()
    };
    stage.queues.iter().filter(waits).map(|queue| {
        let (topic, size, timeout) = (&queue.topic, queue.batch_size, GoDuration(queue.batch_timeout));
        match queue.eager {
            true => format!("note: {topic}: fewer than {size} records go at once, or wait up to {timeout} while others are in flight\n"),
            false => format!("note: {topic}: fewer than {size} records wait up to {timeout} for more; set batch.eager: true to send them sooner\n"),
        }
    })
}
