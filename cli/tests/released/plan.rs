//! `weir plan NAME.yaml -o json` printed `NAME.json`, and `NAME.stderr` if it had more to say.

use std::fs;
use std::process::Command;

use crate::recorded::{self, assert_kept, exactly};

#[test]
fn plans_warnings_and_errors_are_as_released() {
    let folder = recorded::folder("plan");
    let mut checked = 0;
    for entry in fs::read_dir(&folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if !name.ends_with(".yaml") {
            continue;
        }
        let output = Command::new(env!("CARGO_BIN_EXE_weir"))
            .current_dir(&folder)
            .args(["plan", &name, "-o", "json"])
            .output()
            .unwrap();

        let input = folder.join(&name);
        let messages = fs::read_to_string(input.with_extension("stderr")).unwrap_or_default();
        assert_eq!(String::from_utf8_lossy(&output.stderr), messages, "{name}");
        let plans = input.with_extension("json");
        if plans.exists() {
            assert_eq!(output.status.code(), Some(0), "{name}");
            let printed = serde_json::from_slice(&output.stdout).unwrap();
            assert_kept(&name, &recorded::json(&plans), &printed, exactly);
        } else {
            assert_eq!(output.status.code(), Some(1), "{name}");
            assert!(output.stdout.is_empty(), "{name}");
        }
        checked += 1;
    }
    assert!(checked >= 16, "only {checked} inputs were found");
}
