//! Which of a queue's records are wanted.

use serde::{Deserialize, Serialize};

use crate::rules::choices::Operator;
use crate::stable::selector::Selector;

/// One part of a filter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// The field that it tests.
    pub field: Selector,
    /// How.
    pub operator: Operator,
    /// The texts that `In` and `NotIn` compare it with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}
