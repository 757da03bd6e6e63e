//! Splits a stream of JSON or YAML into documents, where kubectl does.

use serde_json::Value;
use serde_json::value::RawValue;

use super::scalar;
use super::syntax_error::{Cause, SyntaxError};
use super::tree::Node;

/// Hands each document's value to `visit`, with the tree that knows its lines.
pub(super) fn for_each(text: &str, mut visit: impl FnMut(Value, &Node)) -> Result<(), SyntaxError> {
    let mut alias_bytes = 0;
    if let Some(documents) = split_json(text) {
        for (line, json) in documents {
            let mut value =
                serde_json::from_str(json).map_err(|error| Cause::NotJson(error).at(line))?;
            drop_zero_fractions(&mut value);
            // Nearly all JSON is YAML too. For the rest, errors point at the document's start.
            let tree = Node::read(json, line, &mut alias_bytes).unwrap_or(Node::empty(line));
            visit(value, &tree);
        }
    } else {
        for (line, yaml) in split_yaml(text)? {
            let tree = Node::read(yaml, line, &mut alias_bytes)?;
            visit(tree.to_value(), &tree);
        }
    }
    Ok(())
}

/// Each document with its first line, if the whole text is JSON.
fn split_json(text: &str) -> Option<Vec<(usize, &str)>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut documents = Vec::new();
    let mut line = 1;
    let mut previous_start = 0;
    while let Some(document) = stream.next() {
        let json = document.ok()?.get();
        let start = stream.byte_offset() - json.len();
        line += text[previous_start..start].matches('\n').count();
        previous_start = start;
        documents.push((line, json));
    }
    Some(documents)
}

/// Each document with its first line. kubectl cuts at `---` before it parses, so an anchor does
/// not reach the next document.
fn split_yaml(text: &str) -> Result<Vec<(usize, &str)>, SyntaxError> {
    let mut documents = Vec::new();
    let mut first_line = 1;
    let mut start = 0;
    let mut end = 0;
    for (line, content) in (1..).zip(text.split_inclusive('\n')) {
        if content.contains(|c: char| c.is_ascii_control() && !"\t\r\n".contains(c)) {
            return Err(Cause::ControlCharacter.at(line));
        }
        if let Some(rest) = content.strip_prefix("---").map(str::trim) {
            if !rest.is_empty() && !rest.starts_with('#') {
                return Err(Cause::TextAfterSeparator.at(line));
            }
            if start < end {
                documents.push((first_line, &text[start..end]));
            }
            first_line = line + 1;
            start = end + content.len();
        }
        end += content.len();
    }
    documents.push((first_line, &text[start..]));
    Ok(documents)
}

fn drop_zero_fractions(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        _ => *value = scalar::without_zero_fraction(value.take()),
    }
}
