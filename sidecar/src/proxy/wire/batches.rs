//! A partition's record batches, by their headers alone. Nothing is decompressed or changed.

use bytes::Bytes;
use weir_flow::internal::RecordBatch;

use super::codec::{Malformed, Reader, Result};
use super::fetch::PartitionData;

/// A batch's offset and size, which the size leaves out.
const PREFIX: usize = 12;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;

/// Keeps sums far from overflowing. No real batch has more.
const MAX_RECORDS: i64 = 1 << 24;

struct BatchHeader {
    end: i64,
    records: i64,
    bytes: usize,
    attributes: i16,
    producer: i64,
}

impl BatchHeader {
    /// `None` if the broker has cut it short, as it may the last.
    fn read(records: &Bytes, at: usize) -> Result<Option<Self>> {
        let left = records.len() - at;
        if left < PREFIX {
            return Ok(None);
        }
        let mut reader = Reader::new(records.slice(at..), false);
        let base = reader.i64()?;
        let size = usize::try_from(reader.i32()?).map_err(|_| Malformed("a batch has no size"))?;
        if size > left - PREFIX {
            return Ok(None);
        }
        let mut reader = Reader::new(reader.take(size)?, false);
        let mut header = Self {
            end: base.saturating_add(1),
            records: 1,
            bytes: PREFIX + size,
            attributes: 0,
            producer: -1,
        };
        reader.skip(4)?;
        // The formats before Kafka 0.11 have no count, and pass as one record.
        if reader.i8()? >= 2 {
            reader.skip(4)?;
            header.attributes = reader.i16()?;
            header.end = header.end.saturating_add(reader.i32()?.into());
            reader.skip(16)?;
            header.producer = reader.i64()?;
            reader.skip(6)?;
            header.records = reader.i32()?.into();
        }
        Ok(Some(header))
    }

    /// Forgets the aborted transaction that this is the marker of, if it is one.
    fn end_transaction(&self, aborted: &mut Vec<(i64, i64)>) {
        if self.attributes & CONTROL != 0 {
            aborted.retain(|&entry| !self.is_of(entry));
        }
    }

    fn is_of(&self, (producer, first): (i64, i64)) -> bool {
        self.attributes & TRANSACTIONAL != 0 && producer == self.producer && first < self.end
    }
}

/// The whole batches, each with the records that a client which asked for `offset` hands on.
pub(in crate::proxy) fn index(data: &PartitionData, offset: i64) -> Result<Vec<RecordBatch>> {
    let mut aborted = data.aborted.clone().unwrap_or_default();
    let mut batches = Vec::new();
    let mut at = 0;
    while let Some(header) = BatchHeader::read(&data.records, at)? {
        let is_hidden =
            header.attributes & CONTROL != 0 || aborted.iter().any(|&entry| header.is_of(entry));
        let records = header.records.min(header.end.saturating_sub(offset));
        batches.push(RecordBatch {
            end: header.end,
            records: if is_hidden {
                0
            } else {
                records.clamp(0, MAX_RECORDS) as u32
            },
            bytes: header.bytes as u32,
        });
        header.end_transaction(&mut aborted);
        at += header.bytes;
    }
    Ok(batches)
}

/// Splits off the first `bytes` of records, which must end with a batch.
///
/// The rest must not list an aborted transaction whose marker has gone ahead. Its client would wait
/// for that marker, and until then drop all that the producer has committed since.
pub(in crate::proxy) fn split_off(rest: &mut PartitionData, bytes: usize) -> PartitionData {
    let mut first = rest.clone();
    first.records = rest.records.split_to(bytes);
    let mut at = 0;
    while let Some(aborted) = rest.aborted.as_mut().filter(|aborted| !aborted.is_empty())
        && let Ok(Some(header)) = BatchHeader::read(&first.records, at)
    {
        header.end_transaction(aborted);
        at += header.bytes;
    }
    first
}
