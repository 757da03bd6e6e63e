//! What all of the sidecar's own requests share.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;

use crate::wire::apis::Header;
use crate::wire::codec::{Reader, Result, Writer};

/// A request, and how its response is read.
pub(crate) trait Call {
    type Response;

    const NAME: &str;
    const KEY: i16;
    const FLEXIBLE_FROM: i16 = i16::MAX;

    /// Those that it can be written in.
    fn versions(&self) -> RangeInclusive<i16>;

    /// How long the broker is allowed to wait before it answers.
    fn wait(&self) -> Duration {
        Duration::ZERO
    }

    fn write(&self, version: i16, writer: &mut Writer);

    fn read(&self, version: i16, reader: &mut Reader) -> Result<Self::Response>;
}

pub(crate) fn request<C: Call>(call: &C, header: Header, client: &str) -> Vec<Bytes> {
    let Header {
        key,
        version,
        correlation,
    } = header;
    let flexible = version >= C::FLEXIBLE_FROM;
    let mut writer = Writer::of_request(key, version, correlation, client, flexible);
    call.write(version, &mut writer);
    writer.no_tags();
    writer.finish()
}

pub(crate) fn response<C: Call>(call: &C, header: Header, frame: Bytes) -> Result<C::Response> {
    header.check_response(&frame)?;
    let mut reader = Reader::of_response(frame, header.version >= C::FLEXIBLE_FROM)?;
    call.read(header.version, &mut reader)
}
