//! A file that the release wrote, and what today's output lacks of it. Today's may have more.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use serde_json::Value;
use weir_tests::process::binary;
use weir_tests::wait::{eventually, until};

/// The program to record from, if this run makes the recordings.
fn recorded_program() -> Option<PathBuf> {
    std::env::var_os("WEIR_RECORD_FROM").map(PathBuf::from)
}

/// The `weir` that the scenarios run.
pub(super) fn weir() -> PathBuf {
    recorded_program().unwrap_or_else(|| binary("weir"))
}

pub(super) struct Recording {
    path: PathBuf,
}

impl Recording {
    pub(super) fn new(file: &str) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("released");
        Self {
            path: folder.join(file),
        }
    }

    pub(super) fn read(&self) -> String {
        std::fs::read_to_string(&self.path).unwrap()
    }

    /// Waits until `observe` gives every recorded field with its value. Those named in `varying`
    /// need only keep their type.
    #[track_caller]
    pub(super) fn pin_json(&self, varying: &[&str], observe: impl FnMut() -> Option<String>) {
        self.pin(observe, |today| self.lost_in_json(today, varying));
    }

    /// Waits until `observe` gives every recorded metric with its type, and every series of it.
    #[track_caller]
    pub(super) fn pin_metrics(&self, observe: impl FnMut() -> Option<String>) {
        self.pin(observe, |today| {
            let lost = &outline(&self.read()) - &outline(today);
            lost.into_iter().collect()
        });
    }

    pub(super) fn lost_in_json(&self, today: &str, varying: &[&str]) -> Vec<String> {
        let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        lost_fields("", &parse(&self.read()), &parse(today), varying)
    }

    #[track_caller]
    fn pin(
        &self,
        mut observe: impl FnMut() -> Option<String>,
        lost_in: impl Fn(&str) -> Vec<String>,
    ) {
        let what = self.path.display().to_string();
        if recorded_program().is_some() {
            let text = eventually(&what, observe);
            return std::fs::write(&self.path, text.trim_end().to_owned() + "\n").unwrap();
        }
        let mut shown = Vec::new();
        until(&what, || {
            let Some(lost) = observe().map(|today| lost_in(&today)) else {
                return false;
            };
            if lost != shown {
                eprintln!("lost or changed of {what}: {lost:#?}");
                shown = lost;
            }
            shown.is_empty()
        });
    }
}

fn lost_fields(path: &str, recorded: &Value, today: &Value, varying: &[&str]) -> Vec<String> {
    let within = |step: &str, recorded, today: Option<&Value>| {
        let path = format!("{path}/{step}");
        match today {
            Some(today) => lost_fields(&path, recorded, today, varying),
            None => vec![format!("{path} is gone")],
        }
    };
    let varies = varying
        .iter()
        .any(|name| path.ends_with(&format!("/{name}")));
    match (recorded, today) {
        (Value::Object(recorded), Value::Object(today)) => recorded
            .iter()
            .flat_map(|(name, value)| within(name, value, today.get(name)))
            .collect(),
        (Value::Array(recorded), Value::Array(today)) if recorded.len() == today.len() => recorded
            .iter()
            .enumerate()
            .flat_map(|(index, value)| within(&index.to_string(), value, today.get(index)))
            .collect(),
        _ if recorded == today || (varies && same_type(recorded, today)) => Vec::new(),
        _ => vec![format!("{path} was {recorded} and is {today}")],
    }
}

/// The release cannot read a fraction where it wrote a whole number.
fn same_type(recorded: &Value, today: &Value) -> bool {
    discriminant(recorded) == discriminant(today) && recorded.is_f64() == today.is_f64()
}

/// Each metric's `# TYPE` line, and each series without its value or a revision.
fn outline(metrics: &str) -> BTreeSet<String> {
    let series = |line: &str| {
        let (series, _value) = line.rsplit_once(' ').unwrap();
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        let labels = labels.trim_end_matches('}').split(',');
        let labels = labels.map(|label| match label.split_once('=') {
            Some((name @ "revision", _)) => name,
            _ => label,
        });
        let sorted = Vec::from_iter(BTreeSet::from_iter(labels));
        format!("{name}{{{}}}", sorted.join(","))
    };
    let types = metrics.lines().filter(|line| line.starts_with("# TYPE"));
    let samples = metrics.lines().filter(|line| !line.starts_with('#'));
    types
        .map(str::to_owned)
        .chain(samples.map(series))
        .collect()
}
