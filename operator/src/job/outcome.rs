//! How a Kubernetes Job has ended, if it has. Pure.

use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, Pod};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use weir_policy::internal::sidecar::{is_over, unscheduled};
use weir_policy::internal::status::EXIT_FAILED;

use crate::report::event::shortened;

/// A mesh's proxy that is an ordinary container never exits, and keeps its pod from ending.
const POD_END_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);

/// The lines of a container's output that go into the status.
const LAST_LINES: usize = 3;

pub(super) fn has_ended(job: &Job) -> bool {
    ["Complete", "Failed"]
        .iter()
        .any(|type_| condition(job, type_).is_some())
}

/// Whether it should have gone long ago. Nothing ends one whose node is out of reach.
pub(super) fn is_lost(pod: &Pod, now: Timestamp) -> bool {
    let due = pod.metadata.deletion_timestamp.as_ref();
    !is_over(pod) && due.is_some_and(|due| now.duration_since(due.0) > POD_END_TIMEOUT)
}

/// Each text is the reason.
pub(super) enum Outcome {
    Succeeded,
    Failed(String),
    /// One of its pods does no work, and Kubernetes will not replace it.
    Stuck(String),
}

/// One exit with 0 speaks for all pods: each client waits for the whole range, so another that
/// cannot be scheduled changes nothing.
pub(super) fn of(job: &Job, pods: &[&Pod], now: Timestamp) -> Option<Outcome> {
    let spec = job.spec.as_ref()?.template.spec.as_ref()?;
    let main = &spec.containers.first()?.name;
    let exits = pods
        .iter()
        .filter_map(|&pod| Some((pod, state(pod, main)?.terminated.as_ref()?)));
    let failures = exits.clone().filter(|(_, exit)| exit.exit_code != 0);
    // Other clients are stopped after that one, so the last exit may be one of theirs.
    let is_final = |exit: &ContainerStateTerminated| exit.exit_code == i32::from(EXIT_FAILED);
    let cause = failures
        .clone()
        .max_by_key(|(_, exit)| (is_final(exit), &exit.finished_at));
    if let Some(failed) = condition(job, "Failed").or(condition(job, "FailureTarget")) {
        let said = failed.message.clone().unwrap_or_default();
        return Some(Outcome::Failed(cause.map_or(said, describe)));
    }

    let grace = SignedDuration::from_secs(spec.termination_grace_period_seconds.unwrap_or(30));
    let is_long_ago = |exit: &ContainerStateTerminated| {
        let ago = exit.finished_at.as_ref().map(|at| now.duration_since(at.0));
        ago.is_some_and(|ago| ago > POD_END_TIMEOUT.saturating_add(grace))
    };
    let is_undisturbed = |pod: &Pod| {
        let mut conditions = pod
            .status
            .iter()
            .flat_map(|status| status.conditions.iter().flatten());
        pod.metadata.deletion_timestamp.is_none()
            && conditions.all(|condition| condition.type_ != "DisruptionTarget")
    };
    let mut settled = exits.filter(|&(pod, exit)| is_undisturbed(pod) && is_long_ago(exit));
    if condition(job, "Complete").is_some() || settled.any(|(_, exit)| exit.exit_code == 0) {
        return Some(Outcome::Succeeded);
    }
    if let Some(exit) = failures
        .into_iter()
        .find(|&(pod, exit)| !is_over(pod) && is_long_ago(exit))
    {
        return Some(if is_final(exit.1) {
            Outcome::Failed(describe(exit))
        } else {
            Outcome::Stuck(describe(exit))
        });
    }
    let lost = pods.iter().find(|pod| is_lost(pod, now))?;
    Some(Outcome::Stuck(format!(
        "pod {} is lost with its node",
        lost.name_any()
    )))
}

/// What keeps a pod from working, although no Job counts it as a failure.
pub(super) fn obstacle(pod: &Pod) -> Option<String> {
    let name = pod.name_any();
    let status = pod.status.as_ref().filter(|_| !is_over(pod))?;
    if let Some(why) = unscheduled(pod).and_then(|condition| condition.message.as_ref()) {
        return Some(shortened(format!("pod {name} cannot be scheduled: {why}")));
    }
    let lists = [&status.init_container_statuses, &status.container_statuses];
    lists.into_iter().flatten().flatten().find_map(|container| {
        let waiting = container.state.as_ref()?.waiting.as_ref()?;
        let trouble = match waiting.reason.as_deref()? {
            "CrashLoopBackOff" => "keeps crashing".to_owned(),
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
                format!("cannot get its image {}", container.image)
            }
            "CreateContainerConfigError" => format!("cannot start: {}", waiting.message.as_ref()?),
            _ => return None,
        };
        let container = &container.name;
        Some(shortened(format!(
            "container {container} of pod {name} {trouble}"
        )))
    })
}

pub(super) fn state<'a>(pod: &'a Pod, container: &str) -> Option<&'a ContainerState> {
    let mut statuses = pod.status.as_ref()?.container_statuses.iter().flatten();
    statuses
        .find(|status| status.name == container)?
        .state
        .as_ref()
}

fn condition<'a>(job: &'a Job, type_: &str) -> Option<&'a JobCondition> {
    let mut conditions = job.status.as_ref()?.conditions.iter().flatten();
    conditions.find(|condition| condition.type_ == type_ && condition.status == "True")
}

fn describe((pod, exit): (&Pod, &ContainerStateTerminated)) -> String {
    let mut text = format!("pod {} exited with {}", pod.name_any(), exit.exit_code);
    if let Some(reason) = exit.reason.as_ref().filter(|reason| *reason != "Error") {
        text += &format!(" ({reason})");
    }
    let lines = exit.message.iter().flat_map(|message| message.lines());
    let lines: Vec<_> = lines.filter(|line| !line.trim().is_empty()).collect();
    let json = lines
        .last()
        .and_then(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let output = match json.as_ref().and_then(|entry| entry["message"].as_str()) {
        Some(message) => message.to_owned(),
        None => lines[lines.len().saturating_sub(LAST_LINES)..].join(" "),
    };
    if !output.is_empty() {
        text += &format!(": {}", output.replace(char::is_control, " "));
    }
    text
}
