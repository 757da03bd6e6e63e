//! The fields that have a fixed set of values. The comments are what `kubectl explain` shows.

use serde::{Deserialize, Serialize};

/// Which records may be in flight together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum Ordering {
    /// A key is in one batch at a time, in offset order. Null keys are unordered.
    #[default]
    Key,
    /// A partition is in one batch at a time, in offset order.
    Partition,
    /// Any records.
    None,
}

/// How the budget is split over partitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum Sharing {
    /// In proportion to lag.
    #[default]
    Lag,
    /// Each partition's recent arrivals first, up to an equal share, and the rest by lag.
    LiveFirst,
}

/// Where a group with no commits starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum StartFrom {
    /// At the oldest record.
    #[default]
    Earliest,
    /// At the records that arrive from now on.
    Latest,
}

/// How keys, values and header values are written in a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum Encoding {
    /// As strings, or as Base64 where they are not UTF-8.
    #[default]
    Text,
    /// Always as Base64.
    Base64,
    /// A value that is valid JSON is embedded; all else is as for Text.
    Json,
}

/// What happens to a held group that expires.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum OnExpire {
    /// It is delivered without a trigger.
    #[default]
    Emit,
    /// It is settled undelivered, counted and logged.
    Drop,
    /// Its records go to the dead-letter topic.
    DeadLetter,
}

/// What happens to a record whose completion event does not come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum OnTimeout {
    /// It is delivered again.
    #[default]
    Retry,
    /// It goes to the dead-letter topic.
    DeadLetter,
    /// It is settled without its event, and counted.
    Release,
}

/// An engine whose settings Weir can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum Format {
    /// The key storm.yaml, with Apache Storm's message timeout, tick and pending limit.
    Storm,
    /// The key spark.properties, with Spark Streaming's backpressure and Kafka rates.
    Spark,
    /// The key consumer.properties, with a plain Kafka consumer's poll size and interval.
    Consumer,
}

impl Format {
    /// Its key in the stage's ConfigMap.
    pub fn key(self) -> &'static str {
        match self {
            Self::Storm => "storm.yaml",
            Self::Spark => "spark.properties",
            Self::Consumer => "consumer.properties",
        }
    }
}
