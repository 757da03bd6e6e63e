//! A consumer group that rebalances cooperatively, and its commits.
//!
//! A partition moves only once its owner has accepted the revocation, or has been expelled. An
//! expelled member carries on with what it holds until it finds out, and its commits are refused.

use std::collections::{BTreeMap, BTreeSet};

use weir_flow::internal::PartitionId;
use weir_flow::internal::member::{Commits, Rebalance};

use crate::id::ReplicaId;

#[derive(Default)]
struct Assignment {
    owner: Option<ReplicaId>,
    /// Who gets it once it has no owner.
    target: Option<ReplicaId>,
}

/// A member as it sees itself.
#[derive(Default)]
struct Consumer {
    held: BTreeSet<PartitionId>,
    /// Whether it has been sent a rebalance, and has not accepted that.
    is_rebalancing: bool,
    /// The last generation in which it was found to hold just what it should.
    settled_in: Option<u64>,
}

/// A stage's consumer group.
pub struct ConsumerGroup {
    assignments: BTreeMap<PartitionId, Assignment>,
    members: BTreeSet<ReplicaId>,
    /// The members, and those that have been expelled.
    consumers: BTreeMap<ReplicaId, Consumer>,
    commits: Commits,
    /// Counts the changes of members and of owners.
    generation: u64,
    has_changed: bool,
}

impl ConsumerGroup {
    pub(crate) fn new(partitions: Vec<PartitionId>) -> Self {
        let unowned = |id| (id, Assignment::default());
        Self {
            assignments: partitions.into_iter().map(unowned).collect(),
            members: BTreeSet::new(),
            consumers: BTreeMap::new(),
            commits: Commits::new(),
            generation: 0,
            has_changed: false,
        }
    }

    /// A partition's committed offset.
    pub fn committed(&self, id: PartitionId) -> Option<i64> {
        self.commits.get(&id).map(|commit| commit.offset)
    }

    /// The member that a partition is assigned to.
    pub fn owner(&self, id: PartitionId) -> Option<ReplicaId> {
        self.assignments.get(&id)?.owner
    }

    /// Deals the partitions out in turn, beginning with the member at `first`.
    pub(crate) fn rebalance(&mut self, first: usize) {
        let mut turns = self.members.iter().copied().cycle().skip(first);
        for assignment in self.assignments.values_mut() {
            assignment.target = turns.next();
        }
        self.note_change();
    }

    pub(crate) fn join(&mut self, replica: ReplicaId) {
        self.members.insert(replica);
        self.consumers.entry(replica).or_default();
        self.rebalance(0);
    }

    /// Takes a member's partitions away without waiting for it.
    pub(crate) fn remove(&mut self, replica: ReplicaId) {
        self.members.remove(&replica);
        for assignment in self.assignments.values_mut() {
            assignment.owner.take_if(|owner| *owner == replica);
        }
        self.rebalance(0);
    }

    /// Whether some member may have a new rebalance, since this was last asked.
    pub(crate) fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    /// A member's next change of assignment, which it must accept before it gets another.
    pub(crate) fn poll_rebalance(&mut self, replica: ReplicaId) -> Option<Rebalance> {
        let consumer = self.consumers.get_mut(&replica)?;
        let is_settled = consumer.settled_in == Some(self.generation);
        if is_settled || consumer.is_rebalancing || !self.members.contains(&replica) {
            return None;
        }
        let mut revoked = BTreeSet::new();
        let mut free = BTreeSet::new();
        for (&id, assignment) in &self.assignments {
            let is_target = assignment.target == Some(replica);
            if consumer.held.contains(&id) {
                if !is_target || assignment.owner != Some(replica) {
                    revoked.insert(id);
                }
            } else if is_target && assignment.owner.is_none() {
                free.insert(id);
            }
        }
        consumer.is_rebalancing = !revoked.is_empty() || !free.is_empty();
        consumer.settled_in = (!consumer.is_rebalancing).then_some(self.generation);
        if !revoked.is_empty() {
            return Some(Rebalance::Revoke(revoked));
        }
        for &id in &free {
            self.assignments.entry(id).or_default().owner = Some(replica);
            consumer.held.insert(id);
        }
        consumer.is_rebalancing.then_some(Rebalance::Assign(free))
    }

    pub(crate) fn accept_assignment(&mut self, replica: ReplicaId) {
        self.consumers.entry(replica).or_default().is_rebalancing = false;
    }

    pub(crate) fn accept_revocation(&mut self, replica: ReplicaId, ids: &BTreeSet<PartitionId>) {
        let consumer = self.consumers.entry(replica).or_default();
        consumer.is_rebalancing = false;
        for &id in ids {
            consumer.held.remove(&id);
            let assignment = self.assignments.entry(id).or_default();
            assignment.owner.take_if(|owner| *owner == replica);
        }
        self.note_change();
    }

    /// Whether a member has found out that it holds partitions which are no longer its own.
    pub(crate) fn is_lost(&self, replica: ReplicaId) -> bool {
        let consumer = (self.consumers.get(&replica))
            .filter(|consumer| consumer.settled_in != Some(self.generation));
        let mut held = consumer.into_iter().flat_map(|consumer| &consumer.held);
        self.members.contains(&replica) && held.any(|&id| self.owner(id) != Some(replica))
    }

    pub(crate) fn commits(&self) -> &Commits {
        &self.commits
    }

    /// Returns whether the group took the commits.
    ///
    /// The model rejoins in no time. So it tells a commit of an earlier generation, which Kafka
    /// refuses, by its overwriting that of a partition which the member no longer owns.
    pub(crate) fn commit(&mut self, replica: ReplicaId, commits: Commits) -> bool {
        let is_stale = |&id| self.owner(id) != Some(replica) && self.commits.contains_key(&id);
        let is_member = self.members.contains(&replica) && !self.is_lost(replica);
        let is_taken = is_member && !commits.keys().any(is_stale);
        if is_taken {
            self.commits.extend(commits);
        }
        is_taken
    }

    fn note_change(&mut self) {
        self.generation += 1;
        self.has_changed = true;
    }
}
