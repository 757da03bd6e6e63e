//! Checks a manifest against the CRD's own schema, as the API server does, and names the fix.

use serde_json::{Map, Value};

use super::text::syntax_of;
use crate::problem::{FieldPath, Findings, Problems, closest, quoted, suggest};
use crate::rules::syntax::Syntax;

/// Finds unknown and missing fields, wrong types, values out of bounds and repeated list keys.
pub(crate) fn check(manifest: &Value, schema: &Value) -> Result<(), Problems> {
    let mut findings = Findings::default();
    check_value(manifest, schema, &FieldPath::default(), &mut findings);
    findings.finish().map(drop)
}

fn check_value(value: &Value, schema: &Value, path: &FieldPath, findings: &mut Findings) {
    if findings.is_full() {
        return;
    }
    let complaint = match (syntax_of(schema), schema["type"].as_str(), value) {
        (Some(syntax), _, _) => check_syntax(value, syntax),
        (_, Some("object"), Value::Object(fields)) => {
            return check_object(fields, schema, path, findings);
        }
        (_, Some("array"), Value::Array(items)) => {
            return check_list(items, schema, path, findings);
        }
        (_, Some("string"), Value::String(text)) => check_text(text, schema),
        (_, Some("integer"), Value::Number(number)) => check_integer(number, schema),
        (_, Some("number"), Value::Number(number)) => check_number(number, schema),
        (_, Some("boolean"), Value::Bool(_)) => None,
        _ => Some(wrong_type(value, schema)),
    };
    if let Some(message) = complaint {
        findings.error(path.clone(), message);
    }
}

fn check_syntax(value: &Value, syntax: Syntax) -> Option<String> {
    let accepted = match (value, syntax) {
        (Value::String(text), _) => syntax.accepts(text),
        (Value::Number(bytes), Syntax::Size) => syntax.accepts(&bytes.to_string()),
        (Value::Number(number), Syntax::Duration { .. } | Syntax::LongDuration | Syntax::Wait) => {
            return Some(format!(
                "{number} has no unit; write {number}s for seconds or {number}ms for milliseconds"
            ));
        }
        (Value::Number(_) | Value::Bool(_), _) => return Some(needs_quotes(value)),
        _ => false,
    };
    (!accepted).then(|| format!("{}; found {}", syntax.requirement(), describe(value)))
}

fn check_text(text: &str, schema: &Value) -> Option<String> {
    let choices = strings(&schema["enum"]);
    if !choices.is_empty() && !choices.contains(&text) {
        let advice = suggest(text, &choices);
        return Some(format!("{} is not supported; {advice}", quoted(text)));
    }
    if text.is_empty() && limit(schema, "minLength") > Some(0) {
        return Some("is empty; give it a value, or leave it out".to_owned());
    }
    let max = limit(schema, "maxLength")?;
    (text.chars().count() > max).then(|| format!("is too long; use at most {max} characters"))
}

fn check_integer(number: &serde_json::Number, schema: &Value) -> Option<String> {
    let min = schema["minimum"].as_i64().unwrap_or(i64::MIN);
    let max = schema["maximum"].as_i64().unwrap_or(i64::MAX);
    let in_range = number.as_i64().is_some_and(|n| (min..=max).contains(&n));
    (!in_range).then(|| format!("must be a whole number from {min} to {max}; found {number}"))
}

fn check_number(number: &serde_json::Number, schema: &Value) -> Option<String> {
    let min = schema["minimum"].as_f64().unwrap_or(f64::MIN);
    let max = schema["maximum"].as_f64().unwrap_or(f64::MAX);
    let in_range = number.as_f64().is_some_and(|n| (min..=max).contains(&n));
    (!in_range).then(|| format!("must be a number from {min} to {max}; found {number}"))
}

fn check_object(
    fields: &Map<String, Value>,
    schema: &Value,
    path: &FieldPath,
    findings: &mut Findings,
) {
    if let Some(max) = limit(schema, "maxProperties").filter(|&max| fields.len() > max) {
        return findings.error(path.clone(), format!("may have at most {max} entries"));
    }
    let known = schema["properties"].as_object().into_iter().flatten();
    let known: Vec<_> = known.map(|(name, _)| name.as_str()).collect();
    let mut misspelt = Vec::new();
    for (name, value) in fields {
        let field_schema = schema["properties"].get(name);
        match field_schema.or(schema.get("additionalProperties")) {
            _ if findings.is_full() => return,
            Some(_) if value.is_null() => {}
            Some(field_schema) => check_value(value, field_schema, &path.key(name), findings),
            None if known.is_empty() => {}
            None => {
                misspelt.extend(closest(name, &known));
                let advice = match home_of(name, schema) {
                    Some(home) => format!("it belongs under {home}"),
                    None => suggest(name, &known),
                };
                findings.error(path.key(name), format!("unknown field; {advice}"));
            }
        }
    }
    for name in strings(&schema["required"]) {
        if fields.get(name).is_none_or(Value::is_null) && !misspelt.contains(&name) {
            findings.error(path.key(name), "is required; add it");
        }
    }
}

/// The way down to the object that has a field of this name, for a field indented too little.
fn home_of(name: &str, schema: &Value) -> Option<String> {
    let mut fields = schema["properties"].as_object()?.iter();
    fields.find_map(|(field, inner)| match inner["properties"].get(name) {
        Some(_) => Some(field.clone()),
        None => home_of(name, inner).map(|further| format!("{field}.{further}")),
    })
}

fn check_list(items: &[Value], schema: &Value, path: &FieldPath, findings: &mut Findings) {
    if let Some(max) = limit(schema, "maxItems").filter(|&max| items.len() > max) {
        let message = format!("has {} items, and may have at most {max}", items.len());
        return findings.error(path.clone(), message);
    }
    if let Some(min) = limit(schema, "minItems").filter(|&min| items.len() < min) {
        return findings.error(path.clone(), format!("needs at least {min} item"));
    }
    let is_unique = matches!(
        schema["x-kubernetes-list-type"].as_str(),
        Some("map" | "set")
    );
    let key = schema["x-kubernetes-list-map-keys"][0].as_str();
    let identities: Vec<_> = items
        .iter()
        .map(|item| key.map_or(item, |key| &item[key]))
        .collect();
    for (index, (item, identity)) in items.iter().zip(&identities).enumerate() {
        let path = path.index(index);
        check_value(item, &schema["items"], &path, findings);
        if is_unique && !identity.is_null() && identities[..index].contains(identity) {
            findings.error(
                key.map_or(path.clone(), |key| path.key(key)),
                format!(
                    "{} is listed twice; remove or change one",
                    describe(identity)
                ),
            );
        }
    }
}

fn wrong_type(value: &Value, schema: &Value) -> String {
    let choices = strings(&schema["enum"]);
    let (expected, fix) = match (schema["type"].as_str(), value) {
        _ if !choices.is_empty() => (&*format!("one of {}", choices.join(", ")), ""),
        (Some("string"), Value::Number(_) | Value::Bool(_)) => return needs_quotes(value),
        (Some("integer"), Value::String(_)) => ("a whole number", "; write only digits, unquoted"),
        (Some("boolean"), Value::String(_)) => ("true or false", "; write it without quotes"),
        (Some("number"), Value::String(_)) => ("a number", "; write it unquoted, such as 0.5"),
        (Some("number"), _) => ("a number", ""),
        (Some("integer"), _) => ("a whole number", ""),
        (Some("boolean"), _) => ("true or false", ""),
        (Some("array"), _) => ("a list", "; start each item with a hyphen, or write [a, b]"),
        (Some("object"), _) => ("a map of fields", ""),
        _ => ("a string", ""),
    };
    format!("must be {expected}, not {}{fix}", describe(value))
}

fn needs_quotes(value: &Value) -> String {
    format!("must be a string, but YAML reads this as {value}; put it in quotes")
}

fn describe(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

fn strings(list: &Value) -> Vec<&str> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str).collect()
}

fn limit(schema: &Value, keyword: &str) -> Option<usize> {
    schema[keyword].as_u64()?.try_into().ok()
}
