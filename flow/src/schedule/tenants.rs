//! Which tenant goes next, within a priority.
//!
//! Tenants that want more than they get are *behind*. They take turns by start-time fair queuing,
//! each turn being an eighth of a batch. A tenant that has had less than one turn beyond them, and has
//! no more than that waiting, is *fresh*, and goes before them all. So a quiet tenant's wait does not grow with their number.

mod clock;
mod line;

use std::sync::Arc;
use std::time::Duration;

use self::clock::Clock;
use self::line::Line;
pub(crate) use self::line::{Place, Standing, Way};
use crate::budget::is_limited;
use crate::budget::{Wait, WaitingTenants};
use crate::record::TenantId;
use crate::stage::{QueueId, Stage};
use crate::time::Time;

const TURNS_A_BATCH: u32 = 8;

/// After fresh tenants have had so many batches in a row, one goes to those that are behind.
const MAX_FRESH_BATCHES: u32 = 8;

/// The other replicas hear of a tenant that has been behind for this long.
const BEHIND_AFTER: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub(crate) struct TenantLines {
    stage: Arc<Stage>,
    /// One for each queue.
    lines: Vec<Line>,
    /// One for each queue too, but those of one priority all use the first one's.
    clocks: Vec<Clock>,
    levels: Vec<QueueId>,
    /// The fresh places given out.
    arrivals: i64,
}

impl TenantLines {
    pub(crate) fn new(stage: Arc<Stage>) -> Self {
        Self {
            lines: stage.queues().iter().map(|_| Line::default()).collect(),
            clocks: stage.queues().iter().map(|_| Clock::default()).collect(),
            levels: levels(&stage),
            arrivals: 0,
            stage,
        }
    }

    /// Each tenant must then be placed again.
    pub(crate) fn reconfigure(&mut self, stage: Arc<Stage>) {
        *self = Self::new(stage);
    }

    /// The most records of one turn.
    pub(crate) fn turn(&self, queue: QueueId) -> u32 {
        (self.stage.queues()[queue].batch_size.get()).div_ceil(TURNS_A_BATCH)
    }

    pub(crate) fn standing(&self, queue: QueueId, id: TenantId) -> Option<Standing> {
        self.lines[queue].standing(id)
    }

    /// Says where a tenant stands, and when to look at it again. With `None` it has nothing.
    /// `weight` is the part of its weight that counts on this replica.
    pub(crate) fn place(
        &mut self,
        (queue, id): (QueueId, TenantId),
        weight: f64,
        standing: Option<Standing>,
        review_at: Option<Time>,
        now: Time,
    ) {
        let turn = self.turn(queue);
        let (clock, cap) = (
            &self.clocks[self.levels[queue]],
            self.stage.plan().max_in_flight,
        );
        self.lines[queue].place(id, standing, review_at, now, |was_behind| {
            if was_behind {
                // It keeps what it missed while its records were on their way, or in flight.
                return clock.start_of(id, cap.get(), weight);
            }
            if !clock.is_within(id, turn, weight) {
                return clock.start_of(id, 0, weight);
            }
            self.arrivals += 1;
            Place::fresh_tag(self.arrivals)
        });
    }

    /// Sends a fresh tenant among those that are behind, since it has more than a turn waiting.
    pub(crate) fn demote(&mut self, queue: QueueId, id: TenantId, weight: f64, now: Time) {
        let tag = self.clocks[self.levels[queue]].start_of(id, 0, weight);
        self.lines[queue].move_behind(id, tag, now);
    }

    pub(crate) fn is_fresh(&self, queue: QueueId, id: TenantId) -> bool {
        self.lines[queue].is_fresh(id)
    }

    /// Takes a tenant out of its line for a turn of so many records. It must then be placed again.
    pub(crate) fn charge(&mut self, queue: QueueId, id: TenantId, records: u32, weight: f64) {
        let level = self.levels[queue];
        let Some(place) = self.lines[queue].step_out(id) else {
            return;
        };
        let tag = (!place.is_fresh()).then(|| place.tag());
        let clock = &mut self.clocks[level];
        clock.charge(id, tag, records, weight);
        clock.forget_idle(|id| self.lines.iter().any(|line| line.standing(id).is_some()));
    }

    /// Those that go in this way, in the order of their turns, from behind `after`.
    pub(crate) fn line(
        &self,
        queue: QueueId,
        way: Way,
        after: Option<Place>,
    ) -> impl Iterator<Item = Place> {
        let skips_fresh = self.is_unfair(queue) && self.lines[queue].first_behind(way).is_some();
        let after = after.or(skips_fresh.then_some(Place::LAST_FRESH));
        self.lines[queue].after(way, after)
    }

    /// Where an offer that begins with this place stands against the others of its priority.
    pub(crate) fn starts_at(&self, queue: QueueId, place: Place) -> f64 {
        if place.is_fresh() && self.is_unfair(queue) {
            f64::MAX
        } else {
            place.tag() as f64
        }
    }

    /// The first that is behind, of those in the same priority that cannot join this queue's mixed batch.
    pub(crate) fn first_rival(&self, queue: QueueId) -> Option<Place> {
        let level = (0..self.lines.len()).filter(|&each| self.levels[each] == self.levels[queue]);
        let lines = level.flat_map(|each| [(each, Way::Mixed), (each, Way::Alone)]);
        let others = lines.filter(|&line| line != (queue, Way::Mixed));
        (others.filter_map(|(each, way)| self.lines[each].first_behind(way))).min()
    }

    /// The next whose time to be looked at has come.
    pub(crate) fn pop_due(&mut self, queue: QueueId, now: Time) -> Option<TenantId> {
        self.lines[queue].pop_due(now)
    }

    /// The one whose own batch has waited longest to fill.
    pub(crate) fn first_filling(&self, queue: QueueId) -> Option<TenantId> {
        self.lines[queue].first_filling()
    }

    /// What those that are in no line wait for.
    pub(crate) fn wait(&self, queue: QueueId) -> Wait {
        self.lines[queue].wait()
    }

    pub(crate) fn waiting(&self, queue: QueueId, now: Time) -> WaitingTenants {
        self.lines[queue].waiting(|since| now.since(since) >= BEHIND_AFTER)
    }

    fn is_unfair(&self, queue: QueueId) -> bool {
        let size = self.stage.queues()[queue].batch_size.get().max(100);
        self.clocks[self.levels[queue]].fresh_in_a_row() / MAX_FRESH_BATCHES >= size
    }
}

/// For each queue, the first of its priority. A bypass queue competes with no other.
fn levels(stage: &Stage) -> Vec<QueueId> {
    let queues = stage.queues();
    let level = |queue: QueueId| {
        let is_equal = |&other: &QueueId| {
            is_limited(stage, queue)
                && is_limited(stage, other)
                && queues[other].priority == queues[queue].priority
        };
        (0..queue).find(is_equal).unwrap_or(queue)
    };
    (0..queues.len()).map(level).collect()
}
