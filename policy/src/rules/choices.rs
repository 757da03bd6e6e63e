//! Choices that are the same in a resource and in its plan, and came after the first release.

use serde::{Deserialize, Serialize};

use crate::stable::selector::Selector;

/// Which parts of a record are turned into JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub struct DecodePlan {
    /// How keys are encoded. Unset, they are left as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Decode>,
    /// How values are encoded. Unset, they are left as they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Decode>,
}

/// An encoding that Weir can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum Decode {
    /// Avro, Protobuf or JSON Schema, in the Confluent wire format.
    SchemaRegistry,
}

impl DecodePlan {
    /// Whether nothing is decoded.
    pub fn is_empty(&self) -> bool {
        self.key.or(self.value).is_none()
    }

    /// Whether a selector reads something that is decoded.
    pub fn covers(&self, selector: &Selector) -> bool {
        match selector {
            Selector::Key => self.key.is_some(),
            Selector::Header(_) => false,
            Selector::Value(_) => self.value.is_some(),
        }
    }

    /// What either decodes.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            key: self.key.or(other.key),
            value: self.value.or(other.value),
        }
    }
}

/// A test of a field, as in Kubernetes' label selectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum Operator {
    /// It has one of the values.
    In,
    /// It has none of them, or is missing.
    NotIn,
    /// It is there, and is not null.
    Exists,
    /// It is missing, or null.
    DoesNotExist,
}

/// What becomes of records that are not to be delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
pub enum Discard {
    /// They go to retry.deadLetterTopic.
    DeadLetter,
    /// They are counted, and lost.
    Drop,
}
