//! Lets one replica reconcile at a time.
//!
//! An overlap would only waste work: a pass reads from the API server, and its ConfigMap writes
//! hold only if nothing has changed since.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::runtime::wait::await_condition;
use kube::{Api, Client, Config};
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder, LeaseManagerError};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

const LEASE_SECONDS: u64 = 10;
const RENEW_WITH_SECONDS_LEFT: u64 = 5;
/// Less than what is left of the lease, so that a leader that is cut off stops before it ends.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_secs(2);

pub(crate) struct Election {
    name: String,
    identity: String,
    /// For requests, which a timeout must end.
    client: Client,
    /// For a watch, which it must not.
    leases: Api<Lease>,
}

impl Election {
    pub(crate) fn new(mut config: Config, name: String) -> kube::Result<Self> {
        let leases = Api::default_namespaced(Client::try_from(config.clone())?);
        config.connect_timeout = Some(REQUEST_TIMEOUT);
        config.read_timeout = Some(REQUEST_TIMEOUT);
        let pod = std::env::var("HOSTNAME").unwrap_or_else(|_| "weir-operator".to_owned());
        Ok(Self {
            name,
            identity: format!("{pod}_{:08x}", rand::random::<u32>()),
            client: Client::try_from(config)?,
            leases,
        })
    }

    /// Runs `work` whenever this replica leads, until the work ends by itself or `stop` finds the
    /// replica on standby.
    pub(crate) async fn while_leading<F: Future<Output = ()>>(
        &self,
        work: impl Fn() -> F,
        stop: &CancellationToken,
    ) {
        while let Some(lease) = stop.run_until_cancelled(self.acquire()).await {
            info!(identity = self.identity, "leading");
            let outcome = tokio::select! {
                () = work() => return self.release(lease).await,
                outcome = lease.changed() => outcome,
            };
            match outcome {
                Ok(_) => warn!("stopped leading: another replica has the Lease"),
                Err(error) => warn!(%error, "stopped leading: cannot renew the Lease"),
            }
        }
    }

    async fn acquire(&self) -> LeaseManager {
        loop {
            let outcome = tokio::select! {
                outcome = self.campaign() => outcome,
                // A campaign looks again only when the lease would have expired.
                Ok(()) = self.released() => continue,
            };
            match outcome {
                Ok(lease) => return lease,
                Err(error) => warn!(
                    %error,
                    lease = self.name,
                    "cannot take the Lease, and will try again; check that the API server is up, \
                     and that this account may get, create and patch it"
                ),
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn campaign(&self) -> Result<LeaseManager, LeaseManagerError> {
        let lease = LeaseManagerBuilder::new(self.client.clone(), &self.name)
            .with_namespace(self.client.default_namespace())
            .with_identity(&self.identity)
            .with_duration(LEASE_SECONDS)
            .with_grace(RENEW_WITH_SECONDS_LEFT)
            .build()
            .await?;
        while !lease.changed().await? {}
        Ok(lease)
    }

    async fn released(&self) -> Result<(), kube::runtime::wait::Error> {
        for held in [true, false] {
            let is_reached = |lease: Option<&Lease>| {
                let spec = lease.and_then(|lease| lease.spec.as_ref());
                spec.is_some_and(|spec| spec.holder_identity.is_some()) == held
            };
            await_condition(self.leases.clone(), &self.name, is_reached).await?;
        }
        Ok(())
    }

    async fn release(&self, lease: LeaseManager) {
        if let Err(error) = lease.release().await {
            warn!(%error, "cannot release the Lease, which will expire");
        }
    }
}
