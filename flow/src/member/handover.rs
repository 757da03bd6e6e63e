//! Takes on and hands over partitions, one rebalance at a time.
//!
//! A partition goes only after its records in flight have returned and what is settled has been
//! committed. The first keeps each key in order across members, and has no limit but the records'
//! own deadlines. The second only saves repeats, so it is given up if Kafka does not take the commit.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::commits::Committer;
use super::request::{Notice, Request};
use super::starts::{StartRule, Starts, StartsRequest};
use crate::engine::Engine;
use crate::record::PartitionId;
use crate::time::Time;

/// How long drained partitions wait for their last commit.
const LAST_COMMIT_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(200);
const MAX_FAILED_STARTS: u32 = 10;

/// A change of assignment. The group waits until it is accepted, so a handover can take its time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rebalance {
    /// These partitions are added. There may be none.
    Assign(BTreeSet<PartitionId>),
    /// These partitions are taken away.
    Revoke(BTreeSet<PartitionId>),
}

/// What the member wants of the group. A revocation is followed whichever it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intent {
    Join,
    /// An assignment must wait, as for a job's range.
    Wait,
    Leave,
}

#[derive(Debug, Default)]
pub(super) struct Handover {
    /// Not yet accepted, oldest first. Kafka sends the next one only after that.
    rebalances: VecDeque<Rebalance>,
    is_lost: bool,
    step: Step,
    /// Those that go for a seek and have yet to come back.
    moving: BTreeSet<PartitionId>,
    /// Whether the step is for them, and not for the group.
    is_for_seek: bool,
    /// Failures in a row to find where partitions start.
    failed_starts: u32,
    paused_until: Time,
}

#[derive(Debug, Default, PartialEq)]
enum Step {
    #[default]
    Idle,
    FindingStarts,
    /// Some records of these partitions are in flight.
    Draining(BTreeSet<PartitionId>),
    /// None are, and they wait for their last commit until then.
    Committing(BTreeSet<PartitionId>, Time),
    /// They have gone, and the group has yet to hear of it.
    Unassigned(BTreeSet<PartitionId>),
}

impl Handover {
    pub(super) fn push(&mut self, rebalance: Rebalance) {
        if let Rebalance::Revoke(ids) = &rebalance {
            // Their next owner moves them.
            self.moving.retain(|id| !ids.contains(id));
        }
        self.rebalances.push_back(rebalance);
    }

    /// Whether it has nothing to do.
    pub(super) fn is_idle(&self) -> bool {
        self.step == Step::Idle && self.rebalances.is_empty() && self.moving.is_empty()
    }

    /// Has these partitions go and come back. It must be idle.
    pub(super) fn restart(&mut self, engine: &mut Engine, ids: BTreeSet<PartitionId>) {
        debug_assert!(self.is_idle());
        engine.revoke(&ids);
        (self.step, self.is_for_seek) = (Step::Draining(ids.clone()), true);
        self.moving = ids;
    }

    pub(super) fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub(super) fn set_lost(&mut self, is_lost: bool) {
        self.is_lost = is_lost;
    }

    /// Begins the next step, if there is one and the last is over.
    pub(super) fn begin(
        &mut self,
        engine: &mut Engine,
        intent: Intent,
        starts: impl FnOnce(BTreeSet<PartitionId>) -> StartsRequest,
        committer: &Committer,
        now: Time,
    ) -> Option<Request> {
        if self.step != Step::Idle {
            return None;
        }
        self.is_for_seek = false;
        match (self.rebalances.front(), intent) {
            (Some(Rebalance::Revoke(ids)), _) => {
                engine.revoke(ids);
                self.step = Step::Draining(ids.clone());
                Some(Request::Report(Notice::Revoked(ids.clone())))
            }
            (_, Intent::Leave) => {
                self.step = Step::Draining(engine.partitions().collect());
                None
            }
            (Some(Rebalance::Assign(ids)), Intent::Join) if now >= self.paused_until => {
                self.step = Step::FindingStarts;
                Some(Request::FindStarts(starts(ids.clone())))
            }
            (None, _) if self.may_restart(committer) && now >= self.paused_until => {
                (self.step, self.is_for_seek) = (Step::FindingStarts, true);
                Some(Request::FindStarts(starts(self.moving.clone())))
            }
            _ => None,
        }
    }

    /// Takes partitions that go as far as they can now: drained, committed, and then unassigned.
    pub(super) fn unassign(
        &mut self,
        engine: &mut Engine,
        committer: &mut Committer,
        start_rule: &StartRule,
        now: Time,
    ) -> Vec<Request> {
        if let Step::Draining(ids) = &mut self.step
            && ids.iter().all(|&id| engine.is_drained(id))
        {
            if start_rule.is_latest() {
                // Members that start together each commit the ends of all partitions, so what this
                // one believes to be committed may have been overwritten with a later offset.
                committer.repeat(ids);
            }
            self.step = Step::Committing(std::mem::take(ids), now + LAST_COMMIT_TIMEOUT);
        }
        let Step::Committing(ids, deadline) = &mut self.step else {
            return Vec::new();
        };
        let mut requests = Vec::new();
        if !committer.has_saved(engine, ids) {
            if !self.is_lost && now < *deadline {
                committer.hurry(now);
                return requests;
            }
            requests.push(Request::Report(Notice::LastCommitMissed));
        }

        let ids = std::mem::take(ids);
        for &id in &ids {
            debug_assert!(engine.is_drained(id), "nothing revoked goes out again");
            committer.unassign(id, engine.checkpoint(id));
            engine.unassign(id);
        }
        if !ids.is_empty() {
            requests.push(Request::Report(if self.is_for_seek {
                Notice::Stopped(ids.clone())
            } else {
                Notice::Unassigned(ids.clone())
            }));
        }
        self.step = Step::Unassigned(ids);
        requests
    }

    /// Ends the handover of unassigned partitions, and accepts the revocation that asked for it.
    ///
    /// A member that has lost its place then joins anew. Were a commit refused during that,
    /// librdkafka would drop its new id, and the group would wait a session timeout for that id.
    pub(super) fn finish(&mut self, committer: &Committer) -> Option<Request> {
        let Step::Unassigned(ids) = &mut self.step else {
            return None;
        };
        if self.is_lost && committer.is_committing() {
            return None;
        }
        let ids = std::mem::take(ids);
        self.step = Step::Idle;
        self.rebalances
            .pop_front_if(|next| matches!(next, Rebalance::Revoke(asked) if *asked == ids))?;
        Some(Request::AcceptRevocation(ids))
    }

    /// Returns what the driver is to do with the starts.
    pub(super) fn accept_starts(&mut self) -> fn(Starts) -> Request {
        self.end_finding_starts();
        self.failed_starts = 0;
        if self.is_for_seek {
            self.moving.clear();
            return Request::Refetch;
        }
        let accepted = self.rebalances.pop_front();
        debug_assert!(matches!(accepted, Some(Rebalance::Assign(_))));
        Request::AcceptAssignment
    }

    /// Leaves the assignment unaccepted.
    pub(super) fn ignore_starts(&mut self) {
        self.end_finding_starts();
    }

    pub(super) fn fail_to_find_starts(&mut self, now: Time) {
        self.end_finding_starts();
        // The group does not wait for a seek, so a new member would do no better.
        self.failed_starts += u32::from(!self.is_for_seek);
        self.paused_until = now + PAUSE_AFTER_ERROR;
    }

    /// Whether the group may have moved on without this member, which only a new one can mend.
    pub(super) fn is_stuck(&self) -> bool {
        self.failed_starts >= MAX_FAILED_STARTS
    }

    pub(super) fn next_deadline(&self, intent: Intent, committer: &Committer) -> Option<Time> {
        match (&self.step, self.rebalances.front()) {
            (Step::Committing(_, deadline), _) => Some(*deadline),
            (Step::Idle, Some(Rebalance::Assign(_))) if intent == Intent::Join => {
                Some(self.paused_until)
            }
            (Step::Idle, None) if intent == Intent::Join && self.may_restart(committer) => {
                Some(self.paused_until)
            }
            _ => None,
        }
    }

    /// A commit that is still out could overwrite the move.
    fn may_restart(&self, committer: &Committer) -> bool {
        !self.moving.is_empty() && !committer.is_committing()
    }

    fn end_finding_starts(&mut self) {
        debug_assert_eq!(self.step, Step::FindingStarts);
        self.step = Step::Idle;
    }
}
