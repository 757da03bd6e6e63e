//! What a YAML scalar means to kubectl, which follows YAML 1.1 and Go's number syntax.
//!
//! The parser's own reading is close, but to it `nO` is false, and `0X1f` and `1_0.5` are text.

use serde_json::Value;

const TYPE_TAGS: [&str; 3] = [
    "tag:yaml.org,2002:bool",
    "tag:yaml.org,2002:int",
    "tag:yaml.org,2002:float",
];

/// The meaning of a scalar that is `written` so in the file, and that the parser took for `parsed`.
pub(super) fn read(parsed: Value, written: &str, tag: Option<&str>) -> Value {
    let is_plain = parsed.as_str().is_none_or(|text| text == written);
    match tag {
        Some(tag) if TYPE_TAGS.contains(&tag) && !parsed.is_null() => without_zero_fraction(parsed),
        _ if !is_plain => parsed,
        Some(_) => written.into(),
        None => resolve(written),
    }
}

fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        _ => numeric(text).unwrap_or_else(|| text.into()),
    }
}

/// kubectl sends `5.0` as `5`, so the API server takes it for an integer.
pub(super) fn without_zero_fraction(value: Value) -> Value {
    const MAX_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value.as_f64() {
        Some(float) if value.is_f64() && float.fract() == 0.0 && float.abs() <= MAX_EXACT => {
            (float as i64).into()
        }
        _ => value,
    }
}

fn numeric(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    if let Some(integer) = integer(&text) {
        return Some(integer.into());
    }
    let float = text.parse().ok().filter(|float: &f64| float.is_finite())?;
    Some(without_zero_fraction(float.into()))
}

fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, unsigned.strip_prefix(prefix)?)))?;
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i64::from_str_radix(digits, radix).ok()?;
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The expected values are what kubectl 1.34 printed for the same scalars.
    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        let resolved = |texts: &str| texts.split(' ').map(resolve).collect::<Value>();
        assert_eq!(
            resolved("no No y on OFF ~ Null"),
            json!([false, false, true, true, false, null, null])
        );
        assert_eq!(
            resolved("010 08 0o17 0X1f -0x1f -0b11 1_000 1__ +5 1e3 1.0 1. .5 1_0.5"),
            json!([8, 8, 15, 31, -31, -3, 1000, 1, 5, 1000, 1, 1, 0.5, 10.5])
        );
        for text in [
            "nO",
            "1:30",
            "2026-01-05",
            "_1",
            "1e999",
            "inf",
            "--1",
            "0x-1",
            "=",
        ] {
            assert_eq!(resolve(text), text);
        }
    }
}
