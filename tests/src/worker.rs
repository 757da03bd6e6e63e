//! The app behind the sidecars under test. Guarantees are measured from what it saw.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::HeaderMap;
use axum::response::Response;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::sync::{oneshot, watch};

use crate::net::free_port;
use crate::server::Server;
use crate::wait::until;

/// A batch, as posted.
#[derive(Clone, Debug, Deserialize)]
pub struct Batch {
    /// Its topic.
    pub topic: String,
    /// Its group.
    pub group: Option<String>,
    /// What ended its hold.
    #[serde(rename = "releasedBy")]
    pub released_by: Option<String>,
    /// Its records.
    pub records: Vec<Record>,
    /// Where to answer later.
    #[serde(rename = "ackUrl")]
    pub ack_url: Option<String>,
    deadline: String,
}

/// A record, as posted.
#[derive(Clone, Debug, Deserialize)]
pub struct Record {
    /// `topic/partition/offset`.
    pub id: String,
    /// Its partition.
    pub partition: i32,
    /// Its offset.
    pub offset: i64,
    /// Its attempt.
    pub attempt: u32,
    /// All other fields.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

impl Record {
    /// One of its other fields, or nothing if that is no text.
    pub fn text(&self, field: &str) -> &str {
        self.fields
            .get(field)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }
}

/// One request and what became of it.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// What was posted.
    pub batch: Arc<Batch>,
    /// The request's headers.
    pub headers: HeaderMap,
    /// When it arrived.
    pub arrived: Instant,
    /// The same by the wall clock.
    arrival_time: Timestamp,
    /// Its deadline.
    pub deadline: Instant,
    /// When it was answered. If its connection closed first, the work still took its time.
    pub ended: Option<Instant>,
    /// The status that it was answered with.
    pub status: Option<u16>,
}

impl Delivery {
    /// From the timestamp of one of its records until it arrived, in seconds.
    pub fn delay_of(&self, record: &Record) -> f64 {
        let produced = record.fields["timestamp"].as_f64().expect("a timestamp");
        self.arrival_time.as_duration().as_secs_f64() - produced / 1e3
    }
}

/// How to answer a batch.
pub struct Reply {
    /// The response.
    pub response: Response,
    /// How long to take.
    pub after: Duration,
    /// Whether to wait for [`Worker::release`] as well.
    pub held: bool,
    /// Something to wait for the end of as well.
    pub signal: Option<oneshot::Receiver<()>>,
}

impl Reply {
    /// This status and body, at once.
    pub fn with(status: u16, body: impl Into<Body>) -> Self {
        let response = Response::builder().status(status).body(body.into());
        Self {
            response: response.expect("a valid status"),
            after: Duration::ZERO,
            held: false,
            signal: None,
        }
    }

    /// This status, at once.
    pub fn status(status: u16) -> Self {
        Self::with(status, ())
    }

    /// Success, after this many milliseconds.
    pub fn after_ms(millis: u64) -> Self {
        Self {
            after: Duration::from_millis(millis),
            ..Self::status(200)
        }
    }

    /// Success, once the sender of `signal` is dropped.
    pub fn once(signal: oneshot::Receiver<()>) -> Self {
        Self {
            signal: Some(signal),
            ..Self::status(200)
        }
    }

    /// Success, once released.
    pub fn held() -> Self {
        Self {
            held: true,
            ..Self::status(200)
        }
    }
}

type Handler = Box<dyn FnMut(&Batch) -> Reply + Send>;

struct Shared {
    handler: Mutex<Handler>,
    log: Mutex<Vec<Delivery>>,
    released: watch::Sender<bool>,
}

impl Shared {
    fn log(&self) -> MutexGuard<'_, Vec<Delivery>> {
        self.log.lock().expect("no handler to have panicked")
    }
}

/// An HTTP server on loopback. All of a stage's replicas post to the same one.
pub struct Worker {
    ip: Ipv4Addr,
    port: u16,
    shared: Arc<Shared>,
    server: Option<Server>,
}

impl Worker {
    /// Starts one that answers as `handler` says.
    pub fn start(handler: impl FnMut(&Batch) -> Reply + Send + 'static) -> Self {
        Self::start_on(Ipv4Addr::LOCALHOST, handler)
    }

    /// The same at another of this host's addresses.
    pub fn start_on(ip: Ipv4Addr, handler: impl FnMut(&Batch) -> Reply + Send + 'static) -> Self {
        let shared = Shared {
            handler: Mutex::new(Box::new(handler)),
            log: Mutex::default(),
            released: watch::Sender::new(false),
        };
        let mut worker = Self {
            ip,
            port: free_port(),
            shared: Arc::new(shared),
            server: None,
        };
        worker.start_again();
        worker
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Answers differently from now on.
    pub fn answer(&self, handler: impl FnMut(&Batch) -> Reply + Send + 'static) {
        *self
            .shared
            .handler
            .lock()
            .expect("no handler to have panicked") = Box::new(handler);
    }

    /// Lets held replies go, now and from now on.
    pub fn release(&self) {
        self.shared.released.send_replace(true);
    }

    /// Breaks its connections, and refuses new ones.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Listens again on the same port.
    pub fn start_again(&mut self) {
        self.stop();
        let routes = Router::new()
            .fallback(serve)
            .layer(DefaultBodyLimit::disable())
            .with_state(self.shared.clone());
        self.server = Some(Server::start_at((self.ip, self.port).into(), routes));
    }

    /// Every request so far, in order of arrival.
    pub fn deliveries(&self) -> Vec<Delivery> {
        self.shared.log().clone()
    }

    /// Every record that arrived, in order, whatever the answer was.
    pub fn records(&self) -> Vec<Record> {
        self.deliveries()
            .iter()
            .flat_map(|delivery| delivery.batch.records.clone())
            .collect()
    }

    /// How many records arrived, repeats included.
    pub fn count(&self) -> usize {
        self.shared
            .log()
            .iter()
            .map(|delivery| delivery.batch.records.len())
            .sum()
    }

    /// The ids of the records in batches that were answered with success.
    pub fn accepted(&self) -> BTreeSet<String> {
        let deliveries = self.deliveries();
        let accepted = deliveries
            .iter()
            .filter(|d| d.status.is_some_and(|status| status < 300));
        accepted
            .flat_map(|d| &d.batch.records)
            .map(|record| record.id.clone())
            .collect()
    }

    /// Waits for `records` more records, and returns the requests that came meanwhile.
    #[track_caller]
    pub fn next_deliveries(&self, records: usize) -> Vec<Delivery> {
        let (skipped, before) = (self.deliveries().len(), self.count());
        until("more records", || self.count() >= before + records);
        self.deliveries().split_off(skipped)
    }

    /// Waits until this many different records have been accepted.
    #[track_caller]
    pub fn await_accepted(&self, count: usize) {
        until(&format!("{count} records to be accepted"), || {
            self.count() >= count && self.accepted().len() >= count
        });
    }

    /// The records that were here on average over the `window` that ends now.
    pub fn mean_in_flight(&self, window: Duration) -> f64 {
        let now = Instant::now();
        let record_seconds = |d: &Delivery| {
            let stay = d
                .ended
                .unwrap_or(now)
                .min(now)
                .saturating_duration_since(d.arrived.max(now - window));
            d.batch.records.len() as f64 * stay.as_secs_f64()
        };
        self.shared.log().iter().map(record_seconds).sum::<f64>() / window.as_secs_f64()
    }

    /// The most records that were here at once before their deadline, at any time after `since`.
    pub fn peak_in_flight(&self, since: Instant) -> usize {
        let mut changes = Vec::new();
        for delivery in self.shared.log().iter() {
            let size = delivery.batch.records.len() as isize;
            let left = delivery
                .ended
                .map_or(delivery.deadline, |at| at.min(delivery.deadline));
            if left > delivery.arrived {
                changes.extend([(delivery.arrived, size), (left, -size)]);
            }
        }
        changes.sort();
        let totals = changes.iter().scan(0, |total, &(at, change)| {
            *total += change;
            Some((at, *total as usize))
        });
        totals
            .filter(|&(at, _)| at >= since)
            .map(|(_, total)| total)
            .max()
            .unwrap_or(0)
    }
}

/// Ends a delivery however its request ends.
struct Presence(Arc<Shared>, usize, Instant);

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.log()[self.1].ended = Some(Instant::now().max(self.2));
    }
}

async fn serve(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes) -> Response {
    let (arrived, wall_clock) = (Instant::now(), Timestamp::now());
    let batch: Arc<Batch> = serde_json::from_slice(&body).expect("a batch");
    let deadline: Timestamp = batch.deadline.parse().expect("an RFC 3339 deadline");
    let deadline = arrived
        + deadline
            .duration_since(wall_clock)
            .try_into()
            .unwrap_or(Duration::ZERO);
    let reply = shared.handler.lock().expect("no handler to have panicked")(&batch);
    let presence = {
        let mut log = shared.log();
        log.push(Delivery {
            arrival_time: wall_clock,
            batch,
            headers,
            arrived,
            deadline,
            ended: None,
            status: None,
        });
        Presence(shared.clone(), log.len() - 1, arrived + reply.after)
    };
    if let Some(signal) = reply.signal {
        let _ = signal.await;
    }
    if reply.held {
        let _ = shared
            .released
            .subscribe()
            .wait_for(|&released| released)
            .await;
    }
    if !reply.after.is_zero() {
        tokio::time::sleep(reply.after).await;
    }
    shared.log()[presence.1].status = Some(reply.response.status().as_u16());
    reply.response
}

/// The most records that arrived within any stretch of time this long.
pub fn busiest(deliveries: &[Delivery], stretch: Duration) -> usize {
    let from = |first: usize| {
        let end = deliveries[first].arrived + stretch;
        let within = deliveries[first..].iter().take_while(|d| d.arrived <= end);
        within.map(|d| d.batch.records.len()).sum()
    };
    (0..deliveries.len()).map(from).max().unwrap_or(0)
}

/// Records a second over these deliveries, from the first one's arrival to the last one's.
pub fn rate(deliveries: &[Delivery]) -> f64 {
    let [first, rest @ .., last] = deliveries else {
        panic!("a rate needs two deliveries");
    };
    let records: usize = rest
        .iter()
        .chain([last])
        .map(|d| d.batch.records.len())
        .sum();
    records as f64 / (last.arrived - first.arrived).as_secs_f64()
}

/// Each record that was answered with 200, with its delivery.
pub fn accepted(deliveries: &[Delivery]) -> impl Iterator<Item = (&Delivery, &Record)> {
    let accepted = deliveries.iter().filter(|each| each.status == Some(200));
    accepted.flat_map(|each| each.batch.records.iter().map(move |record| (each, record)))
}
