//! Brings a new policy to running sidecars: whom to nudge, whom to ask, and when. Pure.
//!
//! Left alone, the kubelet refreshes a mounted ConfigMap within about a minute. A change to the pod
//! makes it look at once, but its own cache may not have the new ConfigMap yet. So a nudge is
//! followed by a request, and a wrong answer by another nudge.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_policy::internal::StageSummary;

use super::stage_pod::StagePod;
use crate::sidecar::status::SidecarReport;

/// Enough for the kubelet to swap the file and for the sidecar to read it.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(60);
/// The rounds that may nudge. A sidecar that is behind after them has some other trouble.
const MAX_NUDGING_ROUNDS: u32 = 6;
/// Fewer failures in a row may be a sidecar that is starting, or a lost packet.
const FAILURES_UNTIL_UNREACHABLE: u32 = 3;
/// Bounds how long a pass waits for sidecars that do not answer.
const MAX_REQUESTS_PER_PASS: usize = 64;

/// What is known of one running sidecar.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SyncState {
    Unasked,
    Current,
    /// The new policy is on its way.
    Propagating,
    /// Nudges did not help. It may have said why.
    Behind(Option<String>),
    /// It lacks these features, which the policy requires. Only a new sidecar helps.
    Outdated(Vec<String>),
    Unreachable(String),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target<'a> {
    pub(crate) pod: &'a StagePod,
    pub(crate) address: SocketAddr,
    pub(crate) revision: &'a str,
    requires: &'a [String],
}

#[derive(Default)]
pub(crate) struct Due<'a> {
    pub(crate) nudge: Vec<Target<'a>>,
    /// Each answer goes to [`Rollout::on_answer`].
    pub(crate) ask: Vec<Target<'a>>,
}

/// One Pipeline's running sidecars, by their pods' uids.
#[derive(Default)]
pub(crate) struct Rollout(BTreeMap<String, Progress>);

struct Progress {
    revision: String,
    sync: SyncState,
    rounds: u32,
    failures: u32,
    due: Instant,
    /// False if an earlier leader has done so, which keeps a restart from writing.
    may_nudge_unanswered: bool,
}

impl Rollout {
    /// `was_written` tells whether a stage's ConfigMap has just been written.
    pub(crate) fn due<'a>(
        &mut self,
        stages: &'a [StageSummary],
        pods: &'a [Arc<StagePod>],
        was_written: impl Fn(&str) -> bool,
        now: Instant,
    ) -> Due<'a> {
        let mut known = std::mem::take(&mut self.0);
        let mut due = Due::default();
        for pod in pods {
            let stage = pod.stage_in(stages).filter(|stage| stage.sidecar);
            let Some((stage, address)) = stage.zip(pod.address) else {
                continue;
            };
            let revision = stage.revision.as_str();
            let target = Target {
                pod,
                address,
                revision,
                requires: &stage.requires,
            };
            let mut progress = known.remove(&pod.uid).unwrap_or_else(|| Progress {
                may_nudge_unanswered: pod.nudged_for.as_deref() != Some(revision),
                ..Progress::new(revision, SyncState::Unasked, now)
            });
            if progress.revision != revision || was_written(&stage.name) {
                let sync = match progress.sync {
                    unreachable @ SyncState::Unreachable(_) => unreachable,
                    _ => SyncState::Propagating,
                };
                progress = Progress::new(revision, sync, now + FIRST_WAIT);
                due.nudge.push(target);
            } else if progress.sync != SyncState::Current && progress.due <= now {
                due.ask.push(target);
            }
            self.0.insert(pod.uid.clone(), progress);
        }
        due.ask.sort_by_key(|target| self.0[&target.pod.uid].due);
        due.ask.truncate(MAX_REQUESTS_PER_PASS);
        due
    }

    /// Returns whether to nudge the pod.
    pub(crate) fn on_answer(
        &mut self,
        target: Target,
        answer: Result<SidecarReport, impl Display>,
        now: Instant,
    ) -> bool {
        let Some(progress) = self.0.get_mut(&target.pod.uid) else {
            return false;
        };
        let may_nudge = progress.rounds < MAX_NUDGING_ROUNDS;
        let doublings = progress.rounds.saturating_sub(1).min(16);
        progress.due = now + (FIRST_WAIT * (1 << doublings)).min(MAX_WAIT);
        progress.rounds = progress.rounds.saturating_add(1);
        match answer {
            Ok(answer) => {
                progress.failures = 0;
                let lacking = answer.lacks(target.requires);
                progress.sync = match answer.revision {
                    Some(revision) if revision == progress.revision => SyncState::Current,
                    _ if !lacking.is_empty() => SyncState::Outdated(lacking),
                    _ if may_nudge => SyncState::Propagating,
                    _ => SyncState::Behind(answer.policy_error),
                };
                progress.sync == SyncState::Propagating
            }
            Err(error) => {
                progress.failures = progress.failures.saturating_add(1);
                if progress.failures >= FAILURES_UNTIL_UNREACHABLE {
                    progress.sync = SyncState::Unreachable(error.to_string());
                }
                may_nudge && progress.may_nudge_unanswered && progress.sync != SyncState::Unasked
            }
        }
    }

    /// `None` unless the pod's sidecar runs.
    pub(crate) fn sync_state(&self, pod: &StagePod) -> Option<&SyncState> {
        Some(&self.0.get(&pod.uid)?.sync)
    }

    /// The time until the next request. There is none while every sidecar is current.
    pub(crate) fn wait(&self, now: Instant) -> Option<Duration> {
        let open = self
            .0
            .values()
            .filter(|progress| progress.sync != SyncState::Current);
        open.map(|progress| progress.due.saturating_duration_since(now))
            .min()
    }
}

impl Progress {
    fn new(revision: &str, sync: SyncState, due: Instant) -> Self {
        Self {
            revision: revision.to_owned(),
            sync,
            rounds: 0,
            failures: 0,
            due,
            may_nudge_unanswered: true,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pipeline::fixtures::{published, stage_pod};

    /// One sidecar, and an operator that wakes on a virtual clock.
    struct Rig {
        rollout: Rollout,
        stages: Vec<StageSummary>,
        pods: Vec<Arc<StagePod>>,
        now: Instant,
        was_written: bool,
        /// Those of the sidecar.
        features: Vec<String>,
    }

    impl Rig {
        fn wanting(revision: &str, pod: serde_json::Value) -> Self {
            let mut stages = published().pipeline.status().stages;
            stages[0].revision = revision.to_owned();
            Self {
                rollout: Rollout::default(),
                stages,
                pods: vec![stage_pod("x", pod)],
                now: Instant::now(),
                was_written: false,
                features: Vec::new(),
            }
        }

        /// The seconds at which it nudged within an hour, and how often it asked. `runs` gives
        /// the sidecar's revision after so many nudges, or `None` if it does not answer.
        fn run(&mut self, runs: impl Fn(usize) -> Option<&'static str>) -> (Vec<f64>, usize) {
            let start = self.now;
            let mut nudges = Vec::new();
            let mut questions = 0;
            while self.now - start < Duration::from_hours(1) {
                let now = self.now;
                let was_written = std::mem::take(&mut self.was_written);
                let second = (now - start).as_secs_f64();
                let due = self
                    .rollout
                    .due(&self.stages, &self.pods, |_| was_written, now);
                nudges.extend(due.nudge.iter().map(|_| second));
                for target in due.ask {
                    questions += 1;
                    let answer = runs(nudges.len()).map(|revision| SidecarReport {
                        revision: Some(revision.to_owned()),
                        policy_error: Some("too new".to_owned()),
                        features: self.features.clone(),
                        ..SidecarReport::default()
                    });
                    let nudge =
                        self.rollout
                            .on_answer(target, answer.ok_or("dropped".to_owned()), now);
                    nudges.extend(nudge.then_some(second));
                }
                match self.rollout.wait(now) {
                    Some(wait) => self.now += wait,
                    None => break,
                }
            }
            (nudges, questions)
        }

        fn sync(&self) -> SyncState {
            self.rollout.sync_state(&self.pods[0]).unwrap().clone()
        }

        fn edited() -> Self {
            let mut rig = Self::wanting("old", json!({}));
            rig.run(|_| Some("old"));
            rig.stages[0].revision = "new".to_owned();
            rig
        }
    }

    #[test]
    fn a_sidecar_that_is_current_is_asked_once_and_never_nudged() {
        let mut rig = Rig::wanting("new", json!({}));
        assert_eq!(rig.run(|_| Some("new")), (vec![], 1));
        assert_eq!(rig.run(|_| Some("new")), (vec![], 0));
        assert_eq!(rig.sync(), SyncState::Current);
    }

    #[test]
    fn an_edit_is_nudged_at_once_and_again_if_the_kubelet_was_too_quick() {
        let mut rig = Rig::edited();
        let run = rig.run(|nudges| Some(if nudges < 2 { "old" } else { "new" }));
        assert_eq!((run, rig.sync()), ((vec![0.0, 0.5], 2), SyncState::Current));
    }

    #[test]
    fn a_restored_config_map_is_nudged_though_its_revision_is_the_same() {
        let mut rig = Rig::wanting("new", json!({}));
        rig.run(|_| Some("new"));
        rig.was_written = true;
        assert_eq!(rig.run(|_| Some("new")), (vec![0.0], 1));
    }

    #[test]
    fn nudges_end_and_questions_thin_out_when_a_sidecar_refuses_the_policy() {
        let mut rig = Rig::edited();
        let (nudges, questions) = rig.run(|_| Some("old"));
        assert_eq!(nudges, [0.0, 0.5, 1.0, 1.5, 2.5, 4.5, 8.5]);
        assert!((60..70).contains(&questions), "{questions}");
        assert_eq!(rig.sync(), SyncState::Behind(Some("too new".to_owned())));
    }

    #[test]
    fn a_sidecar_that_lacks_a_required_feature_is_outdated_at_its_first_answer() {
        let mut rig = Rig::edited();
        rig.stages[0].requires = vec!["delay".to_owned(), "tenants".to_owned()];
        rig.features = vec!["delay".to_owned()];
        assert_eq!(rig.run(|_| Some("old")).0, [0.0]);
        assert_eq!(rig.sync(), SyncState::Outdated(vec!["tenants".to_owned()]));

        // Its image was changed in place.
        rig.features.push("tenants".to_owned());
        rig.run(|_| Some("new"));
        assert_eq!(rig.sync(), SyncState::Current);
    }

    #[test]
    fn a_sidecar_behind_a_network_policy_is_nudged_all_the_same() {
        let mut rig = Rig::edited();
        assert_eq!(rig.run(|_| None).0[..2], [0.0, 0.5]);
        assert_eq!(rig.sync(), SyncState::Unreachable("dropped".to_owned()));
    }

    #[test]
    fn a_new_leader_nudges_an_unreachable_sidecar_only_if_the_last_one_did_not() {
        for (nudged_for, is_nudged) in [("new/1", false), ("old/1", true)] {
            let pod = json!({"metadata": {"annotations": {"weir.dev/revision": nudged_for}}});
            let (nudges, _) = Rig::wanting("new", pod).run(|_| None);
            assert_eq!(!nudges.is_empty(), is_nudged, "{nudged_for}");
        }
    }

    #[test]
    fn every_one_of_many_silent_sidecars_gets_its_turn() {
        let mut rig = Rig::wanting("new", json!({}));
        let names = (0..3 * MAX_REQUESTS_PER_PASS).map(|index| format!("x{index}"));
        rig.pods = names.map(|name| stage_pod(&name, json!({}))).collect();
        let mut asked = std::collections::BTreeSet::new();
        for pass in 0..3 {
            let now = rig.now + Duration::from_secs(2 * pass);
            for target in rig.rollout.due(&rig.stages, &rig.pods, |_| false, now).ask {
                asked.insert(target.pod.name.clone());
                rig.rollout
                    .on_answer(target, Err("dropped".to_owned()), now);
            }
            assert_eq!(asked.len(), MAX_REQUESTS_PER_PASS * (pass as usize + 1));
        }
    }
}
