//! The recorded files, and what it means to agree with one.

use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/released")
        .join(name)
}

pub(crate) fn json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Asserts that `printed` has every field of `recorded`. It may have more.
///
/// `agree` compares two values that are neither lists nor objects, given their path.
pub(crate) fn assert_kept(
    path: &str,
    recorded: &Value,
    printed: &Value,
    agree: fn(&str, &Value, &Value) -> bool,
) {
    match (recorded, printed) {
        (Value::Object(recorded), Value::Object(printed)) => {
            for (key, recorded) in recorded {
                let path = format!("{path}/{key}");
                let printed = printed.get(key).unwrap_or_else(|| panic!("{path} is gone"));
                assert_kept(&path, recorded, printed, agree);
            }
        }
        (Value::Array(recorded), Value::Array(printed)) => {
            assert_eq!(recorded.len(), printed.len(), "the length of {path}");
            for (index, (recorded, printed)) in recorded.iter().zip(printed).enumerate() {
                assert_kept(&format!("{path}/{index}"), recorded, printed, agree);
            }
        }
        _ => assert!(
            agree(path, recorded, printed),
            "{path} was {recorded}, and is {printed}"
        ),
    }
}

pub(crate) fn exactly(_path: &str, recorded: &Value, printed: &Value) -> bool {
    recorded == printed
}
