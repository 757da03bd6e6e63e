//! One end of a job's range.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::duration::GoDuration;

/// A place in every partition's log, written as `Earliest`, `Latest`, an RFC 3339 time, or `-24h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Moment {
    /// The oldest record.
    Earliest,
    /// The end of the log when the range is fixed.
    Latest,
    /// The first record with a timestamp at or after this.
    At(Timestamp),
    /// Likewise for this long before the range is fixed.
    Ago(Duration),
}

impl Moment {
    /// What [`Self::parse`] reads and a little more, as a regular expression for the API server.
    pub(crate) const PATTERN: &str = "^(Earliest|Latest|-([0-9]+([.][0-9]+)?(ms|s|m|h))+\
        |[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9.]{2,}(Z|[+-][0-9]{2}:[0-9]{2}))$";

    pub(crate) const REQUIREMENT: &str = "must be Earliest, Latest, an RFC 3339 time such as \
        2026-01-05T10:00:00Z, or a time before the start such as -24h";

    pub(crate) fn parse(text: &str) -> Option<Self> {
        if let Some(ago) = text.strip_prefix('-') {
            let ago = GoDuration::parse(ago).filter(|_| ago != "0")?;
            return Some(Self::Ago(ago.0));
        }
        match text {
            "Earliest" => Some(Self::Earliest),
            "Latest" => Some(Self::Latest),
            _ if is_rfc_3339(text) => text.parse().ok().map(Self::At),
            _ => None,
        }
    }

    /// Whether nothing can lie between this and a later end `to`, whenever the range is fixed.
    pub(crate) fn is_never_before(self, to: Self) -> bool {
        match (self, to) {
            (Self::Latest, _) | (_, Self::Earliest) => true,
            (Self::At(from), Self::At(to)) => from >= to,
            (Self::Ago(from), Self::Ago(to)) => from <= to,
            _ => false,
        }
    }
}

/// jiff reads much else of ISO 8601, which the API server would refuse.
fn is_rfc_3339(text: &str) -> bool {
    let shape = text.replace(|c: char| c.is_ascii_digit(), "0");
    let Some(rest) = shape.strip_prefix("0000-00-00T00:00:00") else {
        return false;
    };
    let zone = rest
        .strip_prefix('.')
        .map_or(rest, |fraction| fraction.trim_start_matches('0'));
    ["Z", "+00:00", "-00:00"].contains(&zone)
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Earliest => f.write_str("Earliest"),
            Self::Latest => f.write_str("Latest"),
            Self::At(time) => time.fmt(f),
            Self::Ago(ago) => write!(f, "-{}", GoDuration(ago)),
        }
    }
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| Self::REQUIREMENT.to_owned())
    }
}

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        moment.to_string()
    }
}
