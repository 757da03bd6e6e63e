//! One stage of a run: follows what becomes of its records.

use std::time::Duration;

use weir_flow::internal::Time;
use weir_policy::internal::status::Limit;
use weir_policy::internal::workload::LoadPlan;

use super::meter::{DelayMeter, DrainMeter, LimitMeter};
use super::model::{self, Omission};
use super::report::{Figures, Report};
use super::series::Series;
use super::waiting::{Waiting, delay_of};
use crate::id::{RecordId, StageId};
use crate::journal::Entry;
use crate::stage::Stage;
use crate::world::World;

pub(super) struct Watch {
    stage: StageId,
    /// When the workload begins. Records of that moment are the backlog.
    start: Time,
    waiting: Waiting,
    figures: Figures,
    delays: DelayMeter,
    /// For each topic's id.
    topic_delays: Vec<(String, DelayMeter)>,
    drain: DrainMeter,
    limits: LimitMeter,
    series: Series,
    omissions: Vec<Omission>,
}

impl Watch {
    pub(super) fn new(stage: StageId, plan: &LoadPlan, start: Time, duration: Duration) -> Self {
        let queues = &plan.stage.queues;
        let arrivals = plan.topics.iter().map(|topic| topic.arrivals).sum();
        let batching = queues.iter().map(|queue| queue.batch_timeout).max();
        Self {
            stage,
            start,
            waiting: Waiting::default(),
            figures: Figures::default(),
            delays: DelayMeter::new(),
            topic_delays: (model::topics(&plan.stage).into_iter())
                .map(|topic| (topic, DelayMeter::new()))
                .collect(),
            drain: DrainMeter::new(arrivals, batching.unwrap_or_default()),
            limits: LimitMeter::default(),
            series: Series::new(duration),
            omissions: model::omissions(&plan.stage),
        }
    }

    pub(super) fn note(&mut self, entry: Entry, world: &World) {
        match entry {
            Entry::Accepted(records, at) => {
                self.series
                    .note_accepted(records.len(), world.now().since(self.start));
                for record in records {
                    if self.waiting.settle(record) {
                        self.figures.delivered += 1;
                        self.note_delay(record, world.stage(self.stage), at);
                    } else {
                        self.figures.repeated += 1;
                    }
                }
            }
            Entry::DeadLetter(record) => {
                self.figures.dead_lettered += u64::from(self.waiting.settle(record));
            }
            Entry::InFlight(_, records, at) => {
                self.series.note_in_flight(records, at.since(self.start));
                self.figures.peak_in_flight = self.figures.peak_in_flight.max(records as u64);
            }
        }
    }

    /// Counts what waits and what is in flight.
    pub(super) fn look(&mut self, world: &World) {
        let (stage, now, in_flight) = (
            world.stage(self.stage),
            world.now(),
            world.app().in_flight(),
        );
        self.figures.dropped += self.waiting.settle_dropped(stage);
        // What is fetched through the proxy counts as accepted at once.
        let unanswered = match stage.plan().proxy() {
            Some(_) => 0,
            None => in_flight.unanswered(self.stage, now) as u64,
        };
        let lag = self.waiting.count(stage, now).saturating_sub(unanswered);
        self.figures.left = lag;
        self.drain.note(lag, now.since(self.start));
        self.series.note_lag(lag, now.since(self.start));
        // Deadlines end flights too.
        (self.series).note_in_flight(in_flight.counted(self.stage, now), now.since(self.start));
    }

    /// Asks the replica with the most lag what limits it, unless some partition has no replica.
    pub(super) fn sample_limit(&mut self, world: &World) {
        let running = world.running();
        let own = running
            .iter()
            .copied()
            .filter(|id| id.stage() == self.stage);
        let statuses = own.filter_map(|id| world.status(id));
        let most_behind = statuses.max_by_key(|status| (status.lag, status.limit == Limit::Idle));
        let group = world.stage(self.stage).consumer_group();
        let is_read = |id| {
            group
                .owner(id)
                .is_some_and(|owner| running.contains(&owner))
        };
        let are_all_read = world
            .stage(self.stage)
            .topics()
            .partitions()
            .into_iter()
            .all(is_read);
        let limit = most_behind
            .filter(|_| are_all_read)
            .map(|status| status.limit);
        self.limits.note(match limit {
            // A stage that keeps up is filling a batch most of the time.
            Some(Limit::Batch | Limit::Fetch) if !self.drain.is_behind() => Limit::Idle,
            Some(limit) => limit,
            None => Limit::Unassigned,
        });
    }

    pub(super) fn finish(mut self, world: &World) -> Report {
        let (stage, now) = (world.stage(self.stage), world.now());
        for record in std::mem::take(&mut self.waiting).records(stage, now) {
            self.note_delay(record, stage, now);
        }
        let topics = self.topic_delays.into_iter();
        Report {
            figures: Figures {
                drain: self.drain.drain(now.since(self.start)),
                delays: self.delays.delays(),
                ..self.figures
            },
            topics: Vec::from_iter(
                topics.filter_map(|(topic, meter)| Some((topic, meter.delays()?))),
            ),
            limits: self.limits.shares(),
            points: self.series.finish(),
            omissions: self.omissions,
        }
    }

    fn note_delay(&mut self, record: RecordId, stage: &Stage, until: Time) {
        let Some(produced) = stage
            .topics()
            .produced_at(record)
            .filter(|&at| at > self.start)
        else {
            return;
        };
        let delay = until.since(produced + delay_of(stage, record.partition));
        self.delays.note(delay);
        let (_, of_topic) = &mut self.topic_delays[record.partition.topic.index()];
        of_topic.note(delay);
        self.series.note_delay(produced.since(self.start), delay);
    }
}
