//! The differences between two plans, as `weir plan -o json` has them. So no field can be forgotten.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// These follow from other fields, or are told of in another way.
const LEFT_OUT: [&str; 4] = ["revision", "acls", "furtherAcls", "job"];

/// A list's items are matched by one of these.
const IDENTITIES: [&str; 2] = ["topic", "name"];

/// Null stands for a value that is not set.
pub(super) struct Change {
    /// Such as `queues[orders].batchSize`.
    pub(super) field: String,
    pub(super) old: Value,
    pub(super) new: Value,
}

pub(super) fn between(old: &Value, new: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    add(String::new(), old, new, &mut changes);
    changes
}

fn add(field: String, old: &Value, new: &Value, changes: &mut Vec<Change>) {
    if old == new {
        return;
    }
    // An item that comes or goes is one change, and not one for each of its fields.
    let is_whole_item = field.ends_with(']') && (old.is_null() || new.is_null());
    let Some((old_parts, new_parts)) = parts(old).zip(parts(new)).filter(|_| !is_whole_item) else {
        let (field, old, new) = (
            field.trim_start_matches('.').to_owned(),
            old.clone(),
            new.clone(),
        );
        return changes.push(Change { field, old, new });
    };
    for step in BTreeSet::from_iter(old_parts.keys().chain(new_parts.keys())) {
        let [old, new] =
            [&old_parts, &new_parts].map(|parts| parts.get(step).copied().unwrap_or(&Value::Null));
        add(format!("{field}{step}"), old, new, changes);
    }
}

/// Each by the step that leads to it. `None` for a value that is compared whole.
fn parts(value: &Value) -> Option<BTreeMap<String, &Value>> {
    match value {
        Value::Null => Some(BTreeMap::new()),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .filter(|(name, _)| !LEFT_OUT.contains(&name.as_str()));
            Some(
                fields
                    .map(|(name, part)| (format!(".{name}"), part))
                    .collect(),
            )
        }
        Value::Array(items) => items
            .iter()
            .map(|item| Some((format!("[{}]", identity(item)?), item)))
            .collect(),
        _ => None,
    }
}

fn identity(item: &Value) -> Option<&str> {
    IDENTITIES.iter().find_map(|name| item[name].as_str())
}
