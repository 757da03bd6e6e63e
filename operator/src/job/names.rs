//! How the Jobs and pods of one run are named and labelled.

use kube::ResourceExt;

/// On the Jobs and pods of one run.
pub(super) const RUN_LABEL: &str = "weir.dev/run";

pub(super) fn clients_name(job: &str, run: &str) -> String {
    format!("weir-{job}-{run}")
}

pub(super) fn afterwards_name(job: &str, run: &str) -> String {
    clients_name(job, run) + "-after"
}

pub(super) fn is_of_run(object: &impl ResourceExt, run: &str) -> bool {
    object
        .labels()
        .get(RUN_LABEL)
        .is_some_and(|label| label == run)
}
