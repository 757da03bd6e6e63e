//! The crate as it was first released.
//!
//! Callers can build and match these types in full, so none may gain a field or a variant. Each
//! function converts, and leaves the work to the current one.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use weir_policy::PolicyFile;
use weir_policy::status::SidecarStatus;

// Their fields are private, so they can grow without a frozen copy.
pub use crate::driver::Resources;
pub use crate::process::Options;
use crate::{process, telemetry};

/// What a sidecar should enforce.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The last good policy. Its stage has a `delivery`.
    pub good: Option<PolicyFile>,
    /// Why the newest one is not that one.
    pub error: Option<String>,
}

/// What a process is started as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A live stage's replica, which runs until it is stopped.
    Sidecar,
    /// A job's client, which exits with 0 only once the whole range is committed.
    Client,
}

/// Why a sidecar is not known to have drained.
#[derive(Debug, thiserror::Error)]
pub enum DrainError {
    /// Nothing listens.
    #[error(
        "no sidecar with port {0} runs here ({1}); run this in its container, with its --listen"
    )]
    Absent(u16, io::Error),
    /// It runs as someone else.
    #[error("{}", process::DrainError::Refused)]
    Refused,
    /// It was killed.
    #[error("{}", process::DrainError::Ended)]
    Ended,
}

/// A handle on one sidecar's status and metrics. Clones share them.
#[derive(Clone, Default)]
pub struct Monitor(telemetry::Monitor);

impl Monitor {
    /// The status, at most a fifth of a second old for each thousand partitions.
    pub fn status(&self) -> SidecarStatus {
        self.0.status().into()
    }
}

/// Reads `path` with `parse` whenever it changes, for as long as the receiver lives.
pub fn follow(
    path: PathBuf,
    mut parse: impl FnMut(&[u8]) -> Result<PolicyFile, String> + Send + 'static,
) -> watch::Receiver<Policy> {
    let current = process::follow(path, move |bytes| parse(bytes).map(Into::into));
    let mut policy = convert_each(current, released);
    policy.mark_changed();
    policy
}

/// Enforces `policy` until `stop`, and then drains, commits and leaves the consumer group.
///
/// Trouble with Kafka or the app never ends it: that shows in `monitor`, and it keeps trying.
pub async fn run(
    policy: watch::Receiver<Policy>,
    resources: &Resources,
    monitor: &Monitor,
    stop: &CancellationToken,
) {
    process::run(convert_each(policy, current), resources, &monitor.0, stop).await;
}

/// Runs a sidecar as the whole process. SIGTERM or SIGINT drains it, and a second one stops it.
/// After [`drain`] it stays up until the first.
pub fn run_process(
    policy: watch::Receiver<Policy>,
    listen: SocketAddr,
    role: Role,
    options: &Options,
) -> ExitCode {
    let role = match role {
        Role::Sidecar => process::Role::Sidecar,
        Role::Client => process::Role::Client,
    };
    process::run_process(convert_each(policy, current), listen, role, options)
}

/// Tells the sidecar that serves its status on `port` to drain, and waits until it has.
pub async fn drain(port: u16) -> Result<(), DrainError> {
    process::drain(port).await.map_err(|error| match error {
        process::DrainError::Absent(port, cause) => DrainError::Absent(port, cause),
        process::DrainError::Refused => DrainError::Refused,
        process::DrainError::Ended => DrainError::Ended,
    })
}

fn current(Policy { good, error }: Policy) -> process::Policy {
    let good = good.map(Into::into);
    process::Policy { good, error }
}

/// A policy with a newer feature is refused by name.
fn released(process::Policy { good, error }: process::Policy) -> Policy {
    match good.map(PolicyFile::try_from).transpose() {
        Ok(good) => Policy { good, error },
        Err(features) => Policy {
            good: None,
            error: Some(features.to_string()),
        },
    }
}

/// A channel that follows `from` until either closes. It has a thread, since there may be no runtime.
fn convert_each<A, B>(mut from: watch::Receiver<A>, convert: fn(A) -> B) -> watch::Receiver<B>
where
    A: Clone + Send + Sync + 'static,
    B: Send + Sync + 'static,
{
    let (sender, receiver) = watch::channel(convert(from.borrow_and_update().clone()));
    let forward = async move {
        loop {
            tokio::select! {
                changed = from.changed() => if changed.is_err() { return },
                () = sender.closed() => return,
            }
            let newest = from.borrow_and_update().clone();
            sender.send_replace(convert(newest));
        }
    };
    std::thread::spawn(|| futures::executor::block_on(forward));
    receiver
}
