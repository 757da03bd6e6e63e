//! Weir never writes to what Git owns.

use serde_json::{Value, json};
use weir_tests::kube::Namespace;
use weir_tests::release::{Release, pod};

use crate::tools::kustomized;
use crate::{bare_pod, items, run_pod, text};

const AS_GIT: [&str; 3] = ["--server-side", "--field-manager=git", "-f-"];

fn as_git(namespace: &Namespace, verb: &str, manifests: &str) -> Result<String, String> {
    namespace.try_kubectl(&[&[verb], &AS_GIT[..]].concat(), manifests)
}

/// The entries of an object's managedFields that are not Git's.
fn other_managers(namespace: &Namespace, object: &str) -> Vec<Value> {
    let object = namespace.kubectl(&["get", object, "--show-managed-fields", "-o=json"]);
    let object: Value = serde_json::from_str(&object).unwrap();
    let managers = items(&object["metadata"]["managedFields"]).iter();
    managers
        .filter(|entry| entry["manager"] != "git")
        .cloned()
        .collect()
}

#[test]
fn the_operator_writes_only_a_pipeline_s_status_and_nothing_of_a_deployment() {
    let release = Release::install(&[]);
    let (_operator, namespace) = (release.start(), &release.apps);
    run_pod(namespace, &pod("indexer"));
    run_pod(namespace, &bare_pod("index"));
    let (base, production) = (kustomized("base"), kustomized("overlays/production"));
    for manifests in [&base, &production] {
        as_git(namespace, "apply", manifests).unwrap();
        namespace.await_condition("orders", "InSync", "SidecarMissing");
    }

    assert_eq!(as_git(namespace, "diff", &production), Ok(String::new()));
    assert!(as_git(namespace, "diff", &base).is_err());
    let managers = other_managers(namespace, "pipeline/orders");
    assert!(!managers.is_empty());
    for manager in managers {
        let owned: Vec<_> = manager["fieldsV1"].as_object().unwrap().keys().collect();
        assert_eq!(json!(owned), json!(["f:status"]));
    }
    for deployment in ["deployment/indexer", "deployment/archiver"] {
        assert_eq!(other_managers(namespace, deployment), [] as [Value; 0]);
    }
}

#[test]
fn the_chart_shows_no_drift_and_a_new_sync_keeps_the_certificate() {
    let release = Release::install(&[]);
    let _operator = release.start();
    let added_by_the_operator = || {
        let secret = release.home.get("secret", "weir-certificate").unwrap();
        let hooks = (release.home).get("mutatingwebhookconfiguration", &release.cluster_name());
        let bundle = &hooks.unwrap()["webhooks"][0]["clientConfig"]["caBundle"];
        [&secret["data"]["tls.crt"], bundle].map(|value| text(value).to_owned())
    };
    let before = added_by_the_operator();
    let sync = |command: &str| {
        let args: Vec<_> = command.split(' ').chain(["-f-", "--namespace="]).collect();
        release.home.try_kubectl(&args, &release.manifests)
    };

    assert_eq!(sync("diff --server-side"), Ok(String::new()));
    sync("apply --server-side").unwrap();
    // Argo CD's default: a client-side apply, and a three-way diff.
    sync("apply").unwrap();
    assert_eq!(sync("diff"), Ok(String::new()));
    assert_eq!(added_by_the_operator(), before);
}
