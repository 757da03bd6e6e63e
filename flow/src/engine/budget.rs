//! This replica's part of the budget: the plan's limits, or its grant from the ledger.

use std::time::Duration;

use weir_policy::status::NO_CAP;
use weir_policy::{Ordering, Sharing, StagePlan};

use super::Engine;
use crate::appetite::HEADROOM;
use crate::ledger::{Appended, LEASE, Ledger, Limits, QueueDemand, Rule, Share, Standing, Want};
use crate::pacer::Pacer;
use crate::queue::Queue;
use crate::time::Time;

/// How long a batch waits for a larger grant before it goes smaller.
const HOPE: Duration = Duration::from_millis(100);

/// The longest that a record can be in flight without an extension.
pub fn longest_flight(plan: &StagePlan) -> Duration {
    plan.message_timeout + completion_timeout(plan)
}

fn completion_timeout(plan: &StagePlan) -> Duration {
    (plan.completion.as_ref()).map_or(Duration::ZERO, |completion| completion.timeout)
}

impl Engine {
    /// Takes in the ledger's next record. They must come in the log's order, from far enough back
    /// to cover every claim that could be live. Reading some again does no harm.
    pub fn handle_ledger_record(&mut self, value: &[u8], appended: Appended, now: Time) {
        if let Some(ledger) = &mut self.ledger {
            ledger.read(value, appended, now);
        }
    }

    /// Switches a rule of the ledger off, so that a simulation can show that it is needed.
    #[doc(hidden)]
    pub fn break_rule(&mut self, rule: Rule) {
        if let Some(ledger) = &mut self.ledger {
            ledger.break_rule(rule);
        }
    }

    /// The claim that gives its share back at once. It must make none after that.
    pub fn leave(&mut self, now: Time) -> Option<Vec<u8>> {
        let lifetime = self.lifetime(now);
        Some(
            self.ledger
                .as_mut()?
                .leave(self.gate.in_flight(), lifetime, now),
        )
    }

    pub(super) fn join_ledger(&mut self, replica: u64, now: Time) {
        if self.plan.ledger_topic.is_some() {
            self.ledger = Some(Ledger::new(replica, self.standing(now)));
        }
    }

    /// This stage's own limits, which another stage in the ledger may undercut.
    pub(super) fn own_limits(&self) -> Limits {
        let written = self.plan.rate.as_ref().and_then(|rate| rate.max);
        Limits {
            max_in_flight: self.plan.max_in_flight.get(),
            max_rate: self.adaptive.rate().or(written.map(|max| max.get().into())),
        }
    }

    /// The limits on all replicas together.
    pub(super) fn limits(&self) -> Limits {
        self.ledger
            .as_ref()
            .map_or(self.own_limits(), Ledger::limits)
    }

    /// Sets the gate and the pacer to what this replica may use at this moment.
    pub(super) fn apply_grant(&mut self, now: Time) {
        let limits = self.limits();
        let share = match &self.ledger {
            Some(ledger) => {
                // A grant from before an edit, or before another stage joined, may be too large now.
                let mut grant = ledger.grant(now).unwrap_or_default();
                grant.slots = grant
                    .slots
                    .min(limits.max_in_flight.min(self.plan.max_in_flight.get()));
                // After a timeout is raised, the others count too short a life until a claim says so.
                let lands_by = now + longest_flight(&self.plan);
                if ledger.horizon().is_some_and(|horizon| horizon < lands_by) {
                    grant.slots = 0;
                }
                // With no cap, a killed replica's slots are nothing to wait for.
                if limits.max_in_flight == NO_CAP && self.plan.max_in_flight.get() == NO_CAP {
                    grant.slots = NO_CAP;
                }
                grant
            }
            None => Share {
                slots: limits.max_in_flight,
                rate: limits.max_rate.unwrap_or(0.0),
            },
        };
        let threshold = u64::from(share.slots) * u64::from(self.plan.resume_threshold)
            / u64::from(self.plan.max_in_flight.get());
        self.gate.set_limits(share.slots, threshold as u32);
        let batch = self
            .limited_queues()
            .map(|queue| queue.plan.batch_size.get())
            .max();
        Pacer::set(
            &mut self.pacer,
            limits.max_rate.map(|_| share.rate),
            batch.unwrap_or(1),
            now,
        );
    }

    /// Keeps a deadline within the time for which the others count this replica's slots.
    pub(super) fn covered(&self, queue: usize, deadline: Time) -> Time {
        let ledger = self
            .ledger
            .as_ref()
            .filter(|_| !self.queues[queue].plan.bypass);
        ledger
            .and_then(Ledger::horizon)
            .map_or(deadline, |horizon| deadline.min(horizon))
    }

    /// Likewise for a batch's new deadline, which must leave its records their time to complete.
    pub(super) fn covered_with_completion(&self, queue: usize, deadline: Time) -> Time {
        let wait = completion_timeout(&self.plan);
        Time::ZERO
            + self
                .covered(queue, deadline + wait)
                .since(Time::ZERO + wait)
    }

    /// Notes what keeps a queue's ready batch back, and asks the others at once if that is news.
    pub(super) fn note_shortage(&mut self, index: usize, records: u32, now: Time) {
        let of_slots = !self.gate.would_admit(records, self.jumps_the_gate(index));
        let of_rate = self
            .pacer
            .as_ref()
            .is_some_and(|pacer| pacer.available(now) < records);
        if self.ledger.is_none() || !(of_slots || of_rate) {
            return;
        }
        self.queues[index].appetite.note_shortage(of_slots, of_rate);
        let queue = &self.queues[index];
        let (now_asks, asked) = (self.usable(queue, now), queue.appetite.announced);
        if (of_slots && now_asks.0 > asked.0 * HEADROOM)
            || (of_rate && now_asks.1 > asked.1 * HEADROOM)
        {
            self.announce(now);
            self.hopes_until = now + HOPE;
        }
    }

    pub(super) fn poll_claim(&mut self, now: Time) -> Option<Vec<u8>> {
        if self.ledger.as_ref()?.heartbeat_is_due(now) {
            self.announce(now);
        }
        let lifetime = self.lifetime(now);
        self.ledger
            .as_mut()?
            .poll_claim(self.gate.in_flight(), lifetime, now)
    }

    pub(super) fn announce(&mut self, now: Time) {
        self.blend_estimates(now);
        let standing = self.standing(now);
        for queue in &mut self.queues {
            let demand = standing
                .demands
                .iter()
                .find(|demand| demand.topic == queue.plan.topic);
            queue.appetite.announced = demand.map_or((0.0, 0.0), |d| (d.slots.most, d.rate.most));
            queue.appetite.age(queue.in_flight, now);
        }
        if let Some(ledger) = &mut self.ledger {
            ledger.announce(standing, now);
        }
    }

    /// Long enough for a record admitted at the end of the lease, and for any that is out now.
    fn lifetime(&self, now: Time) -> Duration {
        let out = self
            .deadlines
            .last()
            .map(|&(at, _)| at + completion_timeout(&self.plan))
            .max(self.fetches.last_deadline())
            .max(self.completions.last_deadline());
        (LEASE + longest_flight(&self.plan)).max(out.unwrap_or(now).since(now))
    }

    fn standing(&self, now: Time) -> Standing {
        let owned = || {
            self.limited_queues()
                .filter(|queue| !queue.partitions.is_empty())
        };
        let theirs = self
            .ledger
            .iter()
            .flat_map(|ledger| ledger.others(now))
            .flat_map(|other| &other.demands);
        let partitions = theirs
            .map(|demand| f64::from(demand.partitions))
            .sum::<f64>()
            + owned()
                .map(|queue| queue.active_partitions().count() as f64)
                .sum::<f64>();
        let demands = owned().filter(|_| !self.plan.suspend);
        Standing {
            group: self.group().to_owned(),
            live_group: self.plan.job.as_ref().map(|job| job.live_group.clone()),
            limits: self.own_limits(),
            estimate: self.adaptive.estimate(),
            demands: demands
                .map(|queue| self.demand(queue, partitions.max(1.0), now))
                .collect(),
        }
    }

    /// As [`Standing::stage`].
    pub(super) fn stage(&self) -> &str {
        (self.plan.job.as_ref()).map_or(self.group(), |job| &job.live_group)
    }

    fn group(&self) -> &str {
        self.plan
            .delivery
            .as_ref()
            .map_or("", |delivery| &delivery.consumer_group)
    }

    /// The most slots and rate that a queue could use.
    fn usable(&self, queue: &Queue, now: Time) -> (f64, f64) {
        let batch = queue.plan.batch_size.get();
        let mut ready = queue.ready(
            self.plan
                .proxy()
                .map_or(self.plan.ordering, |_| Ordering::None),
            now,
        );
        let mut most_rate = self.partition_rate().map_or(f64::INFINITY, |rate| {
            rate * queue.active_partitions().count() as f64
        });
        if self.health.trouble().is_some() {
            // It only probes, one batch at a time.
            ready = ready.min(batch.into());
            most_rate = most_rate.min(batch.into());
        }
        let ready = ready.min(u32::MAX.into());
        (
            queue.appetite.slots(queue.in_flight, batch, ready),
            queue.appetite.rate(ready, now).min(most_rate),
        )
    }

    /// A queue's demand, where `partitions` counts the active ones of all replicas.
    fn demand(&self, queue: &Queue, partitions: f64, now: Time) -> QueueDemand {
        let limits = self.limits();
        let (most_slots, most_rate) = self.usable(queue, now);
        let lagging = queue.partitions.values().filter(|p| p.lag() > 0).count();
        let (mut least_slots, mut least_rate) = (1.0, self.partition_floor() * lagging as f64);
        if self.plan.sharing == Sharing::LiveFirst && self.health.trouble().is_none() {
            let live = queue
                .active_partitions()
                .filter(|p| p.arrivals_per_second() > 0.0);
            least_slots =
                (f64::from(limits.max_in_flight) * live.count() as f64 / partitions).max(1.0);
            let equal_share = limits.max_rate.unwrap_or(0.0) / partitions;
            let equal_share = self
                .partition_rate()
                .map_or(equal_share, |most| most.min(equal_share));
            least_rate = least_rate.max(queue.live_rate(equal_share, self.interval()));
        }
        QueueDemand {
            topic: queue.plan.topic.clone(),
            priority: queue.plan.priority,
            min_share: queue.plan.min_share,
            lag: queue
                .partitions
                .values()
                .map(|p| p.lag())
                .fold(0, u64::saturating_add),
            partitions: queue.active_partitions().count() as u32,
            slots: Want {
                least: least_slots,
                most: most_slots,
            },
            rate: Want {
                least: least_rate,
                most: most_rate.max(least_rate),
            },
        }
    }
}
