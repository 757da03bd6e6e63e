//! TLS for connections that librdkafka does not make.
//!
//! This is the OpenSSL that librdkafka uses, so a Secret means the same to both.

use std::io;
use std::pin::Pin;

use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{SslConnector, SslConnectorBuilder};
use openssl::x509::X509;
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use super::credentials::{Credentials, Tls};
use crate::https::trusting;

#[derive(Debug, thiserror::Error)]
#[error("the Secret's certificates and key cannot be used: {0}")]
pub(crate) struct TlsError(#[from] ErrorStack);

pub(super) struct TlsConnector {
    connector: SslConnector,
    checks_host: bool,
}

impl TlsConnector {
    /// `None` if the credentials have no TLS. It may read the system's CAs from disk.
    pub(super) fn new(credentials: &Credentials) -> Result<Option<Self>, TlsError> {
        let Some(tls) = credentials.tls() else {
            return Ok(None);
        };
        Ok(Some(Self {
            connector: builder(&tls)?.build(),
            checks_host: tls.checks_host,
        }))
    }

    pub(super) async fn connect(
        &self,
        host: &str,
        stream: TcpStream,
    ) -> io::Result<SslStream<TcpStream>> {
        let session = self
            .connector
            .configure()?
            .verify_hostname(self.checks_host);
        let mut stream = SslStream::new(session.into_ssl(host)?, stream)?;
        Pin::new(&mut stream)
            .connect()
            .await
            .map_err(io::Error::other)?;
        Ok(stream)
    }
}

pub(super) fn builder(tls: &Tls<'_>) -> Result<SslConnectorBuilder, ErrorStack> {
    let mut builder = trusting(tls.authorities)?;
    if let Some((chain, key)) = tls.identity {
        let mut chain = X509::stack_from_pem(chain.as_bytes())?.into_iter();
        if let Some(own) = chain.next() {
            builder.set_certificate(&own)?;
        }
        for issuer in chain {
            builder.add_extra_chain_cert(issuer)?;
        }
        let password = tls.key_password.unwrap_or_default().as_bytes();
        let key = PKey::private_key_from_pem_passphrase(key.as_bytes(), password)?;
        builder.set_private_key(&key)?;
    }
    Ok(builder)
}
