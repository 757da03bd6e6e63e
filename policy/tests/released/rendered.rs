//! ConfigMaps and policy files, through the released types and through the current ones.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use weir_policy::{self as released, POLICY_KEY, internal};

use crate::{read, recorded};

/// Each file of manifests, with the ConfigMaps that it gave.
fn cases() -> Vec<(PathBuf, Vec<Value>)> {
    let case = |manifests: PathBuf| {
        let rendered = recorded("rendered").join(manifests.file_name().unwrap());
        (manifests, documents(&rendered))
    };
    let files = recorded("manifests").read_dir().unwrap();
    let cases: Vec<_> = files.map(|file| case(file.unwrap().path())).collect();
    assert_eq!(cases.len(), 13);
    cases
}

fn documents(path: &Path) -> Vec<Value> {
    let text = read(path);
    let documents = serde_yaml::Deserializer::from_str(&text);
    documents
        .map(|document| Value::deserialize(document).unwrap())
        .collect()
}

/// The ConfigMaps of a file, in the order of `weir render`. A job follows its Pipeline.
macro_rules! render {
    ($path:expr, $api:ident, $plan_job:expr) => {{
        let mut config_maps = Vec::new();
        let mut last_plan = None;
        for manifest in documents($path) {
            if manifest["kind"] == "Pipeline" {
                let plan = $api::plan(&$api::Pipeline::from_value(manifest).unwrap()).unwrap();
                config_maps.extend($api::config_maps(&plan));
                last_plan = Some(plan);
            } else {
                let job = $plan_job(&$api::PipelineJob::from_value(manifest).unwrap()).unwrap();
                let live = last_plan.as_ref().unwrap().stage(&job.stage).unwrap();
                let clients = job.clients_plan(&live.plan).unwrap();
                config_maps.push($api::job_config_map(&job, &clients));
            }
        }
        json!(config_maps)
    }};
}

#[test]
fn the_current_types_render_the_same_bytes() {
    for (path, expected) in cases() {
        let rendered = render!(&path, internal, internal::plan_job);
        assert_eq!(rendered, json!(expected), "{path:?}");
    }
}

#[test]
fn the_released_types_render_the_same_bytes() {
    for (path, expected) in cases() {
        let rendered = render!(&path, released, released::PipelineJob::plan);
        assert_eq!(rendered, json!(expected), "{path:?}");
    }
}

#[test]
fn a_released_policy_is_read_whole_and_gets_the_same_revision() {
    let config_maps: Vec<_> = cases().into_iter().flat_map(|(_, maps)| maps).collect();
    let policies = config_maps
        .iter()
        .filter_map(|map| map["data"][POLICY_KEY].as_str());
    let policies: Vec<_> = policies.collect();
    assert_eq!(policies.len(), 25);
    for text in policies {
        let plan = released::PolicyFile::parse(text.as_bytes()).unwrap().plan;
        assert_eq!(released::PolicyFile::new(plan).to_json(), text);
        let plan = internal::PolicyFile::parse(text.as_bytes()).unwrap().plan;
        assert_eq!(internal::PolicyFile::new(plan).to_json(), text);
    }
}
