//! A queue's filter as users write it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::choices::Operator;
use crate::rules::limits::MAX_FILTER_VALUES;
use crate::rules::syntax::Syntax;
use crate::schema::text::by_pattern;
use crate::stable::selector::Selector;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Condition {
    /// Where to look: key, header.NAME or value.DOTTED.PATH.
    #[schemars(with = "String", transform = by_pattern(Syntax::Selector))]
    pub(crate) field: Selector,
    /// How the field is tested.
    pub(crate) operator: Operator,
    /// The texts for In and NotIn. They match a JSON number or boolean as written, so quote "7" and
    /// "true".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_FILTER_VALUES), inner(length(max = 255)))]
    pub(crate) values: Vec<String>,
}
