//! The proxy's ports, all on loopback: the bootstrap port, and one for each broker.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tracing::{info, warn};

use super::error::StartError;
use crate::wire::calls::Address;

const MAX_BROKERS: usize = 1024;

/// The bootstrap port has one for IPv4 and one for IPv6.
const MAX_LISTENERS: usize = MAX_BROKERS + 2;

/// Above the ports that Linux hands out by itself.
const FIRST_BROKER_PORT: u16 = 61000;
const BROKER_PORTS: i64 = 4096;

/// A socket for the server to accept on, and the broker that it leads to, unless it is for bootstrap.
pub(super) type Listener = (TcpListener, Option<i32>);

pub(super) struct Routes {
    bootstrap_port: u16,
    /// Each broker's port here, and where it was last said to be.
    brokers: Mutex<BTreeMap<i32, (u16, Address)>>,
    listeners: mpsc::Sender<Listener>,
}

impl Routes {
    /// Listens on the bootstrap port. No more ports are opened once the receiver has gone.
    pub(super) fn open(port: u16) -> Result<(Self, mpsc::Receiver<Listener>), StartError> {
        let (listeners, receiver) = mpsc::channel(MAX_LISTENERS);
        let routes = Self {
            bootstrap_port: port,
            brokers: Mutex::default(),
            listeners,
        };
        routes
            .listen(Ipv4Addr::LOCALHOST.into(), port, None)
            .map_err(|source| StartError::Listen { port, source })?;
        // Some clients try this first for `localhost`. All fall back where there is no IPv6.
        let _ = routes.listen(Ipv6Addr::LOCALHOST.into(), port, None);
        info!("the proxy is at localhost:{port}");
        Ok((routes, receiver))
    }

    /// Notes where a broker is, and returns the port that leads there.
    pub(super) fn port_for(&self, id: i32, host: &str, port: u16) -> Option<u16> {
        let mut brokers = self.brokers.lock();
        let own = match brokers.get(&id) {
            Some(&(own, _)) => own,
            None if self.listeners.is_closed() || brokers.len() >= MAX_BROKERS => return None,
            None => self
                .listen_for(id)
                .inspect_err(|error| warn!(%error, broker = id, "the proxy cannot listen"))
                .ok()?,
        };
        brokers.insert(id, (own, (host.to_owned(), port)));
        Some(own)
    }

    pub(super) fn address_of(&self, broker: i32) -> Option<Address> {
        self.brokers
            .lock()
            .get(&broker)
            .map(|(_, address)| address.clone())
    }

    /// The port is the same after a restart if it is free, since some clients never go back to
    /// their bootstrap address.
    fn listen_for(&self, broker: i32) -> io::Result<u16> {
        // The factor keeps apart the proxies of one host.
        let place =
            (i64::from(self.bootstrap_port) * 64 + i64::from(broker)).rem_euclid(BROKER_PORTS);
        let listen = |port| self.listen(Ipv4Addr::LOCALHOST.into(), port, Some(broker));
        listen(FIRST_BROKER_PORT + place as u16).or_else(|_| listen(0))
    }

    fn listen(&self, ip: IpAddr, port: u16, broker: Option<i32>) -> io::Result<u16> {
        let listener = std::net::TcpListener::bind((ip, port))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        self.listeners
            .try_send((TcpListener::from_std(listener)?, broker))
            .map_err(|_| io::ErrorKind::NotConnected)?;
        Ok(port)
    }
}
