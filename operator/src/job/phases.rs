//! A job's way through its phases: from what was observed to the next status, and the writes that
//! the stored one calls for. Pure.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::Value;
use weir_policy::internal::sidecar::CONTAINER;
use weir_policy::internal::sidecar::is_over;
use weir_policy::internal::{GoDuration, JobPlan, Phase, PipelineJobStatus, PolicyFile, UnmetNeed};

use super::names::{afterwards_name, clients_name, is_of_run};
use super::needs::{self, StageError};
use super::observe::Observed;
use super::outcome::{self, Outcome};
use super::redrives;
use super::template::Template;
use crate::report::event::listed;
use crate::sidecar::settings::SidecarDefaults;

pub(super) struct Step {
    /// Without its conditions, which follow from the phase and the next two.
    pub(super) status: PipelineJobStatus,
    pub(super) reason: &'static str,
    pub(super) message: String,
    /// The clients' ConfigMap, and the policy in it.
    pub(super) policy: Option<(ConfigMap, PolicyFile)>,
    /// A Job to create.
    pub(super) create: Option<Value>,
    /// The name of one to delete, so that a later pass makes it anew.
    pub(super) delete: Option<String>,
}

/// `None` for a run that is over, and stays so.
pub(super) fn next(observed: &Observed, sidecar: &SidecarDefaults, now: Timestamp) -> Option<Step> {
    let job = &observed.job;
    let stored = job.status();
    let generation = job.metadata.generation.unwrap_or_default();
    let mut step = Step {
        status: PipelineJobStatus {
            observed_generation: generation,
            ..stored.clone()
        },
        reason: "",
        message: String::new(),
        policy: None,
        create: None,
        delete: None,
    };
    let is_edited = stored.observed_generation != generation;
    let is_reset = job.spec["resetToken"].as_str().unwrap_or_default() != stored.reset_token;
    match (stored.phase, &observed.plan) {
        (Some(Phase::Failed), _) if !is_edited => return None,
        (Some(Phase::Succeeded), _) if !is_edited => return None,
        (Some(Phase::Succeeded), _) if !is_reset => step.succeed(now),
        (_, Err(problems)) => step.fail("InvalidSpec", listed(problems), now),
        (None | Some(Phase::Failed | Phase::Succeeded), Ok(plan)) => {
            step.begin(observed, plan, now)
        }
        (_, Ok(plan)) if is_reset => step.begin(observed, plan, now),
        (Some(Phase::Waiting), Ok(plan)) => step.wait(observed, plan, sidecar, now),
        (Some(Phase::Running), Ok(plan)) => step.run(observed, plan, sidecar, now),
        (Some(Phase::Finalizing), Ok(plan)) => step.finalize(observed, plan, now),
    }
    Some(step)
}

impl Step {
    fn set_phase(&mut self, phase: Phase, reason: &'static str, message: impl Into<String>) {
        self.status.phase = Some(phase);
        self.reason = reason;
        self.message = message.into();
    }

    fn fail(&mut self, reason: &'static str, message: String, now: Timestamp) {
        self.set_phase(Phase::Failed, reason, message);
        self.status.end_time = Some(Time(now));
        self.policy = None;
        self.create = None;
    }

    fn succeed(&mut self, now: Timestamp) {
        self.set_phase(Phase::Succeeded, "Succeeded", "The whole range is settled");
        self.status.end_time.get_or_insert(Time(now));
    }

    fn begin(&mut self, observed: &Observed, plan: &JobPlan, now: Timestamp) {
        // Only the stored result counts, so the hash need not be the same in the next release.
        let mut hash = DefaultHasher::new();
        (observed.job.uid(), self.status.observed_generation).hash(&mut hash);
        let resumes = plan.run.reset_token == self.status.reset_token;
        let kept = Some(self.status.clone())
            .filter(|_| resumes)
            .unwrap_or_default();
        self.status = PipelineJobStatus {
            observed_generation: self.status.observed_generation,
            run: format!("{:08x}", hash.finish() as u32),
            reset_token: plan.run.reset_token.clone(),
            waiting_since: Some(Time(now)),
            progress: kept.progress,
            offsets: kept.offsets,
            letters: kept.letters,
            consumer_group: kept.consumer_group,
            topics: kept.topics,
            ..PipelineJobStatus::default()
        };
        self.set_phase(Phase::Waiting, "Starting", "Looking for what the job needs");
    }

    fn wait(
        &mut self,
        observed: &Observed,
        plan: &JobPlan,
        sidecar: &SidecarDefaults,
        now: Timestamp,
    ) {
        let checked = needs::check(observed, &self.pinned(plan), sidecar);
        let is_late = has_passed(
            &self.status.waiting_since,
            Some(plan.discovery_timeout),
            now,
        );
        let fails = checked.is_err() && is_late;
        self.status.unmet = checked.as_ref().err().cloned().unwrap_or_default();

        // One name runs once at a time. These end within their grace period, so they fail no job.
        let run = &self.status.run;
        let earlier = observed
            .pods
            .iter()
            .filter(|&pod| !is_of_run(pod, run) && !is_over(pod) && !outcome::is_lost(pod, now));
        let earlier = earlier.count().max(
            observed
                .jobs
                .iter()
                .filter(|&job| !is_of_run(job, run) && !outcome::has_ended(job))
                .count(),
        );
        self.status.unmet.extend((earlier > 0).then(|| UnmetNeed {
            need: "pods of an earlier run".to_owned(),
            have: earlier as u32,
            want: 0,
        }));
        self.status
            .unmet
            .extend(redrives::turn(&observed.job, &observed.neighbours));
        let unmet: Vec<_> = self.status.unmet.iter().map(ToString::to_string).collect();
        let unmet = unmet.join("; ");
        match checked {
            _ if fails => {
                let timeout = GoDuration(plan.discovery_timeout);
                let message = format!("Still unmet after {timeout}: {unmet}");
                self.fail("DiscoveryTimeout", message, now);
            }
            Ok(clients) if self.status.unmet.is_empty() => {
                self.status.consumer_group =
                    clients.delivery.map(|delivery| delivery.consumer_group);
                self.status.topics = clients
                    .queues
                    .into_iter()
                    .map(|queue| queue.topic)
                    .collect();
                self.status.start_time = Some(Time(now));
                self.set_phase(Phase::Running, "Running", "Starting the clients");
            }
            _ => self.set_phase(Phase::Waiting, "NeedsUnmet", format!("Waiting for {unmet}")),
        }
    }

    fn run(
        &mut self,
        observed: &Observed,
        plan: &JobPlan,
        sidecar: &SidecarDefaults,
        now: Timestamp,
    ) {
        let name = clients_name(&plan.run.name, &self.status.run);
        let job = observed.job_named(&name);
        let pods = observed.pods_of(job);
        self.note_progress(observed);
        match job.and_then(|job| outcome::of(job, &pods, now)) {
            Some(Outcome::Succeeded) => {
                self.status.progress = Some("100%".to_owned());
                return match plan.afterwards {
                    Some(_) => {
                        self.set_phase(Phase::Finalizing, "Finalizing", "Running afterwards")
                    }
                    None => self.succeed(now),
                };
            }
            Some(Outcome::Failed(why)) => return self.fail("ClientsFailed", why, now),
            Some(Outcome::Stuck(why)) => {
                self.delete = Some(name);
                self.set_phase(
                    Phase::Running,
                    "Restarting",
                    format!("Replacing the clients, since {why}"),
                );
                return self.enforce_deadline(plan, now);
            }
            None => {}
        }

        let mut problem = self.publish(observed, plan).err().map(|error| {
            let stage = &plan.stage;
            format!("they keep their last policy, since stage {stage} changed: {error}")
        });
        if job.is_none() && self.policy.is_some() {
            match Template::new(observed, plan).and_then(|template| template.clients(sidecar)) {
                Ok(job) => self.create = Some(job),
                Err(why) => problem = Some(format!("Deployment {}: {why}", plan.deployment)),
            }
        }
        let runs =
            |pod| outcome::state(pod, CONTAINER).is_some_and(|state| state.running.is_some());
        let running = pods.iter().filter(|pod| runs(pod)).count();
        let mut message = format!("{running} of {} clients are running", plan.clients);
        message.extend(
            self.status
                .letters
                .map(|letters| format!("; it {}", will_send(letters))),
        );
        let errors = observed.answers.iter().find_map(|(pod, answer)| {
            let error = answer
                .policy_error
                .as_ref()
                .or(answer.kafka_error.as_ref())?;
            Some(format!(
                "pod {pod}: {}",
                error.replace(char::is_control, " ")
            ))
        });
        let obstacle = pods.iter().find_map(|pod| outcome::obstacle(pod));
        let hint = (running < plan.clients.get().into()).then(|| format!("see Job {name}"));
        message.extend(
            problem
                .or(obstacle)
                .or(errors)
                .or(hint)
                .map(|detail| format!("; {detail}")),
        );
        self.set_phase(Phase::Running, "Running", message);
        self.enforce_deadline(plan, now);
    }

    /// Follows edits of the stage and of the job, as long as they leave the progress meaningful.
    fn publish(&mut self, observed: &Observed, plan: &JobPlan) -> Result<(), StageError> {
        let clients = needs::clients_plan(observed, &self.pinned(plan))?;
        let mut map = weir_policy::internal::job_config_map(plan, &clients);
        map.owner_references_mut()
            .extend(observed.job.controller_owner_ref(&()));
        self.policy = Some((map, PolicyFile::new(clients)));
        Ok(())
    }

    /// A queue that the stage gains later is no part of the range. A redrive's range is in the
    /// dead-letter topic, and its group follows from its topics as they are written.
    fn pinned(&self, plan: &JobPlan) -> JobPlan {
        let mut plan = plan.clone();
        if plan.run.topics.is_empty() && plan.run.redrive.is_none() {
            plan.run.topics.clone_from(&self.status.topics);
        }
        plan
    }

    /// In whole percent, so that a job of any length writes its status about a hundred times.
    fn note_progress(&mut self, observed: &Observed) {
        // A client that starts later counts only what is left.
        let counts = observed
            .answers
            .values()
            .filter_map(|answer| answer.redrive);
        let letters = counts
            .map(|redrive| redrive.letters.min(i64::MAX.unsigned_abs()))
            .max();
        self.status.letters = self.status.letters.or(letters);
        let reports = observed
            .answers
            .values()
            .filter_map(|answer| answer.job.as_ref());
        if let Some(best) = reports
            .filter(|progress| progress.total.is_some())
            .max_by_key(|progress| progress.done)
        {
            self.status.progress = best.percent().map(|percent| format!("{percent}%"));
            self.status.offsets = best.total.map(|total| total.min(i64::MAX.unsigned_abs()));
        }
    }

    fn finalize(&mut self, observed: &Observed, plan: &JobPlan, now: Timestamp) {
        let Some(afterwards) = &plan.afterwards else {
            return self.succeed(now);
        };
        let name = afterwards_name(&plan.run.name, &self.status.run);
        let outcome = match observed.job_named(&name) {
            Some(job) => {
                self.status.afterwards_job = Some(name.clone());
                outcome::of(job, &observed.pods_of(Some(job)), now)
            }
            None if self.status.afterwards_job.is_some() => Some(Outcome::Failed(format!(
                "Job {name} was deleted before it had ended"
            ))),
            None => match Template::new(observed, plan)
                .and_then(|template| template.afterwards(afterwards))
            {
                Ok(job) => {
                    self.create = Some(job);
                    None
                }
                Err(why) => Some(Outcome::Failed(format!(
                    "Deployment {}: {why}",
                    plan.deployment
                ))),
            },
        };
        match outcome {
            Some(Outcome::Succeeded) => self.succeed(now),
            Some(Outcome::Failed(why) | Outcome::Stuck(why)) => {
                self.fail("AfterwardsFailed", why, now)
            }
            None => {
                let mut message = format!("The range is settled; Job {name} runs afterwards");
                let pods = observed.pods_of(observed.job_named(&name));
                let obstacle = pods.into_iter().find_map(outcome::obstacle);
                message.extend(obstacle.map(|detail| format!("; {detail}")));
                self.set_phase(Phase::Finalizing, "Finalizing", message);
                self.enforce_deadline(plan, now);
            }
        }
    }

    fn enforce_deadline(&mut self, plan: &JobPlan, now: Timestamp) {
        if has_passed(&self.status.start_time, plan.active_deadline, now) {
            let message = "It took longer than activeDeadline; raise that to resume".to_owned();
            self.fail("DeadlineExceeded", message, now);
        }
    }
}

pub(super) fn will_send(letters: u64) -> String {
    let noun = if letters == 1 { "letter" } else { "letters" };
    format!("will send {letters} {noun}")
}

fn has_passed(since: &Option<Time>, limit: Option<Duration>, now: Timestamp) -> bool {
    let waited = since
        .as_ref()
        .and_then(|since| Duration::try_from(now.duration_since(since.0)).ok());
    waited
        .zip(limit)
        .is_some_and(|(waited, limit)| waited >= limit)
}
