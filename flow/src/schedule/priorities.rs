//! Which queue's batch goes next: one that is below its `minShare`, and then by priority.

use std::sync::Arc;

use crate::budget::{Budget, Offer};
use crate::stage::{QueueId, Stage};
use crate::time::Time;

#[derive(Debug)]
pub(super) struct Priorities {
    stage: Arc<Stage>,
    /// For each queue, the records that its `minShare` of the rate owes it.
    rate_credit: Vec<f64>,
}

impl Priorities {
    pub(super) fn new(stage: Arc<Stage>) -> Self {
        let rate_credit = vec![0.0; stage.queues().len()];
        Self { stage, rate_credit }
    }

    pub(super) fn reconfigure(&mut self, stage: Arc<Stage>) {
        self.stage = stage;
    }

    /// Picks among the offers of limited queues, cutting one that goes only for its `minShare`.
    pub(super) fn choose<S: Copy>(
        &self,
        offers: &[Offer<S>],
        budget: &Budget,
        now: Time,
    ) -> Option<Offer<S>> {
        let priority = |offer: &Offer<S>| self.stage.queues()[offer.queue].priority;
        let wanted = offers.iter().map(|offer| offer.records);
        let wanted = wanted.fold(0, u32::saturating_add);
        let rank = |offer: &Offer<S>| {
            (
                self.is_owed(offer.queue, wanted, budget, now),
                priority(offer),
            )
        };
        let ahead = |a: &&Offer<S>, b: &&Offer<S>| {
            (rank(b).cmp(&rank(a))).then(a.starts_at.total_cmp(&b.starts_at))
        };
        let mut chosen = *offers.iter().min_by(ahead)?;
        let owed = owed_slots(chosen.queue, budget);
        if owed > 0
            && offers
                .iter()
                .any(|other| priority(other) > priority(&chosen))
        {
            chosen.cut_to(owed);
        }
        Some(chosen)
    }

    /// Credits each waiting queue with its `minShare` of records that one of them was served.
    pub(super) fn note_served<S>(
        &mut self,
        offers: &[Offer<S>],
        served: QueueId,
        records: u32,
        budget: &Budget,
    ) {
        for &Offer { queue, .. } in offers {
            let (_, fraction) = budget.grant().min_share(queue);
            let earned = if queue == served {
                fraction - 1.0
            } else {
                fraction
            };
            let max = f64::from(self.stage.queues()[queue].batch_size.get().max(records));
            let credit = &mut self.rate_credit[queue];
            *credit = (*credit + earned * f64::from(records)).clamp(-max, max);
        }
    }

    /// Whether a queue has less than its `minShare` of whichever is scarce, the slots or the rate.
    /// Either is scarce if it falls short of `wanted`, the records of all the ready batches.
    fn is_owed(&self, queue: QueueId, wanted: u32, budget: &Budget, now: Time) -> bool {
        let lacks_slots = owed_slots(queue, budget) > 0;
        if budget
            .pacer()
            .is_none_or(|pacer| pacer.available(now) >= wanted)
        {
            return lacks_slots;
        }
        self.rate_credit[queue] > 0.0 && (lacks_slots || budget.gate().free() >= wanted)
    }
}

fn owed_slots(queue: QueueId, budget: &Budget) -> u32 {
    let (kept, _) = budget.grant().min_share(queue);
    kept.saturating_sub(budget.in_flight().of_queue(queue))
}
