//! Records that are part of a trace, and a stand-in for a collector.

use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use rdkafka::message::{Header, OwnedHeaders};

use crate::kafka::Topic;
use crate::process::binary;
use crate::server::Server;
use crate::sidecar::{Sidecar, Stage};
use crate::wait::eventually;

/// The variables for a sample of one batch in a hundred.
pub const ONE_PERCENT: [(&str, &str); 2] = [
    ("TRACES_SAMPLER", "parentbased_traceidratio"),
    ("TRACES_SAMPLER_ARG", "0.01"),
];

/// That of the producer's span with this number. Both of its ids are the number plus one.
pub fn traceparent(number: usize, is_sampled: bool) -> String {
    let id = number + 1;
    format!("00-{id:032x}-{id:016x}-{:02x}", u8::from(is_sampled))
}

/// Queues a record with these headers, whose value is `private`.
pub fn send_with_headers(topic: &Topic, key: &str, headers: &[(&str, &str)]) {
    let mut all = OwnedHeaders::new();
    for &(key, value) in headers {
        let value = Some(value);
        all = all.insert(Header { key, value });
    }
    let record = topic.record(0).key(key.as_bytes()).payload(&b"private"[..]);
    topic.send(record.headers(all));
}

/// Starts a replica with this endpoint, and these variables, whose names go without `OTEL_`.
pub fn start_traced(stage: &Stage, endpoint: &str, variables: &[(&str, &str)]) -> Sidecar {
    let mut command = Command::new(binary("weir-sidecar"));
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    for (name, value) in variables {
        command.env(format!("OTEL_{name}"), value);
    }
    Sidecar::spawn(command.arg("--policy").arg(stage.policy_path()))
}

/// What the stand-in does with a request.
#[derive(Clone, Copy)]
pub enum Conduct {
    /// Keeps its spans.
    Accept,
    /// Answers with this status.
    Refuse(u16),
    /// Says that it has rejected so many of its spans.
    Reject(i64),
    /// Never answers.
    Hang,
}

struct State {
    conduct: Conduct,
    headers: Vec<HeaderMap>,
    /// Decoded only when asked for, so that a benchmark does not pay for that.
    accepted: Vec<Bytes>,
}

/// It takes OTLP over HTTP on loopback, and stops when it is dropped.
pub struct MockCollector {
    server: Server,
    state: Arc<Mutex<State>>,
}

impl MockCollector {
    /// Starts one on a free port.
    pub fn start(conduct: Conduct) -> Self {
        let state = Arc::new(Mutex::new(State {
            conduct,
            headers: Vec::new(),
            accepted: Vec::new(),
        }));
        let shared = state.clone();
        let export = async move |headers, body| export(&shared, headers, body).await;
        let routes = Router::new().route("/v1/traces", post(export));
        let routes = routes.layer(DefaultBodyLimit::disable());
        Self {
            server: Server::start(routes),
            state,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic")
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.server.address().port()
    }

    /// Its base URL.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.server.address())
    }

    /// For later requests.
    pub fn set_conduct(&self, conduct: Conduct) {
        self.state().conduct = conduct;
    }

    /// Those of each request so far.
    pub fn headers(&self) -> Vec<HeaderMap> {
        self.state().headers.clone()
    }

    /// All that it has accepted, in order.
    pub fn spans(&self) -> Vec<Span> {
        let bodies = self.state().accepted.clone();
        let requests = bodies.into_iter().map(ExportTraceServiceRequest::decode);
        requests
            .flat_map(|request| request.expect("OTLP").resource_spans)
            .flat_map(|of_resource| of_resource.scope_spans)
            .flat_map(|of_scope| of_scope.spans)
            .collect()
    }

    /// The same, once there are at least so many.
    #[track_caller]
    pub fn await_spans(&self, count: usize) -> Vec<Span> {
        eventually("spans", || {
            Some(self.spans()).filter(|spans| spans.len() >= count)
        })
    }
}

async fn export(state: &Mutex<State>, headers: HeaderMap, body: Bytes) -> (StatusCode, Vec<u8>) {
    let conduct = {
        let mut state = state.lock().expect("no panic");
        state.headers.push(headers);
        if let Conduct::Accept = state.conduct {
            state.accepted.push(body);
        }
        state.conduct
    };
    match conduct {
        Conduct::Accept => (StatusCode::OK, Vec::new()),
        Conduct::Refuse(status) => (StatusCode::from_u16(status).expect("a status"), Vec::new()),
        Conduct::Reject(rejected_spans) => {
            let partial_success = Some(ExportTracePartialSuccess {
                rejected_spans,
                error_message: String::new(),
            });
            let reply = ExportTraceServiceResponse { partial_success };
            (StatusCode::OK, reply.encode_to_vec())
        }
        Conduct::Hang => std::future::pending().await,
    }
}
