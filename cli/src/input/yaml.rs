//! One YAML document as serde-saphyr parses it: with its aliases expanded, and all else as written.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{
    DefaultMessageFormatter, DuplicateKeyPolicy, Error, MergeKeyPolicy, MessageFormatter,
    NonFiniteFloatPolicy, Spanned, Tagged,
};

use super::syntax_error::{Cause, MAX_DEPTH, MAX_VALUES, SyntaxError};

/// A value, with its tag and its place in the text.
pub(super) type Parsed = Spanned<Tagged<Yaml>>;

pub(super) enum Yaml {
    Null,
    Scalar(Value),
    List(Vec<Parsed>),
    /// Repeated keys and `<<` included. Each key is a scalar.
    Map(Vec<(Parsed, Parsed)>),
}

/// Parses a document that has `lines_before` it in its file.
pub(super) fn parse(text: &str, lines_before: usize) -> Result<Parsed, SyntaxError> {
    let options = serde_saphyr::options! {
        // The library lets a map's own keys win over a merge. For kubectl the later one wins.
        merge_keys: MergeKeyPolicy::AsOrdinary,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        legacy_octal_numbers: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        ignore_binary_tag_for_string: true,
        emit_comments: false,
        with_snippet: false,
        // Its default limits on what aliases expand to stay. Those on mere counts would refuse
        // honest files.
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_events: usize::MAX,
            max_anchors: usize::MAX,
            max_aliases: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    };
    let error = match serde_saphyr::from_str_with_options(text, options) {
        Ok(parsed) => return Ok(parsed),
        Err(error) => error,
    };
    match cause(&error) {
        // kubectl reads a scalar with this tag, and the library does not. The spaces keep every
        // position as it is.
        Cause::WrongTag if text.contains("!!timestamp") => {
            parse(&text.replace("!!timestamp", "!!str      "), lines_before)
        }
        cause => {
            let line = error.location().map_or(1, |location| location.line());
            Err(cause.at(lines_before + line as usize))
        }
    }
}

fn cause(error: &Error) -> Cause {
    match error {
        Error::AliasError { error, .. } => cause(error),
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { .. } => Cause::TooDeep,
            BudgetBreach::Nodes { .. } => Cause::TooManyValues,
            _ => Cause::TooManyAliases,
        },
        Error::AliasReplayLimitExceeded { .. } => Cause::TooManyAliases,
        Error::RecursiveReferencesRequireWeakTypes { .. } => Cause::RecursiveAlias,
        Error::MultipleDocuments { .. } => Cause::NoSeparator,
        Error::InvalidScalar { .. }
        | Error::UnsupportedTag { .. }
        | Error::TaggedScalarCannotDeserializeIntoString { .. } => Cause::WrongTag,
        // The visitor below refuses nothing else.
        Error::SerdeInvalidType { .. } => Cause::KeyIsNotText,
        _ => Cause::NotYaml(DefaultMessageFormatter.format_message(error).into_owned()),
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Yaml::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = map.next_key::<Parsed>()? {
            // Refused at once, since further on a template is seldom YAML at all.
            if !matches!(key.value, Tagged(Yaml::Scalar(_), _)) {
                let unexpected = de::Unexpected::Other("this key");
                return Err(de::Error::invalid_type(unexpected, &"text"));
            }
            entries.push((key, map.next_value()?));
        }
        Ok(Yaml::Map(entries))
    }
}
