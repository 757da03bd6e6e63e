//! What the Storm format asks of a Pipeline.

use std::time::Duration;

use crate::plan::pipeline::PlannedStage;
use crate::problem::{FieldPath, Findings};
use crate::stable::choices::Format;
use crate::stable::duration::GoDuration;

/// Refuses a plan that Storm's whole seconds cannot express safely.
pub(crate) fn check(stages: &[PlannedStage], tick: Duration, findings: &mut Findings) {
    let uses_storm = |stage: &PlannedStage| stage.formats.contains(&Format::Storm);
    let Some(index) = stages.iter().position(uses_storm) else {
        return;
    };
    let message_timeout = stages[index].plan.message_timeout;
    if message_timeout.subsec_nanos() > 0 {
        let message = format!(
            "is {}, but the Storm format needs whole seconds; round it",
            GoDuration(message_timeout)
        );
        findings.error(FieldPath::of("spec.messageTimeout"), message);
    }
    // A tick of zero comes from a budget that has been refused already.
    if tick.as_secs() == 0 && !tick.is_zero() {
        let message = format!(
            "Storm cannot tick faster than once a second, and this Pipeline's tick is {}; raise \
             messageTimeout or the smallest batch.timeout",
            GoDuration(tick)
        );
        findings.error(
            FieldPath::of("spec.stages").index(index).field("formats"),
            message,
        );
    }
}
