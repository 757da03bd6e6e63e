//! The sample worker. It keeps its own count, so that the summary need not trust the sidecar.

use std::collections::HashSet;
use std::io;
use std::net::Ipv4Addr;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::net::TcpListener;

use super::backlog;

/// How long the worker takes over a batch.
pub(super) const HANDLER_TIME: Duration = Duration::from_millis(50);

pub(super) struct Worker {
    port: NonZeroU16,
    counter: Arc<Mutex<Counter>>,
}

/// What a worker has seen.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// Distinct records of the backlog.
    pub(super) arrived: u64,
    /// Records beyond those.
    pub(super) repeated: u64,
    pub(super) peak_in_flight: u64,
    /// From the first batch's arrival to the last one's answer.
    pub(super) span: Duration,
}

#[derive(Default)]
struct Counter {
    tally: Tally,
    seen: HashSet<Record>,
    in_flight: u64,
    first_arrival: Option<Instant>,
}

#[derive(Deserialize)]
struct Batch {
    records: Vec<Record>,
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Record {
    partition: usize,
    offset: u32,
}

impl Tally {
    pub(super) fn is_complete(&self) -> bool {
        self.arrived == backlog::total()
    }
}

impl Worker {
    pub(super) async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let counter = Arc::default();
        let routes = Router::new().route("/", post(handle));
        tokio::spawn(axum::serve(listener, routes.with_state(Arc::clone(&counter))).into_future());
        Ok(Self {
            port: port.try_into().map_err(io::Error::other)?,
            counter,
        })
    }

    pub(super) fn port(&self) -> NonZeroU16 {
        self.port
    }

    pub(super) fn tally(&self) -> Tally {
        self.counter.lock().tally
    }
}

async fn handle(State(counter): State<Arc<Mutex<Counter>>>, Json(batch): Json<Batch>) {
    // A task of its own, so that the batch is counted even if the sidecar hangs up.
    let work = tokio::spawn(async move {
        let since = counter.lock().begin(&batch);
        tokio::time::sleep(HANDLER_TIME).await;
        counter.lock().end(batch, since);
    });
    let _ = work.await;
}

impl Counter {
    /// Returns when the first batch came.
    fn begin(&mut self, batch: &Batch) -> Instant {
        self.in_flight += batch.records.len() as u64;
        self.tally.peak_in_flight = self.tally.peak_in_flight.max(self.in_flight);
        *self.first_arrival.get_or_insert_with(Instant::now)
    }

    fn end(&mut self, batch: Batch, since: Instant) {
        self.in_flight -= batch.records.len() as u64;
        self.tally.span = since.elapsed();
        for record in batch.records {
            let end = backlog::PARTITIONS.get(record.partition);
            let is_known = end.is_some_and(|end| record.offset < *end);
            if is_known && self.seen.insert(record) {
                self.tally.arrived += 1;
            } else {
                self.tally.repeated += 1;
            }
        }
    }
}
