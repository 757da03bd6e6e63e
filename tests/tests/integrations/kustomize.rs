//! The base and the overlays in examples/gitops.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use weir_tests::kube::Namespace;

use crate::tools::{documents, in_repository, kustomized, of_kind, read, run, try_run};
use crate::{items, text};

fn spec(manifests: &str) -> Value {
    of_kind(manifests, "Pipeline")[0]["spec"].take()
}

#[test]
fn an_overlay_changes_one_field_of_one_stage_and_nothing_else() {
    let base = kustomized("base");
    let mut expected = documents(&base);
    let pipeline = expected
        .iter_mut()
        .find(|object| object["kind"] == "Pipeline");
    pipeline.unwrap()["spec"]["stages"][0]["rate"]["max"] = json!(5000);
    assert_ne!(expected, documents(&base));
    assert_eq!(documents(&kustomized("overlays/production")), expected);

    let mut expected = spec(&base);
    expected["stages"][0]["consumerGroup"] = json!("staging-indexer");
    assert_eq!(spec(&kustomized("overlays/staging")), expected);
}

#[test]
fn reordered_stages_fail_the_build_instead_of_patching_the_wrong_one() {
    let copy = TempDir::new().unwrap();
    let examples = in_repository("examples/gitops/.");
    run(Command::new("cp").arg("-R").arg(examples).arg(copy.path()));
    let mut pipeline = documents(&read("examples/gitops/base/pipeline.yaml")).remove(0);
    let stages = pipeline["spec"]["stages"].as_array_mut().unwrap();
    stages.insert(0, stages[0].clone());
    stages[0]["name"] = json!("newcomer");
    fs::write(copy.path().join("base/pipeline.yaml"), pipeline.to_string()).unwrap();

    for overlay in ["overlays/production", "overlays/staging"] {
        let folder = copy.path().join(overlay);
        let error = try_run(Command::new("kustomize").arg("build").arg(folder)).unwrap_err();
        assert!(error.contains("/spec/stages/0/name"), "{error}");
    }
}

#[test]
fn the_pods_of_a_prefixed_copy_name_its_own_pipeline_and_config_maps() {
    let namespace = Namespace::create();
    let _operator = namespace.start_operator();
    for (overlay, prefix) in [
        ("overlays/production", ""),
        ("overlays/staging", "staging-"),
    ] {
        namespace.apply(&kustomized(overlay));
        let pipeline = format!("{prefix}orders");
        let status = namespace.await_reason(&pipeline, "Published");
        assert_eq!(status.get("warnings"), None);

        let [_, archiver] = ["indexer", "archiver"].map(|name| {
            let deployment = namespace.get("deployment", &format!("{prefix}{name}"));
            let pod = deployment.unwrap()["spec"]["template"].take();
            let labels = &pod["metadata"]["labels"];
            assert_eq!(labels["weir.dev/pipeline"], pipeline);
            let mut stages = items(&status["stages"]).iter();
            assert!(stages.any(|stage| stage["name"] == labels["weir.dev/stage"]));
            pod
        });
        let source = &archiver["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"];
        let settings = namespace.get("configmap", text(source)).unwrap();
        assert_eq!(settings["metadata"]["ownerReferences"][0]["name"], pipeline);
        assert_eq!(settings["data"]["WEIR_BATCH_SIZE"], "500");
    }
}
