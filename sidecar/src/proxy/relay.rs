//! Relays each of the app's connections over one of its own to a broker.
//!
//! Requests go up as they come, and responses come down in the same order. As at a broker, what
//! follows a fetch waits until that has been answered.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Mutex, mpsc, oneshot};
use tracing::{debug, warn};

use super::broker::Broker;
use super::buffer::Buffer;
use super::dialer::Dialer;
use super::error::Error;
use super::fetches::{self, Fetcher};
use super::routes::Routes;
use super::shaper::Shaper;
use crate::kafka::Writing;
use crate::wire::apis::{self, Header};
use crate::wire::commits::Commit;
use crate::wire::frames;
use crate::wire::{addresses, fetch};

/// The requests that may await their responses. Beyond that, the app's next is not read.
const MAX_PIPELINED: usize = 32;

/// The requests that are read whole, and how large they may be.
const READ_WHOLE: [i16; 4] = [
    apis::FETCH,
    apis::OFFSET_COMMIT,
    apis::TXN_OFFSET_COMMIT,
    apis::API_VERSIONS,
];
const MAX_READ_BYTES: usize = 8 << 20;

/// What is due to the app next.
enum Due {
    Response(Header),
    Commit(Header, Commit),
    /// With when it came. Dropping the sender says that it has been answered.
    Fetch(fetch::Request, Instant, oneshot::Sender<()>),
    Refusal(Header),
}

pub(super) struct Relay {
    shaper: Arc<Shaper>,
    routes: Arc<Routes>,
    dialer: Arc<Dialer>,
    buffer: Buffer,
}

impl Relay {
    pub(super) fn new(
        shaper: Arc<Shaper>,
        routes: Arc<Routes>,
        dialer: Arc<Dialer>,
        buffer: Buffer,
    ) -> Self {
        Self {
            shaper,
            routes,
            dialer,
            buffer,
        }
    }

    /// Relays one connection, to this broker or else to a bootstrap server, until either end closes.
    pub(super) async fn serve(&self, app: TcpStream, broker: Option<i32>) {
        let address = broker.and_then(|id| self.routes.address_of(id));
        // Hanging up is all that a broker which is down does too.
        let (Ok(()), Some((from, to))) =
            (app.set_nodelay(true), self.dialer.connect(address).await)
        else {
            return;
        };
        let (from_app, to_app) = app.into_split();
        let to = Mutex::new(to);
        let (expect, due) = mpsc::channel(MAX_PIPELINED);
        let outcome = tokio::select! {
            outcome = self.requests(BufReader::new(from_app), &to, expect) => outcome,
            outcome = self.responses(Broker::new(from, &to), to_app, due) => outcome,
        };
        match outcome {
            Ok(()) => {}
            Err(Error::Closed(error)) => debug!(%error, broker, "a connection of the proxy broke"),
            Err(error) => warn!(broker, "closing a connection: {error}"),
        }
    }

    async fn requests(
        &self,
        mut app: BufReader<OwnedReadHalf>,
        broker: &Mutex<Writing>,
        expect: mpsc::Sender<Due>,
    ) -> Result<(), Error> {
        let closed = |_| Error::Closed(io::ErrorKind::BrokenPipe.into());
        while let Some(written) = frames::size(&mut app).await? {
            let arrived = Instant::now();
            let (header, size, start) = read_request(&mut app, written).await?;
            if !header.may_pass() {
                if header.key != apis::API_VERSIONS {
                    return Err(Error::Unsupported(header.key, header.version));
                }
                expect.send(Due::Refusal(header)).await.map_err(closed)?;
            } else if header.key == apis::FETCH {
                let request = fetch::Request::read(header, start).map_err(Error::Request)?;
                let (sender, mut answered) = oneshot::channel();
                expect
                    .send(Due::Fetch(request, arrived, sender))
                    .await
                    .map_err(closed)?;
                // An app that has gone must not be given records.
                tokio::select! {
                    _ = &mut answered => {}
                    more = app.fill_buf() => if !more?.is_empty() { drop(answered.await) },
                }
            } else {
                if let Some(due) = self.due_for(header, &start)? {
                    expect.send(due).await.map_err(closed)?;
                }
                frames::pass_on(&mut app, &mut *broker.lock().await, size, start).await?;
            }
        }
        Ok(())
    }

    /// What the broker will answer to a request that is passed on, if anything.
    fn due_for(&self, header: Header, start: &Bytes) -> Result<Option<Due>, Error> {
        match header.key {
            apis::PRODUCE => {
                let is_answered =
                    apis::is_acknowledged(header.version, start.clone()).map_err(Error::Request)?;
                Ok(is_answered.then_some(Due::Response(header)))
            }
            apis::OFFSET_COMMIT | apis::TXN_OFFSET_COMMIT => {
                let commit = Commit::read(header, start.clone()).map_err(Error::Request)?;
                if self.shaper.is_own_group(&commit.group) {
                    Ok(Some(Due::Commit(header, commit)))
                } else {
                    Ok(Some(Due::Response(header)))
                }
            }
            apis::LIST_OFFSETS | apis::OFFSET_FETCH => {
                self.shaper.note_lookup();
                Ok(Some(Due::Response(header)))
            }
            _ => Ok(Some(Due::Response(header))),
        }
    }

    async fn responses(
        &self,
        mut broker: Broker<'_>,
        mut app: OwnedWriteHalf,
        mut due: mpsc::Receiver<Due>,
    ) -> Result<(), Error> {
        let mut fetcher = Fetcher::new(&self.shaper, &self.buffer);
        loop {
            let next = tokio::select! {
                biased;
                next = due.recv() => next,
                // With nothing due, this can only be the broker hanging up.
                () = broker.readable() => None,
                () = tokio::time::sleep(fetches::KEPT_FOR), if fetcher.keeps_any() => {
                    fetcher.forget_old();
                    continue;
                }
            };
            let response = match next {
                None => return Ok(()),
                Some(Due::Refusal(header)) => apis::unsupported(header.correlation),
                Some(Due::Fetch(request, arrived, _answered)) => fetcher
                    .answer(&request, arrived, &mut broker)
                    .await?
                    .write(request.header),
                Some(Due::Commit(header, commit)) => {
                    let frame = broker.read(header).await?;
                    let accepted = commit
                        .accepted(header, frame.clone())
                        .map_err(Error::Response)?;
                    self.shaper.note_commits(accepted);
                    vec![frame]
                }
                Some(Due::Response(header)) if header.key == apis::API_VERSIONS => {
                    apis::narrow(header.version, broker.read(header).await?)
                        .map_err(Error::Response)?
                }
                Some(Due::Response(header)) if addresses::has_any(header) => {
                    let frame = broker.read(header).await?;
                    let route = &mut |id, host: &str, port| self.routes.port_for(id, host, port);
                    addresses::rewrite(header, frame, route).map_err(Error::Response)?
                }
                Some(Due::Response(header)) => {
                    broker.pass_on(header, &mut app).await?;
                    continue;
                }
            };
            frames::write(&mut app, &response).await?;
        }
    }
}

/// A request's header, its size, and as much of it as the proxy must understand.
async fn read_request(
    app: &mut BufReader<OwnedReadHalf>,
    written: i32,
) -> Result<(Header, usize, Bytes), Error> {
    let size = frames::checked(written).ok_or(Error::RequestSize(written))?;
    let mut start = frames::read(app, size.min(frames::START_BYTES)).await?;
    let header = Header::read(&start).map_err(Error::Request)?;
    if READ_WHOLE.contains(&header.key) && start.len() < size {
        if size > MAX_READ_BYTES {
            return Err(Error::RequestSize(written));
        }
        let rest = frames::read(app, size - start.len()).await?;
        start = [start, rest].concat().into();
    }
    Ok((header, size, start))
}
