//! One side of the comparison: a sidecar, its consumer group and its worker.

use std::num::NonZeroU32;

use anyhow::Context;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use weir_policy::internal::status::SidecarStatus;
use weir_policy::internal::{PolicyFile, StagePlan};
use weir_sidecar::internal::{Monitor, Policy, Resources};

use super::BACKLOG;
use super::worker::{Tally, Worker};
use crate::figures::number;

pub(super) struct Lane {
    pub(super) plan: StagePlan,
    name: &'static str,
    rule: String,
    monitor: Monitor,
    worker: Worker,
}

/// A lane at one moment.
pub(super) struct Snapshot<'a> {
    pub(super) name: &'static str,
    /// How it limits partitions, in words.
    pub(super) rule: &'a str,
    pub(super) cap: u64,
    /// What the sidecar says.
    pub(super) status: SidecarStatus,
    /// What the worker saw.
    pub(super) tally: Tally,
}

impl Lane {
    /// The plan as written.
    pub(super) async fn by_lag(plan: &StagePlan, servers: &str) -> anyhow::Result<Self> {
        let rule = format!("{}/s, shared by lag", number(rate(plan)?));
        Self::new("Weir", rule, plan.clone(), servers).await
    }

    /// The same plan with its rate cut into equal parts, which a partition cannot lend.
    pub(super) async fn fixed(plan: &StagePlan, servers: &str) -> anyhow::Result<Self> {
        let each = rate(plan)? / BACKLOG.len() as u32;
        let mut plan = plan.clone();
        if let Some(rate) = &mut plan.rate {
            rate.max_per_partition = NonZeroU32::new(each);
        }
        let rule = format!("{}/s a partition", number(each));
        Self::new("Fixed", rule, plan, servers).await
    }

    async fn new(
        name: &'static str,
        rule: String,
        mut plan: StagePlan,
        servers: &str,
    ) -> anyhow::Result<Self> {
        let worker = Worker::start().await;
        let worker =
            worker.context("cannot start the worker; it needs a free port on 127.0.0.1")?;
        let delivery = (plan.delivery.as_mut()).context("examples/demo.yaml has no deliver")?;
        delivery.bootstrap_servers = servers.to_owned();
        delivery.consumer_group = format!("{}-{name}", delivery.consumer_group);
        if let Some(http) = &mut delivery.http {
            http.port = worker.port.try_into()?;
        }
        Ok(Self {
            plan,
            name,
            rule,
            monitor: Monitor::default(),
            worker,
        })
    }

    /// Runs the sidecar until `stop`.
    pub(super) async fn run(&self, stop: &CancellationToken) {
        let (_sender, policy) = watch::channel(Policy {
            good: Some(PolicyFile::new(self.plan.clone())),
            error: None,
        });
        weir_sidecar::internal::run(policy, &Resources::default(), &self.monitor, stop).await;
    }

    pub(super) fn snapshot(&self) -> Snapshot<'_> {
        Snapshot {
            name: self.name,
            rule: &self.rule,
            cap: self.plan.max_in_flight.get().into(),
            status: self.monitor.status(),
            tally: self.worker.tally(),
        }
    }
}

impl Snapshot<'_> {
    /// Whether the worker has everything, and the sidecar's status has caught up with that.
    pub(super) fn is_at_rest(&self) -> bool {
        self.tally.is_complete() && self.status.flow.lag == 0 && self.status.flow.in_flight == 0
    }

    /// A partition's lag, and its share of the rate in records a second.
    pub(super) fn partition(&self, index: usize) -> (u64, u64) {
        let mut partitions = self.status.flow.partitions.iter();
        match partitions.find(|it| it.partition as usize == index) {
            // Until records flow, the sidecar may not have read the offsets.
            Some(it) if self.status.flow.lag > 0 || self.tally.arrived > 0 => {
                (it.lag, it.share.round() as u64)
            }
            _ => (BACKLOG[index].into(), 0),
        }
    }
}

fn rate(plan: &StagePlan) -> anyhow::Result<u32> {
    let max = plan.rate.as_ref().and_then(|rate| rate.max);
    Ok(max.context("examples/demo.yaml has no rate.max")?.get())
}
