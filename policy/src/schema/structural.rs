//! The schema of the Rust types, in the dialect that Kubernetes accepts.
//!
//! kube can derive one too, but it drops the descriptions of enum values and makes optional
//! fields nullable, which would let a null reach the CEL rules.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().subschema_for::<T>();
    make_structural(&mut schema);
    schema.to_value()
}

fn make_structural(schema: &mut Schema) {
    if let Some(node) = schema.as_object_mut() {
        unwrap_option(node);
        unwrap_description(node);
        flatten_enum(node);
        bound_integer(node);
        // Defaults are applied when planning, so that the stored object is what the user wrote.
        node.remove("default");
    }
    transform_subschemas(&mut make_structural, schema);
}

/// The API server drops a null where the schema allows none, which makes it mean "unset".
fn unwrap_option(node: &mut Map<String, Value>) {
    if let Some(Value::Array(choices)) = node.remove("anyOf")
        && let Some(Value::Object(some)) = choices.into_iter().next()
    {
        for (key, value) in some {
            node.entry(key).or_insert(value);
        }
    }
    if let Some(some) = node.get("type").and_then(|types| types.get(0)).cloned() {
        node.insert("type".to_owned(), some);
    }
}

/// `kubectl explain` wraps lines itself.
fn unwrap_description(node: &mut Map<String, Value>) {
    if let Some(Value::String(text)) = node.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}

/// Kubernetes has no place for the description of an enum's value, so it joins that of the field.
fn flatten_enum(node: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = node.remove("oneOf") else {
        return;
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().replace('\n', " ");
    let mut lines = Vec::from_iter(node.get("description").map(text));
    lines.extend(variants.iter().map(|variant| {
        let name = text(&variant["const"]);
        format!("- {name}: {}", text(&variant["description"]))
    }));
    let names = variants.iter().map(|variant| variant["const"].clone());
    node.insert("type".to_owned(), json!("string"));
    node.insert("enum".to_owned(), names.collect());
    node.insert("description".to_owned(), json!(lines.join("\n")));
}

/// Kubernetes has no unsigned integers.
fn bound_integer(node: &mut Map<String, Value>) {
    if let Some("uint8" | "uint16" | "uint32") = node.get("format").and_then(Value::as_str) {
        node.insert("format".to_owned(), json!("int32"));
        node.entry("maximum").or_insert(json!(i32::MAX));
    }
}
