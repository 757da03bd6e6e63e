//! The ConfigMaps that publish a plan.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::ObjectMeta;

use super::formats;
use crate::names::{
    JOB_LABEL, MANAGED_BY, PIPELINE_LABEL, POLICY_KEY, STAGE_LABEL, config_map_name,
    job_config_map_name,
};
use crate::plan::job::JobPlan;
use crate::plan::pipeline::{Plan, PlannedStage};
use crate::plan::stage::StagePlan;
use crate::policy_file::PolicyFile;

/// For each stage, `weir.<pipeline>.<stage>` with its files and `weir.<pipeline>.<stage>.env` with
/// its variables. Neither name in them may hold a dot, so no two stages share a ConfigMap.
pub fn config_maps(plan: &Plan) -> Vec<ConfigMap> {
    let of_stage = |stage: &PlannedStage| {
        let name = config_map_name(&plan.name, &stage.plan.name);
        let labels = [
            (PIPELINE_LABEL, &*plan.name),
            (STAGE_LABEL, &stage.plan.name),
        ];
        [("", files(plan, stage)), (".env", variables(plan, stage))]
            .map(|(suffix, data)| config_map(name.clone() + suffix, &plan.namespace, &labels, data))
    };
    plan.stages.iter().flat_map(of_stage).collect()
}

/// The ConfigMap with the policy of a job's clients.
pub fn job_config_map(job: &JobPlan, clients: &StagePlan) -> ConfigMap {
    let policy = PolicyFile::new(clients.clone()).to_json();
    config_map(
        job_config_map_name(&job.run.name),
        &job.namespace,
        &[(JOB_LABEL, &job.run.name)],
        [(POLICY_KEY.to_owned(), policy)].into(),
    )
}

fn config_map(
    name: String,
    namespace: &Option<String>,
    labels: &[(&str, &str)],
    data: BTreeMap<String, String>,
) -> ConfigMap {
    let labels = labels.iter().chain([&MANAGED_BY]);
    ConfigMap {
        metadata: ObjectMeta {
            name: Some(name),
            namespace: namespace.clone(),
            labels: Some(
                labels
                    .map(|&(key, value)| (key.into(), value.into()))
                    .collect(),
            ),
            ..ObjectMeta::default()
        },
        data: Some(data),
        ..ConfigMap::default()
    }
}

fn files(plan: &Plan, stage: &PlannedStage) -> BTreeMap<String, String> {
    let policy = PolicyFile::new(stage.plan.clone()).to_json();
    let mut files = BTreeMap::from([(POLICY_KEY.to_owned(), policy)]);
    for format in &stage.formats {
        files.insert(
            format.key().to_owned(),
            formats::render(*format, stage, plan.tick),
        );
    }
    files
}

fn variables(plan: &Plan, stage: &PlannedStage) -> BTreeMap<String, String> {
    [
        ("WEIR_MESSAGE_TIMEOUT_MS", plan.message_timeout.as_millis()),
        ("WEIR_TICK_MS", plan.tick.as_millis()),
        ("WEIR_BATCH_SIZE", stage.batch_size().get().into()),
        ("WEIR_BATCH_TIMEOUT_MS", stage.batch_timeout().as_millis()),
        ("WEIR_MAX_IN_FLIGHT", stage.plan.max_in_flight.get().into()),
        ("WEIR_RESUME_THRESHOLD", stage.plan.resume_threshold.into()),
    ]
    .map(|(key, number)| (key.to_owned(), number.to_string()))
    .into()
}
