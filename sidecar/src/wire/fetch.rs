//! Fetch requests and responses, of versions 4 to 18.

use std::ops::Range;
use std::time::Duration;

use bytes::{BufMut, Bytes};

use super::apis::Header;
use super::codec::{Reader, Result, Writer};

pub(super) const FLEXIBLE_FROM: i16 = 12;
pub(super) const TOPIC_IDS_FROM: i16 = super::apis::FETCH_TOPIC_IDS_FROM;
const READ_COMMITTED: i8 = 1;

#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) header: Header,
    /// Up to and including the replica's id, which from version 15 is a tagged field.
    start: Bytes,
    pub(crate) limits: Limits,
    isolation: i8,
    /// Whether it lists only what has changed since the last one.
    pub(crate) is_incremental: bool,
    pub(crate) wanted: Vec<Wanted>,
    /// The rack, and tagged fields.
    end: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) max_wait: Duration,
    pub(crate) min_bytes: i32,
    pub(crate) max_bytes: i32,
}

/// One partition of a request.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    /// Its name, or from version 13 its id.
    pub(crate) topic: Bytes,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
    pub(crate) max_bytes: i32,
    /// All that comes before and after that.
    around: [Bytes; 2],
}

#[derive(Debug, Default)]
pub(crate) struct Response {
    pub(crate) throttle_ms: i32,
    pub(crate) error: i16,
    pub(crate) session: i32,
    pub(crate) partitions: Vec<PartitionData>,
}

/// One partition of a response.
#[derive(Clone, Debug)]
pub(crate) struct PartitionData {
    /// Its name, or from version 13 its id.
    pub(crate) topic: Bytes,
    pub(crate) partition: i32,
    pub(crate) error: i16,
    high_watermark: i64,
    last_stable: i64,
    log_start: i64,
    /// The producer and first offset of each aborted transaction among the records.
    pub(crate) aborted: Option<Vec<(i64, i64)>>,
    preferred_replica: i32,
    pub(crate) records: Bytes,
    /// They tell of a new leader or a truncated log.
    tags: Option<Bytes>,
}

impl PartitionData {
    /// Whether it tells the client something other than records.
    pub(crate) fn has_news(&self) -> bool {
        self.error != 0 || self.preferred_replica >= 0 || self.tags.is_some()
    }

    /// The offsets that a client may read. The start is -1 if the broker does not say.
    pub(crate) fn log(&self, reads_committed: bool) -> Range<i64> {
        // Some servers that have no transactions give no last stable offset.
        if reads_committed && self.last_stable >= 0 {
            self.log_start..self.last_stable
        } else {
            self.log_start..self.high_watermark
        }
    }

    /// The broker that the client should fetch from instead.
    pub(crate) fn preferred_replica(&self) -> Option<i32> {
        Some(self.preferred_replica).filter(|&broker| broker >= 0)
    }

    /// Puts an error in place of its records.
    pub(crate) fn refuse(&mut self, error: i16) {
        self.error = error;
        self.records.clear();
        self.aborted = None;
    }

    /// Lets go of the frame that it was read from.
    pub(crate) fn detach(&mut self) {
        for bytes in [&mut self.topic, &mut self.records] {
            *bytes = Bytes::copy_from_slice(bytes);
        }
    }
}

impl Request {
    pub(crate) fn read(header: Header, frame: Bytes) -> Result<Self> {
        let version = header.version;
        let mut reader = Reader::of_request(frame, version >= FLEXIBLE_FROM)?;
        reader.skip_if(version < 15, 4)?;
        let start = reader.since(0);
        let limits = Limits {
            max_wait: Duration::from_millis(reader.i32()?.try_into().unwrap_or(0)),
            min_bytes: reader.i32()?,
            max_bytes: reader.i32()?,
        };
        let isolation = reader.i8()?;
        reader.skip_if(version >= 7, 4)?;
        let is_incremental = version >= 7 && reader.i32()? > 0;

        let mut wanted = Vec::new();
        reader.each(|reader| {
            let topic = reader.topic(header.has_topic_ids())?;
            for _ in 0..reader.count()?.unwrap_or(0) {
                let start = reader.at();
                let partition = reader.i32()?;
                reader.skip_if(version >= 9, 4)?;
                let offset = reader.i64()?;
                reader.skip_if(version >= 12, 4)?;
                reader.skip_if(version >= 5, 8)?;
                let before = reader.since(start);
                let max_bytes = reader.i32()?;
                let around = [before, reader.tags()?];
                wanted.push(Wanted {
                    topic: topic.clone(),
                    partition,
                    offset,
                    max_bytes,
                    around,
                });
            }
            Ok(())
        })?;
        if version >= 7 {
            // The partitions that its session should forget.
            reader.each(|reader| {
                reader.topic(header.has_topic_ids())?;
                let partitions = reader.count()?.unwrap_or(0);
                reader.skip(4 * partitions)
            })?;
        }
        let end = reader.rest();
        Ok(Self {
            header,
            start,
            limits,
            isolation,
            is_incremental,
            wanted,
            end,
        })
    }

    pub(crate) fn reads_committed(&self) -> bool {
        self.isolation == READ_COMMITTED
    }

    /// Where a partition's log ends for this client.
    pub(crate) fn log_end(&self, data: &PartitionData) -> i64 {
        data.log(self.reads_committed()).end
    }

    /// The same request for these partitions, outside any session.
    pub(crate) fn write(&self, limits: Limits, wanted: &[Wanted]) -> Vec<Bytes> {
        let version = self.header.version;
        let mut writer = Writer::new(version >= FLEXIBLE_FROM);
        writer.raw(&self.start);
        writer
            .tail
            .put_i32(limits.max_wait.as_millis().try_into().unwrap_or(i32::MAX));
        writer.tail.put_i32(limits.min_bytes);
        writer.tail.put_i32(limits.max_bytes);
        writer.tail.put_i8(self.isolation);
        if version >= 7 {
            writer.tail.put_i32(0);
            writer.tail.put_i32(-1);
        }
        writer.by_topic(
            wanted,
            |entry| entry.topic.clone(),
            |writer, topic| writer.topic(&topic, version >= TOPIC_IDS_FROM),
            |writer, entry| {
                writer.raw(&entry.around[0]);
                writer.tail.put_i32(entry.max_bytes);
                writer.raw(&entry.around[1]);
            },
        );
        if version >= 7 {
            writer.length(Some(0));
        }
        writer.raw(&self.end);
        writer.finish()
    }
}

impl Response {
    pub(crate) fn read(version: i16, frame: Bytes) -> Result<Self> {
        Self::read_body(
            version,
            &mut Reader::of_response(frame, version >= FLEXIBLE_FROM)?,
        )
    }

    pub(super) fn read_body(version: i16, reader: &mut Reader) -> Result<Self> {
        let throttle_ms = reader.i32()?;
        let error = if version >= 7 { reader.i16()? } else { 0 };
        let session = if version >= 7 { reader.i32()? } else { 0 };
        let mut partitions = Vec::new();
        reader.each(|reader| {
            let topic = reader.topic(version >= TOPIC_IDS_FROM)?;
            for _ in 0..reader.count()?.unwrap_or(0) {
                partitions.push(PartitionData {
                    topic: topic.clone(),
                    partition: reader.i32()?,
                    error: reader.i16()?,
                    high_watermark: reader.i64()?,
                    last_stable: reader.i64()?,
                    log_start: if version >= 5 { reader.i64()? } else { -1 },
                    aborted: read_aborted(reader)?,
                    preferred_replica: if version >= 11 { reader.i32()? } else { -1 },
                    records: reader.bytes()?,
                    tags: Some(reader.tags()?).filter(|tags| tags.len() > 1),
                });
            }
            Ok(())
        })?;
        Ok(Self {
            throttle_ms,
            error,
            session,
            partitions,
        })
    }

    pub(crate) fn write(&self, header: Header) -> Vec<Bytes> {
        let version = header.version;
        let mut writer = Writer::new(version >= FLEXIBLE_FROM);
        writer.tail.put_i32(header.correlation);
        writer.no_tags();
        writer.tail.put_i32(self.throttle_ms);
        if version >= 7 {
            writer.tail.put_i16(self.error);
            // No session, so that every request lists all of its partitions.
            writer.tail.put_i32(0);
        }
        writer.by_topic(
            &self.partitions,
            |entry| entry.topic.clone(),
            |writer, topic| writer.topic(&topic, version >= TOPIC_IDS_FROM),
            |writer, entry| {
                writer.tail.put_i32(entry.partition);
                writer.tail.put_i16(entry.error);
                writer.tail.put_i64(entry.high_watermark);
                writer.tail.put_i64(entry.last_stable);
                if version >= 5 {
                    writer.tail.put_i64(entry.log_start);
                }
                writer.length(entry.aborted.as_ref().map(Vec::len));
                for &(producer, first) in entry.aborted.iter().flatten() {
                    writer.tail.put_i64(producer);
                    writer.tail.put_i64(first);
                    writer.no_tags();
                }
                if version >= 11 {
                    writer.tail.put_i32(entry.preferred_replica);
                }
                writer.length(Some(entry.records.len()));
                writer.raw(&entry.records);
                match &entry.tags {
                    Some(tags) => writer.raw(tags),
                    None => writer.no_tags(),
                }
            },
        );
        // That leaves out the addresses of new leaders, for which a client then asks by Metadata.
        writer.no_tags();
        writer.finish()
    }
}

fn read_aborted(reader: &mut Reader) -> Result<Option<Vec<(i64, i64)>>> {
    let Some(count) = reader.count()? else {
        return Ok(None);
    };
    let mut aborted = Vec::new();
    for _ in 0..count {
        aborted.push((reader.i64()?, reader.i64()?));
        reader.tags()?;
    }
    Ok(Some(aborted))
}
