//! The virtual clock, and what is due on it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::RecordId;
use weir_flow::internal::{Answer, BatchId, Time};

pub(super) enum Event {
    /// Something reaches a replica, or waits for it to thaw.
    Tell(usize, News),
    /// The broker appends this replica's oldest claim.
    Append(usize),
    /// The group gives up on a member that is still silent.
    SessionEnds(usize),
    /// The app ends its work on a replica's batch.
    Finish(usize, BatchId, Answer),
    /// The services downstream are done with a record.
    Complete(RecordId),
    /// Live partitions get their next records.
    Arrivals,
}

pub(super) enum News {
    /// Its partitions or its group may have changed.
    Look,
    /// The ledger, up to this length.
    Ledger(usize),
    Answer(BatchId, Answer),
    /// The app asks for more time.
    Extend(BatchId),
    Completed(RecordId),
    /// Its stage has a new plan.
    Edit,
    /// It finds that the group has dropped it.
    Rejoin,
}

#[derive(Default)]
pub(super) struct Agenda {
    pub(super) now: Time,
    events: BTreeMap<(Time, u64), Event>,
    scheduled: u64,
}

impl Agenda {
    pub(super) fn at(&mut self, at: Time, event: Event) {
        self.scheduled += 1;
        self.events.insert((at, self.scheduled), event);
    }

    pub(super) fn after(&mut self, delay: Duration, event: Event) {
        self.at(self.now + delay, event);
    }

    pub(super) fn tell(&mut self, replica: usize, news: News) {
        self.at(self.now, Event::Tell(replica, news));
    }

    pub(super) fn next_due(&self) -> Option<Time> {
        self.events.keys().next().map(|&(at, _)| at)
    }

    pub(super) fn pop_due(&mut self) -> Option<Event> {
        let first = self.events.first_entry()?;
        (first.key().0 <= self.now).then(|| first.remove())
    }
}
