//! The state of each of a Pipeline's pods, and the two conditions that sum them up. Pure.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_policy::internal::sidecar::INJECT_LABEL;
use weir_policy::internal::{
    GoDuration, PIPELINE_LABEL, PipelineStatus, STAGE_LABEL, listed_features,
};

use super::rollout::{Rollout, SyncState};
use super::stage_pod::StagePod;
use crate::report::conditions::Finding;
use crate::report::event::{Event, named_pods};

/// Each is a value of the label `state` in the metrics.
const STATES: [&str; 7] = [
    "in_sync",
    "behind",
    "unreachable",
    "no_sidecar",
    "needless_sidecar",
    "unknown_stage",
    "old_tick",
];

/// From the most severe down. The first one that any pod is in decides the Pipeline's condition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    NoPipeline,
    UnknownStage,
    NoSidecar,
    NeedlessSidecar,
    /// With the features that its sidecar lacks.
    Outdated(Vec<String>),
    Behind(Option<String>),
    Propagating,
    Unreachable(String),
    Unasked,
    Current,
    /// With the text that says what the tick does to its batches.
    OldTick(String),
    CurrentTick,
}

pub(crate) struct PodStates<'a>(Vec<(State, &'a StagePod)>);

impl<'a> PodStates<'a> {
    /// Leaves out the pods that are sound but not running, and all while nothing is published.
    pub(crate) fn take(
        values: &PipelineStatus,
        pods: &'a [Arc<StagePod>],
        rollout: &Rollout,
    ) -> Self {
        let states = pods.iter().filter(|_| !values.stages.is_empty());
        let states = states.filter_map(|pod| Some((state(pod, values, rollout)?, &**pod)));
        let mut states: Vec<_> = states.collect();
        states.sort_by(|one, other| one.0.cmp(&other.0));
        Self(states)
    }

    pub(crate) fn of_orphans(pods: &'a [Arc<StagePod>]) -> Self {
        Self(pods.iter().map(|pod| (State::NoPipeline, &**pod)).collect())
    }

    /// `None` while that depends on sidecars that have yet to answer.
    pub(crate) fn in_sync(&self) -> Option<Finding> {
        let most_severe = self.0.first().map(|(state, _)| state);
        let (holds, reason, message) = match most_severe {
            Some(State::Unasked) => return None,
            Some(State::Propagating) => (
                false,
                "Propagating",
                "The policy is on its way to the sidecars",
            ),
            Some(State::Current) => (
                true,
                "AllCurrent",
                "Every running sidecar enforces this spec",
            ),
            Some(State::OldTick(_) | State::CurrentTick) | None => {
                (true, "NoSidecars", "No sidecar is running")
            }
            Some(fault) => {
                let is_known = !matches!(fault, State::Unreachable(_));
                return self.finding(fault, is_known.then_some(false));
            }
        };
        Some(Finding::normal(Some(holds), reason, message))
    }

    pub(crate) fn restart_required(&self) -> Finding {
        let mut states = self.0.iter().map(|(state, _)| state);
        let old = states.find(|state| matches!(state, State::OldTick(_)));
        let finding = old.and_then(|old| self.finding(old, Some(true)));
        finding.unwrap_or_else(|| Finding::normal(Some(false), "TickCurrent", ""))
    }

    /// What to tell each pod that only its owner can put right.
    pub(crate) fn faults(&self) -> impl Iterator<Item = (&'a StagePod, Event)> {
        let own = self
            .0
            .iter()
            .filter(|(state, _)| !matches!(state, State::Unreachable(_)));
        own.filter_map(|(state, pod)| {
            let (reason, text) = fault(state)?;
            Some((*pod, Event::warning(reason, format!("This pod: {text}"))))
        })
    }

    pub(crate) fn counts(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::from(STATES.map(|label| (label, 0)));
        for (state, _) in &self.0 {
            let label = match state {
                State::Current | State::CurrentTick => "in_sync",
                State::Outdated(_) | State::Behind(_) | State::Propagating => "behind",
                State::Unreachable(_) => "unreachable",
                State::NoSidecar => "no_sidecar",
                State::NeedlessSidecar => "needless_sidecar",
                State::NoPipeline | State::UnknownStage => "unknown_stage",
                State::OldTick(_) => "old_tick",
                State::Unasked => continue,
            };
            *counts.entry(label).or_default() += 1;
        }
        counts
    }

    fn finding(&self, state: &State, holds: Option<bool>) -> Option<Finding> {
        let (reason, text) = fault(state)?;
        let pods = self.0.iter().filter(|(other, _)| other == state);
        let names: Vec<_> = pods.map(|(_, pod)| pod.name.as_str()).collect();
        let mut message = format!("{}: {text}", named_pods(&names));
        message[..1].make_ascii_uppercase();
        Some(Finding::warning(holds, reason, message))
    }
}

fn state(pod: &StagePod, values: &PipelineStatus, rollout: &Rollout) -> Option<State> {
    let Some(stage) = pod.stage_in(&values.stages) else {
        return Some(State::UnknownStage);
    };
    Some(match (stage.sidecar, pod.has_sidecar) {
        (true, false) => State::NoSidecar,
        (false, true) => State::NeedlessSidecar,
        (true, true) => match rollout.sync_state(pod)?.clone() {
            SyncState::Unasked => State::Unasked,
            SyncState::Current => State::Current,
            SyncState::Propagating => State::Propagating,
            SyncState::Outdated(features) => State::Outdated(features),
            SyncState::Behind(error) => State::Behind(error),
            SyncState::Unreachable(error) => State::Unreachable(error),
        },
        (false, false) => {
            let started = pod.started?;
            let tick = values.tick?;
            // Both times are in whole seconds, so a tie may be the old tick.
            let then = values
                .earlier_ticks
                .iter()
                .find(|earlier| started <= earlier.until.0);
            match then.map(|earlier| earlier.tick).filter(|&old| old != tick) {
                None => State::CurrentTick,
                Some(old) => {
                    let timeout = stage.batch_timeout;
                    let [is, should] =
                        [old, tick].map(|tick| GoDuration(timeout.0.saturating_add(tick.0)));
                    State::OldTick(format!(
                        "started with a tick of {old}, so a batch of stage {} flushes after \
                         {timeout} to {is}; restart for the tick of {tick}, and {timeout} to {should}",
                        stage.name
                    ))
                }
            }
        }
    })
}

/// The reason, and the cause with its fix.
fn fault(state: &State) -> Option<(&'static str, String)> {
    Some(match state {
        State::NoPipeline => (
            "PipelineMissing",
            format!("the label {PIPELINE_LABEL} names no Pipeline in this namespace; apply it, or correct the label"),
        ),
        State::UnknownStage => (
            "UnknownStage",
            format!("the label {STAGE_LABEL} names no stage of the Pipeline; correct the label, or add the stage"),
        ),
        State::NoSidecar => (
            "SidecarMissing",
            format!(
                "no sidecar, so nothing is delivered; one is added only as a pod is created, so \
                 remove any label {INJECT_LABEL} and restart the workload"
            ),
        ),
        State::NeedlessSidecar => (
            "SidecarNeedless",
            format!(
                "a sidecar, but the stage is ConfigMap-only; give the stage a `deliver`, or the \
                 pods the label {INJECT_LABEL}: \"false\""
            ),
        ),
        State::Outdated(features) => (
            "SidecarOutdated",
            format!(
                "the sidecar is of an earlier release and lacks {}, so it misses this edit and \
                 all later ones; restart the pods, as with `kubectl rollout restart`",
                listed_features(features)
            ),
        ),
        State::Behind(error) => (
            "SidecarBehind",
            match error {
                Some(error) => format!("the sidecar refuses the policy: {error:?}"),
                None => "the sidecar has not got the policy; check that it mounts the stage's ConfigMap, without subPath".to_owned(),
            },
        ),
        State::Unreachable(error) => (
            "SidecarUnreachable",
            format!(
                "the operator cannot read the sidecar's /status ({error}); policy changes still \
                 arrive. To confirm them, let the operator reach that port"
            ),
        ),
        State::OldTick(text) => ("TickChanged", text.clone()),
        State::Propagating | State::Unasked | State::Current | State::CurrentTick => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pipeline::fixtures::{published, stage_pod};

    fn without_sidecar(name: &str, started: &str) -> Arc<StagePod> {
        let app = json!({"name": "app", "state": {"running": {"startedAt": started}}});
        stage_pod(
            name,
            json!({"spec": {"initContainers": null}, "status": {"containerStatuses": [app]}}),
        )
    }

    /// A ConfigMap-only stage with a batch timeout and a tick of 7 s.
    fn ticking(earlier_ticks: Value) -> PipelineStatus {
        let mut status = published().pipeline.status;
        status["stages"][0]["sidecar"] = json!(false);
        status["stages"][0]["batchTimeout"] = json!("7s");
        status["tick"] = json!("7s");
        status["earlierTicks"] = earlier_ticks;
        serde_json::from_value(status).unwrap()
    }

    #[test]
    fn a_pod_needs_a_restart_only_if_it_started_with_another_tick() {
        let values = ticking(json!([
            {"tick": "7s", "until": "2026-01-01T00:00:00Z"},
            {"tick": "14s", "until": "2026-02-01T00:00:00Z"},
        ]));
        let pods = [
            without_sidecar("first", "2025-12-01T00:00:00Z"),
            without_sidecar("second", "2026-01-15T00:00:00Z"),
            without_sidecar("tied", "2026-02-01T00:00:00Z"),
            without_sidecar("third", "2026-02-01T00:00:01Z"),
        ];
        let states = PodStates::take(&values, &pods, &Rollout::default());
        let expected = "Pods second, tied: started with a tick of 14s, so a batch of stage a \
            flushes after 7s to 21s; restart for the tick of 7s, and 7s to 14s";
        assert_eq!(
            states.restart_required(),
            Finding::warning(Some(true), "TickChanged", expected.to_owned())
        );
        assert_eq!(states.in_sync().unwrap().holds, Some(true));
        assert_eq!(
            (states.counts()["old_tick"], states.counts()["in_sync"]),
            (2, 2)
        );
    }

    #[test]
    fn the_most_severe_fault_decides_and_names_a_few_of_its_pods() {
        let lost = json!({"metadata": {"labels": {"weir.dev/stage": "typo"}}});
        let mut pods = vec![without_sidecar("bare", "2026-01-01T00:00:00Z")];
        pods.extend(["a", "b", "c", "d", "e"].map(|name| stage_pod(name, lost.clone())));
        let states = PodStates::take(&published().pipeline.status(), &pods, &Rollout::default());
        let finding = states.in_sync().unwrap();
        assert_eq!(
            (finding.holds, finding.reason),
            (Some(false), "UnknownStage")
        );
        assert!(
            finding.message.starts_with("Pods a, b, c and 2 more: "),
            "{finding:?}"
        );
        assert_eq!(states.faults().last().unwrap().1.reason, "SidecarMissing");
    }

    #[test]
    fn a_sidecar_in_a_config_map_only_stage_is_a_fault() {
        let pods = [stage_pod("x", json!({}))];
        let states = PodStates::take(&ticking(json!([])), &pods, &Rollout::default());
        assert_eq!(states.in_sync().unwrap().reason, "SidecarNeedless");
    }

    #[test]
    fn no_pod_is_blamed_before_anything_is_published() {
        let pods = [stage_pod("x", json!({}))];
        let states = PodStates::take(&PipelineStatus::default(), &pods, &Rollout::default());
        assert_eq!(states.faults().count(), 0);
    }
}
