//! Decides whether a batch may go now, and which.

use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::status::Limit;

use super::batcher::{Batcher, Source, Urgency};
use super::flight::Flight;
use super::outcomes::Outcomes;
use super::waiting::Waiting;
use crate::backlog::{Backlog, Pending, PendingBatch};
use crate::budget::{Budget, Offer, Wait};
use crate::schedule::Scheduler;
use crate::stage::{QueueId, Stage};
use crate::time::{Time, earliest};

/// A batch that has been admitted and taken from the backlog.
pub(super) struct Outgoing {
    pub(super) queue: QueueId,
    pub(super) batch: PendingBatch,
    /// The part of its message timeout that filling it has used up.
    pub(super) filled_in: Duration,
    pub(super) is_probe: bool,
    /// Whether nothing else may go before its answer.
    pub(super) must_be_alone: bool,
}

#[derive(Debug)]
pub(super) struct Dispatcher {
    stage: Arc<Stage>,
    batchers: Vec<Batcher>,
    is_membership_in_doubt: bool,
}

impl Dispatcher {
    pub(super) fn new(stage: Arc<Stage>) -> Self {
        let batchers = (0..stage.queues().len()).map(Batcher::new).collect();
        Self {
            stage,
            batchers,
            is_membership_in_doubt: false,
        }
    }

    pub(super) fn reconfigure(&mut self, stage: Arc<Stage>) {
        self.stage = stage;
    }

    pub(super) fn set_membership_in_doubt(&mut self, is_in_doubt: bool) {
        self.is_membership_in_doubt = is_in_doubt;
    }

    pub(super) fn is_filling(&self, queue: QueueId) -> bool {
        self.batchers[queue].is_filling()
    }

    pub(super) fn waiting<'a>(&'a self, backlog: &'a Backlog, outcomes: &Outcomes) -> Waiting<'a> {
        Waiting {
            stage: &self.stage,
            backlog,
            batchers: &self.batchers,
            is_probing: outcomes.blame().trouble().is_some(),
        }
    }

    pub(super) fn next(
        &mut self,
        backlog: &mut Backlog,
        flight: &Flight,
        outcomes: &Outcomes,
        budget: &mut Budget,
        scheduler: &mut Scheduler,
        now: Time,
    ) -> Result<Outgoing, Wait> {
        for queue in 0..self.batchers.len() {
            for (id, is_waiting) in backlog.queue_mut(queue).take_changed() {
                scheduler.set_waiting(id, is_waiting);
            }
        }
        // Queues are asked even when nothing may go, since they time their own filling.
        let is_probing = outcomes.blame().trouble().is_some();
        let (mut offers, others) =
            self.collect_offers(backlog, flight, is_probing, budget, scheduler, now);
        if self.stage.plan().suspend {
            return Err(Wait::on(Limit::Suspended, None));
        }
        if self.is_membership_in_doubt {
            return Err(Wait::on(Limit::Stalled, None));
        }
        if self.stage.plan().completion.is_some() && !outcomes.completions().is_listening() {
            return Err(Wait::on(Limit::Completion, None));
        }
        if let Some(pause) = outcomes.blame().wait(budget.in_flight(), now) {
            return Err(Wait::on(pause.limit, earliest(pause.until, others.until)));
        }
        let waiting = self.waiting(backlog, outcomes);
        if let Some(record) = outcomes.blame().due_probe(backlog, budget.in_flight()) {
            return self.probe(record, &waiting, budget, scheduler, now);
        }
        if offers.iter().any(must_be_alone) {
            if !flight.is_empty() {
                return Err(Wait::on(Limit::AppBusy, others.until));
            }
            offers.retain(must_be_alone);
        }
        if let Some(offer) = scheduler.unlimited(&offers, budget) {
            return self
                .take(offer, backlog, budget, scheduler, now)
                .ok_or(others);
        }

        for offer in &offers {
            budget.note_offer(offer, &waiting, now);
        }
        let offer = scheduler.choose(&offers, budget, now).ok_or(others)?;
        let offer = budget.admit(offer, now).map_err(|wait| wait.or(others))?;
        let next = self
            .take(offer, backlog, budget, scheduler, now)
            .ok_or(others)?;
        scheduler.note_chosen(
            &offers,
            next.queue,
            next.batch.records().len() as u32,
            budget,
        );
        Ok(next)
    }

    /// Each queue's ready batch, and what the queues without one wait for.
    fn collect_offers(
        &mut self,
        backlog: &mut Backlog,
        flight: &Flight,
        is_probing: bool,
        budget: &Budget,
        scheduler: &Scheduler,
        now: Time,
    ) -> (Vec<Offer<Source>>, Wait) {
        let mut offers = Vec::new();
        let mut others = Wait::IDLE;
        for (queue, batcher) in self.batchers.iter_mut().enumerate() {
            match batcher.offer(backlog.queue_mut(queue), is_probing, budget, scheduler, now) {
                Ok(offer) if flight.has_connection_for(queue, budget) => offers.push(offer),
                Ok(_) => others = Wait::on(Limit::MaxInFlight, None).or(others),
                Err(wait) => others = others.or(wait),
            }
        }
        (offers, others)
    }

    fn take(
        &mut self,
        offer: Offer<Source>,
        backlog: &mut Backlog,
        budget: &mut Budget,
        scheduler: &mut Scheduler,
        now: Time,
    ) -> Option<Outgoing> {
        let (batcher, queue) = (
            &mut self.batchers[offer.queue],
            backlog.queue_mut(offer.queue),
        );
        let ordering = self.stage.plan().ordering;
        let (batch, filled_in) = batcher.take(offer, ordering, queue, budget, scheduler, now)?;
        Some(Outgoing {
            queue: offer.queue,
            batch,
            filled_in,
            is_probe: false,
            must_be_alone: must_be_alone(&offer),
        })
    }

    /// A probe counts against every limit, as any record does.
    fn probe(
        &self,
        record: Pending,
        waiting: &Waiting<'_>,
        budget: &mut Budget,
        scheduler: &mut Scheduler,
        now: Time,
    ) -> Result<Outgoing, Wait> {
        let id = record.partition();
        if let Some(pacer) = budget.partition_rates().pacer(id)
            && pacer.available(now) == 0
        {
            return Err(Wait::on(Limit::PartitionRate, pacer.ready_at(1, now)));
        }
        let offer = Offer::one(self.stage.queue_of(id.topic));
        budget.note_offer(&offer, waiting, now);
        budget.admit(offer, now)?;
        scheduler.charge_partition(id, 1, budget, now);
        Ok(Outgoing {
            queue: offer.queue,
            batch: PendingBatch::of(vec![record]),
            filled_in: Duration::ZERO,
            is_probe: true,
            must_be_alone: true,
        })
    }
}

fn must_be_alone(offer: &Offer<Source>) -> bool {
    matches!(offer.source, Source::Retry(Urgency::Alone))
}
