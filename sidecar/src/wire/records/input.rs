//! A batch's bytes, decompressed a little ahead of the record that is being read.

use std::io::Read;

use bytes::Bytes;

use super::codecs::Decoder;
use super::rules::{Cause, Rules};
use crate::wire::codec::Malformed;

/// So much is decompressed at a time. It stays in the processor's cache until it is read.
const STEP: usize = 32 << 10;

pub(super) enum Input {
    Plain(Bytes, usize),
    Compressed(Box<Inflater>),
}

impl Input {
    pub(super) fn new(codec: u8, bytes: Bytes, rules: Rules) -> Result<Self, Cause> {
        if codec == 0 {
            return Ok(Self::Plain(bytes, 0));
        }
        Ok(Self::Compressed(Box::new(Inflater {
            decoder: Some(Decoder::new(codec, bytes, rules.max_record_bytes())?),
            buffer: Vec::new(),
            at: 0,
            total: 0,
            rules,
        })))
    }

    /// The next bytes: at least `count`, unless there are no more.
    #[inline]
    pub(super) fn peek(&mut self, count: usize) -> Result<&[u8], Cause> {
        match self {
            Self::Plain(bytes, at) => Ok(&bytes[*at..]),
            Self::Compressed(inflater) => {
                if inflater.buffer.len() - inflater.at < count {
                    inflater.fill(count)?;
                }
                Ok(&inflater.buffer[inflater.at..])
            }
        }
    }

    #[inline]
    pub(super) fn take(&mut self, count: usize) -> Result<&[u8], Cause> {
        if self.peek(count)?.len() < count {
            return Err(Malformed("it ends in the middle of a record").into());
        }
        let (bytes, at): (&[u8], _) = match self {
            Self::Plain(bytes, at) => (bytes, at),
            Self::Compressed(inflater) => (&inflater.buffer, &mut inflater.at),
        };
        *at += count;
        Ok(&bytes[*at - count..*at])
    }

    /// What it takes beside the batch itself.
    pub(super) fn memory(&self) -> u64 {
        let Self::Compressed(inflater) = self else {
            return 0;
        };
        let decoder = (inflater.decoder.as_ref()).map_or(0, |each| each.memory(inflater.total));
        (inflater.buffer.capacity() + decoder) as u64
    }
}

pub(super) struct Inflater {
    /// `None` once it has given all.
    decoder: Option<Decoder>,
    buffer: Vec<u8>,
    at: usize,
    total: usize,
    rules: Rules,
}

impl Inflater {
    fn fill(&mut self, count: usize) -> Result<(), Cause> {
        let Some(decoder) = &mut self.decoder else {
            return Ok(());
        };
        if count > self.rules.max_record_bytes() {
            return Err(Cause::RecordTooLarge(self.rules.max_record_bytes()));
        }
        self.buffer.drain(..std::mem::take(&mut self.at));
        let wanted = count.max(STEP) - self.buffer.len();
        // A large record is not to leave a large buffer behind.
        self.buffer.shrink_to(count.max(STEP));
        self.buffer.reserve_exact(wanted);
        let read = decoder.take(wanted as u64).read_to_end(&mut self.buffer);
        let read = read.map_err(|error| match error.downcast() {
            Ok(cause) => cause,
            Err(error) => Cause::Damaged(error.to_string()),
        })?;
        self.total += read;
        if self.total > self.rules.max_batch_bytes() {
            return Err(Cause::BatchTooLarge(self.rules.max_batch_bytes()));
        }
        if read < wanted {
            self.decoder = None;
            self.buffer.shrink_to_fit();
        }
        Ok(())
    }
}
