//! Which queues the cap and the rates apply to: all but those with `bypass`.

use crate::stage::{QueueId, Stage};

pub(crate) fn is_limited(stage: &Stage, queue: QueueId) -> bool {
    !stage.queues()[queue].bypass
}

pub(super) fn limited_queues(stage: &Stage) -> impl Iterator<Item = QueueId> {
    (0..stage.queues().len()).filter(|&queue| is_limited(stage, queue))
}

pub(super) fn largest_limited_batch(stage: &Stage) -> u32 {
    let sizes = limited_queues(stage).map(|queue| stage.queues()[queue].batch_size.get());
    sizes.max().unwrap_or(1)
}
