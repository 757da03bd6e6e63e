//! One request to the collector, in OTLP over HTTP. It follows no redirect, and quotes no reply.

use std::error::Error;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::GzEncoder;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use hyper::{Method, Request, StatusCode};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans};
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use prost::Message;

use super::settings::Endpoint;
use super::span::Span;
use crate::https::{Connector, connector, root_cause, trusting};

const MAX_REPLY_BYTES: usize = 64 << 10;

/// Those after which OTLP allows another try.
const RETRYABLE: [u16; 4] = [429, 502, 503, 504];

#[derive(Debug, thiserror::Error)]
pub(super) enum TrustError {
    #[error("cannot read the CAs of OTEL_EXPORTER_OTLP_CERTIFICATE from {0:?}: {1}")]
    File(PathBuf, io::Error),
    #[error("cannot set up TLS: {0}; see that OTEL_EXPORTER_OTLP_CERTIFICATE names a PEM file")]
    Tls(#[from] openssl::error::ErrorStack),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum SendError {
    #[error(
        "the request failed: {0}; see that the endpoint is a port for OTLP over HTTP, usually 4318"
    )]
    Broken(String),
    #[error("it did not answer within {0:?}")]
    Timeout(Duration),
    #[error("it answered {0}")]
    Status(StatusCode, Option<Duration>),
    #[error("it rejected some; see its log")]
    Rejected(usize),
}

impl SendError {
    /// The least wait before another try, if one is allowed.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Broken(_) | Self::Timeout(_) => Some(Duration::ZERO),
            Self::Status(status, wait) if RETRYABLE.contains(&status.as_u16()) => {
                Some(wait.unwrap_or_default())
            }
            Self::Status(..) | Self::Rejected(_) => None,
        }
    }

    fn broken(error: &(dyn Error + 'static)) -> Self {
        Self::Broken(root_cause(error).to_string())
    }
}

pub(super) struct Collector {
    client: Client<Connector, Full<Bytes>>,
    endpoint: Endpoint,
    resource: Resource,
}

impl Collector {
    /// It reads CAs from disk.
    pub(super) fn new(
        mut endpoint: Endpoint,
        resource: &opentelemetry_sdk::Resource,
    ) -> Result<Self, TrustError> {
        let read =
            |path| std::fs::read_to_string(&path).map_err(|error| TrustError::File(path, error));
        let authorities = endpoint.authorities.clone().map(read).transpose()?;
        let connector = connector(trusting(authorities.as_deref())?, None)?;
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build(connector);

        let headers = &mut endpoint.headers;
        headers.insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/x-protobuf"),
        );
        if endpoint.uses_gzip {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let resource = Resource {
            attributes: ResourceAttributesWithSchema::from(resource).attributes.0,
            ..Resource::default()
        };
        Ok(Self {
            client,
            endpoint,
            resource,
        })
    }

    /// Its host and port. The rest of its URL may hold a key.
    pub(super) fn address(&self) -> &str {
        self.endpoint
            .url
            .authority()
            .map_or("", |host| host.as_str())
    }

    /// A request's body.
    pub(super) fn encode(&self, spans: Vec<Span>) -> Bytes {
        let scope = InstrumentationScope {
            name: env!("CARGO_PKG_NAME").to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ..InstrumentationScope::default()
        };
        let of_scope = ScopeSpans {
            scope: Some(scope),
            spans: spans.iter().map(Span::to_otlp).collect(),
            ..ScopeSpans::default()
        };
        let resource_spans = vec![ResourceSpans {
            resource: Some(self.resource.clone()),
            scope_spans: vec![of_scope],
            ..ResourceSpans::default()
        }];
        let plain = ExportTraceServiceRequest { resource_spans }.encode_to_vec();
        if !self.endpoint.uses_gzip {
            return plain.into();
        }
        let mut packed = Vec::new();
        GzEncoder::new(&plain[..], Compression::fast())
            .read_to_end(&mut packed)
            .expect("compression in memory to succeed");
        packed.into()
    }

    pub(super) async fn send(&self, body: Bytes) -> Result<(), SendError> {
        let timeout = self.endpoint.timeout;
        let outcome = tokio::time::timeout(timeout, self.exchange(body)).await;
        outcome.unwrap_or(Err(SendError::Timeout(timeout)))
    }

    async fn exchange(&self, body: Bytes) -> Result<(), SendError> {
        let mut request = Request::new(Full::new(body));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.endpoint.url.clone();
        *request.headers_mut() = self.endpoint.headers.clone();
        let response = self.client.request(request).await;
        let (head, body) = response
            .map_err(|error| SendError::broken(&error))?
            .into_parts();
        if !head.status.is_success() {
            let wait = head.headers.get(RETRY_AFTER);
            let seconds = wait.and_then(|wait| wait.to_str().ok()?.parse().ok());
            return Err(SendError::Status(
                head.status,
                seconds.map(Duration::from_secs),
            ));
        }
        // The spans have arrived, even if the reply cannot be read.
        let reply = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        match reply
            .ok()
            .and_then(|reply| rejected_spans(reply.to_bytes()))
        {
            Some(spans @ 1..) => Err(SendError::Rejected(spans)),
            _ => Ok(()),
        }
    }
}

fn rejected_spans(reply: Bytes) -> Option<usize> {
    let reply = ExportTraceServiceResponse::decode(reply).ok()?;
    reply.partial_success?.rejected_spans.try_into().ok()
}
