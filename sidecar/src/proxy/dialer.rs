//! Connections to the brokers, with TLS if the pod's Secret has it.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::error::DialError;
use crate::kafka::{Credentials, TlsConnector, TlsError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_PORT: u16 = 9092;

pub(super) type Reading = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Writing = Box<dyn AsyncWrite + Send + Unpin>;

/// A host and a port.
pub(super) type Address = (String, u16);

pub(crate) struct Dialer {
    bootstrap: Vec<Address>,
    /// Where the next search for one that answers starts.
    turn: AtomicUsize,
    tls: Option<TlsConnector>,
    /// Why the last attempt failed, if it did.
    error: Mutex<Option<DialError>>,
}

impl Dialer {
    /// It may read the system's CAs from disk.
    pub(crate) fn new(servers: &str, credentials: &Credentials) -> Result<Self, TlsError> {
        Ok(Self {
            bootstrap: servers.split(',').map(address).collect(),
            turn: AtomicUsize::new(0),
            tls: TlsConnector::new(credentials)?,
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
            let attempt = tokio::time::timeout(CONNECT_TIMEOUT, self.dial(&host, port)).await;
            match attempt.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
                Ok(halves) => return Some(halves),
                Err(source) => failure = Some(DialError { host, port, source }),
            }
        }
        *self.error.lock() = failure;
        None
    }

    async fn dial(&self, host: &str, port: u16) -> io::Result<(Reading, Writing)> {
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        let Some(tls) = &self.tls else {
            let (reading, writing) = stream.into_split();
            return Ok((Box::new(reading), Box::new(writing)));
        };
        let (reading, writing) = tokio::io::split(tls.connect(host, stream).await?);
        Ok((Box::new(reading), Box::new(writing)))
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
