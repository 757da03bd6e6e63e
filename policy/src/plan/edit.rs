//! What an edit of a stage sets off, for the operator's warnings and for `weir plan --against`.

use super::repair::SeekPlan;
use super::stage::StagePlan;
use crate::rules::record_name::RecordName;
use crate::stable::choices::StartFrom;

/// A stage's going from one plan to another.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    old: &'a StagePlan,
    new: &'a StagePlan,
}

/// How its replicas come to share their budget in another way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LedgerChange<'a> {
    /// From the first ledger to the second.
    Moves(&'a str, &'a str),
    /// They had limits of their own.
    Joins(&'a str),
    /// They will have.
    Leaves(&'a str),
}

impl<'a> Edit<'a> {
    /// Both plans have a sidecar.
    pub fn new(old: &'a StagePlan, new: &'a StagePlan) -> Self {
        Self { old, new }
    }

    /// The seek whose serial the new plan's group may have in its commits. Another group has none.
    pub fn earlier_seek(self) -> Option<&'a SeekPlan> {
        (self.old.seek.as_ref()).filter(|_| self.old.live_group() == self.new.live_group())
    }

    /// The new entries of `skip`. Those that would have been dead letters are new once they would be lost.
    pub fn new_skips(self) -> impl Iterator<Item = &'a RecordName> {
        let [had_letters, has_letters] =
            [self.old, self.new].map(|plan| plan.retry.dead_letter_topic.is_some());
        let are_all_new = had_letters && !has_letters;
        (self.new.skip.iter()).filter(move |name| are_all_new || !self.old.skip.contains(name))
    }

    /// `None` too where a ledger only comes or goes with the stage's limits.
    pub fn ledger_change(self) -> Option<LedgerChange<'a>> {
        match (&self.old.ledger_topic, &self.new.ledger_topic) {
            (Some(from), Some(to)) if from != to => Some(LedgerChange::Moves(from, to)),
            (None, Some(to)) if has_limits(self.old) => Some(LedgerChange::Joins(to)),
            (Some(from), None) if has_limits(self.new) => Some(LedgerChange::Leaves(from)),
            _ => None,
        }
    }
}

/// Where a stage starts if its group has no commit. `None` where the app's own client decides.
pub fn first_start(plan: &StagePlan) -> Option<StartFrom> {
    Some(plan.delivery.as_ref()?.start_from).filter(|_| plan.proxy().is_none())
}

/// Without any, a stage has no ledger whatever its scope.
fn has_limits(plan: &StagePlan) -> bool {
    plan.cap().or(plan.max_rate()).is_some() && plan.queues.iter().any(|queue| !queue.bypass)
}
