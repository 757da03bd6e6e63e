//! YAML in and out.

use serde_json::Value;

use crate::problem::{FieldPath, Problems};

/// serde-saphyr cannot be told to escape all that is not ASCII, nor to quote a key. So this stands
/// for the backslash of our own escapes: its NUL gets the text the double quotes that an escape
/// needs, and its `é` cannot be mistaken, since every other has been escaped.
const MARK: &str = "\0é";
const WRITTEN_MARK: &str = "\\0é";

pub(crate) fn parse(text: &str) -> Result<Value, Problems> {
    let read = || {
        let mut document: serde_yaml::Value = serde_yaml::from_str(text)?;
        document.apply_merge()?;
        serde_yaml::from_value(document)
    };
    read().map_err(|error| Problems::one(FieldPath::default(), format!("not YAML: {error}")))
}

/// Writes a document that means the same in YAML 1.1, which kubectl reads, and in 1.2.
///
/// The output is printable ASCII, so it is also safe for a terminal.
pub fn to_yaml(document: &Value) -> String {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(&escaped(document), options)
        .expect("any JSON to be YAML")
        .replace(WRITTEN_MARK, "\\")
}

/// Writes each character that is not printable ASCII as an escape, with [`MARK`] for its backslash.
fn escaped(value: &Value) -> Value {
    let character = |c: char| match c {
        '\n' | ' '..='~' => c.to_string(),
        '\0'..='\u{ffff}' => format!("{MARK}u{:04x}", u32::from(c)),
        _ => format!("{MARK}U{:08x}", u32::from(c)),
    };
    let text = |text: &str| text.chars().map(character).collect::<String>();
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (text(key), escaped(field)))
            .collect(),
        Value::Array(items) => items.iter().map(escaped).collect(),
        Value::String(string) => text(string).into(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn strings_that_kubectl_would_read_as_something_else_are_quoted() {
        for text in [
            "no",
            "On",
            "y",
            "NULL",
            "010",
            "1_0",
            "1e3",
            "0x1f",
            "2026-01-05",
            "",
        ] {
            assert_eq!(to_yaml(&json!({"a": text})), format!("a: \"{text}\"\n"));
        }
    }

    #[test]
    fn a_document_is_laid_out_as_kubectl_does() {
        let document = json!({"a": [{"b": 1, "c": {"d": "one\ntwo\n"}}], "e": {}});
        let expected = "a:\n- b: 1\n  c:\n    d: |\n      one\n      two\ne: {}\n";
        assert_eq!(to_yaml(&document), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            cases: 2000,
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_comes_back_unchanged(text in "[a \n:#'\"|\\\\-]{0,8}|[\\\\0é\"\0]{0,8}|(?s:.){0,8}") {
            let document = json!({&text: text, "nested": [text, {"field": text}, [text]]});
            let written = to_yaml(&document);
            prop_assert!(written.chars().all(|c| matches!(c, '\n' | ' '..='~')));
            prop_assert_eq!(parse(&written).unwrap(), document);
        }
    }
}
