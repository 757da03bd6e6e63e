//! What `kubectl apply` is told about a Pipeline or a PipelineJob.

use kube::Client;
use weir_policy::internal::Problems;

use super::outdated;
use crate::cluster::key::Key;
use crate::cluster::stored::{StoredJob, StoredPipeline};
use crate::pipeline::{consequences, derived};
use crate::report::event::listed;

/// The warnings about a valid Pipeline, or why it is refused.
pub(crate) async fn pipeline(
    client: &Client,
    new: &StoredPipeline,
    old: Option<&StoredPipeline>,
) -> Result<Vec<String>, Problems> {
    let plan = match new.plan() {
        Ok(plan) => plan,
        // One that got in while no operator ran must not be stuck with its finalizers and labels.
        Err(problems) if old.is_some_and(|old| old.spec == new.spec) => {
            return Ok(vec![listed(&problems)]);
        }
        Err(problems) => return Err(problems),
    };
    let mut warnings = derived::warnings(&plan);
    if let Some(Ok(old)) = old.map(StoredPipeline::plan) {
        let pairs = plan
            .stages
            .iter()
            .filter_map(|new| Some((old.stage(&new.plan.name)?, new)));
        let events = pairs.flat_map(|(old, new)| consequences::of_change(&old.plan, &new.plan));
        warnings.extend(events.map(|event| event.note));
    }
    let requirements = outdated::requirements(&plan);
    warnings.extend(outdated::warnings(client, &Key::of(new), &requirements).await);
    Ok(warnings)
}

/// Why a job is refused. What it needs of other objects may come later, so that is left to its status.
pub(crate) fn job(new: &StoredJob, old: Option<&StoredJob>) -> Result<(), Problems> {
    match new.plan() {
        Err(problems) if old.is_none_or(|old| old.spec != new.spec) => Err(problems),
        _ => Ok(()),
    }
}
