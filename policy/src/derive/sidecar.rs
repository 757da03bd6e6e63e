//! Warnings about plans that a sidecar can enforce only by leaving its group, or being killed.

use std::time::Duration;

use crate::plan::stage::StagePlan;
use crate::problem::{FieldPath, Findings};
use crate::stable::duration::GoDuration;

const MAX_POLL: &str = "max.poll.interval.ms";

/// The chart's limit on a sidecar's memory.
const DEFAULT_LIMIT_MIB: u64 = 256;

/// By the manual's formula, with a buffer of four batches.
const BASE_MIB: u64 = 32;
const BATCHES_IN_MEMORY: u64 = 16;

/// `path` leads to the stage.
pub(super) fn check(plan: &StagePlan, path: &FieldPath, findings: &mut Findings) {
    let Some(delivery) = plan.delivery.as_ref().filter(|each| each.http.is_some()) else {
        return;
    };
    let completion = plan.completion.as_ref();
    let handover = plan.message_timeout + completion.map_or(Duration::ZERO, |each| each.timeout);
    let written = (delivery.properties.get(MAX_POLL)).and_then(|millis| millis.parse().ok());
    if written.is_some_and(|millis| Duration::from_millis(millis) < handover) {
        let message = format!(
            "is below the {} that a handover of stage {} may wait for the app, so another replica \
             may get records that are still in flight; raise it, or remove it",
            GoDuration(handover),
            plan.name
        );
        findings.warn(
            FieldPath::of("spec.kafka.properties").key(MAX_POLL),
            message,
        );
    }

    for (index, queue) in plan.queues.iter().enumerate() {
        let mib = BASE_MIB + (BATCHES_IN_MEMORY * queue.batch_max_bytes.get()).div_ceil(1 << 20);
        if mib > DEFAULT_LIMIT_MIB {
            let message = format!(
                "lets a sidecar take over {mib}Mi, and the chart's default limit is \
                 {DEFAULT_LIMIT_MIB}Mi; lower it, or see that the pods' weir.dev/memory-limit is above that"
            );
            findings.warn(
                path.field("queues").index(index).field("batch.maxBytes"),
                message,
            );
        }
    }
}
