//! A model of the app, and of the services downstream of it.

use std::ops::RangeInclusive;

use super::agenda::{Event, News};
use super::ms;
use super::world::World;
use weir_flow::internal::{Answer, BatchId};

/// How the app treats a batch. Each chance is a percentage.
#[derive(Clone)]
pub(super) struct Habits {
    pub(super) handler_millis: RangeInclusive<u64>,
    pub(super) fails: u8,
    /// Gives no answer, or no completion event.
    pub(super) is_silent: u8,
    /// Works for much longer, and keeps asking for more time.
    pub(super) defers: u8,
}

impl Habits {
    pub(super) fn steady(millis: u64) -> Self {
        Self {
            handler_millis: millis..=millis,
            fails: 0,
            is_silent: 0,
            defers: 0,
        }
    }
}

impl World {
    pub(super) fn start_work(&mut self, replica: usize, batch: BatchId) {
        let mut takes = ms(self.rng.u64(self.habits.handler_millis.clone()));
        let mut answer = Answer::Done;
        if self.replicas[replica].app_is_absent {
            (takes, answer) = (ms(1), Answer::Absent("refused".into()));
        } else if self.chance(self.habits.is_silent) {
            return;
        } else if self.chance(self.habits.fails) {
            answer = Answer::Failed("500".into());
        } else if self.chance(self.habits.defers) {
            takes += ms(self.rng.u64(..20_000));
            self.agenda.tell(replica, News::Extend(batch));
        }
        self.agenda
            .after(takes, Event::Finish(replica, batch, answer));
    }

    pub(super) fn finish_work(&mut self, replica: usize, batch: BatchId, answer: Answer) {
        let now = self.agenda.now;
        let Some(mut work) = self.referee.take(replica, batch, now) else {
            return;
        };
        if answer == Answer::Done {
            self.referee.accepted.extend(&work.records);
            let completion = &self.stages[self.replicas[replica].stage].plan.completion;
            if let Some(timeout) = completion.as_ref().map(|plan| plan.timeout) {
                for &id in &work.records {
                    if !self.chance(self.habits.is_silent) {
                        let takes = ms(self.rng.u64(self.habits.handler_millis.clone()));
                        self.agenda.after(takes, Event::Complete(id));
                    }
                }
                work.records
                    .retain(|id| !self.referee.complete.contains(id));
                // A frozen replica may miss the answer, and then the batch's deadline stands.
                work.deadline = match now < self.replicas[replica].frozen_until {
                    true => work.deadline.min(now + timeout),
                    false => now + timeout,
                };
                self.referee.downstream.push(work);
            } else {
                self.referee.complete.extend(&work.records);
            }
        }
        self.agenda.tell(replica, News::Answer(batch, answer));
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }
}
