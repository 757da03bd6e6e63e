//! What the holds of all of an engine's partitions share.

use std::collections::VecDeque;

use super::disk::Disk;
use super::spill::Spill;
use crate::protocol::Expired;
use crate::record::PartitionId;

/// Of finished groups, over all partitions.
const MAX_REMEMBERED: usize = 200_000;

/// News of a held group.
#[derive(Debug)]
pub(crate) enum GroupEvent {
    /// It is held no longer, by its trigger or by a timeout.
    Ended(Expired),
    /// Kafka no longer had so many of its records when they were read again.
    Vanished {
        partition: PartitionId,
        group: Box<str>,
        records: u64,
    },
}

#[derive(Debug)]
pub(crate) struct Space {
    spill: Spill,
    max_rounds: u32,
    rounds: u32,
    remembered: usize,
    /// The engine takes them all at each poll.
    events: VecDeque<GroupEvent>,
}

impl Space {
    pub(crate) fn new(disk: Option<Box<dyn Disk>>, disk_bytes: u64, max_rounds: u32) -> Self {
        Self {
            spill: Spill::new(disk, disk_bytes),
            max_rounds,
            rounds: 0,
            remembered: 0,
            events: VecDeque::new(),
        }
    }

    pub(super) fn spill(&self) -> &Spill {
        &self.spill
    }

    pub(super) fn spill_mut(&mut self) -> &mut Spill {
        &mut self.spill
    }

    pub(super) fn max_rounds(&self) -> u32 {
        self.max_rounds
    }

    /// Whether a partition with so many rounds may open another. Each may have one, so that no
    /// partition can stop another for good.
    pub(super) fn has_room(&self, own: u32) -> bool {
        own == 0 || self.rounds < self.max_rounds
    }

    pub(super) fn add_round(&mut self) {
        self.rounds += 1;
    }

    pub(super) fn remove_rounds(&mut self, rounds: u32) {
        self.rounds -= rounds;
    }

    /// Takes the room to remember a finished group, if there is any.
    pub(super) fn remember_group(&mut self) -> bool {
        let has_room = self.remembered < MAX_REMEMBERED;
        if has_room {
            self.remembered += 1;
        }
        has_room
    }

    pub(super) fn forget_groups(&mut self, groups: usize) {
        self.remembered -= groups;
    }

    pub(super) fn report(&mut self, event: GroupEvent) {
        self.events.push_back(event);
    }

    pub(crate) fn next_event(&mut self) -> Option<GroupEvent> {
        self.events.pop_front()
    }
}
