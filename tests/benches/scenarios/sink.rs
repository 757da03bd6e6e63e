//! A worker that only counts, so that it takes little from what is being measured.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use weir_tests::server::Server;
use weir_tests::wait::eventually;

#[derive(Clone, Copy)]
struct Count {
    records: usize,
    first: Instant,
    last: Instant,
}

pub(crate) struct Sink {
    pub(crate) port: u16,
    count: Arc<Mutex<Option<Count>>>,
    _server: Server,
}

impl Sink {
    pub(crate) fn start() -> Self {
        Self::refusing(|_| false)
    }

    /// One that answers 500 to some requests, and does not count those.
    pub(crate) fn refusing(
        refuses: impl Fn(&[u8]) -> bool + Clone + Send + Sync + 'static,
    ) -> Self {
        let count = Arc::new(Mutex::new(None));
        let counter = count.clone();
        let count_records = async move |body: Bytes| {
            if refuses(&body) {
                return StatusCode::INTERNAL_SERVER_ERROR;
            }
            // One bracket opens the batch's records, and one each record's headers. They have no others.
            let records = body.iter().filter(|&&byte| byte == b'[').count() - 1;
            let now = Instant::now();
            let mut count = counter.lock().expect("a count");
            let count = count.get_or_insert(Count {
                records: 0,
                first: now,
                last: now,
            });
            count.records += records;
            count.last = now;
            StatusCode::OK
        };
        let routes = (Router::new().fallback(count_records)).layer(DefaultBodyLimit::disable());
        let server = Server::start(routes);
        Self {
            port: server.address().port(),
            count,
            _server: server,
        }
    }

    /// Counts from nothing again.
    pub(crate) fn reset(&self) {
        *self.count.lock().expect("a count") = None;
    }

    /// Waits for this many records, and returns how many have come, with their rate from the first
    /// batch to the last.
    pub(crate) fn rate_of(&self, records: usize) -> (usize, f64) {
        let count = eventually("every record", || {
            self.count
                .lock()
                .expect("a count")
                .filter(|c| c.records >= records)
        });
        let seconds = (count.last - count.first).as_secs_f64();
        (count.records, count.records as f64 / seconds)
    }
}
