//! What limits the flow now, and why. It reads the other parts, and changes none of them.

mod ages;
mod ledger;
mod load;
mod patterns;
mod reason;
mod snapshot;

use weir_policy::internal::status::{
    FlowStatus, Limit, PartitionStatus, TenantLimit, TenantStatus,
};

pub(crate) use self::ages::Ages;
pub(crate) use self::load::Load;
pub(crate) use self::snapshot::{PartitionSnapshot, Records, Snapshot};
use crate::budget::Budget;
use crate::schedule::Scheduler;
use crate::stage::Stage;
use crate::time::Time;
use crate::wall_clock::WallClock;

/// `wait` is why the last poll let nothing more go.
pub(crate) fn flow_status(
    snapshot: Snapshot,
    wait: Limit,
    stage: &Stage,
    budget: &Budget,
    scheduler: &Scheduler,
    (load, ages, clock): (&Load, &Ages, WallClock),
    now: Time,
) -> FlowStatus {
    let partition_status = |partition: &PartitionSnapshot| {
        let (id, turn) = (partition.id, scheduler.turn(partition.id));
        PartitionStatus {
            topic: stage.topic_name(id.topic).to_owned(),
            partition: id.partition,
            pattern: (id.topic.is_matched()).then(|| stage.queue_plan(id.topic).topic.clone()),
            lag: partition.lag,
            in_flight: budget.in_flight().of_partition(id),
            held: partition.records.held,
            delivered: turn.served(),
            share: f64::from(turn.share()) / stage.interval().as_secs_f64(),
            settled_offset: partition.settled_offset,
            skipped_offsets: partition.records.skipped,
            stalled: partition.is_stalled,
            ..PartitionStatus::default()
        }
    };
    let limit = match (limit(&snapshot, wait, budget, now), &snapshot.hold) {
        (Limit::Idle | Limit::Fetch, Some(hold)) if hold.full.is_some() => Limit::HoldFull,
        (Limit::Idle, Some(hold)) if hold.groups > 0 => Limit::Hold,
        (limit, _) => limit,
    };
    let lags = snapshot.partitions.iter().map(|partition| partition.lag);
    let limits = budget.grant().limits();
    let mut status = FlowStatus {
        limit,
        reason: String::new(),
        in_flight: budget.gate().in_flight(),
        bypass_in_flight: (budget.in_flight().total() - u64::from(budget.gate().in_flight()))
            .try_into()
            .unwrap_or(u32::MAX),
        awaiting_completion: snapshot.awaiting_completion,
        max_in_flight: limits.max_in_flight,
        connections_at_limit: snapshot.connections_at_limit,
        resume_threshold: budget.gate().threshold(),
        rate: limits.max_rate,
        ledger: ledger::status(stage, budget.grant(), now),
        lag: lags.fold(0, u64::saturating_add),
        useful_replicas: load.useful_replicas(&snapshot, stage, budget, now),
        buffered_bytes: snapshot.buffered_bytes,
        partitions: snapshot.partitions.iter().map(partition_status).collect(),
        failing: snapshot.failing,
        hold: snapshot.hold,
        parking: snapshot.parking,
        tenants: snapshot.tenants,
        skip: snapshot.skip,
        ..FlowStatus::default()
    };
    ages.add_to(&mut status, &snapshot.partitions, clock.at(now));
    status.reason = match (
        limit,
        snapshot.connections_at_limit,
        &snapshot.awaited_schema,
    ) {
        (Limit::MaxInFlight, Some(count), _) => reason::explain_connections(count),
        (Limit::Fetch | Limit::Stalled, _, Some(id)) if wait != Limit::Stalled => {
            format!("record {id} waits for its schema from the registry")
        }
        _ => reason::explain(&status, wait, stage, &snapshot.app_error),
    };
    patterns::add_to(&mut status, stage.topics(), scheduler.partitions());
    status
}

/// A wait that only says that no batch is ready gives way to the cause of that.
fn limit(snapshot: &Snapshot, wait: Limit, budget: &Budget, now: Time) -> Limit {
    let any = |test: &dyn Fn(&PartitionSnapshot) -> bool| snapshot.partitions.iter().any(test);
    let is_stalled = any(&|partition| partition.is_stalled);
    let follows_flight = |partition: &PartitionSnapshot| {
        partition.records.any_blocked && budget.in_flight().of_partition(partition.id) > 0
    };
    let is_suspended = |tenant: &TenantStatus| tenant.limit == TenantLimit::Suspended;
    match (wait, snapshot.app_trouble) {
        (Limit::Suspended, _) => Limit::Suspended,
        _ if snapshot.partitions.is_empty() => Limit::Unassigned,
        _ if !any(&|partition| !partition.is_revoked) => Limit::Draining,
        (Limit::Idle | Limit::Batch, _) if budget.grant().has_lapsed(now) && !is_stalled => {
            Limit::Ledger
        }
        (_, Some(trouble)) if any(&|partition| partition.records.any_unsettled) => trouble,
        _ if !matches!(
            wait,
            Limit::Idle | Limit::Batch | Limit::Retry | Limit::Tenant
        ) =>
        {
            wait
        }
        _ if is_stalled => Limit::Stalled,
        (Limit::Tenant, _) => wait,
        _ if !snapshot.failing.is_empty() => Limit::Retry,
        _ if any(&|partition| partition.records.fill_the_buffer) => Limit::Memory,
        _ if any(&follows_flight) => Limit::Ordering,
        (Limit::Idle, _) if snapshot.tenants.iter().any(is_suspended) => Limit::Tenant,
        (Limit::Idle, _) if any(&|partition| partition.lag > 0) => Limit::Fetch,
        (Limit::Idle, _) if any(&|partition| partition.records.any_delayed) => Limit::Delay,
        _ => wait,
    }
}
