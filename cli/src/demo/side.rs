//! One side of the comparison: a sidecar, its consumer group and its worker.

use std::io;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use weir_policy::internal::status::SidecarStatus;
use weir_policy::internal::{PolicyFile, StagePlan};
use weir_sidecar::internal::{Monitor, Policy, Resources};

use super::backlog::Backlog;
use super::worker::{Tally, Worker};

pub(super) struct Side {
    plan: StagePlan,
    rule: Rule,
    monitor: Monitor,
    worker: Worker,
}

/// How a side spends its rate, in records a second.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    ByLag { total: u32 },
    Fixed { each: u32 },
    ByTenant { total: u32 },
    InOrder { total: u32 },
}

/// A side at one moment.
pub(super) struct Snapshot {
    pub(super) rule: Rule,
    pub(super) cap: u64,
    /// What the sidecar says.
    pub(super) status: SidecarStatus,
    /// What the worker saw.
    pub(super) tally: Tally,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum SetupError {
    #[error("the demo's Pipeline has no {0}")]
    Missing(&'static str),
    #[error("cannot start the worker; it needs a free port on 127.0.0.1")]
    Worker(#[source] io::Error),
}

impl Rule {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::ByLag { .. } => "Weir",
            Self::Fixed { .. } => "Fixed",
            Self::ByTenant { .. } => "Tenants",
            Self::InOrder { .. } => "Without",
        }
    }
}

impl Side {
    pub(super) async fn new(
        (rule, mut plan): (Rule, StagePlan),
        backlog: Backlog,
        servers: &str,
    ) -> Result<Self, SetupError> {
        let worker = Worker::start(backlog).await.map_err(SetupError::Worker)?;
        let Some(delivery) = &mut plan.delivery else {
            return Err(SetupError::Missing("deliver"));
        };
        delivery.bootstrap_servers = servers.to_owned();
        delivery.consumer_group = format!("{}-{}", delivery.consumer_group, rule.name());
        if let Some(http) = &mut delivery.http {
            http.port = worker.port();
        }
        Ok(Self {
            plan,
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

    pub(super) fn snapshot(&self) -> Snapshot {
        Snapshot {
            rule: self.rule,
            cap: self.plan.max_in_flight.get().into(),
            status: self.monitor.status(),
            tally: self.worker.tally(),
        }
    }
}

impl Snapshot {
    /// Whether the worker has everything, and the sidecar's status has caught up with that.
    pub(super) fn is_at_rest(&self) -> bool {
        self.tally.is_complete() && self.status.flow.lag == 0 && self.status.flow.in_flight == 0
    }
}

pub(super) fn max_rate(plan: &StagePlan) -> Result<u32, SetupError> {
    let max = plan.max_rate();
    Ok(max.ok_or(SetupError::Missing("rate.max"))?.get())
}
