//! Brings a new policy to running sidecars: whom to nudge, whom to ask, and when. Pure.
//!
//! Left alone, the kubelet refreshes a mounted ConfigMap within about a minute. A change to the pod
//! makes it look at once, but its own cache may not have the new ConfigMap yet. So a nudge is
//! followed by a question, and a wrong answer by another nudge.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_policy::internal::StageSummary;

use super::Member;
use super::ask::Answer;

/// Enough for the kubelet to swap the file and for the sidecar to read it.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// The rounds that may nudge. A sidecar that is behind after them has some other trouble.
const NUDGING_ROUNDS: u32 = 6;
/// Fewer failures in a row may be a sidecar that is starting, or a lost packet.
const FAILURES_TO_BELIEVE: u32 = 3;
/// Bounds how long a pass waits for sidecars that do not answer.
const QUESTIONS_A_PASS: usize = 64;

/// What is known of one running sidecar.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Unasked,
    Current,
    /// The new policy is on its way.
    Propagating,
    /// Nudges did not help. It may have said why.
    Behind(Option<String>),
    Unreachable(String),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Errand<'a> {
    pub(crate) member: &'a Member,
    pub(crate) address: SocketAddr,
    pub(crate) revision: &'a str,
}

#[derive(Default)]
pub(crate) struct Errands<'a> {
    pub(crate) nudge: Vec<Errand<'a>>,
    /// Each answer goes to [`Rollout::heard`].
    pub(crate) ask: Vec<Errand<'a>>,
}

/// One Pipeline's running sidecars, by their pods' uids.
#[derive(Default)]
pub(crate) struct Rollout(BTreeMap<String, Track>);

struct Track {
    revision: String,
    standing: Standing,
    rounds: u32,
    failures: u32,
    due: Instant,
    /// False if an earlier leader has done so, which keeps a restart from writing.
    may_nudge_blind: bool,
}

impl Rollout {
    /// `was_written` tells whether a stage's ConfigMap has just been written.
    pub(crate) fn errands<'a>(
        &mut self,
        stages: &'a [StageSummary],
        members: &'a [Arc<Member>],
        was_written: impl Fn(&str) -> bool,
        now: Instant,
    ) -> Errands<'a> {
        let mut known = std::mem::take(&mut self.0);
        let mut errands = Errands::default();
        for member in members {
            let stage = member.stage_in(stages).filter(|stage| stage.sidecar);
            let Some((stage, address)) = stage.zip(member.address) else {
                continue;
            };
            let revision = stage.revision.as_str();
            let errand = Errand {
                member,
                address,
                revision,
            };
            let mut track = known.remove(&member.uid).unwrap_or_else(|| Track {
                may_nudge_blind: member.nudged_for.as_deref() != Some(revision),
                ..Track::new(revision, Standing::Unasked, now)
            });
            if track.revision != revision || was_written(&stage.name) {
                let standing = match track.standing {
                    unreachable @ Standing::Unreachable(_) => unreachable,
                    _ => Standing::Propagating,
                };
                track = Track::new(revision, standing, now + FIRST_WAIT);
                errands.nudge.push(errand);
            } else if track.standing != Standing::Current && track.due <= now {
                errands.ask.push(errand);
            }
            self.0.insert(member.uid.clone(), track);
        }
        errands.ask.sort_by_key(|it| self.0[&it.member.uid].due);
        errands.ask.truncate(QUESTIONS_A_PASS);
        errands
    }

    /// Returns whether to nudge the pod.
    pub(crate) fn heard(
        &mut self,
        errand: Errand,
        answer: Result<Answer, String>,
        now: Instant,
    ) -> bool {
        let Some(track) = self.0.get_mut(&errand.member.uid) else {
            return false;
        };
        let may_nudge = track.rounds < NUDGING_ROUNDS;
        let doublings = track.rounds.saturating_sub(1).min(16);
        track.due = now + (FIRST_WAIT * (1 << doublings)).min(LONGEST_WAIT);
        track.rounds = track.rounds.saturating_add(1);
        match answer {
            Ok(answer) => {
                track.failures = 0;
                track.standing = match answer.revision {
                    Some(revision) if revision == track.revision => Standing::Current,
                    _ if may_nudge => Standing::Propagating,
                    _ => Standing::Behind(answer.policy_error),
                };
                track.standing == Standing::Propagating
            }
            Err(error) => {
                track.failures = track.failures.saturating_add(1);
                if track.failures >= FAILURES_TO_BELIEVE {
                    track.standing = Standing::Unreachable(error);
                }
                may_nudge && track.may_nudge_blind && track.standing != Standing::Unasked
            }
        }
    }

    /// `None` unless the pod's sidecar runs.
    pub(crate) fn standing(&self, member: &Member) -> Option<&Standing> {
        Some(&self.0.get(&member.uid)?.standing)
    }

    /// The time until the next errand. There is none while every sidecar is current.
    pub(crate) fn wait(&self, now: Instant) -> Option<Duration> {
        let open = self
            .0
            .values()
            .filter(|it| it.standing != Standing::Current);
        open.map(|it| it.due.saturating_duration_since(now)).min()
    }
}

impl Track {
    fn new(revision: &str, standing: Standing, due: Instant) -> Self {
        Self {
            revision: revision.to_owned(),
            standing,
            rounds: 0,
            failures: 0,
            due,
            may_nudge_blind: true,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{member, published};

    /// One sidecar, and an operator that keeps its appointments on a virtual clock.
    struct Rig {
        rollout: Rollout,
        stages: Vec<StageSummary>,
        members: Vec<Arc<Member>>,
        now: Instant,
        was_written: bool,
    }

    impl Rig {
        fn wanting(revision: &str, pod: serde_json::Value) -> Self {
            let mut stages = published().pipeline.status().stages;
            stages[0].revision = revision.to_owned();
            Self {
                rollout: Rollout::default(),
                stages,
                members: vec![member("x", pod)],
                now: Instant::now(),
                was_written: false,
            }
        }

        /// The seconds at which it nudged within an hour, and how often it asked. `runs` gives
        /// the sidecar's revision after so many nudges, or `None` if it does not answer.
        fn run(&mut self, runs: impl Fn(usize) -> Option<&'static str>) -> (Vec<f64>, usize) {
            let (start, mut nudges, mut questions) = (self.now, Vec::new(), 0);
            while self.now - start < Duration::from_hours(1) {
                let (now, was_written) = (self.now, std::mem::take(&mut self.was_written));
                let second = (now - start).as_secs_f64();
                let errands =
                    self.rollout
                        .errands(&self.stages, &self.members, |_| was_written, now);
                nudges.extend(errands.nudge.iter().map(|_| second));
                for errand in errands.ask {
                    questions += 1;
                    let answer = runs(nudges.len()).map(|revision| Answer {
                        revision: Some(revision.to_owned()),
                        policy_error: Some("too new".to_owned()),
                        ..Answer::default()
                    });
                    let nudge = self
                        .rollout
                        .heard(errand, answer.ok_or("dropped".to_owned()), now);
                    nudges.extend(nudge.then_some(second));
                }
                match self.rollout.wait(now) {
                    Some(wait) => self.now += wait,
                    None => break,
                }
            }
            (nudges, questions)
        }

        fn standing(&self) -> Standing {
            self.rollout.standing(&self.members[0]).unwrap().clone()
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
        assert_eq!(rig.standing(), Standing::Current);
    }

    #[test]
    fn an_edit_is_nudged_at_once_and_again_if_the_kubelet_was_too_quick() {
        let mut rig = Rig::edited();
        let run = rig.run(|nudges| Some(if nudges < 2 { "old" } else { "new" }));
        assert_eq!(
            (run, rig.standing()),
            ((vec![0.0, 0.5], 2), Standing::Current)
        );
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
        assert_eq!(rig.standing(), Standing::Behind(Some("too new".to_owned())));
    }

    #[test]
    fn a_sidecar_behind_a_network_policy_is_nudged_all_the_same() {
        let mut rig = Rig::edited();
        assert_eq!(rig.run(|_| None).0[..2], [0.0, 0.5]);
        assert_eq!(rig.standing(), Standing::Unreachable("dropped".to_owned()));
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
        let names = (0..3 * QUESTIONS_A_PASS).map(|index| format!("x{index}"));
        rig.members = names.map(|name| member(&name, json!({}))).collect();
        let mut asked = std::collections::BTreeSet::new();
        for pass in 0..3 {
            let now = rig.now + Duration::from_secs(2 * pass);
            for errand in rig
                .rollout
                .errands(&rig.stages, &rig.members, |_| false, now)
                .ask
            {
                asked.insert(errand.member.name.clone());
                rig.rollout.heard(errand, Err("dropped".to_owned()), now);
            }
            assert_eq!(asked.len(), QUESTIONS_A_PASS * (pass as usize + 1));
        }
    }
}
