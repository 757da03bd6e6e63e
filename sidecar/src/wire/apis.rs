//! Which requests the proxy takes, and what it must do about each.

use std::ops::RangeInclusive;

use bytes::{BufMut, Bytes};

use super::codec::{Malformed, Reader, Result, Writer};
use super::codes;

pub(crate) const PRODUCE: i16 = 0;
pub(crate) const FETCH: i16 = 1;
pub(crate) const LIST_OFFSETS: i16 = 2;
pub(crate) const METADATA: i16 = 3;
pub(crate) const OFFSET_COMMIT: i16 = 8;
pub(crate) const OFFSET_FETCH: i16 = 9;
pub(crate) const FIND_COORDINATOR: i16 = 10;
pub(crate) const SASL_HANDSHAKE: i16 = 17;
pub(crate) const API_VERSIONS: i16 = 18;
pub(crate) const TXN_OFFSET_COMMIT: i16 = 28;
const DESCRIBE_QUORUM: i16 = 55;
pub(crate) const DESCRIBE_CLUSTER: i16 = 60;

pub(super) const FETCH_TOPIC_IDS_FROM: i16 = 13;

/// The versions of an API that may pass, if any.
pub(crate) fn versions(key: i16) -> Option<RangeInclusive<i16>> {
    match key {
        PRODUCE | METADATA => Some(0..=13),
        FETCH => Some(4..=18),
        OFFSET_COMMIT => Some(2..=10),
        FIND_COORDINATOR => Some(0..=6),
        API_VERSIONS => Some(0..=4),
        TXN_OFFSET_COMMIT => Some(0..=5),
        DESCRIBE_CLUSTER => Some(0..=2),
        // Later ones give the controllers' addresses.
        DESCRIBE_QUORUM => Some(0..=1),
        // Between brokers and controllers.
        4..=7 | 52..=54 | 56 | 58 | 59 | 62 | 63 | 67 | 70 | 73 | 82 => None,
        // Share groups read without Fetch, and so past every limit.
        76..=79 | 83..=87 => None,
        0..=89 => Some(0..=i16::MAX),
        // One that is not known may hold an address or records.
        _ => None,
    }
}

/// The start of every request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) key: i16,
    pub(crate) version: i16,
    pub(crate) correlation: i32,
}

impl Header {
    pub(crate) fn read(frame: &Bytes) -> Result<Self> {
        let mut reader = Reader::new(frame.clone(), false);
        Ok(Self {
            key: reader.i16()?,
            version: reader.i16()?,
            correlation: reader.i32()?,
        })
    }

    pub(crate) fn may_pass(self) -> bool {
        versions(self.key).is_some_and(|range| range.contains(&self.version))
    }

    /// Whether this fetch or commit names topics by their ids.
    pub(crate) fn has_topic_ids(self) -> bool {
        match self.key {
            FETCH => self.version >= FETCH_TOPIC_IDS_FROM,
            OFFSET_COMMIT => self.version >= 10,
            _ => false,
        }
    }

    /// Refuses a response that is not this request's.
    pub(crate) fn check_response(self, frame: &Bytes) -> Result<()> {
        if !frame.starts_with(&self.correlation.to_be_bytes()) {
            return Err(Malformed("it answers another request"));
        }
        Ok(())
    }
}

/// Whether the broker answers this Produce request, of which the start is enough.
pub(crate) fn is_acknowledged(version: i16, start: Bytes) -> Result<bool> {
    let mut reader = Reader::of_request(start, version >= 9)?;
    if version >= 3 {
        reader.string()?;
    }
    Ok(reader.i16()? != 0)
}

/// How many messages a client sends to log in by this handshake's mechanism, if that is fixed.
pub(crate) fn login_messages(handshake: Bytes) -> Result<Option<usize>> {
    Ok(match &Reader::of_request(handshake, false)?.string()?[..] {
        b"PLAIN" | b"OAUTHBEARER" => Some(1),
        b"SCRAM-SHA-256" | b"SCRAM-SHA-512" => Some(2),
        _ => None,
    })
}

/// What a broker answers to an ApiVersions request that is too new, so that the client tries again.
pub(crate) fn unsupported(correlation: i32) -> Vec<Bytes> {
    let mut writer = Writer::new(false);
    writer.tail.put_i32(correlation);
    writer.tail.put_i16(codes::UNSUPPORTED_VERSION);
    write_narrowed(&mut writer, &[(API_VERSIONS, 0..=i16::MAX, Bytes::new())]);
    writer.finish()
}

/// Narrows an ApiVersions response to what may pass.
pub(crate) fn narrow(version: i16, frame: Bytes) -> Result<Vec<Bytes>> {
    // Its header is never flexible, and a refusal is always of version 0.
    let mut reader = Reader::of_response(frame.clone(), false)?;
    let is_refusal = reader.i16()? == codes::UNSUPPORTED_VERSION;
    reader.flexible = !is_refusal && version >= 3;
    match narrow_list(&mut reader) {
        // librdkafka's mock cluster writes its refusal in no version. With no list a client tries 0.
        Err(_) if is_refusal => Ok(vec![frame.slice(..6), Bytes::from_static(&[0; 4])]),
        narrowed => narrowed,
    }
}

fn narrow_list(reader: &mut Reader) -> Result<Vec<Bytes>> {
    let mut writer = Writer::new(reader.flexible);
    writer.raw(&reader.since(0));
    let mut apis = Vec::new();
    for _ in 0..reader.count()?.unwrap_or(0) {
        apis.push((reader.i16()?, reader.i16()?..=reader.i16()?, reader.tags()?));
    }
    write_narrowed(&mut writer, &apis);
    writer.raw(&reader.rest());
    Ok(writer.finish())
}

fn write_narrowed(writer: &mut Writer, apis: &[(i16, RangeInclusive<i16>, Bytes)]) {
    let narrowed = apis.iter().filter_map(|(key, theirs, tags)| {
        let ours = versions(*key)?;
        let (min, max) = (
            *theirs.start().max(ours.start()),
            *theirs.end().min(ours.end()),
        );
        (min <= max).then_some(([*key, min, max], tags))
    });
    writer.length(Some(narrowed.clone().count()));
    for (numbers, tags) in narrowed {
        for number in numbers {
            writer.tail.put_i16(number);
        }
        writer.raw(tags);
    }
}
