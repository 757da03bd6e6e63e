//! Puts the proxy's own addresses wherever a response has a broker's.

use bytes::{BufMut, Bytes};

use super::apis::{DESCRIBE_CLUSTER, FIND_COORDINATOR, Header, METADATA, PRODUCE};
use super::codec::{Malformed, Reader, Result, Writer};

const LOOPBACK: &[u8] = b"127.0.0.1";

/// Gives the loopback port that leads to the broker of this id, host and port, if there can be one.
pub(crate) type Route<'a> = &'a mut dyn FnMut(i32, &str, u16) -> Option<u16>;

/// Whether the response to this may have one.
pub(crate) fn has_any(header: Header) -> bool {
    match header.key {
        METADATA | FIND_COORDINATOR | DESCRIBE_CLUSTER => true,
        PRODUCE => header.version >= 10,
        _ => false,
    }
}

pub(crate) fn rewrite(header: Header, frame: Bytes, route: Route<'_>) -> Result<Vec<Bytes>> {
    let version = header.version;
    let flexible = match header.key {
        METADATA | PRODUCE => version >= 9,
        FIND_COORDINATOR => version >= 3,
        _ => true,
    };
    let mut reader = Reader::of_response(frame, flexible)?;
    let mut splice = Splice::new(flexible, route);
    match header.key {
        METADATA => {
            reader.skip_if(version >= 3, 4)?;
            reader.each(|reader| splice.broker(reader, version >= 1))?;
        }
        FIND_COORDINATOR => coordinators(version, &mut reader, &mut splice)?,
        DESCRIBE_CLUSTER => {
            // The throttle time, an error and its message, the endpoint type, two ids.
            reader.skip(6)?;
            reader.string()?;
            reader.skip_if(version >= 1, 1)?;
            reader.string()?;
            reader.skip(4)?;
            reader.each(|reader| {
                splice.broker(reader, true)?;
                reader.skip_if(version >= 2, 1)
            })?;
        }
        _ => new_leaders(version, &mut reader, &mut splice)?,
    }
    Ok(splice.finish(reader))
}

fn coordinators(version: i16, reader: &mut Reader, splice: &mut Splice<'_>) -> Result<()> {
    reader.skip_if(version >= 1, 4)?;
    if version >= 4 {
        return reader.each(|reader| {
            reader.string()?;
            splice.broker(reader, false)?;
            reader.skip(2)?;
            reader.string().map(drop)
        });
    }
    reader.skip(2)?;
    if version >= 1 {
        reader.string()?;
    }
    splice.broker(reader, false)
}

/// After a leader has moved, a Produce response ends in the tagged field 0 with its address.
fn new_leaders(version: i16, reader: &mut Reader, splice: &mut Splice<'_>) -> Result<()> {
    reader.each(|topic| {
        match version {
            ..=12 => topic.string().map(drop)?,
            _ => topic.skip(16)?,
        }
        topic.each(|partition| {
            // Its number, an error, an offset, a time and the log's start.
            partition.skip(30)?;
            partition.each(|error| error.skip(4).and_then(|()| error.string().map(drop)))?;
            partition.string().map(drop)
        })
    })?;
    reader.skip(4)?;
    for _ in 0..reader.varint()? {
        let tag = reader.varint()?;
        let before = reader.since(splice.copied);
        let size = reader.varint()?;
        let field = reader.take(size)?;
        if tag == 0 {
            let (mut field, mut inner) = (
                Reader::new(field, true),
                Splice::new(true, &mut *splice.route),
            );
            field.each(|reader| inner.broker(reader, true))?;
            let field = Bytes::from(inner.finish(field).concat());
            splice.writer.raw(&before);
            splice.writer.varint(field.len());
            splice.writer.raw(&field);
            splice.copied = reader.at();
        }
    }
    Ok(())
}

/// A copy of what a reader passes, but for the addresses.
struct Splice<'a> {
    writer: Writer,
    copied: usize,
    route: Route<'a>,
}

impl<'a> Splice<'a> {
    fn new(flexible: bool, route: Route<'a>) -> Self {
        Self {
            writer: Writer::new(flexible),
            copied: 0,
            route,
        }
    }

    /// An id, a host and a port, and perhaps a rack.
    fn broker(&mut self, reader: &mut Reader, has_rack: bool) -> Result<()> {
        let id = reader.i32()?;
        let before = reader.since(self.copied);
        let (host, port) = (reader.string()?, reader.i32()?);
        // An error names no broker.
        if !host.is_empty() {
            let address = str::from_utf8(&host).ok().zip(u16::try_from(port).ok());
            let (host, port) = address.ok_or(Malformed("a broker's address is none"))?;
            let own = (self.route)(id, host, port);
            self.writer.raw(&before);
            self.writer.string(LOOPBACK);
            let own = own.ok_or(Malformed(
                "it names a broker that the proxy has no port for",
            ))?;
            self.writer.tail.put_i32(own.into());
            self.copied = reader.at();
        }
        if has_rack {
            reader.string()?;
        }
        Ok(())
    }

    fn finish(mut self, mut reader: Reader) -> Vec<Bytes> {
        reader.rest();
        self.writer.raw(&reader.since(self.copied));
        self.writer.finish()
    }
}
