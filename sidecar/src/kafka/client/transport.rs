//! TCP and TLS, for connections that librdkafka does not make.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio::time::timeout;

use super::factory::Clients;
use super::factory::MAX_IDLE;
use super::stream::Stream;
use super::tls::{TlsConnector, TlsError};

pub(crate) struct Transport {
    tls: Option<TlsConnector>,
    allows: fn(&SocketAddr) -> bool,
    keeps_alive: bool,
    max_idle: Duration,
}

impl Transport {
    /// It may read the system's CAs from disk.
    pub(crate) fn new(clients: &Clients) -> Result<Self, TlsError> {
        Ok(Self {
            tls: TlsConnector::new(clients.credentials())?,
            allows: match clients.property("broker.address.family") {
                Some("v4") => SocketAddr::is_ipv4,
                Some("v6") => SocketAddr::is_ipv6,
                _ => |_| true,
            },
            keeps_alive: clients.property("socket.keepalive.enable") == Some("true"),
            max_idle: match clients.millis("connections.max.idle.ms") {
                Some(Duration::ZERO) => Duration::MAX,
                Some(idle) => idle,
                None => MAX_IDLE,
            },
        })
    }

    /// For how long a connection that is not used may be trusted.
    pub(crate) fn max_idle(&self) -> Duration {
        self.max_idle
    }

    pub(crate) async fn dial(&self, host: &str, port: u16) -> io::Result<Stream> {
        let addresses = Vec::from_iter(lookup_host((host, port)).await?.filter(self.allows));
        let stream = connect_to_any(&addresses, self.keeps_alive).await;
        let Some(tls) = &self.tls else {
            let (reading, writing) = stream?.into_split();
            return Ok(Stream::new(Box::new(reading), Box::new(writing)));
        };
        let (reading, writing) = tokio::io::split(tls.connect(host, stream?).await?);
        Ok(Stream::new(Box::new(reading), Box::new(writing)))
    }
}

/// An address that is not the last has so long, since the caller's time is for all of them together.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);

async fn connect_to_any(addresses: &[SocketAddr], keeps_alive: bool) -> io::Result<TcpStream> {
    let Some((&last, others)) = addresses.split_last() else {
        return Err(io::ErrorKind::AddrNotAvailable.into());
    };
    for &address in others {
        if let Ok(Ok(stream)) = timeout(ADDRESS_TIMEOUT, connect(address, keeps_alive)).await {
            return Ok(stream);
        }
    }
    connect(last, keeps_alive).await
}

async fn connect(address: SocketAddr, keeps_alive: bool) -> io::Result<TcpStream> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4(),
        SocketAddr::V6(_) => TcpSocket::new_v6(),
    }?;
    socket.set_keepalive(keeps_alive)?;
    socket.set_nodelay(true)?;
    socket.connect(address).await
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn an_address_that_never_answers_is_passed_over() {
        // Linux drops further handshakes once a listener's queue is full.
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let full = socket.listen(0).unwrap();
        let _queued = TcpStream::connect(full.local_addr().unwrap())
            .await
            .unwrap();
        let open = TcpListener::bind("127.0.0.1:0").await.unwrap();

        let addresses = [&full, &open].map(|listener| listener.local_addr().unwrap());
        let connected = timeout(Duration::from_secs(20), connect_to_any(&addresses, false)).await;
        assert_eq!(
            connected.unwrap().unwrap().peer_addr().unwrap(),
            addresses[1]
        );
    }
}
