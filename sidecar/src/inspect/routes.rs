//! The routes for those questions.
//!
//! An answer costs the brokers work, so only the pod itself may ask, as a port-forward does, and
//! only one question at a time.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use tokio::sync::{Semaphore, mpsc};
use weir_policy::internal::inspection::{
    FAILING_PATH, LETTERS_PATH, LettersQuestion, Line, SEEK_PATH, Scanned, SeekQuestion,
};

use super::error::InspectError;
use super::inspector::Inspector;
use super::shown;
use crate::telemetry::Monitor;

/// Room for the names of all of a stage's topics.
const MAX_QUESTION_BYTES: usize = 128 << 10;

type Progress<'a> = &'a mut dyn FnMut(Scanned) -> ControlFlow<()>;

#[derive(Clone)]
pub(crate) struct Routes {
    /// Makes one for the policy and the credentials in force.
    inspector: Arc<dyn Fn() -> Result<Inspector, InspectError> + Send + Sync>,
    turn: Arc<Semaphore>,
    with_content: bool,
}

impl Routes {
    pub(crate) fn new(
        inspector: impl Fn() -> Result<Inspector, InspectError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            inspector: Arc::new(inspector),
            turn: Arc::new(Semaphore::new(1)),
            with_content: false,
        }
    }

    /// They show counts, ids and names. The server must give each request its peer's address.
    pub(crate) fn without_content(&self) -> Router {
        let letters = async |State(routes): State<Self>, Json(question): Json<LettersQuestion>| {
            let with_content = routes.with_content;
            routes.answer(move |inspector, progress| {
                inspector.letters(&question, with_content, progress)
            })
        };
        let seek = async |State(routes): State<Self>, Json(question): Json<SeekQuestion>| {
            routes.answer(move |inspector, _| inspector.seek_preview(&question))
        };
        Router::new()
            .route(LETTERS_PATH, post(letters))
            .route(SEEK_PATH, post(seek))
            .route_layer(DefaultBodyLimit::max(MAX_QUESTION_BYTES))
            .route_layer(axum::middleware::map_request(only_from_the_pod))
            .with_state(self.clone())
    }

    /// They also show keys, values and headers, so they are for a listener on loopback.
    pub(crate) fn with_content(&self, monitor: Monitor) -> Router {
        let failing = async move || {
            let records = monitor.failing_records().into_iter();
            Json(Vec::from_iter(
                records.map(|(id, record)| shown::record(id, &record, true)),
            ))
        };
        let routes = Self {
            with_content: true,
            ..self.clone()
        };
        (routes.without_content().route(FAILING_PATH, get(failing)))
            .route_layer(axum::middleware::map_request(only_by_a_local_name))
    }

    /// The work ends soon after the asker has gone.
    fn answer<T: Serialize>(
        self,
        work: impl FnOnce(Inspector, Progress<'_>) -> Result<T, InspectError> + Send + 'static,
    ) -> Response {
        let Ok(turn) = self.turn.try_acquire_owned() else {
            let text = "this sidecar is answering another question; try again when that is done\n";
            return (StatusCode::TOO_MANY_REQUESTS, text).into_response();
        };
        let (sender, mut receiver) = mpsc::channel(1);
        tokio::task::spawn_blocking(move || {
            let text = |line: Line<T>| serde_json::to_string(&line).unwrap_or_default() + "\n";
            let mut progress = |scanned| match sender.try_send(text(Line::Progress(scanned))) {
                Err(mpsc::error::TrySendError::Closed(_)) => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            };
            let outcome = (self.inspector)().and_then(|inspector| work(inspector, &mut progress));
            drop(turn);
            let last = outcome.map_or_else(|error| Line::Error(error.to_string()), Line::Answer);
            // It fails only if nobody waits for it.
            let _ = sender.blocking_send(text(last));
        });
        let lines = futures::stream::poll_fn(move |cx| {
            receiver
                .poll_recv(cx)
                .map(|line| line.map(Ok::<_, Infallible>))
        });
        (
            [(header::CONTENT_TYPE, "application/jsonl")],
            Body::from_stream(lines),
        )
            .into_response()
    }
}

async fn only_from_the_pod(request: Request) -> Result<Request, (StatusCode, &'static str)> {
    let peer = request
        .extensions()
        .get::<axum::extract::ConnectInfo<SocketAddr>>();
    // A mesh's proxy passes other pods' requests on from another loopback address.
    let is_local = |ip: std::net::IpAddr| {
        ip == std::net::Ipv4Addr::LOCALHOST || ip == std::net::Ipv6Addr::LOCALHOST
    };
    match peer.is_some_and(|peer| is_local(peer.ip().to_canonical())) {
        true => Ok(request),
        false => Err((
            StatusCode::FORBIDDEN,
            "only localhost may ask this; use `kubectl weir`, or a port-forward\n",
        )),
    }
}

/// Or else a web page could read records through a port-forward, by pointing its own name at it.
async fn only_by_a_local_name(request: Request) -> Result<Request, (StatusCode, &'static str)> {
    let host = request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok());
    match host.and_then(|host| host.split(':').next()) {
        None | Some("localhost" | "127.0.0.1") => Ok(request),
        _ => Err((StatusCode::FORBIDDEN, "ask for localhost or 127.0.0.1\n")),
    }
}
