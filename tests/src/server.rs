//! An HTTP server for a test that is not async itself.

use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use crate::net::free_port;

/// It has a thread of its own. Dropping it breaks its connections.
pub struct Server {
    address: SocketAddr,
    _runtime: Runtime,
}

impl Server {
    /// Starts one on a free port of 127.0.0.1.
    pub fn start(routes: Router) -> Self {
        Self::start_at((Ipv4Addr::LOCALHOST, free_port()).into(), routes)
    }

    /// The same at this address.
    pub fn start_at(address: SocketAddr, routes: Router) -> Self {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build();
        let runtime = runtime.expect("a runtime");
        let listener = runtime.block_on(TcpListener::bind(address));
        runtime.spawn(axum::serve(listener.expect("a free port"), routes).into_future());
        Self {
            address,
            _runtime: runtime,
        }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
