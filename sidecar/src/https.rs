//! What the clients of issuers, registries and collectors share. Kafka's shares whom they trust.

use std::error::Error;
use std::time::Duration;

use hyper::Uri;
use hyper_openssl::client::legacy::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslConnectorBuilder, SslMethod};
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;

/// A client that trusts only the CAs in `pem`, or else the system's, which it reads from disk.
pub(crate) fn trusting(pem: Option<&str>) -> Result<SslConnectorBuilder, ErrorStack> {
    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    if let Some(pem) = pem {
        let mut store = X509StoreBuilder::new()?;
        for authority in X509::stack_from_pem(pem.as_bytes())? {
            store.add_cert(authority)?;
        }
        builder.set_cert_store(store.build());
    } else if let Some(file) = openssl_probe::probe().cert_file {
        builder.set_ca_file(file)?;
    }
    Ok(builder)
}

/// It takes `http` URLs too.
pub(crate) type Connector = HttpsConnector<HttpConnector>;

pub(crate) fn connector(
    tls: SslConnectorBuilder,
    timeout: Option<Duration>,
) -> Result<Connector, ErrorStack> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(timeout);
    HttpsConnector::with_connector(tcp, tls)
}

/// Whether it names a host, perhaps with a port, and no more. hyper would drop a login, or a port that
/// is none, and call all the same.
pub(crate) fn has_bare_authority(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default();
    let bare = (url.port_u16()).map_or(host.to_owned(), |port| format!("{host}:{port}"));
    !host.is_empty() && url.authority().is_some_and(|given| *given == bare)
}

/// hyper's own message says only at which step it was.
pub(crate) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}
