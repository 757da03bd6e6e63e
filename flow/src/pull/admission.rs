//! Which of the waiting fetches' record batches may go next.
//!
//! Queues and partitions take turns as they do for HTTP, against the same budget. But a record batch
//! cannot be cut, so one goes as soon as a single record could, and leaves a debt.

use std::collections::BTreeMap;

use weir_policy::internal::status::{Limit, NO_CAP};

use super::fetches::{Fetches, PartId};
use super::partitions::Partitions;
use crate::budget::{Budget, Offer, Pacer, Wait};
use crate::protocol::FetchPart;
use crate::schedule::Scheduler;
use crate::stage::Stage;
use crate::time::Time;

/// A throttled fetch waits for this many seconds' worth, so that answers are few and every
/// partition's next fetch is back in time to compete.
const QUANTUM: f64 = 0.05;

/// What may go at one moment is handed out in about this many turns.
const TURNS: u32 = 64;

/// Each queue's offer, and what the parts that cannot go wait for. An offer comes from the part
/// whose turn is next, and has about as many records as all of its queue's parts.
pub(super) fn offers(
    fetches: &Fetches,
    partitions: &Partitions,
    stage: &Stage,
    budget: &Budget,
    scheduler: &Scheduler,
    now: Time,
) -> (Vec<Offer<PartId>>, Wait) {
    let (mut offers, mut others) = (BTreeMap::new(), Wait::IDLE);
    for (source, part) in fetches.open_parts() {
        let id = part.rest().id;
        let queue = stage.queue_of(id.topic);
        // The counts must not overflow, whatever a broker says that a record batch holds.
        if partitions.get(id).is_none() || budget.in_flight().of_queue(queue) >= NO_CAP {
            continue;
        }
        let records = offsets_on_offer(part.rest());
        if let Some(pacer) = budget.partition_rates().pacer(id) {
            let needed = if part.was_given_any() {
                1
            } else {
                quantum(pacer, records)
            };
            if pacer.available(now) < needed {
                others = others.or(Wait::on(Limit::PartitionRate, pacer.ready_at(needed, now)));
                continue;
            }
        }
        let starts_at = scheduler.starts_at(id);
        let offer = offers.entry(queue).or_insert(Offer {
            queue,
            records: 0,
            max_records: 1,
            waits_until: None,
            starts_at,
            source,
        });
        offer.records = offer.records.saturating_add(records);
        if starts_at < offer.starts_at {
            offer.starts_at = starts_at;
            offer.source = source;
        }
    }
    (offers.into_values().collect(), others)
}

/// The turns that are taken at one moment.
#[derive(Debug, Default)]
pub(super) struct Round {
    /// The most records of a turn, once the first has been taken.
    turn_size: Option<u32>,
}

impl Round {
    /// The offer of a limited queue that goes next, cut to the records of its turn.
    pub(super) fn admit(
        &mut self,
        offers: &[Offer<PartId>],
        partitions: &Partitions,
        budget: &mut Budget,
        scheduler: &Scheduler,
        now: Time,
    ) -> Result<Offer<PartId>, Wait> {
        let is_first = self.turn_size.is_none();
        if is_first {
            for offer in offers {
                budget.note_offer(offer, &partitions, now);
            }
        }
        let mut offer = scheduler.choose(offers, budget, now).ok_or(Wait::IDLE)?;
        let admitted = budget.admit(Offer::one(offer.queue), now);
        let waits_for_quantum = match admitted {
            Ok(_) => is_first,
            Err(wait) => wait.limit == Limit::Rate,
        };
        if let Some(pacer) = budget.pacer().filter(|_| waits_for_quantum) {
            let needed = quantum(pacer, offer.records);
            if pacer.available(now) < needed {
                return Err(Wait::on(Limit::Rate, pacer.ready_at(needed, now)));
            }
        }
        admitted?;

        let by_rate = budget
            .pacer()
            .map_or(u32::MAX, |pacer| pacer.available(now));
        let room = by_rate.min(budget.gate().free());
        let turn_size = *self.turn_size.get_or_insert((room / TURNS).max(1));
        offer.records = offer.records.min(turn_size).min(room);
        Ok(offer)
    }
}

/// At least one.
fn offsets_on_offer(part: &FetchPart) -> u32 {
    let last = part.batches[part.offered.clone()].last();
    let end = last.map_or(part.offset, |last| last.end);
    end.saturating_sub(part.offset).clamp(1, NO_CAP.into()) as u32
}

fn quantum(pacer: &Pacer, offered: u32) -> u32 {
    ((pacer.per_second() * QUANTUM) as u32).min(offered).max(1)
}
