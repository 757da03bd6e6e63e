//! Serves the webhooks over TLS.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum_server::Handle;
use axum_server::tls_rustls::RustlsConfig;
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tracing::error;

use super::certificate::cryptography;
use super::trust::Served;

/// A Service goes on sending requests to a pod for a moment after it is told to stop.
const SHUTDOWN_DELAY: Duration = Duration::from_secs(3);
const CLOSING_GRACE: Duration = Duration::from_secs(2);

/// Serves until a few seconds after `stop`.
pub(crate) fn serve(
    listener: TcpListener,
    routes: Router,
    certificate: Arc<Served>,
    stop: &CancellationToken,
) -> io::Result<impl Future<Output = ()> + use<>> {
    let mut tls = ServerConfig::builder_with_provider(Arc::new(cryptography()))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    tls.alpn_protocols = vec![b"http/1.1".to_vec()];
    let tls = RustlsConfig::from_config(Arc::new(tls));
    let handle = Handle::new();
    let server = axum_server::from_tcp_rustls(listener.into_std()?, tls)?.handle(handle.clone());

    let stopped = stop.clone().cancelled_owned();
    tokio::spawn(async move {
        stopped.await;
        tokio::time::sleep(SHUTDOWN_DELAY).await;
        handle.graceful_shutdown(Some(CLOSING_GRACE));
    });
    Ok(async move {
        if let Err(error) = server.serve(routes.into_make_service()).await {
            error!(%error, "the webhooks' server failed");
        }
    })
}
