//! Rendering from the released types.

use k8s_openapi::api::core::v1::ConfigMap;

use crate::render::config_maps as current;
use crate::v1::job::JobPlan;
use crate::v1::pipeline::Plan;
use crate::v1::stage::StagePlan;

/// For each stage, `weir.<pipeline>.<stage>` with its files and `weir.<pipeline>.<stage>.env` with
/// its variables. Neither name in them may hold a dot, so no two stages share a ConfigMap.
pub fn config_maps(plan: &Plan) -> Vec<ConfigMap> {
    current::config_maps(&plan.clone().into())
}

/// The ConfigMap with the policy of a job's clients.
pub fn job_config_map(job: &JobPlan, clients: &StagePlan) -> ConfigMap {
    current::job_config_map(&job.clone().into(), &clients.clone().into())
}
