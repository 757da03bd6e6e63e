//! Proxy delivery: the app's own client fetches, and Weir decides how much each fetch gets.
//!
//! The driver offers the record batches that a fetch could be answered with. [`admission`] gives
//! some of them the go-ahead, and the driver then withdraws the fetch and answers it. Those records
//! are in [`flight`] until the app commits them.

mod admission;
mod fetches;
mod flight;
mod partitions;
mod uncommitted;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use weir_policy::internal::status::{Limit, NO_CAP};

use self::admission::Round;
use self::fetches::{Fetches, PartId};
use self::flight::Flight;
use self::partitions::Partitions;
use self::uncommitted::Span;
use crate::budget::{Budget, InFlight, Wait, Work};
use crate::delivery::Delivery;
use crate::protocol::{Action, FetchId, FetchPart, Tally};
use crate::record::PartitionId;
use crate::schedule::Scheduler;
use crate::stage::{QueueId, Stage};
use crate::status::Snapshot;
use crate::time::Time;
use crate::wall_clock::WallClock;

/// An app that has not asked for this long is not just about to.
const AWAY_AFTER: Duration = Duration::from_secs(1);

/// Nothing tells of the app's assignment, so a partition is its own for at least this long after
/// it last asked.
const OWNED_FOR: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Pull {
    stage: Arc<Stage>,
    partitions: Partitions,
    fetches: Fetches,
    flight: Flight,
    is_closed: bool,
    tallies: Vec<Tally>,
    wait: Wait,
    clock: WallClock,
}

impl Pull {
    pub(crate) fn new(stage: Arc<Stage>) -> Self {
        Self {
            partitions: Partitions::new(&stage),
            fetches: Fetches::default(),
            flight: Flight::default(),
            is_closed: false,
            tallies: vec![Tally::default(); stage.queues().len()],
            wait: Wait::IDLE,
            clock: WallClock::default(),
            stage,
        }
    }

    pub(crate) fn assign(&mut self, id: PartitionId, now: Time) {
        self.partitions.assign(id, now);
    }

    pub(crate) fn offer_fetch(
        &mut self,
        parts: Vec<FetchPart>,
        budget: &mut Budget,
        now: Time,
    ) -> FetchId {
        for part in &parts {
            if let Some(partition) = self.partitions.get_mut(part.id) {
                partition.note_fetch(part, self.clock, now);
                (self.flight).remove(part.id, budget, now, |out| out.pop_from(part.offset));
            }
        }
        self.fetches.add(parts, now)
    }

    pub(crate) fn is_fetch_due(&self, id: FetchId) -> bool {
        self.fetches.is_due(id)
    }

    pub(crate) fn withdraw_fetch(&mut self, id: FetchId) -> Vec<usize> {
        self.fetches.remove(id)
    }

    pub(crate) fn handle_commit(
        &mut self,
        id: PartitionId,
        offset: i64,
        budget: &mut Budget,
        now: Time,
    ) {
        let Some(partition) = self.partitions.get_mut(id) else {
            return;
        };
        partition.note_commit(offset);
        let queue = self.stage.queue_of(id.topic);
        let (ages, wall_clock) = (&mut self.tallies[queue].ages, self.clock.at(now));
        let done = (self.flight).remove(id, budget, now, |out| {
            let span = out.pop_committed(offset)?;
            if let Some(timestamp) = span.timestamp {
                ages.note(timestamp, wall_clock, span.records.into());
            }
            Some(span)
        });
        self.tallies[queue].done += done;
        budget.note_done(queue, done);
    }

    pub(crate) fn close(&mut self) {
        self.is_closed = true;
    }

    pub(crate) fn forget_fetched(&mut self, budget: &mut Budget, now: Time) {
        for (id, _) in self.partitions.iter() {
            (self.flight).remove(id, budget, now, |out| out.pop_committed(i64::MAX));
        }
    }

    /// Stops counting on the partitions that the app no longer asks for, and returns those that it
    /// has not for so long that they must be another replica's.
    pub(crate) fn find_abandoned(&mut self, in_flight: &InFlight, now: Time) -> Vec<PartitionId> {
        let owned_for = OWNED_FOR.max(self.stage.plan().message_timeout);
        let asked: BTreeSet<_> = self.fetches.parts().map(|part| part.rest().id).collect();
        let mut abandoned = Vec::new();
        for (id, partition) in self
            .partitions
            .iter_mut()
            .filter(|(id, _)| !asked.contains(id))
        {
            if partition.unasked_for(now) >= AWAY_AFTER {
                partition.note_unasked();
            }
            if partition.unasked_for(now) >= owned_for && in_flight.of_partition(id) == 0 {
                abandoned.push(id);
            }
        }
        abandoned
    }

    fn take_turn(
        &mut self,
        round: &mut Round,
        budget: &mut Budget,
        scheduler: &mut Scheduler,
        now: Time,
    ) -> Result<(), Wait> {
        if self.stage.plan().suspend {
            return Err(Wait::on(Limit::Suspended, None));
        }
        if self.is_closed {
            return Err(Wait::on(Limit::Draining, None));
        }
        let (fetches, partitions) = (&self.fetches, &self.partitions);
        let (offers, others) =
            admission::offers(fetches, partitions, &self.stage, budget, scheduler, now);
        if let Some(offer) = scheduler.unlimited(&offers, budget) {
            self.give(offer.source, NO_CAP, budget, scheduler, now);
            return Ok(());
        }
        let admitted = round.admit(&offers, partitions, budget, scheduler, now);
        let offer = admitted.map_err(|wait| wait.or(others))?;
        let records = self.give(offer.source, offer.records, budget, scheduler, now);
        scheduler.note_chosen(&offers, offer.queue, records, budget);
        Ok(())
    }

    /// Gives a part its next record batches until they hold `wanted` records, and returns how many
    /// they do.
    fn give(
        &mut self,
        part: PartId,
        wanted: u32,
        budget: &mut Budget,
        scheduler: &mut Scheduler,
        now: Time,
    ) -> u32 {
        let Some(part) = self.fetches.part_mut(part) else {
            return 0;
        };
        let id = part.rest().id;
        let (queue, Some(partition)) = (self.stage.queue_of(id.topic), self.partitions.get_mut(id))
        else {
            return 0;
        };
        let timestamp = part.rest().batches[part.rest().offered.clone()]
            .iter()
            .find(|batch| batch.records > 0)
            .and_then(|batch| batch.timestamp);
        let (records, end) = part.give(wanted.min(budget.partition_rates().allowance(id, now)));
        scheduler.charge_partition(id, records, budget, now);
        if records > 0 {
            let span = Span {
                end,
                records,
                timestamp,
                sent_at: now,
                deadline: budget.cover(queue, now + self.stage.plan().message_timeout),
            };
            self.flight.add(id, span, budget);
            self.tallies[queue].delivered += u64::from(records);
            self.tallies[queue].redelivered += partition.note_given(end).min(records.into());
        }
        partition.follow(part.rest(), now);
        scheduler.charge_batch(queue, records, budget, &&self.partitions, now);
        records
    }

    /// What a wait for nothing in particular means, given what the app is doing.
    fn explain_idle(&self, now: Time) -> Option<Limit> {
        let any = |test: fn(&partitions::Partition) -> bool| {
            self.partitions.iter().any(|(_, partition)| test(partition))
        };
        let is_away = (self.fetches.idle_since()).is_some_and(|at| now.since(at) >= AWAY_AFTER);
        if is_away && any(|partition| partition.unread() > 0) {
            return Some(Limit::AppBusy);
        }
        // Between two fetches the limit is the same as during them.
        let last = self.wait.limit;
        let was_limited = matches!(
            last,
            Limit::Rate | Limit::PartitionRate | Limit::MaxInFlight
        );
        (was_limited && any(|partition| partition.has_eligible())).then_some(last)
    }
}

impl Delivery for Pull {
    fn reconfigure(&mut self, stage: Arc<Stage>) {
        self.stage = stage;
    }

    fn set_clock(&mut self, clock: WallClock) {
        self.clock = clock;
    }

    fn revoke(&mut self, ids: &BTreeSet<PartitionId>) {
        for &id in ids {
            if let Some(partition) = self.partitions.get_mut(id) {
                partition.revoke();
            }
        }
    }

    fn is_drained(&self, _: PartitionId) -> bool {
        true
    }

    fn unassign(&mut self, id: PartitionId) {
        self.partitions.unassign(id);
        self.flight.unassign(id);
    }

    fn measure(&mut self, id: PartitionId, log: Range<i64>, asked_at: Time) {
        if let Some(partition) = self.partitions.get_mut(id) {
            partition.measure(log, asked_at, self.stage.interval());
        }
    }

    fn expire(&mut self, budget: &mut Budget, now: Time) {
        while let Some(id) = self.flight.first_overdue(now) {
            let overdue = (self.flight).remove(id, budget, now, |out| out.pop_overdue(now));
            self.tallies[self.stage.queue_of(id.topic)].expired += overdue;
        }
    }

    fn poll(
        &mut self,
        budget: &mut Budget,
        scheduler: &mut Scheduler,
        now: Time,
    ) -> Option<Action> {
        let mut round = Round::default();
        let wait = loop {
            if let Err(wait) = self.take_turn(&mut round, budget, scheduler, now) {
                break wait;
            }
        };
        self.fetches.mark_due();
        budget.note_waiting(wait.limit == Limit::MaxInFlight, now);
        self.wait = match wait.limit {
            Limit::Idle => self
                .explain_idle(now)
                .map_or(wait, |limit| Wait::on(limit, None)),
            _ => wait,
        };
        None
    }

    fn wait(&self) -> Wait {
        self.wait
    }

    fn next_deadline(&self) -> Option<Time> {
        self.flight.next_deadline()
    }

    fn last_deadline(&self) -> Option<Time> {
        self.flight.last_deadline()
    }

    fn is_app_working(&self) -> bool {
        // Only its commits tell when its own client is done.
        self.flight.next_deadline().is_some()
    }

    fn work(&self) -> Box<dyn Work + '_> {
        Box::new(&self.partitions)
    }

    fn take_tally(&mut self, queue: QueueId) -> Tally {
        std::mem::take(&mut self.tallies[queue])
    }

    fn snapshot(&self, _: &Budget, now: Time) -> Snapshot {
        let partitions = self.partitions.iter();
        Snapshot {
            partitions: partitions
                .map(|(id, partition)| {
                    partition.snapshot(id, self.stage.interval(), self.clock, now)
                })
                .collect(),
            ..Snapshot::default()
        }
    }
}
