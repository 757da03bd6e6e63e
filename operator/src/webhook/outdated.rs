//! Warns at apply when a plan requires a feature that running sidecars lack.
//!
//! Only the leader follows pods, and any replica may get the request. So the sidecars are asked
//! then and there, which happens only for a plan that requires something.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep_until, timeout_at};
use weir_policy::internal::sidecar::status_address;
use weir_policy::internal::{Features, PIPELINE_LABEL, Plan, STAGE_LABEL, listed_features};

use crate::cluster::key::Key;
use crate::report::event::{named_pods, shortened};
use crate::sidecar::status::{MAX_CONCURRENT_REQUESTS, SidecarReport, ask};

/// Well within the 5 s that the chart gives a webhook.
const TIMEOUT: Duration = Duration::from_secs(3);

/// The features of each stage that requires any, by its name.
pub(super) type Requirements = BTreeMap<String, Vec<String>>;

pub(super) fn requirements(plan: &Plan) -> Requirements {
    let stages = plan.stages.iter().map(|stage| &stage.plan);
    stages
        .filter(|stage| stage.delivery.is_some())
        .map(|stage| (stage.name.clone(), Features::KNOWN.used_by(stage)))
        .filter(|(_, features)| !features.is_empty())
        .collect()
}

/// A running sidecar of one of those stages, or of a job of one.
struct Running {
    pod: String,
    stage: String,
    address: SocketAddr,
    /// `None` unless it has answered.
    report: Option<SidecarReport>,
}

/// At most one for each stage.
pub(super) async fn warnings(
    client: &Client,
    pipeline: &Key,
    requirements: &Requirements,
) -> Vec<String> {
    if requirements.is_empty() {
        return Vec::new();
    }
    let sidecars = ask_all(client, pipeline, requirements).await;
    let warn = |(stage, required): (&String, &Vec<String>)| match &sidecars {
        Some(sidecars) => warning(stage, required, sidecars),
        None => Some(unconfirmed(
            stage,
            required,
            "its pods, which it cannot list",
        )),
    };
    requirements
        .iter()
        .filter_map(warn)
        .map(shortened)
        .collect()
}

/// `None` if the pods cannot be listed.
async fn ask_all(
    client: &Client,
    pipeline: &Key,
    requirements: &Requirements,
) -> Option<Vec<Running>> {
    let deadline = Instant::now() + TIMEOUT;
    let api = Api::<Pod>::namespaced(client.clone(), &pipeline.namespace);
    let labelled = ListParams::default()
        .labels(&format!("{PIPELINE_LABEL}={}", pipeline.name))
        .match_any();
    let mut pods = timeout_at(deadline, api.list(&labelled))
        .await
        .ok()?
        .ok()?
        .items;
    // Time may run out, and the oldest are the likeliest to be of an earlier release.
    pods.sort_by_key(ResourceExt::creation_timestamp);
    let mut sidecars: Vec<_> = pods.iter().filter_map(running).collect();
    sidecars.retain(|sidecar| requirements.contains_key(&sidecar.stage));
    stream::iter(&mut sidecars)
        .take_until(sleep_until(deadline))
        .for_each_concurrent(MAX_CONCURRENT_REQUESTS, |sidecar| async move {
            sidecar.report = ask(sidecar.address).await.ok();
        })
        .await;
    Some(sidecars)
}

fn running(pod: &Pod) -> Option<Running> {
    if pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    Some(Running {
        pod: pod.name_any(),
        stage: pod.labels().get(STAGE_LABEL)?.clone(),
        address: status_address(pod)?,
        report: None,
    })
}

fn warning(stage: &str, required: &[String], sidecars: &[Running]) -> Option<String> {
    let mut silent = Vec::new();
    let mut outdated = Vec::new();
    let mut lacking = BTreeSet::new();
    for sidecar in sidecars.iter().filter(|sidecar| sidecar.stage == stage) {
        match sidecar.report.as_ref().map(|report| report.lacks(required)) {
            None => silent.push(sidecar.pod.as_str()),
            Some(features) if features.is_empty() => {}
            Some(features) => {
                outdated.push(sidecar.pod.as_str());
                lacking.extend(features);
            }
        }
    }
    if !outdated.is_empty() {
        Some(format!(
            "stage {stage} requires {}, which the sidecar of {} lacks; restart the pods. Until then \
             they miss this edit and all later ones, suspend included, and a sidecar that restarts \
             has no policy",
            listed_features(&Vec::from_iter(lacking)),
            named_pods(&outdated),
        ))
    } else if !silent.is_empty() {
        Some(unconfirmed(stage, required, &named_pods(&silent)))
    } else {
        None
    }
}

fn unconfirmed(stage: &str, required: &[String], pods: &str) -> String {
    format!(
        "stage {stage} requires {}, and the operator could not ask {pods}; restart any pod whose \
         sidecar is of an earlier release, or it misses this edit and all later ones",
        listed_features(required),
    )
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use axum::{Json, Router};
    use serde_json::{Value, json};
    use tokio::net::TcpListener;

    use super::*;
    use crate::pipeline::fixtures::{pod, unseen};

    /// Serves JSON at one path of a port on loopback, until the test ends.
    async fn serve(path: &str, body: Value) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let routes = Router::new().route(path, get(async move || Json(body)));
        tokio::spawn(axum::serve(listener, routes).into_future());
        port
    }

    async fn pod_that_says(name: &str, stage: &str, status: Value) -> Pod {
        let port = json!({"name": "weir-status", "containerPort": serve("/status", status).await});
        let spec = json!({"initContainers": [{"name": "weir", "ports": [port]}]});
        pod(
            name,
            json!({"metadata": {"labels": {STAGE_LABEL: stage}}, "spec": spec}),
        )
    }

    /// Those for a Pipeline in this namespace, where `n` has the pods, if stage `a` requires `required`.
    async fn warnings_in(namespace: &str, pods: &[Pod], required: &[&str]) -> Vec<String> {
        let list = json!({"metadata": {}, "items": pods});
        let port = serve("/api/v1/namespaces/n/pods", list).await;
        let config = kube::Config::new(format!("http://127.0.0.1:{port}").parse().unwrap());
        let pipeline = Key {
            namespace: namespace.to_owned(),
            name: "p".to_owned(),
        };
        let required = required.iter().map(ToString::to_string).collect();
        let requirements = [("a".to_owned(), required)].into();
        warnings(&Client::try_from(config).unwrap(), &pipeline, &requirements).await
    }

    #[test]
    fn a_plan_that_uses_nothing_new_has_nobody_asked() {
        assert_eq!(requirements(&unseen().plan.unwrap()), Requirements::new());
    }

    #[tokio::test]
    async fn the_pods_that_lack_a_feature_are_named_with_it() {
        let pods = [
            pod_that_says("released", "a", json!({"revision": "r"})).await,
            pod_that_says("older", "a", json!({"features": ["delay"]})).await,
            pod_that_says("newer", "a", json!({"features": ["delay", "tenants"]})).await,
            pod_that_says("of-another-stage", "b", json!({})).await,
        ];
        let expected = "stage a requires the feature \"tenants\", which the sidecar of pod older \
            lacks; restart the pods. Until then they miss this edit and all later ones, suspend \
            included, and a sidecar that restarts has no policy";
        assert_eq!(
            warnings_in("n", &pods[1..], &["delay", "tenants"]).await,
            [expected]
        );
        assert_eq!(warnings_in("n", &pods[1..], &["delay"]).await, [""; 0]);
        let warnings = warnings_in("n", &pods, &["delay"]).await;
        assert!(
            warnings[0].contains("of pod released lacks"),
            "{warnings:?}"
        );
    }

    #[tokio::test]
    async fn what_cannot_be_asked_is_not_taken_to_be_current() {
        let pods = [pod_that_says("x", "a", json!("no status")).await];
        for (namespace, expected) in [("n", "could not ask pod x;"), ("other", "cannot list")] {
            let warnings = warnings_in(namespace, &pods, &["delay"]).await;
            assert!(warnings[0].contains(expected), "{warnings:?}");
        }
    }
}
