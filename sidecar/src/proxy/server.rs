//! Accepts the app's connections, on every port that the routes open.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::buffer::Buffer;
use super::dialer::Dialer;
use super::error::{DialError, StartError};
use super::relay::Relay;
use super::routes::{Listener, Routes};
use super::shaper::Shaper;
use crate::kafka::LogReader;

/// Further ones wait in the listeners' backlog.
const MAX_CONNECTIONS: usize = 1024;

/// A handle on the proxy, which serves until [`close`](Self::close), even if this is dropped.
pub(crate) struct Proxy {
    routes: Arc<Routes>,
    dialer: Arc<Dialer>,
    free_connections: Arc<Semaphore>,
    closing: CancellationToken,
    server: JoinHandle<()>,
}

impl Proxy {
    /// Listens before it returns.
    pub(crate) fn start(
        shaper: Arc<Shaper>,
        dialer: Dialer,
        port: u16,
        buffer_bytes: usize,
    ) -> Result<Self, StartError> {
        let (routes, listeners) = Routes::open(port)?;
        let routes = Arc::new(routes);
        let dialer = Arc::new(dialer);
        let relay = Relay::new(
            shaper,
            routes.clone(),
            dialer.clone(),
            Buffer::new(buffer_bytes),
        );
        let free_connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let closing = CancellationToken::new();
        let server = serve(
            listeners,
            Arc::new(relay),
            free_connections.clone(),
            closing.clone(),
        );
        Ok(Self {
            routes,
            dialer,
            free_connections,
            closing,
            server: tokio::spawn(server),
        })
    }

    /// Opens the brokers' ports as soon as Kafka names them. After a restart, the app comes back to
    /// those without asking for them.
    pub(crate) fn find_brokers(&self, reader: Arc<LogReader>) {
        let routes = Arc::downgrade(&self.routes);
        tokio::task::spawn_blocking(move || {
            while routes.strong_count() > 0 {
                if let Some(brokers) = reader.brokers()
                    && let Some(routes) = routes.upgrade()
                {
                    for (id, host, port) in brokers {
                        routes.port_for(id, &host, port);
                    }
                    return;
                }
            }
        });
    }

    /// Why a broker could not be reached, if that has happened since the last call.
    pub(crate) fn take_error(&self) -> Option<DialError> {
        self.dialer.take_error()
    }

    pub(crate) fn connections(&self) -> usize {
        MAX_CONNECTIONS - self.free_connections.available_permits()
    }

    /// Ends every connection, and frees the ports.
    pub(crate) async fn close(self) {
        self.closing.cancel();
        // It has freed them however it has ended.
        let _ = self.server.await;
    }
}

async fn serve(
    mut listeners: mpsc::Receiver<Listener>,
    relay: Arc<Relay>,
    free_connections: Arc<Semaphore>,
    closing: CancellationToken,
) {
    let mut accepting = JoinSet::new();
    while let Some(Some(listener)) = closing.run_until_cancelled(listeners.recv()).await {
        accepting.spawn(accept(listener, relay.clone(), free_connections.clone()));
    }
    drop(listeners);
    accepting.shutdown().await;
}

async fn accept((listener, broker): Listener, relay: Arc<Relay>, free_connections: Arc<Semaphore>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((app, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let Ok(permit) = free_connections.clone().acquire_owned().await else {
            return;
        };
        while connections.try_join_next().is_some() {}
        let relay = relay.clone();
        connections.spawn(async move {
            relay.serve(app, broker).await;
            drop(permit);
        });
    }
}
