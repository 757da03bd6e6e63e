//! The partitions that the app's own client reads, and where it is in each.

use std::collections::BTreeMap;
use std::ops::Range;

use std::time::Duration;

use crate::budget::{InFlight, Lag, Readiness, Work};
use crate::distance::distance;
use crate::lag::{Intake, LogWatch, Oldest, Timeline};
use crate::protocol::FetchPart;
use crate::record::PartitionId;
use crate::stage::{QueueId, Stage};
use crate::status::{PartitionSnapshot, Records};
use crate::time::Time;
use crate::wall_clock::WallClock;

#[derive(Debug)]
pub(super) struct Partition {
    log: LogWatch,
    /// The next offset that the app gets.
    position: i64,
    /// Nothing from here on has been handed out before.
    furthest: i64,
    committed: Option<i64>,
    /// The timestamps of the record batches that have been on offer and are not committed.
    timestamps: Timeline,
    asked_at: Time,
    /// Whether its last fetch had to leave records behind.
    has_more: bool,
    is_revoked: bool,
}

impl Partition {
    fn new(now: Time) -> Self {
        Self {
            log: LogWatch::new(now),
            position: 0,
            furthest: 0,
            committed: None,
            timestamps: Timeline::default(),
            asked_at: Time::ZERO,
            has_more: false,
            is_revoked: false,
        }
    }

    pub(super) fn revoke(&mut self) {
        self.is_revoked = true;
    }

    pub(super) fn note_fetch(&mut self, part: &FetchPart, clock: WallClock, now: Time) {
        self.asked_at = now;
        if self
            .committed
            .is_some_and(|committed| part.offset < committed)
        {
            // The app has gone back.
            self.timestamps = Timeline::default();
        }
        for batch in part.batches[part.offered.clone()]
            .iter()
            .filter(|batch| batch.records > 0)
        {
            let timestamp = batch
                .timestamp
                .map_or(clock.at(now), |at| at.min(clock.at(now)));
            self.timestamps.extend_to(batch.end, timestamp);
        }
        self.log.saw_offset(part.log_end);
        self.follow(part, now);
        if self.has_more {
            self.log.stopped_on(Intake::Enough);
        }
    }

    /// Moves to what is left of a fetch's part.
    pub(super) fn follow(&mut self, part: &FetchPart, now: Time) {
        self.position = part.offset;
        self.has_more = !part.offered.is_empty();
        if !self.has_more {
            self.log.saw_no_record(now);
        }
    }

    /// Notes that the offsets from its position to `end` go out, and returns how many have before.
    pub(super) fn note_given(&mut self, end: i64) -> u64 {
        let again = distance(self.position, self.furthest.min(end));
        self.furthest = self.furthest.max(end);
        again
    }

    pub(super) fn note_commit(&mut self, offset: i64) {
        self.committed = Some(offset);
        self.timestamps.forget_below(offset);
    }

    pub(super) fn unasked_for(&self, now: Time) -> Duration {
        now.since(self.asked_at)
    }

    /// Notes that the app has stopped asking for it, so that its lag is no stall and wants no budget.
    pub(super) fn note_unasked(&mut self) {
        self.has_more = false;
        self.log.stopped_on(Intake::Enough);
    }

    pub(super) fn measure(&mut self, log: Range<i64>, asked_at: Time, interval: Duration) {
        // The app's own client finds out what was deleted.
        self.log.measure(log, self.unread(), asked_at, interval);
    }

    pub(super) fn unread(&self) -> u64 {
        let log = self.log.readable();
        let from = log.start.max(self.position);
        distance(from, log.end)
    }

    /// Whether it has records that could go now.
    pub(super) fn has_eligible(&self) -> bool {
        self.has_more && !self.is_revoked
    }

    pub(super) fn snapshot(
        &self,
        id: PartitionId,
        interval: Duration,
        clock: WallClock,
        now: Time,
    ) -> PartitionSnapshot {
        let mut oldest = Oldest::default();
        (self.log).note_oldest(
            &mut oldest,
            (self.unread(), Duration::ZERO),
            interval,
            clock,
            now,
        );
        if let Some(first) = self.timestamps.first() {
            oldest.note_produced(first.earliest);
            oldest.note_due(first.earliest);
        }
        PartitionSnapshot {
            id,
            lag: self.unread(),
            oldest,
            settled_offset: self.committed,
            is_revoked: self.is_revoked,
            is_stalled: self.log.is_silent(now) && self.unread() > 0,
            records: Records::default(),
        }
    }
}

/// Those of each queue.
#[derive(Debug)]
pub(super) struct Partitions {
    queues: Vec<BTreeMap<PartitionId, Partition>>,
}

impl Partitions {
    pub(super) fn new(stage: &Stage) -> Self {
        let queues = stage.queues().iter().map(|_| BTreeMap::new()).collect();
        Self { queues }
    }

    pub(super) fn assign(&mut self, id: PartitionId, now: Time) {
        let queue = &mut self.queues[id.topic.index()];
        queue.entry(id).or_insert_with(|| Partition::new(now));
    }

    pub(super) fn unassign(&mut self, id: PartitionId) {
        self.queues[id.topic.index()].remove(&id);
    }

    pub(super) fn get(&self, id: PartitionId) -> Option<&Partition> {
        self.queues.get(id.topic.index())?.get(&id)
    }

    pub(super) fn get_mut(&mut self, id: PartitionId) -> Option<&mut Partition> {
        self.queues.get_mut(id.topic.index())?.get_mut(&id)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        let all = self.queues.iter().flatten();
        all.map(|(&id, partition)| (id, partition))
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (PartitionId, &mut Partition)> {
        let all = self.queues.iter_mut().flatten();
        all.map(|(&id, partition)| (id, partition))
    }
}

impl Work for &Partitions {
    fn lags(&self, queue: QueueId) -> Vec<Lag> {
        let lag = |partition: &Partition| Lag {
            records: partition.unread(),
            arrivals_per_second: partition.log.arrivals_per_second(),
            is_revoked: partition.is_revoked,
        };
        self.queues[queue].values().map(lag).collect()
    }

    fn ready(&self, queue: QueueId, _: &InFlight, now: Time) -> u64 {
        let ready = self.queues[queue].values().filter(|partition| {
            let more_is_coming = partition.log.waits_for_kafka() && !partition.log.is_silent(now);
            !partition.is_revoked && (partition.has_more || more_is_coming)
        });
        ready.map(Partition::unread).fold(0, u64::saturating_add)
    }

    fn readiness(&self, id: PartitionId) -> Readiness {
        if self.get(id).is_some_and(Partition::has_eligible) {
            Readiness::Ready
        } else {
            Readiness::Idle
        }
    }

    fn is_probing(&self) -> bool {
        false
    }
}
