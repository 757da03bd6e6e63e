//! The tenants that are furthest behind, and why.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weir_policy::internal::Discard;
use weir_policy::internal::status::{TenantLimit, TenantStatus};

use super::health::TenantHealth;
use crate::backlog::Backlog;
use crate::budget::Budget;
use crate::record::{Tenant, TenantId};
use crate::stage::Stage;
use crate::time::Time;

const MAX_LISTED: usize = 10;

/// One tenant's records over all partitions.
#[derive(Default)]
struct Sums {
    unsettled: u64,
    eligible: u32,
    waiting: u32,
    retried: u32,
}

pub(crate) fn furthest_behind(
    backlog: &Backlog,
    stage: &Stage,
    health: &TenantHealth,
    budget: &Budget,
    now: Time,
) -> Vec<TenantStatus> {
    let status = |(id, tenant): (TenantId, &Tenant)| {
        let (sums, in_flight) = (sums(backlog, id), budget.tenant_in_flight(id));
        let (limit, reason) = explain(id, &sums, stage, health, budget, now);
        TenantStatus {
            name: String::from_utf8_lossy(tenant.name()).into_owned(),
            lag: sums.unsettled.saturating_sub(in_flight.into()),
            in_flight,
            limit,
            reason,
        }
    };
    let mut all = Vec::from_iter(candidates(backlog).into_iter().map(status));
    all.retain(|tenant| tenant.lag > 0);
    all.sort_by_key(|tenant| Reverse(tenant.lag));
    all.truncate(MAX_LISTED);
    all
}

/// Those with the largest parts. Summing all over the partitions would make a status too slow.
fn candidates(backlog: &Backlog) -> BTreeMap<TenantId, &Tenant> {
    let mut parts = Vec::new();
    for tenants in backlog
        .partitions()
        .filter_map(|(_, partition)| partition.tenants())
    {
        for part in tenants.parts() {
            parts.push((
                Reverse(tenants.unsettled_of(part)),
                part.tenant().id(),
                part.tenant(),
            ));
            if parts.len() >= 64 * MAX_LISTED {
                parts
                    .select_nth_unstable_by_key(16 * MAX_LISTED, |&(records, id, _)| (records, id));
                parts.truncate(16 * MAX_LISTED);
            }
        }
    }
    parts.sort_unstable_by_key(|&(records, id, _)| (records, id));
    let mut candidates = BTreeMap::new();
    for (_, id, tenant) in parts {
        if candidates.len() < 3 * MAX_LISTED {
            candidates.insert(id, tenant);
        }
    }
    candidates
}

fn sums(backlog: &Backlog, id: TenantId) -> Sums {
    let mut sums = Sums::default();
    for tenants in backlog
        .partitions()
        .filter_map(|(_, partition)| partition.tenants())
    {
        if let Some(part) = tenants.part(id) {
            let counts = part.counts();
            sums.unsettled += tenants.unsettled_of(part);
            sums.eligible += counts.eligible.records;
            sums.waiting += counts.waiting;
            sums.retried += counts.retried;
        }
    }
    sums
}

fn explain(
    id: TenantId,
    sums: &Sums,
    stage: &Stage,
    health: &TenantHealth,
    budget: &Budget,
    now: Time,
) -> (TenantLimit, String) {
    let (rules, part) = (stage.tenant(id), budget.tenants().part(id));
    let here = |limit: u32, part: f64| {
        if part < 0.99 * f64::from(limit) {
            format!(", and this replica's part is {part:.0}")
        } else {
            String::new()
        }
    };
    let app = health.reason(id);
    let is_paused = health.paused_until(id, now).is_some();
    let trouble = health.limit(id).or(is_paused.then_some(TenantLimit::Busy));
    match (rules.discard, trouble, budget.tenants().shortage(id, now)) {
        _ if rules.suspend => (
            TenantLimit::Suspended,
            "its override says suspend: true".into(),
        ),
        (Some(Discard::Drop), ..) => (TenantLimit::Discard, "its records are being dropped".into()),
        (Some(Discard::DeadLetter), ..) => (
            TenantLimit::Discard,
            "its records are being dead-lettered".into(),
        ),
        (_, Some(TenantLimit::Busy), _) => (
            TenantLimit::Busy,
            format!("the app asked it to pause: {app}"),
        ),
        (_, Some(limit), _) => (
            limit,
            format!("the app fails its records, so one batch goes at a time: {app}"),
        ),
        (.., Some(TenantLimit::Rate)) => {
            let rate = rules.rate.unwrap_or(0);
            let here = here(rate, part.rate.unwrap_or(0.0));
            (
                TenantLimit::Rate,
                format!("its rate is {rate} records a second{here}"),
            )
        }
        (.., Some(limit)) => {
            let cap = rules.max_in_flight.unwrap_or(0);
            let here = here(cap, part.max_in_flight.unwrap_or(0).into());
            (limit, format!("its cap is {cap} records in flight{here}"))
        }
        _ if sums.eligible > 0 => (
            TenantLimit::Share,
            format!("it waits for its turn, with a weight of {}", rules.weight),
        ),
        _ if sums.retried > 0 => (
            TenantLimit::Failing,
            "its records have failed, or must follow ones that have".into(),
        ),
        _ if sums.waiting > 0 => (
            TenantLimit::Ordering,
            "its records must follow ones of their keys that are in flight".into(),
        ),
        _ => (
            TenantLimit::Fetch,
            "its parked records are being read back".into(),
        ),
    }
}
