//! A member of a consumer group: when partitions come and go, what is committed, a seek, and a job's range.
//!
//! Like the engine, it has no I/O and no clock. A driver keeps one [`Member`] beside its
//! [`Engine`], and in each turn of its loop does this:
//!
//! 1. It passes on what has happened, through the `handle_*` methods and
//!    [`set_assignment_lost`](Member::set_assignment_lost). The engine's `Restart` action goes to
//!    [`handle_log_reset`](Member::handle_log_reset). What such a call causes, above all the
//!    acceptance of an assignment, can be had at once from [`take_request`](Member::take_request).
//! 2. It calls [`begin_turn`](Member::begin_turn), and then feeds and polls the engine.
//! 3. It calls [`poll_request`](Member::poll_request) until that gives `None`, and carries out each
//!    [`Request`]. One that asks Kafka holds a value whose `run` makes the calls through the
//!    driver's [`Broker`]. That may block and take any time, so it belongs on another thread. Its
//!    outcome must come back through the method that the request names.
//! 4. It ends if the member [`has_left`](Member::has_left). Otherwise it waits for an event, or for
//!    [`next_deadline`](Member::next_deadline).
//!
//! The member alone assigns, revokes and unassigns the engine's partitions. To stop, a driver calls
//! [`leave`](Member::leave) and carries on until the member has left. A member that has to leave
//! for a cause of its own says so with [`Notice::Leaving`].

mod broker;
mod commit_request;
mod commits;
mod doubt;
mod handover;
mod job;
mod mark;
mod range;
mod request;
mod room;
mod seek;
mod starts;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use weir_policy::internal::StagePlan;
use weir_policy::internal::status::SeekStatus;

pub use self::broker::{Broker, Commit, Commits, Position, RangeGroup, StageGroup};
pub use self::commit_request::{CommitRequest, Saved};
use self::commits::Committer;
use self::doubt::Doubt;
pub use self::handover::Rebalance;
use self::handover::{Handover, Intent};
use self::job::Job;
pub use self::job::{Progress, ProgressRequest};
pub use self::mark::Mark;
pub use self::range::{RangeError, RangeRequest, Ranges};
pub use self::request::{Cause, Notice, Request};
use self::seek::Seeker;
pub use self::seek::{Move, SeekProgress, SeekProgressRequest, Target};
use self::starts::StartRule;
pub use self::starts::{Start, Starts, StartsRequest};
use crate::engine::Engine;
use crate::record::{PartitionId, TopicId};
use crate::time::Time;
use crate::topics::TopicTable;

/// One membership of a stage's consumer group, from joining it to leaving it.
///
/// An outcome of `None` means that Kafka failed. The member tries again, and the driver, which has
/// the error, reports it.
#[derive(Debug)]
pub struct Member {
    /// The engine's, as of this turn.
    topics: Arc<TopicTable>,
    handover: Handover,
    committer: Committer,
    start_rule: StartRule,
    seeker: Seeker,
    doubt: Doubt,
    job: Option<Job>,
    is_leaving: bool,
    requests: VecDeque<Request>,
}

impl Member {
    /// A member with no partitions.
    pub fn new(plan: &StagePlan) -> Self {
        let topics = Arc::new(TopicTable::new(plan));
        let mut seeker = Seeker::default();
        seeker.reconfigure(plan.seek.clone(), &topics);
        Self {
            seeker,
            handover: Handover::default(),
            committer: Committer::default(),
            start_rule: StartRule::new(plan),
            doubt: Doubt::default(),
            job: plan.job.as_ref().map(|run| Job::new(run, topics.clone())),
            topics,
            is_leaving: false,
            requests: VecDeque::new(),
        }
    }

    /// Follows a plan that the engine has put in force.
    pub fn reconfigure(&mut self, plan: &StagePlan) {
        self.start_rule.reconfigure(plan);
        self.seeker.reconfigure(plan.seek.clone(), &self.topics);
    }

    /// Keeps the engine from delivering if the process has been paused, until the group has shown
    /// that this is still a member. It must be called at least once a second.
    pub fn begin_turn(&mut self, engine: &mut Engine, now: Time) {
        if !Arc::ptr_eq(&self.topics, engine.topic_table()) {
            self.follow_topics(engine.topic_table().clone());
        }
        if self.doubt.note_turn(now) {
            self.committer.hurry(now);
        }
        engine.set_membership_in_doubt(self.doubt.is_raised());
    }

    /// Notes a change of assignment, which the group waits for this member to accept.
    pub fn handle_rebalance(&mut self, rebalance: Rebalance) {
        self.handover.push(rebalance);
    }

    /// Says whether the group has given the partitions away already, so that no commit can succeed.
    pub fn set_assignment_lost(&mut self, is_lost: bool) {
        self.handover.set_lost(is_lost);
    }

    /// Notes topics that do not exist, so that all the records they will have are new.
    pub fn handle_missing_topics(&mut self, topics: BTreeSet<TopicId>) {
        self.start_rule.note_missing(topics);
    }

    /// Takes the outcome of [`Request::FindStarts`].
    pub fn handle_starts(&mut self, engine: &mut Engine, starts: Option<Starts>, now: Time) {
        let Some(mut starts) = starts else {
            self.handover.fail_to_find_starts(now);
            if self.handover.is_stuck() {
                self.leave_for(engine, Cause::StartsUnknown);
            }
            return;
        };
        for (&id, start) in &mut starts {
            if let Some(moved) = start.as_mut().and_then(|start| start.moved.take()) {
                self.notify(Notice::Moved(id, moved));
            }
        }
        if self.is_leaving {
            return self.handover.ignore_starts();
        }
        let request = self.handover.accept_starts();
        self.seeker.note_started(now);
        for (&id, start) in &mut starts {
            if let Some(job) = &self.job {
                *start = Some(job.confine(id, start.take()));
            }
            let checkpoint = start.as_ref().map(|start| start.checkpoint.clone());
            let is_stored = start.as_ref().is_some_and(|start| start.is_stored);
            // What Kafka lacks, or has without a signature, is committed at once.
            let is_saved = self.job.is_some() || (is_stored && !self.is_signing());
            (self.committer).assign(id, checkpoint.clone().filter(|_| is_saved), is_stored);
            engine.assign(id, checkpoint, now);
            let mark = start.as_ref().and_then(|start| start.mark.clone());
            engine.replay(id, mark.as_ref().map_or(0..0, |mark| mark.replay.clone()));
            self.committer.set_mark(id, mark);
            if let Some(job) = &self.job {
                engine.bound(id, job.range_of(id).end);
            }
        }
        self.requests.push_back(request(starts));
    }

    /// Takes the outcome of [`Request::Commit`].
    pub fn handle_commit(&mut self, engine: &mut Engine, saved: Option<Saved>, now: Time) {
        if saved.is_some() && !self.handover.is_lost() {
            self.doubt.note_commit_taken();
        }
        let refused_before = self.committer.refused_bytes();
        for id in self.committer.handle_outcome(saved, now) {
            self.handle_log_reset(engine, id, 0);
        }
        if let Some(bytes) =
            (self.committer.refused_bytes()).filter(|&bytes| Some(bytes) != refused_before)
        {
            self.notify(Notice::MetadataLimited(bytes));
        }
    }

    /// Notes that a log was truncated or made anew, and now continues at `offset`. The member
    /// commits no more than that and leaves, so that its successor starts over from there.
    pub fn handle_log_reset(&mut self, engine: &mut Engine, id: PartitionId, offset: i64) {
        if engine.topic_table().is_gone(id.topic) {
            return;
        }
        if self.job.is_some() {
            return self.leave_for(engine, Cause::RangeOutdated(id));
        }
        self.committer.rewind(id, offset);
        self.notify(Notice::Rewinding(id, offset));
        self.leave_for(engine, Cause::LogReset);
    }

    /// Takes the outcome of [`Request::FindRange`]. After an error that
    /// [`is_permanent`](RangeError::is_permanent), the driver should also [`leave`](Self::leave).
    pub fn handle_range(&mut self, ranges: Option<Ranges>, now: Time) {
        let Some(job) = &mut self.job else { return };
        let was_known = job.ranges().is_some();
        job.handle_range(ranges, now);
        if !was_known && let Some(ranges) = job.ranges().cloned() {
            self.notify(Notice::RangeFixed(ranges));
        }
    }

    /// Takes the outcome of [`Request::ReadProgress`].
    pub fn handle_progress(&mut self, engine: &mut Engine, progress: Option<Progress>, now: Time) {
        let Some(job) = &mut self.job else { return };
        job.handle_progress(now);
        if progress.is_some_and(Progress::is_complete) {
            self.leave_for(engine, Cause::Finished);
        }
    }

    /// Takes the outcome of [`Request::ReadSeekProgress`].
    pub fn handle_seek_progress(
        &mut self,
        engine: &Engine,
        progress: Option<SeekProgress>,
        now: Time,
    ) {
        self.seeker
            .handle_progress(progress, engine.wall_clock(), now);
    }

    /// How far all members have come with the plan's seek, if it has one.
    pub fn seek_status(&self, engine: &Engine, now: Time) -> Option<SeekStatus> {
        self.seeker.status(engine.wall_clock(), now)
    }

    /// Begins to drain, commit and unassign every partition, and takes on no more.
    pub fn leave(&mut self, engine: &mut Engine) {
        if !self.is_leaving {
            self.is_leaving = true;
            engine.revoke(&engine.partitions().collect());
        }
    }

    /// Whether it is leaving and has handed everything over.
    pub fn has_left(&self, engine: &Engine) -> bool {
        self.is_leaving && engine.partitions().next().is_none()
    }

    /// The next thing to do.
    pub fn poll_request(&mut self, engine: &mut Engine, now: Time) -> Option<Request> {
        if self.requests.is_empty() {
            self.advance_job(now);
            self.advance_handover(engine, now);
            if self.advance_seek(engine, now) {
                self.advance_handover(engine, now);
            }
            self.advance_commits(engine, now);
        }
        self.take_request()
    }

    /// A request that a `handle_*` method has just caused. Unlike a poll, this begins nothing.
    pub fn take_request(&mut self) -> Option<Request> {
        self.requests.pop_front()
    }

    /// A job's range, once it is known.
    pub fn ranges(&self) -> Option<&Ranges> {
        self.job.as_ref()?.ranges()
    }

    /// When to poll again if nothing happens, as of the poll that last returned `None`.
    pub fn next_deadline(&self) -> Option<Time> {
        let job = self.job.as_ref().filter(|_| !self.is_leaving);
        let deadlines = [
            self.handover.next_deadline(self.intent(), &self.committer),
            (self.seeker.next_deadline(self.handover.is_idle())).filter(|_| !self.is_leaving),
            self.committer.next_deadline(),
            job.and_then(Job::next_deadline),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn follow_topics(&mut self, topics: Arc<TopicTable>) {
        self.committer.follow_topics(&topics);
        self.seeker.follow_topics(&topics);
        if let Some(job) = &mut self.job {
            job.follow_topics(topics.clone());
        }
        self.topics = topics;
    }

    fn advance_job(&mut self, now: Time) {
        if !self.is_leaving
            && let Some(job) = &mut self.job
        {
            let range = job.poll_range(now).map(Request::FindRange);
            let progress = job.poll_progress(now).map(Request::ReadProgress);
            self.requests.extend(range.into_iter().chain(progress));
        }
    }

    /// Returns whether partitions have begun to go for it.
    fn advance_seek(&mut self, engine: &mut Engine, now: Time) -> bool {
        if self.is_leaving {
            return false;
        }
        self.requests.extend(
            self.seeker
                .poll_progress(now)
                .map(Request::ReadSeekProgress),
        );
        let check = self
            .handover
            .is_idle()
            .then(|| self.seeker.take_check(engine.wall_clock(), now));
        let Some(seek) = check.flatten() else {
            return false;
        };
        let serial = |id| {
            self.committer
                .marks()
                .get(&id)
                .map_or(0, |mark| mark.serial)
        };
        let ids = BTreeSet::from_iter(
            engine
                .partitions()
                .filter(|&id| seek.is_for(id, serial(id))),
        );
        let has_any = !ids.is_empty();
        if has_any {
            self.handover.restart(engine, ids);
        }
        has_any
    }

    fn advance_handover(&mut self, engine: &mut Engine, now: Time) {
        let clock = engine.wall_clock();
        let begun = self.handover.begin(
            engine,
            self.intent(),
            |ids| {
                (self.start_rule).request(
                    ids,
                    &self.topics,
                    &self.committer,
                    self.seeker.due(clock, now),
                )
            },
            &self.committer,
            now,
        );
        self.requests.extend(begun);
        let notices = (self.handover).unassign(engine, &mut self.committer, &self.start_rule, now);
        self.requests.extend(notices);
        self.requests.extend(self.handover.finish(&self.committer));
    }

    fn advance_commits(&mut self, engine: &Engine, now: Time) {
        if self.committer.is_due(now) {
            if self.doubt.is_raised() {
                self.committer.repeat(&engine.partitions().collect());
            }
            self.doubt.note_commit_begun();
            match self.committer.begin(engine, self.is_signing(), now) {
                Some(commit) => self.requests.push_back(Request::Commit(commit)),
                None => {
                    // In doubt that means that it has read nothing, so it has nothing stale.
                    self.doubt.note_commit_taken();
                    self.notify(Notice::AllCommitted);
                }
            }
        }
    }

    /// Only `startFrom: Latest` needs to tell Weir's commits from those of an app before it.
    fn is_signing(&self) -> bool {
        self.start_rule.is_latest() && self.job.is_none()
    }

    fn intent(&self) -> Intent {
        if self.is_leaving {
            Intent::Leave
        } else if self.job.as_ref().is_some_and(|job| job.ranges().is_none()) {
            Intent::Wait
        } else {
            Intent::Join
        }
    }

    fn leave_for(&mut self, engine: &mut Engine, cause: Cause) {
        if !self.is_leaving {
            self.notify(Notice::Leaving(cause));
            self.leave(engine);
        }
    }

    fn notify(&mut self, notice: Notice) {
        self.requests.push_back(Request::Report(notice));
    }
}
