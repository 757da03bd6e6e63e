//! One HTTP connection to a sidecar, kept for as long as it works. Nothing in a reply is trusted.

use std::io;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::HOST;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use kube::api::Portforwarder;
use tokio::io::{AsyncRead, AsyncWrite};
use weir_policy::internal::status::{STATUS_VERSION, SidecarStatus};

const MAX_STATUS_MIB: usize = 4;
const MAX_PARTITIONS: usize = 20_000;
const MAX_FAILING: usize = 100;

/// How long after a port-forward has closed the kubelet's reason may come.
const TUNNEL_ERROR_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
pub(super) enum ConnectionError {
    #[error("cannot connect")]
    Connect(#[source] io::Error),
    #[error("the port-forward lacks its port")]
    NoPort,
    #[error("nothing listens on the pod's port {port}; check the sidecar's --listen")]
    NotListening { port: u16 },
    /// In the kubelet's words.
    #[error("{0}")]
    Tunnel(String),
    #[error(transparent)]
    Request(#[from] hyper::http::Error),
    #[error("no HTTP answer")]
    NotHttp(#[from] hyper::Error),
    #[error("{path} answers {code}")]
    Refused { path: String, code: StatusCode },
    #[error("the status is over {MAX_STATUS_MIB} MiB")]
    TooLarge,
    #[error("the status broke off: {0}")]
    BrokeOff(Box<dyn std::error::Error + Send + Sync>),
    #[error("the answer is not a Weir sidecar's status")]
    NotAStatus(#[from] serde_json::Error),
    #[error(
        "the status has version {0}, not {STATUS_VERSION}; use the weir of the sidecar's release"
    )]
    OtherVersion(u32),
    #[error("the status lists over {MAX_PARTITIONS} partitions or {MAX_FAILING} failing records")]
    TooManyEntries,
}

pub(super) struct Connection {
    sender: SendRequest<Empty<Bytes>>,
    host: String,
    path: String,
    tunnel: Option<Tunnel>,
}

struct Tunnel {
    forwarder: Portforwarder,
    port: u16,
    error: BoxFuture<'static, Option<String>>,
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        // Its task would otherwise wait for a node that may never answer.
        self.forwarder.abort();
    }
}

impl Connection {
    pub(super) async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        host: &str,
        prefix: &str,
    ) -> Result<Self, ConnectionError> {
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        // It ends with the sender, through which its errors come too.
        tokio::spawn(connection);
        Ok(Self {
            sender,
            host: host.to_owned(),
            path: format!("{prefix}/status"),
            tunnel: None,
        })
    }

    pub(super) async fn through(
        mut forwarder: Portforwarder,
        port: u16,
    ) -> Result<Self, ConnectionError> {
        let stream = forwarder.take_stream(port);
        let error = forwarder.take_error(port);
        let (stream, error) = stream.zip(error).ok_or(ConnectionError::NoPort)?;
        let error = error.boxed();
        let tunnel = Some(Tunnel {
            forwarder,
            port,
            error,
        });
        let connection = Self::over(stream, &format!("localhost:{port}"), "").await?;
        Ok(Self {
            tunnel,
            ..connection
        })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    pub(super) async fn status(&mut self) -> Result<SidecarStatus, ConnectionError> {
        let request = Request::get(&self.path).header(HOST, &self.host);
        let request = request.body(Empty::new())?;
        let sent = async {
            self.sender.ready().await?;
            self.sender.send_request(request).await
        };
        let response = match sent.await {
            Ok(response) => response,
            Err(error) => return Err(self.explain(error).await),
        };
        let code = response.status();
        if !code.is_success() {
            let path = self.path.clone();
            return Err(ConnectionError::Refused { path, code });
        }
        match Limited::new(response, MAX_STATUS_MIB << 20).collect().await {
            Ok(body) => decode(&body.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => Err(ConnectionError::TooLarge),
            Err(error) => Err(ConnectionError::BrokeOff(error)),
        }
    }

    /// The kubelet knows better than hyper why a port-forward has closed.
    async fn explain(&mut self, error: hyper::Error) -> ConnectionError {
        let Some(mut tunnel) = self.tunnel.take() else {
            return error.into();
        };
        match tokio::time::timeout(TUNNEL_ERROR_TIMEOUT, &mut tunnel.error).await {
            Ok(Some(reason)) if reason.contains("connection refused") => {
                ConnectionError::NotListening { port: tunnel.port }
            }
            Ok(Some(reason)) => ConnectionError::Tunnel(reason),
            _ => error.into(),
        }
    }
}

fn decode(body: &[u8]) -> Result<SidecarStatus, ConnectionError> {
    // Read first, since another version's fields may have other types.
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Versioned { version } = serde_json::from_slice(body)?;
    if version != STATUS_VERSION {
        return Err(ConnectionError::OtherVersion(version));
    }
    let status: SidecarStatus = serde_json::from_slice(body)?;
    if status.flow.partitions.len() > MAX_PARTITIONS || status.flow.failing.len() > MAX_FAILING {
        return Err(ConnectionError::TooManyEntries);
    }
    Ok(status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_status_of_this_version_and_of_a_sane_size_is_read() {
        let error = |body: &str| decode(body.as_bytes()).unwrap_err().to_string();
        for foreign in ["<html>", "{}", r#"{"version": 1, "lag": "high"}"#] {
            assert!(error(foreign).contains("not a Weir sidecar"), "{foreign}");
        }
        assert!(error(r#"{"version": 2, "lag": "high"}"#).contains("version 2"));
        let many = "{},".repeat(MAX_PARTITIONS);
        let many = format!(r#"{{"version": 1, "partitions": [{many}{{}}]}}"#);
        assert!(error(&many).contains("over 20000 partitions"));
        let newer = decode(br#"{"version": 1, "lag": 7, "limit": "New", "new": 1}"#);
        assert_eq!(newer.unwrap().flow.lag, 7);
    }
}
