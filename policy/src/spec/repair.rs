//! Repairs as users write them.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::syntax::Syntax;
use crate::schema::text::{by_pattern, list_of};
use crate::stable::moment::Moment;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Seek {
    /// It happens once: a partition moves only for a serial above the last that it has applied.
    pub(crate) serial: NonZeroU32,
    /// Earliest, or an RFC 3339 time. All records from there on are delivered again. Until a time in
    /// the future, delivery goes on as usual.
    #[schemars(with = "String", transform = Syntax::TimeOrEarliest)]
    pub(crate) to: Moment,
    /// An RFC 3339 time from which it does nothing, even if Kafka has forgotten the consumer group.
    #[schemars(with = "String", transform = Syntax::Time)]
    pub(crate) not_after: Moment,
    /// Gives up the unsettled records before that place, which skips a backlog. Defaults to false.
    pub(crate) discard: Option<bool>,
    /// Which of the stage's queues move, or which topics of a pattern. Defaults to all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(min = 1, max = 256),
        transform = list_of(by_pattern(Syntax::TopicOrPattern)),
        extend("x-kubernetes-list-type" = "set")
    )]
    pub(crate) topics: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct DeadLetters {
    /// Only the letters whose reason contains this text.
    #[schemars(length(min = 1, max = 255))]
    pub(crate) reason: Option<String>,
    /// Only those of this tenant. The stage must have tenants.
    #[schemars(length(min = 1, max = 255))]
    pub(crate) tenant: Option<String>,
}
