//! `weir top -o json`, on a server that replays the answers in `top/served`.
//!
//! Each of those files has one answer a line, and its last is repeated. They are from released
//! sidecars, but for `faults`, which is edited, and `newer`, `pods` and `pipelines`, which are made up.

use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, Uri};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use weir_tests::server;
use weir_tests::wait::eventually;

use crate::recorded::{self, assert_kept, exactly};

struct Server(server::Server);

impl Server {
    /// Answers `/NAME/status` and `/…/NAME` with the next of `answers(NAME)`.
    fn start(answers: fn(&str) -> Vec<String>) -> Self {
        let requests = Arc::new(Mutex::new(HashMap::<String, usize>::new()));
        let answer = move |uri: Uri| async move {
            let path = uri.path().trim_end_matches("/status");
            let (_, name) = path.rsplit_once('/').unwrap();
            let mut requests = requests.lock();
            let count = requests.entry(name.to_owned()).or_default();
            *count += 1;
            let mut so_far = answers(name);
            so_far.truncate(*count);
            so_far.pop().ok_or(StatusCode::NOT_FOUND)
        };
        Self(server::Server::start(Router::new().fallback(answer)))
    }

    fn report_on(&self, sidecars: &[&str]) -> Value {
        let urls = sidecars
            .iter()
            .map(|name| format!("--url={}/{name}", self.0.address()));
        self.report(urls, 0)
    }

    /// With the word `server` for its address.
    fn report(&self, flags: impl IntoIterator<Item = String>, exit_code: i32) -> Value {
        let output = Command::new(env!("CARGO_BIN_EXE_weir"))
            .args(["top", "-o", "json", "--window=1s"])
            .args(flags)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(exit_code), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        serde_json::from_str(&text.replace(&self.0.address().to_string(), "server")).unwrap()
    }
}

fn served(name: &str) -> Vec<String> {
    let file = recorded::folder("top/served").join(format!("{name}.jsonl"));
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

fn assert_released(name: &str, printed: &Value, agree: fn(&str, &Value, &Value) -> bool) {
    let time: Timestamp = printed["time"].as_str().unwrap().parse().unwrap();
    let mut recorded = recorded::json(&recorded::folder("top").join(name));
    recorded["time"] = json!(format!("{time:.0}"));
    assert_kept(name, &recorded, printed, agree);
}

/// For a report in which some figures depend on the time between two readings.
fn roughly(path: &str, recorded: &Value, printed: &Value) -> bool {
    let (_, field) = path.rsplit_once('/').unwrap();
    match (field, recorded.as_f64(), printed.as_f64()) {
        ("rate" | "lagTrend" | "drainSeconds" | "secondsLeft", Some(was), Some(is)) => {
            was == is || (0.25..4.0).contains(&(is / was))
        }
        ("verdict", ..) => {
            let words = |text: &Value| text.to_string().replace(char::is_numeric, "");
            words(recorded) == words(printed)
        }
        _ => recorded == printed,
    }
}

#[test]
fn holds_ledgers_problems_and_unreachable_replicas_are_reported_as_released() {
    let sidecars = ["files", "charge", "import", "faults", "newer", "missing"];
    let report = Server::start(served).report_on(&sidecars);
    assert_released("at-rest.json", &report, exactly);
}

#[test]
fn rates_trends_and_a_jobs_progress_are_reported_as_released() {
    // On a busy machine a sidecar may be read a third time, which finds that nothing has moved.
    let report = eventually("a report from the first two readings", || {
        let report = Server::start(served).report_on(&["index-0", "index-1", "job"]);
        let stages = report["stages"].as_array().unwrap().iter();
        let mut replicas = stages.flat_map(|stage| stage["replicas"].as_array().unwrap());
        let has_moved = replicas.all(|replica| replica["flow"]["rate"] != 0.0);
        has_moved.then_some(report)
    });
    assert_released("flowing.json", &report, roughly);
}

#[test]
fn pods_and_pipelines_are_reported_as_released() {
    let server = Server::start(served);
    let config = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "shop"}}],
        "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", server.0.address())}}],
    });
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, config.to_string()).unwrap();
    let report = server.report([format!("--kubeconfig={}", file.path().display())], 1);
    assert_released("cluster.json", &report, exactly);
}

#[test]
fn every_limit_has_its_released_name_and_health() {
    let limits = [
        ("Ok", "Idle Fetch Batch Hold"),
        ("Limited", "MaxInFlight Rate PartitionRate Ordering Memory"),
        ("Limited", "HoldFull Suspended AppBusy Unassigned Draining"),
        ("Limited", "Unknown"),
        ("Failing", "NoPolicy Stalled Ledger Completion Retry"),
        ("Failing", "AppAbsent AppDown"),
    ];
    let server = Server::start(|limit| {
        let status = json!({"version": 1, "pipeline": "orders", "stage": limit, "limit": limit});
        vec![status.to_string()]
    });
    let names = limits.iter().flat_map(|(_, names)| names.split(' '));
    let report = server.report_on(&names.collect::<Vec<_>>());
    let stages = report["stages"].as_array().unwrap();
    for (health, names) in limits {
        for name in names.split(' ') {
            let stage = stages.iter().find(|stage| stage["stage"] == name).unwrap();
            assert_eq!(stage["limit"], name);
            assert_eq!(stage["replicas"][0]["flow"]["limit"], name);
            assert_eq!(stage["health"], health, "{name}");
        }
    }
}
