//! The HTTP client that asks issuers and clouds. It follows no redirect.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

use super::error::TokenError;
use crate::https::{Connector, connector, root_cause, trusting};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 256 << 10;

/// Those of RFC 6749, section 5.2. Nothing else of an answer is shown, since it may quote the request.
const ERROR_CODES: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

#[derive(Clone, Debug)]
pub(super) struct Https(Client<Connector, Full<Bytes>>);

impl Https {
    /// It trusts `authorities`, or else the system's, which it reads from disk.
    pub(super) fn new(authorities: Option<&str>) -> Result<Self, TokenError> {
        let connector = trusting(authorities)
            .and_then(|tls| connector(tls, Some(CONNECT_TIMEOUT)))
            .map_err(|error| TokenError::Start(error.to_string()))?;
        // Requests are minutes apart.
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(connector);
        Ok(Self(client))
    }

    /// An answer other than 2xx is an error.
    pub(super) async fn send(
        &self,
        request: Request<Bytes>,
    ) -> Result<Response<Bytes>, TokenError> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let answer = tokio::time::timeout(TIMEOUT, self.exchange(request)).await;
        match answer.unwrap_or_else(|_| Err("it does not answer".into())) {
            Ok(response) if response.status().is_success() => Ok(response),
            Ok(response) => Err(TokenError::Refused {
                host,
                status: response.status(),
                code: error_code(response.body()),
            }),
            Err(error) => Err(TokenError::Unreachable {
                host,
                reason: root_cause(&*error).to_string(),
            }),
        }
    }

    async fn exchange(
        &self,
        request: Request<Bytes>,
    ) -> Result<Response<Bytes>, Box<dyn Error + Send + Sync>> {
        let (head, body) = self.0.request(request.map(Full::new)).await?.into_parts();
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}

fn error_code(body: &[u8]) -> Option<&'static str> {
    let body: serde_json::Value = serde_json::from_slice(body).ok()?;
    ERROR_CODES.into_iter().find(|code| body["error"] == *code)
}
