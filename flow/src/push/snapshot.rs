//! What the status is made from, with HTTP delivery.

use weir_policy::internal::status::{SkipState, SkipStatus};

use super::flight::Flight;
use super::outcomes::Outcomes;
use super::reading::Reading;
use super::tenants::furthest_behind;
use crate::backlog::Backlog;
use crate::budget::Budget;
use crate::lag::Intake;
use crate::record::RecordId;
use crate::stage::Stage;
use crate::status::{PartitionSnapshot, Records, Snapshot};
use crate::time::Time;

pub(super) fn of(
    (backlog, flight, outcomes): (&Backlog, &Flight, &Outcomes),
    reading: &Reading,
    stage: &Stage,
    budget: &Budget,
    now: Time,
) -> Snapshot {
    let elsewhere = (flight.records())
        .chain(outcomes.completions().records())
        .chain(outcomes.dead_letters().records());
    let oldest = backlog.oldest(elsewhere, now);
    let partitions = backlog
        .partitions()
        .map(|(id, partition)| PartitionSnapshot {
            id,
            lag: partition.lag().records,
            oldest: oldest[&id],
            settled_offset: partition.settled_offset(),
            is_revoked: partition.is_revoked(),
            is_stalled: partition.is_stalled(now),
            records: Records {
                held: partition
                    .progress()
                    .hold()
                    .map_or(0, |hold| hold.counts().held),
                skipped: partition.skipped(),
                any_unsettled: partition.has_unsettled(),
                any_delayed: partition.delayed_until().is_some(),
                any_blocked: partition.has_blocked(),
                fill_the_buffer: partition.log().intake() == Intake::NoRoom,
            },
        });
    let blame = outcomes.blame();
    Snapshot {
        partitions: partitions.collect(),
        app_trouble: blame.trouble(),
        app_error: blame.reason().to_owned(),
        connections_at_limit: flight.connections_at_limit(budget),
        failing: outcomes.failing().list(stage, now),
        awaited_schema: reading.awaited_schema(),
        awaiting_completion: outcomes.completions().awaited(),
        buffered_bytes: backlog.buffered_bytes(),
        hold: backlog.hold_status(now),
        parking: backlog.parking_status().map(|mut parking| {
            parking.full.extend(budget.tenants().why_full());
            parking.full.extend(outcomes.health().why_full());
            parking
        }),
        skip: skipped(stage, backlog),
        tenants: furthest_behind(backlog, stage, outcomes.health(), budget, now),
    }
}

/// Where the entries of `skip` are that lie in this replica's partitions.
fn skipped(stage: &Stage, backlog: &Backlog) -> Vec<SkipStatus> {
    let status = |&(id, offset): &RecordId| {
        let partition = backlog.partition(id)?;
        let log = partition.log().measured();
        let is_passed = Some(offset) < partition.settled_offset().max(log.map(|log| log.start));
        let state = match log {
            _ if is_passed => SkipState::Passed,
            Some(log) if offset >= log.end => SkipState::BeyondEnd,
            _ => SkipState::Ahead,
        };
        let id = stage.name_of((id, offset));
        Some(SkipStatus { id, state })
    };
    stage.skip().iter().filter_map(status).collect()
}
