//! Prometheus metrics. Label values are the names of Pipelines and their namespaces, and fixed words.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::cluster::key::Key;

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(crate) struct Metrics {
    leader: Gauge,
    passes: Family<Labels<1>, Counter>,
    pass_seconds: Histogram,
    admissions: Family<Labels<2>, Counter>,
    /// In seconds since 1970, or 0 without webhooks.
    certificate_expiry: Gauge,
    pipelines: Mutex<BTreeMap<Key, PipelineSeries>>,
}

struct PipelineSeries {
    conditions: Vec<(String, bool)>,
    pods: BTreeMap<&'static str, usize>,
}

/// Ends the series that only a leader can keep true.
pub(crate) struct Leading<'a>(&'a Metrics);

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        self.0.leader.set(0);
        self.0.pipelines.lock().clear();
    }
}

impl Default for Metrics {
    fn default() -> Self {
        let passes = Family::<_, Counter>::default();
        // Present from the start, so that an alert on an increase sees the first one.
        for outcome in ["ok", "error"] {
            passes.get_or_create(&[("outcome", outcome)]).inc_by(0);
        }
        Self {
            leader: Gauge::default(),
            passes,
            pass_seconds: Histogram::new(exponential_buckets(0.004, 2.0, 14)),
            admissions: Family::default(),
            certificate_expiry: Gauge::default(),
            pipelines: Mutex::default(),
        }
    }
}

impl Metrics {
    pub(crate) fn lead(&self) -> Leading<'_> {
        self.leader.set(1);
        Leading(self)
    }

    pub(crate) fn count_pass(&self, is_ok: bool, took: Duration) {
        let outcome = if is_ok { "ok" } else { "error" };
        self.passes.get_or_create(&[("outcome", outcome)]).inc();
        self.pass_seconds.observe(took.as_secs_f64());
    }

    pub(crate) fn count_admission(&self, webhook: &'static str, outcome: &'static str) {
        let labels = [("webhook", webhook), ("outcome", outcome)];
        self.admissions.get_or_create(&labels).inc();
    }

    pub(crate) fn set_certificate_expiry(&self, expires: SystemTime) {
        let since_1970 = expires.duration_since(SystemTime::UNIX_EPOCH);
        self.certificate_expiry
            .set(since_1970.unwrap_or_default().as_secs() as i64);
    }

    pub(crate) fn show(
        &self,
        pipeline: &Key,
        conditions: &[Condition],
        pods: BTreeMap<&'static str, usize>,
    ) {
        let known = conditions
            .iter()
            .filter(|condition| condition.status != "Unknown");
        let conditions =
            known.map(|condition| (condition.type_.clone(), condition.status == "True"));
        let conditions = conditions.collect();
        self.pipelines
            .lock()
            .insert(pipeline.clone(), PipelineSeries { conditions, pods });
    }

    pub(crate) fn forget(&self, pipeline: &Key) {
        self.pipelines.lock().remove(pipeline);
    }

    pub(crate) fn encode(&self) -> String {
        let [conditions, pods] = [(); 2].map(|()| Family::<[(&str, String); 3], Gauge>::default());
        for (key, series) in self.pipelines.lock().iter() {
            // Prometheus gives `namespace` to the operator's own.
            let labels = |name, value: &str| {
                [
                    ("pipeline_namespace", key.namespace.clone()),
                    ("pipeline", key.name.clone()),
                    (name, value.to_owned()),
                ]
            };
            for (type_, holds) in &series.conditions {
                conditions
                    .get_or_create(&labels("condition", type_))
                    .set(i64::from(*holds));
            }
            for (state, &count) in &series.pods {
                pods.get_or_create(&labels("state", state))
                    .set(count as i64);
            }
        }

        let mut registry = Registry::with_prefix("weir_operator");
        registry.register(
            "leader",
            "1 on the replica that reconciles",
            self.leader.clone(),
        );
        registry.register(
            "passes",
            "Passes over a Pipeline or a job",
            self.passes.clone(),
        );
        registry.register(
            "pass_duration_seconds",
            "Time that a pass takes",
            self.pass_seconds.clone(),
        );
        registry.register("admissions", "Webhook requests", self.admissions.clone());
        registry.register(
            "pipeline_condition",
            "1 if a Pipeline's condition is true, 0 if false",
            conditions,
        );
        registry.register("pods", "Pods that name a Pipeline, by state", pods);
        if self.certificate_expiry.get() != 0 {
            registry.register(
                "certificate_expiry_timestamp_seconds",
                "When the webhooks' certificate expires",
                self.certificate_expiry.clone(),
            );
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .expect("a String to take any text");
        text
    }
}
