//! One request to a registry, and what its answer means. It follows no redirect.

use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::header::ACCEPT;
use hyper::{HeaderMap, Request, StatusCode};
use hyper_util::client::legacy;
use hyper_util::rt::TokioExecutor;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until, timeout};

use super::access::{Access, Address};
use super::error::{FetchError, RegistryError};
use crate::decode::error::SchemaError;
use crate::decode::source::MAX_SCHEMA_BYTES;
use crate::https::{Connector, connector, root_cause};

/// Between two requests' starts, which makes 50 a second.
const REQUEST_INTERVAL: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

/// An answer has the schema as a string, in which quotes take twice the room.
const MAX_ANSWER_BYTES: usize = 2 * MAX_SCHEMA_BYTES;

const MEDIA_TYPES: &str = "application/vnd.schemaregistry.v1+json, application/json";

/// Those of a subject, a version and a schema that are not found, or deleted. A wrong path gets 404.
const NOT_FOUND_CODES: std::ops::Range<u32> = 40401..40500;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Registered {
    pub(super) schema: String,
    pub(super) schema_type: Option<String>,
    pub(super) references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
pub(super) struct Reference {
    pub(super) name: String,
    pub(super) subject: String,
    pub(super) version: i32,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

pub(super) struct Client {
    http: legacy::Client<Connector, Empty<Bytes>>,
    addresses: Vec<Address>,
    /// Which of them is asked. It moves on after a failure.
    current: AtomicUsize,
    login: HeaderMap,
    withholds_login: bool,
    next_request: Mutex<Instant>,
}

impl Client {
    pub(super) fn new(access: Access) -> Result<Self, RegistryError> {
        let connector = connector(access.login.tls()?, None)?;
        let http = legacy::Client::builder(TokioExecutor::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector);
        Ok(Self {
            http,
            addresses: access.addresses,
            current: AtomicUsize::new(0),
            login: access.login.headers().clone(),
            withholds_login: access.withholds_login,
            next_request: Mutex::new(Instant::now()),
        })
    }

    /// `None` if the registry says that it has nothing there.
    pub(super) async fn get(&self, path: &str) -> Result<Option<Registered>, FetchError> {
        sleep_until(self.take_turn()).await;
        let current = self.current.load(Ordering::Relaxed);
        let address = &self.addresses[current];
        let exchange = timeout(TIMEOUT, self.exchange(address.url_of(path))).await;
        let answer = match exchange.unwrap_or_else(|_| Err("it does not answer".into())) {
            Ok((status, body)) => self.interpret(address.name(), status, &body),
            Err(error) => Err(unreachable(address.name(), &*error).into()),
        };
        if let Err(FetchError::Away(_)) = answer {
            let next = (current + 1) % self.addresses.len();
            self.current.store(next, Ordering::Relaxed);
        }
        answer
    }

    fn take_turn(&self) -> Instant {
        let mut next_request = self.next_request.lock();
        let turn = Instant::now().max(*next_request);
        *next_request = turn + REQUEST_INTERVAL;
        turn
    }

    /// It stops reading once the body is past its limit.
    async fn exchange(
        &self,
        url: String,
    ) -> Result<(StatusCode, Vec<u8>), Box<dyn Error + Send + Sync>> {
        let mut request = Request::get(url)
            .header(ACCEPT, MEDIA_TYPES)
            .body(Empty::new())?;
        request.headers_mut().extend(self.login.clone());
        let mut response = self.http.request(request).await?;
        let mut body = Vec::new();
        while body.len() <= MAX_ANSWER_BYTES
            && let Some(frame) = response.frame().await
        {
            body.extend(frame?.into_data().unwrap_or_default());
        }
        Ok((response.status(), body))
    }

    fn interpret(
        &self,
        host: String,
        status: StatusCode,
        body: &[u8],
    ) -> Result<Option<Registered>, FetchError> {
        let is_not_found = || {
            let refusal = serde_json::from_slice::<Refusal>(body);
            refusal.is_ok_and(|refusal| NOT_FOUND_CODES.contains(&refusal.error_code))
        };
        let error = match status.as_u16() {
            200 if body.len() > MAX_ANSWER_BYTES && body.starts_with(b"{") => {
                return Err(SchemaError::TooLarge.into());
            }
            200 => match serde_json::from_slice(body) {
                Ok(registered) => return Ok(Some(registered)),
                Err(_) => RegistryError::NotARegistry { host, status },
            },
            404 if is_not_found() => return Ok(None),
            401 | 403 if self.withholds_login => RegistryError::LoginWithheld { host, status },
            401 | 403 => RegistryError::Refused { host, status },
            300..=399 => RegistryError::Redirect { host, status },
            408 | 429 | 500.. => RegistryError::Failing { host, status },
            _ => RegistryError::NotARegistry { host, status },
        };
        Err(error.into())
    }
}

fn unreachable(host: String, error: &(dyn Error + 'static)) -> RegistryError {
    let error = root_cause(error);
    let of_tls = error.downcast_ref::<openssl::error::ErrorStack>();
    match of_tls.and_then(|stack| stack.errors().first()?.reason()) {
        Some(reason) => RegistryError::Handshake {
            host,
            reason: reason.to_owned(),
        },
        None => RegistryError::Unreachable {
            host,
            reason: error.to_string(),
        },
    }
}
