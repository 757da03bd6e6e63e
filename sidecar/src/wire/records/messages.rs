//! The formats before Kafka 0.11, which a log may still have. A compressed batch is one *message*
//! whose value is more of them.

use bytes::Bytes;
use weir_flow::internal::{Body, Record};

use super::codecs::{CODEC, LZ4, mend_lz4_header};
use super::input::Input;
use super::rules::{Cause, Rules};
use crate::wire::batches::{PREFIX, size_of_first};
use crate::wire::codec::Malformed;

const FORMAT_AT: usize = 16;
const ATTRIBUTES_AT: usize = 17;
const LOG_APPEND_TIME: u8 = 1 << 3;

pub(super) fn is_compressed(batch: &[u8]) -> bool {
    (batch.get(ATTRIBUTES_AT)).is_some_and(|attributes| attributes & CODEC != 0)
}

struct Message<'a> {
    offset: i64,
    checksum: u32,
    format: u8,
    attributes: u8,
    timestamp: Option<i64>,
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
}

impl<'a> Message<'a> {
    fn read(mut bytes: &'a [u8]) -> Option<Self> {
        let rest = &mut bytes;
        let offset = i64::from_be_bytes(take(rest)?);
        take::<4>(rest)?;
        let checksum = u32::from_be_bytes(take(rest)?);
        let [format, attributes] = take(rest)?;
        let timestamp = match format {
            0 => -1,
            _ => i64::from_be_bytes(take(rest)?),
        };
        let mut field = || match usize::try_from(i32::from_be_bytes(take(rest)?)) {
            Ok(length) => rest.split_off(..length).map(Some),
            Err(_) => Some(None),
        };
        Some(Self {
            offset,
            checksum,
            format,
            attributes,
            timestamp: Some(timestamp).filter(|&millis| millis != -1),
            key: field()?,
            value: field()?,
        })
    }

    fn next_of(input: &'a mut Input) -> Result<Option<Self>, Cause> {
        let Some(size) = size_of_first(input.peek(PREFIX)?)? else {
            return Ok(None);
        };
        Ok(Some(Self::read(input.take(size)?).ok_or(MALFORMED)?))
    }
}

const MALFORMED: Malformed = Malformed("a message is malformed");

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

pub(super) struct Messages {
    partition: i32,
    input: Input,
    /// What is added to each offset, and the last that may come of that.
    shift: i64,
    last: i64,
    /// The broker's timestamp, which stands for all.
    appended_at: Option<i64>,
}

impl Messages {
    pub(super) fn new(partition: i32, batch: Bytes, rules: Rules) -> Result<Self, Cause> {
        let outer = Message::read(&batch).ok_or(MALFORMED)?;
        let mut crc = flate2::Crc::new();
        crc.update(&batch[FORMAT_AT..]);
        if rules.checks_crcs() && crc.sum() != outer.checksum {
            return Err(Cause::Checksum);
        }
        let codec = outer.attributes & CODEC;
        let value = outer.value.unwrap_or_default();
        let inner = match (codec, outer.format) {
            (0, _) => batch.clone(),
            (LZ4, 0) => mend_lz4_header(value),
            _ => batch.slice_ref(value),
        };
        // In format 1 the inner offsets count from 0, and the outer one is that of the last.
        let mut shift = 0;
        if codec != 0 && outer.format == 1 {
            let mut input = Input::new(codec, inner.clone(), rules)?;
            while let Some(message) = Message::next_of(&mut input)? {
                shift = outer.offset.saturating_sub(message.offset);
            }
        }
        Ok(Self {
            partition,
            input: Input::new(codec, inner, rules)?,
            shift,
            last: outer.offset,
            appended_at: (outer.timestamp).filter(|_| outer.attributes & LOG_APPEND_TIME != 0),
        })
    }

    pub(super) fn next(&mut self, from: i64) -> Result<Option<Record>, Cause> {
        while let Some(message) = Message::next_of(&mut self.input)? {
            let offset = message.offset.saturating_add(self.shift);
            if offset > self.last || offset == i64::MAX {
                return Err(Malformed("a message lies beyond its batch").into());
            }
            if offset >= from {
                let body = Body::new(message.key, message.value, []);
                let timestamp = self.appended_at.or(message.timestamp);
                return Ok(Some(Record::new(self.partition, offset, timestamp, body)));
            }
        }
        Ok(None)
    }

    pub(super) fn memory(&self) -> u64 {
        self.input.memory()
    }
}
