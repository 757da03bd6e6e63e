//! Follows a policy file, and keeps the last good policy while the file is bad.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::watch;
use weir_policy::internal::PolicyFile;

use super::files::{FileError, read_policy};

/// Polling sees every way of replacing a file, the kubelet's swap of a symlink included.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What a sidecar should enforce.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The last good policy. Its stage has a `delivery`.
    pub good: Option<PolicyFile>,
    /// Why the newest one is not that one.
    pub error: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum PolicyError<E> {
    #[error(transparent)]
    File(FileError),
    #[error("{0}")]
    Parse(E),
    #[error("stage {0:?} is ConfigMap-only; give it a `deliver`, or run no sidecar for it")]
    NoDelivery(String),
}

/// Reads `path` with `parse` whenever it changes, for as long as the receiver lives. The first read
/// blocks, and the others have a thread of their own.
pub fn follow<E: Display>(
    path: PathBuf,
    mut parse: impl FnMut(&[u8]) -> Result<PolicyFile, E> + Send + 'static,
) -> watch::Receiver<Policy> {
    let (sender, receiver) = watch::channel(Policy::default());
    let mut seen = read_policy(&path);
    publish(&sender, usable(&seen, &mut parse));
    std::thread::spawn(move || {
        let mut is_published = true;
        while !sender.is_closed() {
            std::thread::sleep(POLL_INTERVAL);
            let content = read_policy(&path);
            // Half of a file can be valid too, so a change must stand for two reads.
            if content != seen {
                seen = content;
                is_published = false;
            } else if !is_published {
                publish(&sender, usable(&seen, &mut parse));
                is_published = true;
            }
        }
    });
    receiver
}

fn usable<E>(
    content: &Result<Vec<u8>, FileError>,
    parse: impl FnOnce(&[u8]) -> Result<PolicyFile, E>,
) -> Result<PolicyFile, PolicyError<E>> {
    let bytes = content
        .as_ref()
        .map_err(|error| PolicyError::File(error.clone()))?;
    let policy = parse(bytes).map_err(PolicyError::Parse)?;
    if policy.plan.delivery.is_none() {
        return Err(PolicyError::NoDelivery(policy.plan.name));
    }
    Ok(policy)
}

fn publish(sender: &watch::Sender<Policy>, newest: Result<PolicyFile, impl Display>) {
    sender.send_modify(|policy| match newest {
        Ok(good) => {
            *policy = Policy {
                good: Some(good),
                error: None,
            }
        }
        Err(error) => policy.error = Some(error.to_string()),
    });
}
