//! The broker's end of one connection, as the side that reads responses sees it.

use std::io;

use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncWrite, BufReader};
use tokio::sync::Mutex;

use super::error::Error;
use crate::kafka::{Reading, Writing};
use crate::wire::apis::Header;
use crate::wire::frames;

pub(super) struct Broker<'a> {
    from: BufReader<Reading>,
    /// The side that passes requests on writes to it too, but never at the same time.
    to: &'a Mutex<Writing>,
}

impl<'a> Broker<'a> {
    pub(super) fn new(from: Reading, to: &'a Mutex<Writing>) -> Self {
        let from = BufReader::new(from);
        Self { from, to }
    }

    /// Waits until it sends something or hangs up. Cancelling it loses nothing.
    pub(super) async fn readable(&mut self) {
        // The next read fails in the same way.
        let _ = self.from.fill_buf().await;
    }

    /// Sends a request of the proxy's own making, and reads its response.
    pub(super) async fn call(&mut self, header: Header, request: &[Bytes]) -> Result<Bytes, Error> {
        frames::write(&mut *self.to.lock().await, request).await?;
        self.read(header).await
    }

    /// The whole response to the request with this header.
    pub(super) async fn read(&mut self, header: Header) -> Result<Bytes, Error> {
        let (_, frame) = self.read_start(header, frames::MAX_BYTES).await?;
        Ok(frame)
    }

    /// Passes that response on, without holding all of it in memory.
    pub(super) async fn pass_on(
        &mut self,
        header: Header,
        app: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), Error> {
        let (size, start) = self.read_start(header, frames::START_BYTES).await?;
        Ok(frames::pass_on(&mut self.from, app, size, start).await?)
    }

    /// The size of the next response, and up to `max_bytes` of it.
    async fn read_start(
        &mut self,
        header: Header,
        max_bytes: usize,
    ) -> Result<(usize, Bytes), Error> {
        let written = frames::size(&mut self.from).await?;
        let written = written.ok_or(Error::Closed(io::ErrorKind::UnexpectedEof.into()))?;
        let size = frames::checked(written).ok_or(Error::ResponseSize(written))?;
        let start = frames::read(&mut self.from, size.min(max_bytes)).await?;
        header.check_response(&start).map_err(Error::Response)?;
        Ok((size, start))
    }
}
