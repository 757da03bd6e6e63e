//! `weir-sidecar drain`, and the socket by which it reaches the running sidecar.
//!
//! It is no HTTP route, since a mesh proxy or a port-forward makes a stranger look like loopback.
//! To connect is to ask, and the answer comes when the drain is over.

use std::io;
use std::path::PathBuf;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

const DRAINED: &[u8] = b"drained\n";
const REFUSED: &[u8] = b"refused\n";

/// An abstract socket needs no writable folder, and belongs to the pod's network namespace.
const ABSTRACT: bool = cfg!(target_os = "linux");

/// Why a sidecar is not known to have drained.
#[derive(Debug, thiserror::Error)]
pub enum DrainError {
    /// Nothing listens.
    #[error(
        "no sidecar with port {0} runs here ({1}); run this in its container, with its --listen"
    )]
    Absent(u16, io::Error),
    /// It runs as someone else.
    #[error("the sidecar runs as another user; run this as that user or as root")]
    Refused,
    /// It was killed.
    #[error(
        "the sidecar ended before it had drained; what was not committed will be delivered again"
    )]
    Ended,
}

/// Tells the sidecar that serves its status on `port` to drain, and waits until it has.
pub async fn drain(port: u16) -> Result<(), DrainError> {
    let stream = UnixStream::connect(address(port)).await;
    let mut stream = stream.map_err(|error| DrainError::Absent(port, error))?;
    let mut answer = [0; DRAINED.len()];
    match stream.read_exact(&mut answer).await {
        Ok(_) if answer == DRAINED => Ok(()),
        Ok(_) if answer == REFUSED => Err(DrainError::Refused),
        _ => Err(DrainError::Ended),
    }
}

fn address(port: u16) -> PathBuf {
    let name = format!("weir-sidecar-drain-{port}");
    if ABSTRACT {
        format!("\0{name}").into()
    } else {
        std::env::temp_dir().join(name)
    }
}

pub(super) struct DrainSocket(UnixListener);

/// A `weir-sidecar drain` that waits for its answer.
pub(super) struct Caller(UnixStream);

impl DrainSocket {
    pub(super) fn bind(port: u16) -> io::Result<Self> {
        if !ABSTRACT {
            // Left by the port's last owner, if it is there.
            let _ = std::fs::remove_file(address(port));
        }
        UnixListener::bind(address(port)).map(Self)
    }

    /// Waits for a caller who could as well have sent SIGTERM. Cancelling it loses none.
    pub(super) async fn caller(&self) -> Caller {
        let own = rustix::process::geteuid().as_raw();
        loop {
            match self.0.accept().await {
                Ok((stream, _)) => match stream.peer_cred() {
                    Ok(peer) if [own, 0].contains(&peer.uid()) => return Caller(stream),
                    _ => Caller(stream).answer(REFUSED).await,
                },
                // Out of file descriptors, most likely.
                Err(_) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
            }
        }
    }
}

impl Caller {
    pub(super) async fn confirm(self) {
        self.answer(DRAINED).await;
    }

    async fn answer(mut self, answer: &[u8]) {
        // It need not have waited.
        let _ = self.0.write_all(answer).await;
    }
}
