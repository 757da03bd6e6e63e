//! A real Prometheus, set up from a rendered chart as the Prometheus operator would set it up.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use weir_tests::kube::kubeconfig;
use weir_tests::net::{free_port, get};
use weir_tests::process::Process;
use weir_tests::wait::eventually;

use crate::tools::{of_kind, rule_file};
use crate::{items, text};

pub(crate) struct Prometheus {
    port: u16,
    _process: Process,
    _folder: TempDir,
}

impl Prometheus {
    pub(crate) fn start(chart: &str) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let jobs: Vec<_> = of_kind(chart, "PodMonitor").iter().map(job).collect();
        let config = json!({
            "global": {"evaluation_interval": "1s"},
            "rule_files": ["rules.yml"],
            "scrape_configs": jobs,
        });
        for (name, content) in [("prometheus.yml", config), ("rules.yml", rule_file(chart))] {
            fs::write(folder.path().join(name), content.to_string()).unwrap();
        }
        let process = Process::spawn(
            Command::new("prometheus")
                .arg(format!("--web.listen-address=127.0.0.1:{port}"))
                .current_dir(&folder),
        );
        Self {
            port,
            _process: process,
            _folder: folder,
        }
    }

    /// The labels of each series that a query gives now.
    #[track_caller]
    pub(crate) fn query(&self, query: &str) -> Vec<Value> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let (status, body) = eventually("Prometheus to start", || {
            get(self.port, &format!("/api/v1/query?query={encoded}"))
                .filter(|answer| answer.0 != 503)
        });
        assert_eq!(status, 200, "{query}: {body}");
        let body: Value = serde_json::from_str(&body).unwrap();
        let results = items(&body["data"]["result"]).iter();
        results.map(|result| result["metric"].clone()).collect()
    }

    /// Waits until a query gives something.
    #[track_caller]
    pub(crate) fn await_series(&self, query: &str) -> Vec<Value> {
        eventually(query, || {
            Some(self.query(query)).filter(|series| !series.is_empty())
        })
    }
}

/// The scrape job for a PodMonitor, as far as the chart uses that kind.
fn job(monitor: &Value) -> Value {
    let spec = &monitor["spec"];
    let [endpoint] = items(&spec["podMetricsEndpoints"]) else {
        panic!("{monitor} should have one endpoint");
    };
    let namespaces = match spec.get("namespaceSelector") {
        Some(selector) => items(&selector["matchNames"]),
        None => std::slice::from_ref(&monitor["metadata"]["namespace"]),
    };
    let meta = |name: &str| format!("__meta_kubernetes_{}", name.replace(['.', '/'], "_"));
    let keep = |name: &str, regex: &Value| json!({"action": "keep", "source_labels": [meta(name)], "regex": regex});
    let mut steps = vec![keep("pod_container_port_name", &endpoint["port"])];
    for (label, value) in spec["selector"]["matchLabels"]
        .as_object()
        .into_iter()
        .flatten()
    {
        steps.push(keep(&format!("pod_label_{label}"), value));
    }
    for expression in spec["selector"]["matchExpressions"]
        .as_array()
        .into_iter()
        .flatten()
    {
        assert_eq!(expression["operator"], "Exists");
        let present = format!("pod_labelpresent_{}", text(&expression["key"]));
        steps.push(keep(&present, &json!("true")));
    }
    for (source, label) in [("namespace", "namespace"), ("pod_name", "pod")] {
        steps.push(json!({"source_labels": [meta(source)], "target_label": label}));
    }
    steps.extend(relabelings(&endpoint["relabelings"]));
    json!({
        "job_name": monitor["metadata"]["name"],
        "scrape_interval": text(&endpoint["interval"]),
        "kubernetes_sd_configs": [{
            "role": "pod",
            "kubeconfig_file": kubeconfig(),
            "namespaces": {"names": namespaces},
        }],
        "relabel_configs": steps,
        "metric_relabel_configs": relabelings(&endpoint["metricRelabelings"]),
    })
}

fn relabelings(steps: &Value) -> Vec<Value> {
    let renamed = (steps.to_string())
        .replace("sourceLabels", "source_labels")
        .replace("targetLabel", "target_label");
    let steps: Option<_> = serde_json::from_str(&renamed).unwrap();
    steps.unwrap_or_default()
}
