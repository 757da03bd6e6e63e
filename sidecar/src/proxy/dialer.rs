//! Connections to the brokers, with TLS if the pod's Secret has it.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::error::DialError;
use crate::kafka::{Clients, Reading, TlsError, Transport, Writing};
use crate::wire::calls::Address;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_PORT: u16 = 9092;

pub(crate) struct Dialer {
    bootstrap: Vec<Address>,
    /// Where the next search for one that answers starts.
    turn: AtomicUsize,
    transport: Transport,
    /// Why the last attempt failed, if it did.
    error: Mutex<Option<DialError>>,
}

impl Dialer {
    /// It may read the system's CAs from disk.
    pub(crate) fn new(clients: &Clients) -> Result<Self, TlsError> {
        Ok(Self {
            bootstrap: clients.servers().split(',').map(address).collect(),
            turn: AtomicUsize::new(0),
            transport: Transport::new(clients)?,
            error: Mutex::default(),
        })
    }

    pub(super) fn take_error(&self) -> Option<DialError> {
        self.error.lock().take()
    }

    /// To this broker, or without one to any of the bootstrap servers.
    pub(super) async fn connect(&self, broker: Option<Address>) -> Option<(Reading, Writing)> {
        let mut choices = broker.map_or_else(|| self.bootstrap.clone(), |broker| vec![broker]);
        let first = self.turn.fetch_add(1, Ordering::Relaxed) % choices.len();
        choices.rotate_left(first);
        let mut failure = None;
        for (host, port) in choices {
            let attempt =
                tokio::time::timeout(CONNECT_TIMEOUT, self.transport.dial(&host, port)).await;
            match attempt.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
                Ok(halves) => return Some(halves),
                Err(source) => failure = Some(DialError { host, port, source }),
            }
        }
        *self.error.lock() = failure;
        None
    }
}

fn address(server: &str) -> Address {
    // A Secret's address may have a scheme, as librdkafka allows.
    let server = server.trim().rsplit("://").next().unwrap_or_default();
    let split = server
        .rsplit_once(':')
        .and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = split.unwrap_or((server, DEFAULT_PORT));
    (host.trim_matches(['[', ']']).to_owned(), port)
}
