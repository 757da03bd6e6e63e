//! What the driver has yet to be told.

use std::collections::VecDeque;

use crate::protocol::{Action, Tally};
use crate::stage::QueueId;

#[derive(Debug)]
pub(super) struct Outbox {
    actions: VecDeque<Action>,
    tallies: Vec<Tally>,
}

impl Outbox {
    pub(super) fn new(queues: usize) -> Self {
        Self {
            actions: VecDeque::new(),
            tallies: vec![Tally::default(); queues],
        }
    }

    pub(super) fn push(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    pub(super) fn pop(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub(super) fn tally(&mut self, queue: QueueId) -> &mut Tally {
        &mut self.tallies[queue]
    }
}
