//! The listener behind `ackUrl`. It changes state, so it is on loopback and its URLs are unguessable.

use std::io;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use jiff::Timestamp;
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use weir_flow::internal::{Answer, Batch, BatchId};

use super::response::{RecordResult, verdicts};
use crate::random::random_id;

const MAX_BYTES: usize = 16 << 20;

/// A misspelt field must not pass for an empty body, which settles the whole batch.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Body {
    #[serde(default, deserialize_with = "present")]
    weir_results: Option<Vec<RecordResult>>,
    #[serde(default, deserialize_with = "present")]
    extend_ms: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
enum BodyError {
    #[error("it is no JSON object")]
    NotAnObject,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it has both fields")]
    BothFields,
}

impl Body {
    fn parse(bytes: &[u8]) -> Result<Self, BodyError> {
        let body: Self = match bytes.trim_ascii() {
            [] => Self::default(),
            json @ [b'{', ..] => serde_json::from_slice(json)?,
            _ => return Err(BodyError::NotAnObject),
        };
        if body.weir_results.is_some() && body.extend_ms.is_some() {
            return Err(BodyError::BothFields);
        }
        Ok(body)
    }
}

/// Null must not pass for a missing field either.
fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// A request to `ackUrl`. Dropping it tells the app that the batch is no longer in flight.
pub(crate) struct Ack {
    batch: BatchId,
    body: Body,
    reply: oneshot::Sender<Option<Timestamp>>,
}

impl Ack {
    pub(crate) fn batch(&self) -> BatchId {
        self.batch
    }

    /// The time that it asks for, unless it is the batch's answer.
    pub(crate) fn extension(&self) -> Option<Duration> {
        self.body.extend_ms.map(Duration::from_millis)
    }

    pub(crate) fn answer(&self, batch: &Batch, topic: &str) -> Answer {
        let results = self.body.weir_results.as_ref();
        results.map_or(Answer::Done, |results| {
            Answer::Verdicts(verdicts(results, batch, topic))
        })
    }

    /// Tells the app that it counted, with the new deadline if it was an extension.
    pub(crate) fn confirm(self, deadline: Option<Timestamp>) {
        // The app need not wait to hear it.
        let _ = self.reply.send(deadline);
    }
}

/// Serves until it is dropped.
pub(crate) struct AckListener {
    prefix: String,
    _server: JoinSet<io::Result<()>>,
}

impl AckListener {
    pub(crate) fn start(acks: mpsc::Sender<Ack>) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let path = format!("/ack/{:016x}", random_id());
        let prefix = format!("http://{}{path}", listener.local_addr()?);
        let handler = async move |Path(batch), body| receive(&acks, batch, body).await;
        let routes = Router::new()
            .route(&format!("{path}/{{batch}}"), post(handler))
            .layer(DefaultBodyLimit::max(MAX_BYTES));
        let mut server = JoinSet::new();
        server
            .spawn(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).into_future());
        Ok(Self {
            prefix,
            _server: server,
        })
    }

    pub(crate) fn url(&self, batch: BatchId) -> String {
        format!("{}/{batch}", self.prefix)
    }
}

async fn receive(acks: &mpsc::Sender<Ack>, batch: BatchId, body: Bytes) -> Response {
    let body = match Body::parse(&body) {
        Ok(body) => body,
        Err(problem) => {
            let text = format!(
                "send nothing, {{\"weirResults\": [...]}} or {{\"extendMs\": 10000}}: {problem}\n"
            );
            return (StatusCode::BAD_REQUEST, text).into_response();
        }
    };
    let (reply, confirmed) = oneshot::channel();
    // If the session has ended the ack is dropped, which the next line reports.
    let _ = acks.send(Ack { batch, body, reply }).await;
    match confirmed.await {
        Ok(None) => StatusCode::NO_CONTENT.into_response(),
        Ok(Some(deadline)) => {
            Json(serde_json::json!({"deadline": format!("{deadline:.3}")})).into_response()
        }
        Err(_) => (
            StatusCode::GONE,
            "the batch was answered already or has passed its deadline\n",
        )
            .into_response(),
    }
}
