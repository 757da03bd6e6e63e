//! How much memory and disk a sidecar may take, whose they are, and whom it may call.

use std::path::PathBuf;
use std::sync::Arc;

use rustix::process::{Resource, getrlimit};
use tokio::sync::Notify;
use weir_flow::internal::{Engine, Time};
use weir_policy::internal::HOLD_DISK_MIB;
use weir_policy::internal::StagePlan;

use super::scratch::Scratch;
use crate::decode::AllowedHosts;
use crate::random::random_id;

const BUFFER_MIB: u32 = 32;
const HOLD_GROUPS: u32 = 100_000;

/// Loopback has about 28,000 ports for connections to one address.
const MAX_CONNECTIONS: u64 = 16_384;

/// What a sidecar may take of its machine.
#[derive(Clone, Debug, clap::Args)]
pub struct Resources {
    /// Memory for unsettled records, in MiB; at least four times batch.maxBytes is used. Fetching
    /// takes up to one and a half times this besides
    #[arg(long, env = "WEIR_BUFFER_MIB", default_value_t = BUFFER_MIB, value_name = "MIB")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    buffer_mib: u32,

    /// Where held and parked records wait [default: the temporary folder]
    #[arg(long, env = "WEIR_HOLD_DIR", value_name = "DIR")]
    hold_dir: Option<PathBuf>,

    /// A name for their file there, so that the kubelet counts its size. A crash then leaves it behind
    #[arg(long, env = "WEIR_HOLD_FILE", value_name = "NAME")]
    hold_file: Option<PathBuf>,

    /// Disk for held and parked records, in MiB. Those that do not fit are read from Kafka again
    #[arg(long, env = "WEIR_HOLD_DISK_MIB", default_value_t = HOLD_DISK_MIB, value_name = "MIB")]
    hold_disk_mib: u32,

    /// The most groups to hold, or tenants to park, at once. Further ones wait in Kafka
    #[arg(long, env = "WEIR_HOLD_GROUPS", default_value_t = HOLD_GROUPS, value_name = "COUNT")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    hold_groups: u32,

    /// The pod's name in the ledger. The slots that its crashes lock count against its own share
    #[arg(long, env = "HOSTNAME", value_name = "NAME", hide_env_values = true)]
    pod_name: Option<String>,

    #[command(flatten)]
    registry_hosts: AllowedHosts,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            buffer_mib: BUFFER_MIB,
            hold_dir: None,
            hold_file: None,
            hold_disk_mib: HOLD_DISK_MIB,
            hold_groups: HOLD_GROUPS,
            pod_name: None,
            registry_hosts: AllowedHosts::default(),
        }
    }
}

impl Resources {
    pub(super) fn buffer_bytes(&self) -> u64 {
        u64::from(self.buffer_mib) << 20
    }

    pub(super) fn registry_hosts(&self) -> &AllowedHosts {
        &self.registry_hosts
    }

    /// The engine's disk notifies `wake` when the loop should take a turn.
    pub(super) fn engine(&self, plan: StagePlan, wake: Arc<Notify>) -> Engine {
        let folder = self.hold_dir.clone().unwrap_or_else(std::env::temp_dir);
        let disk = Scratch::new(folder, self.hold_file.clone(), wake);
        Engine::new(plan, random_id(), self.buffer_bytes(), Time::ZERO)
            .with_hold_space(
                Box::new(disk),
                u64::from(self.hold_disk_mib) << 20,
                self.hold_groups,
            )
            .with_lasting_retries()
            .with_max_connections(max_connections())
            .in_pod(self.pod_name.clone())
    }
}

/// Half of the process's files, so that Kafka and the probes always find some.
fn max_connections() -> u32 {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (files / 2).clamp(1, MAX_CONNECTIONS) as u32
}
