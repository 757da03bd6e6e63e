//! Durations as Kubernetes users write them.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A whole number of milliseconds, written as in Go: `500ms`, `1.5s`, `1m30s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "kubernetes", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct GoDuration(pub Duration);

impl GoDuration {
    /// What [`Self::parse`] reads, as a regular expression for the API server.
    pub(crate) const PATTERN: &str = "^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$";

    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text == "0" {
            return Some(Self(Duration::ZERO));
        }
        let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
        let mut rest = text;
        let mut total = 0_u64;
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
            let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
            let unit_millis = match unit {
                "ms" => 1,
                "s" => 1_000,
                "m" => 60_000,
                "h" => 3_600_000,
                _ => return None,
            };
            total = total.checked_add(exact_product(number, unit_millis)?)?;
            if tail.is_empty() {
                return Some(Self(Duration::from_millis(total)));
            }
            rest = tail;
        }
    }
}

/// A decimal number times `unit`, if that is a whole number.
fn exact_product(decimal: &str, unit: u128) -> Option<u64> {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, "0"));
    let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    let scaled = whole.parse::<u128>().ok()?.checked_mul(scale)?;
    let scaled = scaled.checked_add(fraction.parse().ok()?)?;
    let product = scaled.checked_mul(unit)?;
    if product.is_multiple_of(scale) {
        (product / scale).try_into().ok()
    } else {
        None
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let millis = self.0.subsec_millis();
        if seconds == 0 && millis > 0 {
            return write!(f, "{millis}ms");
        }
        for (count, unit) in [(seconds / 3600, "h"), (seconds / 60 % 60, "m")] {
            if count > 0 {
                write!(f, "{count}{unit}")?;
            }
        }
        if millis > 0 {
            let fraction = format!("{millis:03}");
            write!(f, "{}.{}s", seconds % 60, fraction.trim_end_matches('0'))
        } else if seconds == 0 || !seconds.is_multiple_of(60) {
            write!(f, "{}s", seconds % 60)
        } else {
            Ok(())
        }
    }
}

impl TryFrom<String> for GoDuration {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a duration such as 500ms or 1m30s")
    }
}

impl From<GoDuration> for String {
    fn from(duration: GoDuration) -> Self {
        duration.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_and_written_as_in_go() {
        for (written, millis, shown) in [
            ("0", 0, "0s"),
            ("500ms", 500, "500ms"),
            ("0.25s", 250, "250ms"),
            ("1500ms", 1_500, "1.5s"),
            ("90s", 90_000, "1m30s"),
            ("1m0.01s", 60_010, "1m0.01s"),
            ("1.5h", 5_400_000, "1h30m"),
            ("24h0m0s", 86_400_000, "24h"),
        ] {
            let duration = GoDuration::parse(written).unwrap();
            assert_eq!(duration.0, Duration::from_millis(millis), "{written}");
            assert_eq!(duration.to_string(), shown);
            assert_eq!(GoDuration::parse(shown), Some(duration));
        }
    }

    #[test]
    fn anything_else_is_no_duration() {
        let huge = format!("{}h", "9".repeat(30));
        for written in [
            "", "30", "s", "-1s", "+1s", "1d", "1 s", "1.s", ".5s", "1.2.3s", "0.5ms", "1us",
            "1s5", "１s", &huge,
        ] {
            assert_eq!(GoDuration::parse(written), None, "{written}");
        }
    }
}
