//! Whether a tenant can send, and how much.

use std::time::Duration;

use foldhash::HashMap;

use super::health::TenantHealth;
use crate::backlog::{Amount, Queue};
use crate::budget::Budget;
use crate::lag::Intake;
use crate::push::eligible::Eligible;
use crate::record::{PartitionId, TenantId};
use crate::schedule::{Standing, TenantLines, Way};
use crate::stage::{QueueId, Stage};
use crate::time::{Time, earliest};

/// How often a tenant is looked at while it waits for its one batch. The answer does that too.
const REVIEW_EVERY: Duration = Duration::from_secs(1);

/// Enough tenants to tell whether a queue could use much more of the budget.
const MAX_COUNTED: usize = 256;

/// One queue at one moment, with all that decides what its tenants may send.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) id: QueueId,
    pub(crate) queue: &'a Queue,
    pub(crate) stage: &'a Stage,
    pub(crate) health: &'a TenantHealth,
    pub(crate) budget: &'a Budget,
    pub(crate) now: Time,
}

/// Where a tenant stands, and when that may change without an event.
pub(super) enum Review {
    Gone,
    Stands(Standing, Option<Time>),
    /// Its own limits keep it back, and the budget knows until when.
    Limited,
}

impl View<'_> {
    pub(super) fn review(&self, tenant: TenantId) -> Review {
        let retry_at = self.queue.next_retry(Some(tenant)).map(|(due, _)| due);
        let mut parts = self.queue.parts_of(tenant).map(|(_, part)| part).peekable();
        let has_more = parts.peek().is_some();
        let has_eligible = parts.any(|part| part.counts().eligible.records > 0);
        let later_retry = retry_at.filter(|&at| self.now < at);
        let has_retry = retry_at.is_some() && later_retry.is_none();
        let rules = self.stage.tenant(tenant);
        let (standing, until) = if !has_more && retry_at.is_none() {
            return Review::Gone;
        } else if rules.suspend {
            (Standing::HeldBack, None)
        } else if rules.discard.is_some() && (has_eligible || retry_at.is_some()) {
            (Standing::Ready(Way::Discarded), None)
        } else if !has_eligible && !has_retry {
            let standing = if later_retry.is_some() {
                Standing::Retrying
            } else {
                Standing::Blocked
            };
            (standing, later_retry)
        } else if let Some(until) = self.pause(tenant) {
            (Standing::HeldBack, Some(until))
        } else if self.budget.tenant_allowance(self.id, tenant, self.now) == 0 {
            return Review::Limited;
        } else if has_retry || self.health.goes_alone(tenant, self.now) {
            // It does not wait to fill, since it would not have as a part of a mixed batch.
            (Standing::Ready(Way::Alone), later_retry)
        } else if self.queue.plan().group_by.is_none() {
            (Standing::Ready(Way::Mixed), later_retry)
        } else {
            match self.own(tenant).ready_at(self.queue, self.now) {
                at if at <= self.now => (Standing::Ready(Way::Alone), later_retry),
                at => (Standing::Filling, earliest(Some(at), later_retry)),
            }
        };
        Review::Stands(standing, until)
    }

    /// Whether a tenant has more than so many records to send.
    pub(super) fn has_more_than(&self, tenant: TenantId, records: u32) -> bool {
        let retry = self.queue.next_retry(Some(tenant));
        let mut count = retry.map_or(0, |(_, batch)| batch.records().len() as u32);
        count > records
            || self.queue.parts_of(tenant).any(|(_, part)| {
                count += part.counts().eligible.records;
                count > records || part.is_parked()
            })
    }

    /// How many records a tenant may send now, were there no others.
    pub(super) fn allowance(&self, tenant: TenantId) -> u32 {
        match self.pause(tenant) {
            Some(_) => 0,
            None => self.budget.tenant_allowance(self.id, tenant, self.now),
        }
    }

    /// A tenant's records that could make a batch of its own.
    pub(super) fn own(&self, tenant: TenantId) -> Eligible {
        let mut eligible = Eligible::none(self.now);
        self.count(tenant, &mut eligible, &mut HashMap::default());
        eligible
    }

    /// Counts a tenant's records that could join a batch, as far as it takes to fill one. `paced` has
    /// those counted so far of each partition that has a rate. Returns whether it has any.
    pub(super) fn count(
        &self,
        tenant: TenantId,
        all: &mut Eligible,
        paced: &mut HashMap<PartitionId, u32>,
    ) -> bool {
        let (size, before) = (self.queue.plan().batch_size.get(), all.amount.records);
        let mut allowance = self.allowance(tenant);
        for (id, part) in self.queue.parts_of(tenant) {
            let Some(lanes) = part.lanes().filter(|lanes| lanes.eligible().records > 0) else {
                continue;
            };
            let Amount { records, bytes } = lanes.eligible();
            // Its rate can save up only a little, and what is parked has waited already.
            all.cannot_wait |= records >= allowance || part.is_parked();
            if allowance == 0 || all.affordable >= size {
                break;
            }
            let here = Amount {
                records: records.min(allowance),
                bytes: bytes * u64::from(records.min(allowance)) / u64::from(records),
            };
            let counted =
                (self.budget.partition_rates().pacer(id)).map(|_| paced.entry(id).or_default());
            let earlier =
                counted.map_or(0, |count| std::mem::replace(count, *count + here.records));
            allowance -= all.add(id, here, earlier, self.budget, self.now);
            all.note_head(lanes);
            all.cannot_wait |= (self.queue.partition(id))
                .is_some_and(|partition| partition.log().intake() == Intake::NoRoom);
        }
        all.amount.records > before
    }

    /// When to look again at a tenant that its trouble keeps back.
    fn pause(&self, tenant: TenantId) -> Option<Time> {
        self.health.paused_until(tenant, self.now).or_else(|| {
            self.health.limit(tenant)?;
            (self.budget.tenant_in_flight(tenant) > 0).then(|| self.now + REVIEW_EVERY)
        })
    }
}

/// The records that only the stage's budget holds back. A mixed batch that `is_filling` has none.
pub(crate) fn ready(
    queue: &Queue,
    id: QueueId,
    lines: &TenantLines,
    is_filling: bool,
    stage: &Stage,
) -> u64 {
    let mixed = lines.line(id, Way::Mixed, None).filter(|_| !is_filling);
    let of_tenant = |tenant| {
        let parts = queue.parts_of(tenant).map(|(id, part)| {
            let unread = queue
                .partition(id)
                .map_or(0, |partition| partition.unread());
            let counts = part.counts();
            // One that has this much in memory most likely has more where the lead has yet to come.
            let is_busy = counts.eligible.records >= queue.plan().batch_size.get();
            u64::from(counts.eligible.records) + counts.parked + if is_busy { unread } else { 0 }
        });
        let retry = queue
            .next_retry(Some(tenant))
            .map_or(0, |(_, batch)| batch.records().len());
        let rules = stage.tenant(tenant);
        let limit = rules.rate.into_iter().chain(rules.max_in_flight).min();
        (parts.fold(retry as u64, u64::saturating_add)).min(limit.map_or(u64::MAX, u64::from))
    };
    let tenants =
        (lines.line(id, Way::Alone, None).take(MAX_COUNTED)).chain(mixed.take(MAX_COUNTED));
    tenants
        .map(|place| of_tenant(place.tenant()))
        .fold(0, u64::saturating_add)
}
