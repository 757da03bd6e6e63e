//! The labels and names by which Weir finds its objects in a cluster.

/// The label, and its value, on every ConfigMap that Weir renders.
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "weir");
/// The label that names an object's Pipeline.
pub const PIPELINE_LABEL: &str = "weir.dev/pipeline";
/// The label that names its stage.
pub const STAGE_LABEL: &str = "weir.dev/stage";
/// The label that names its PipelineJob.
pub const JOB_LABEL: &str = "weir.dev/job";
/// The key of the sidecar's policy file in a stage's ConfigMap.
pub const POLICY_KEY: &str = "policy.json";

/// The name of the ConfigMap with a stage's files.
pub fn config_map_name(pipeline: &str, stage: &str) -> String {
    format!("weir.{pipeline}.{stage}")
}

/// The name of the ConfigMap with a job's policy, which no stage's can have.
pub fn job_config_map_name(job: &str) -> String {
    format!("weir.{job}.job.policy")
}
