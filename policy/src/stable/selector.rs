//! How a Pipeline names a part of a record.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A part of a record, written as `key`, `header.<name>` or `value.<dotted path>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// The key.
    Key,
    /// The header of this name.
    Header(String),
    /// The field at this path in a JSON value.
    Value(Vec<String>),
}

impl Selector {
    /// What [`Self::parse`] accepts, for the API server.
    pub(crate) const PATTERN: &str = r"^(key|header\.[^[:cntrl:] ]+|value(\.[^[:cntrl:] .]+)+)$";

    pub(crate) const REQUIREMENT: &str = "must be key, header.NAME or value.DOTTED.PATH, in at \
        most 255 characters and with no spaces, such as header.record_id or value.order.id";

    /// Reads `key`, `header.<name>` or `value.<dotted path>`.
    pub fn parse(text: &str) -> Option<Self> {
        if text.contains(|c: char| c == ' ' || c.is_ascii_control()) {
            return None;
        }
        match text.split_once('.') {
            None if text == "key" => Some(Self::Key),
            Some(("header", name)) if !name.is_empty() => Some(Self::Header(name.to_owned())),
            Some(("value", path)) if !path.split('.').any(str::is_empty) => {
                Some(Self::Value(path.split('.').map(str::to_owned).collect()))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key => f.write_str("key"),
            Self::Header(name) => write!(f, "header.{name}"),
            Self::Value(path) => write!(f, "value.{}", path.join(".")),
        }
    }
}

impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(from)?).ok_or_else(|| de::Error::custom(Self::REQUIREMENT))
    }
}
