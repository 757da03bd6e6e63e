//! The defaults of completion tracking.

use std::time::Duration;

use crate::spec::pipeline::Completion;
use crate::stable::plans::CompletionPlan;

pub(crate) fn plan(written: &Completion, message_timeout: Duration) -> CompletionPlan {
    CompletionPlan {
        topics: written.topics.clone(),
        record_id: written.record_id.clone(),
        event_id: written
            .event_id
            .as_ref()
            .unwrap_or(&written.record_id)
            .clone(),
        timeout: written.timeout.map_or(message_timeout, |timeout| timeout.0),
        on_timeout: written.on_timeout.unwrap_or_default(),
    }
}
