//! The records that may go next, oldest first.

use std::collections::{BTreeMap, VecDeque};

use crate::backlog::pending::Pending;

/// Most records come in offset order and leave from the front, which needs no tree.
#[derive(Debug, Default)]
pub(super) struct Heads {
    ascending: VecDeque<Pending>,
    others: BTreeMap<i64, Pending>,
}

impl Heads {
    /// Adds one that will leave only as the first.
    pub(super) fn push(&mut self, pending: Pending) {
        match self.ascending.back() {
            Some(last) if last.offset() > pending.offset() => self.insert(pending),
            _ => self.ascending.push_back(pending),
        }
    }

    /// Adds one that can be found by its offset too.
    pub(super) fn insert(&mut self, pending: Pending) {
        self.others.insert(pending.offset(), pending);
    }

    pub(super) fn get(&self, offset: i64) -> Option<&Pending> {
        self.others.get(&offset)
    }

    pub(super) fn remove(&mut self, offset: i64) -> Option<Pending> {
        self.others.remove(&offset)
    }

    pub(super) fn first(&self) -> Option<&Pending> {
        self.first_other().or(self.ascending.front())
    }

    pub(super) fn pop_first(&mut self) -> Option<Pending> {
        match self.first_other() {
            Some(_) => self.others.pop_first().map(|(_, pending)| pending),
            None => self.ascending.pop_front(),
        }
    }

    pub(super) fn capacity(&self) -> usize {
        self.ascending.capacity()
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.ascending.shrink_to_fit();
    }

    /// The first of all, if that is among the others.
    fn first_other(&self) -> Option<&Pending> {
        let (&offset, pending) = self.others.first_key_value()?;
        let front = self.ascending.front();
        (front.is_none_or(|front| offset < front.offset())).then_some(pending)
    }
}
