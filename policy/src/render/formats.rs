//! A stage's plan in other engines' own settings.
//!
//! Only numbers and booleans go into these files, so there is no user text to escape.

use std::time::Duration;

use serde_json::json;

use crate::plan::pipeline::PlannedStage;
use crate::stable::choices::Format;
use crate::yaml::to_yaml;

/// Kafka's default `max.poll.interval.ms`, which Weir never lowers.
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_mins(5);
/// By how much `max.poll.interval.ms` outlasts a longer message timeout.
const POLL_HEADROOM: Duration = Duration::from_mins(1);

pub(crate) fn render(format: Format, stage: &PlannedStage, tick: Duration) -> String {
    match format {
        Format::Storm => storm(stage, tick),
        Format::Spark => spark(stage),
        Format::Consumer => consumer(stage),
    }
}

fn storm(stage: &PlannedStage, tick: Duration) -> String {
    let mut settings = json!({
        "topology.message.timeout.secs": stage.plan.message_timeout.as_secs(),
        // Rounding down is safe: a faster tick only flushes closer to the batch timeout.
        "topology.tick.tuple.freq.secs": tick.as_secs(),
        "topology.max.spout.pending": stage.plan.max_in_flight,
    });
    // A bolt that holds tuples would see them time out and come again. A sidecar holds them itself.
    let holds = stage.plan.queues.iter().any(|queue| queue.hold.is_some());
    if holds && stage.plan.delivery.is_none() {
        settings["topology.enable.message.timeouts"] = json!(false);
    }
    to_yaml(&settings)
}

fn spark(stage: &PlannedStage) -> String {
    // Spark splits its rate by lag only under backpressure.
    let mut text = "spark.streaming.backpressure.enabled=true\n".to_owned();
    let Some(rate) = &stage.plan.rate else {
        return text;
    };
    let adaptive = rate.adaptive.as_ref();
    if let Some(initial) = adaptive.map(|adaptive| adaptive.initial).or(rate.max) {
        text += &format!("spark.streaming.backpressure.initialRate={initial}\n");
    }
    if let Some(adaptive) = adaptive {
        for (key, value) in [
            ("proportional", adaptive.proportional),
            ("integral", adaptive.integral),
            ("derived", adaptive.derivative),
            ("minRate", adaptive.min.get().into()),
        ] {
            text += &format!("spark.streaming.backpressure.pid.{key}={value}\n");
        }
    }
    if let Some(max) = rate.max_per_partition {
        text += &format!("spark.streaming.kafka.maxRatePerPartition={max}\n");
    }
    // Despite its name, this one counts records per batch.
    let floor = (u128::from(rate.min_per_partition) * rate.interval.as_millis()).div_ceil(1000);
    text + &format!("spark.streaming.kafka.minRatePerPartition={floor}\n")
}

fn consumer(stage: &PlannedStage) -> String {
    let interval = DEFAULT_POLL_INTERVAL.max(stage.plan.message_timeout + POLL_HEADROOM);
    format!(
        "max.poll.records={}\nmax.poll.interval.ms={}\n",
        stage.batch_size(),
        interval.as_millis()
    )
}
