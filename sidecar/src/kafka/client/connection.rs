//! The sidecar's own connections to brokers. Each has one request out at a time.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::BufReader;
use tokio::time::{Instant, timeout};

use super::factory::Clients;
use super::sasl::{Exchange, SaslError};
use super::tls::TlsError;
use super::transport::{Reading, Transport, Writing};
use crate::random::random_id;
use crate::wire::apis::Header;
use crate::wire::calls::{self, Address, ApiVersions, Call, SaslAuthenticate, SaslHandshake};
use crate::wire::{Malformed, frames};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it does not answer")]
    Timeout,
    #[error("its response is malformed: {0}")]
    Malformed(#[from] Malformed),
    #[error("its response has {0} bytes, and the limit is {max} MiB", max = frames::MAX_BYTES >> 20)]
    Size(i32),
    #[error("it has no version of {0} that Weir speaks; Kafka must be 1.0 or later")]
    Unsupported(&'static str),
    #[error("it refuses the login; check the username, password and mechanism in the Secret")]
    Login,
    #[error(transparent)]
    Sasl(#[from] SaslError),
}

/// What all connections of a session share.
pub(in crate::kafka) struct Connector {
    clients: Clients,
    transport: Transport,
    setup_timeout: Duration,
    timeout: Duration,
    max_idle: Duration,
}

impl Connector {
    /// It may read the system's CAs from disk.
    pub(in crate::kafka) fn new(clients: &Clients) -> Result<Arc<Self>, TlsError> {
        let or_seconds =
            |name, seconds| clients.millis(name).unwrap_or(Duration::from_secs(seconds));
        // Some load balancers drop a connection silently after four idle minutes.
        let max_idle = Some(or_seconds("connections.max.idle.ms", 180));
        Ok(Arc::new(Self {
            transport: Transport::new(clients)?,
            setup_timeout: or_seconds("socket.connection.setup.timeout.ms", 10),
            timeout: or_seconds("socket.timeout.ms", 30),
            max_idle: max_idle
                .filter(|idle| !idle.is_zero())
                .unwrap_or(Duration::MAX),
            clients: clients.clone(),
        }))
    }
}

/// After an error, or a call that was cancelled, it must be dropped.
pub(in crate::kafka) struct Connection {
    connector: Arc<Connector>,
    address: Address,
    from: BufReader<Reading>,
    to: Writing,
    versions: BTreeMap<i16, RangeInclusive<i16>>,
    correlation: i32,
    used_at: Instant,
    log_in_again_at: Option<Instant>,
}

impl Connection {
    pub(in crate::kafka) async fn open(
        connector: &Arc<Connector>,
        address: &Address,
    ) -> Result<Self, CallError> {
        let open = async {
            let (from, to) = connector.transport.dial(&address.0, address.1).await?;
            let mut connection = Self {
                connector: connector.clone(),
                address: address.clone(),
                from: BufReader::new(from),
                to,
                versions: [(ApiVersions::KEY, ApiVersions.versions())].into(),
                correlation: 0,
                used_at: Instant::now(),
                log_in_again_at: None,
            };
            connection.versions = connection.exchange(&ApiVersions).await?;
            connection.log_in().await?;
            Ok(connection)
        };
        let opened = timeout(connector.setup_timeout, open).await;
        opened.unwrap_or(Err(CallError::Timeout))
    }

    pub(in crate::kafka) fn address(&self) -> &Address {
        &self.address
    }

    pub(in crate::kafka) fn is_stale(&self) -> bool {
        self.used_at.elapsed() > self.connector.max_idle
    }

    pub(in crate::kafka) async fn call<C: Call>(
        &mut self,
        call: &C,
    ) -> Result<C::Response, CallError> {
        let patience = self.connector.timeout + call.wait();
        let exchange = async {
            if self.log_in_again_at.is_some_and(|at| at <= Instant::now()) {
                self.log_in().await?;
            }
            self.exchange(call).await
        };
        timeout(patience, exchange)
            .await
            .unwrap_or(Err(CallError::Timeout))
    }

    async fn log_in(&mut self) -> Result<(), CallError> {
        let connector = self.connector.clone();
        let Some(login) = connector.clients.credentials().login() else {
            return Ok(());
        };
        let began = Instant::now();
        if self.exchange(&SaslHandshake(login.mechanism)).await? != 0 {
            return Err(CallError::Login);
        }
        let nonce = format!("{:016x}{:016x}", random_id(), random_id());
        let (mut exchange, first) = Exchange::begin(login, nonce);
        let mut next = Some(first);
        while let Some(message) = next {
            let reply = self.exchange(&SaslAuthenticate(&message)).await?;
            if reply.error != 0 {
                return Err(CallError::Login);
            }
            self.log_in_again_at =
                (reply.lifetime).and_then(|lifetime| began.checked_add(lifetime / 4 * 3));
            next = exchange.answer(&reply.message)?;
        }
        Ok(())
    }

    async fn exchange<C: Call>(&mut self, call: &C) -> Result<C::Response, CallError> {
        let ours = call.versions();
        let common = self.versions.get(&C::KEY).and_then(|theirs| {
            let newest = *theirs.end().min(ours.end());
            (newest >= *theirs.start().max(ours.start())).then_some(newest)
        });
        self.correlation = self.correlation.wrapping_add(1);
        let header = Header {
            key: C::KEY,
            version: common.ok_or(CallError::Unsupported(C::NAME))?,
            correlation: self.correlation,
        };
        let request = calls::request(call, header, self.connector.clients.client_id());
        frames::write(&mut self.to, &request).await?;
        let written = frames::size(&mut self.from).await?;
        let written = written.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?;
        let size = frames::checked(written).ok_or(CallError::Size(written))?;
        let frame = frames::read(&mut self.from, size).await?;
        self.used_at = Instant::now();
        Ok(calls::response(call, header, frame)?)
    }
}
