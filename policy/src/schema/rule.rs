//! An item of `x-kubernetes-validations`.

use serde_json::{Value, json};

use super::text;
use crate::rules::syntax::Syntax;

pub(crate) fn rule(field: &str, rule: &str, message: &str) -> Value {
    json!({"fieldPath": field, "rule": rule, "message": message})
}

pub(crate) fn name_rule(syntax: Syntax) -> Value {
    json!({
        "rule": text::expression(syntax, "self.metadata.name"),
        "message": format!("metadata.name {}", syntax.requirement()),
    })
}
