//! Takes out the records that are not to be delivered: those of a tenant with `discard`, those in
//! `skip`, and those that are too old.

use std::time::Duration;

use super::dispatch::{Dispatcher, Outgoing};
use super::outcomes::{Context, Outcomes};
use super::search::Search;
use crate::backlog::{Backlog, Unwanted};
use crate::schedule::Scheduler;
use crate::stage::Stage;
use crate::time::{Time, earliest};

/// The records that are given up at a time, and the most that wait for the dead-letter topic.
const MAX_AT_ONCE: usize = 1000;

/// How soon discarding goes on. It waits for nothing, so the driver must be given its turns.
const DISCARD_EVERY: Duration = Duration::from_millis(1);

#[derive(Debug, Default)]
pub(super) struct GivingUp {
    /// When to see again whether there are records to discard, after some have been.
    discard_at: Option<Time>,
    search: Search,
}

impl GivingUp {
    pub(super) fn next_deadline(&self, stage: &Stage, backlog: &Backlog) -> Option<Time> {
        earliest(self.discard_at, self.search.next_deadline(stage, backlog))
    }

    /// Gives up the next records of a tenant with `discard`.
    pub(super) fn discard(
        &mut self,
        dispatcher: &mut Dispatcher,
        scheduler: &mut Scheduler,
        outcomes: &mut Outcomes,
        cx: &mut Context<'_>,
    ) {
        if self.discard_at.is_some() || dispatcher.discarding().is_none() {
            return;
        }
        let most = room(outcomes) as u32;
        if most == 0 {
            return;
        }
        self.discard_at = Some(cx.now + DISCARD_EVERY);
        let taken = dispatcher.take_discarded(
            most,
            cx.backlog,
            outcomes.health(),
            cx.budget,
            scheduler,
            cx.now,
        );
        if let Some(records) = taken {
            outcomes.discard(records, cx);
        }
    }

    /// Gives up the waiting records that are too old or skipped. It comes before each poll.
    pub(super) fn search(
        &mut self,
        stage: &Stage,
        dispatcher: &Dispatcher,
        outcomes: &mut Outcomes,
        cx: &mut Context<'_>,
    ) {
        self.discard_at.take_if(|at| *at <= cx.now);
        if !stage.has_unwanted() {
            return;
        }
        let wall_clock = cx.backlog.clock().at(cx.now);
        outcomes.drop_probe_if(|record| {
            let unwanted =
                Unwanted::of(stage, stage.queue_of(record.partition().topic), wall_clock);
            unwanted.is_some_and(|unwanted| unwanted.has(record))
        });
        let most = || {
            if dispatcher.is_membership_in_doubt() {
                0
            } else {
                room(outcomes)
            }
        };
        let records = self.search.take(most, stage, cx.backlog, cx.now);
        outcomes.give_up_unwanted(records, cx);
    }

    /// The same for those of a batch that is about to go. Returns the rest, if there is any.
    pub(super) fn without_unwanted(
        &mut self,
        mut next: Outgoing,
        stage: &Stage,
        outcomes: &mut Outcomes,
        cx: &mut Context<'_>,
    ) -> Option<Outgoing> {
        let unwanted = Unwanted::of(stage, next.queue, cx.backlog.clock().at(cx.now));
        let Some(unwanted) = unwanted.filter(|_| !next.is_probe) else {
            return Some(next);
        };
        let records = next.batch.extract(|record| unwanted.has(record));
        for record in &records {
            cx.budget
                .withdraw(record.partition(), record.tenant_id(), cx.now);
            self.search.hurry(cx.now);
        }
        outcomes.give_up_unwanted(records, cx);
        if !next.batch.records().is_empty() {
            return Some(next);
        }
        cx.backlog.queue_mut(next.queue).retry(next.batch, cx.now);
        None
    }
}

fn room(outcomes: &Outcomes) -> usize {
    MAX_AT_ONCE.saturating_sub(outcomes.dead_letters().unsettled())
}
