//! What has lately become of records, for a run that is too long to keep all of its history.

use weir_flow::internal::Time;

use crate::app::App;
use crate::fact::Fact;
use crate::id::{RecordId, StageId};

pub(crate) enum Entry {
    /// The app has accepted these, or fetched them through the proxy. They reached it at that time.
    Accepted(Vec<RecordId>, Time),
    DeadLetter(RecordId),
    /// So many records of this stage are in flight from this time on, bypass queues aside.
    InFlight(StageId, usize, Time),
}

#[derive(Default)]
pub(crate) struct Journal(Vec<Entry>);

impl Journal {
    pub(crate) fn observe(&mut self, fact: Fact<'_>, app: &App, now: Time) {
        self.0.push(match fact {
            Fact::Accepted(work) => Entry::Accepted(work.records.clone(), work.began),
            Fact::Fetching(work) => Entry::Accepted(work.records.clone(), now),
            Fact::DeadLettered(record) => Entry::DeadLetter(record),
            Fact::InFlightChanged(stage) => {
                Entry::InFlight(stage, app.in_flight().counted(stage, now), now)
            }
            _ => return,
        });
    }

    pub(crate) fn take(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.0)
    }
}
