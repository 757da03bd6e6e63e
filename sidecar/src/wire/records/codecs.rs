//! Kafka's four codecs, as streams.

use std::io::{self, Cursor, Read};

use bytes::{Buf, Bytes};
use flate2::bufread::MultiGzDecoder;
use lz4_flex::frame::FrameDecoder;
use twox_hash::XxHash32;
use zstd_safe::{DCtx, InBuffer, OutBuffer};

use super::rules::Cause;
use crate::wire::codec::Malformed;

/// The bits of a batch's attributes that name its codec.
pub(super) const CODEC: u8 = 0b111;
const GZIP: u8 = 1;
const SNAPPY: u8 = 2;
pub(super) const LZ4: u8 = 3;
const ZSTD: u8 = 4;

/// zlib's window and tables.
const GZIP_MEMORY: usize = 48 << 10;

pub(super) enum Decoder {
    Gzip(MultiGzDecoder<Cursor<Bytes>>),
    Snappy(Snappy),
    /// With the size of the frame's blocks.
    Lz4(FrameDecoder<Cursor<Bytes>>, usize),
    Zstd(Zstd),
}

impl Decoder {
    /// No more than `max_block` is decompressed in one piece.
    pub(super) fn new(codec: u8, bytes: Bytes, max_block: usize) -> Result<Self, Cause> {
        Ok(match codec {
            GZIP => Self::Gzip(MultiGzDecoder::new(Cursor::new(bytes))),
            SNAPPY => Self::Snappy(Snappy::new(bytes, max_block)),
            LZ4 => {
                let size_id = bytes.get(5).map_or(0, |descriptor| descriptor >> 4 & 7);
                Self::Lz4(FrameDecoder::new(Cursor::new(bytes)), 256 << (2 * size_id))
            }
            ZSTD => Self::Zstd(Zstd {
                context: DCtx::create(),
                rest: bytes,
            }),
            _ => return Err(Malformed("its codec is unknown").into()),
        })
    }

    /// What it takes once it has given so many bytes. What it has not yet touched is no memory.
    pub(super) fn memory(&self, given: usize) -> usize {
        match self {
            Self::Gzip(_) => GZIP_MEMORY,
            Self::Snappy(snappy) => snappy.block.get_ref().capacity(),
            Self::Lz4(_, block) => 2 * block + given.min(*block),
            Self::Zstd(zstd) => zstd.context.sizeof().min(given + (384 << 10)),
        }
    }
}

impl Read for Decoder {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(gzip) => gzip.read(into),
            Self::Snappy(snappy) => snappy.read(into),
            Self::Lz4(lz4, _) => lz4.read(into),
            Self::Zstd(zstd) => zstd.read(into),
        }
    }
}

/// Before 0.10, Kafka took the checksum of an LZ4 frame's descriptor over its magic number too.
pub(super) fn mend_lz4_header(frame: &[u8]) -> Bytes {
    const HAS_CONTENT_SIZE: u8 = 1 << 3;
    let mut frame = frame.to_vec();
    let has_size = frame
        .get(4)
        .is_some_and(|flags| flags & HAS_CONTENT_SIZE != 0);
    let at = if has_size { 14 } else { 6 };
    if at < frame.len() {
        frame[at] = (XxHash32::oneshot(0, &frame[4..at]) >> 8) as u8;
    }
    frame.into()
}

/// librdkafka writes one raw block. Java writes a header, and then blocks that each follow their size.
pub(super) struct Snappy {
    rest: Bytes,
    is_framed: bool,
    block: Cursor<Vec<u8>>,
    max_block: usize,
}

impl Snappy {
    const MAGIC: &[u8] = b"\x82SNAPPY\0";
    const HEADER: usize = 16;

    fn new(bytes: Bytes, max_block: usize) -> Self {
        Self {
            is_framed: bytes.starts_with(Self::MAGIC),
            rest: bytes,
            block: Cursor::default(),
            max_block,
        }
    }

    fn next_block(&mut self) -> io::Result<()> {
        let mut size = self.rest.len();
        if self.is_framed {
            // Streams may follow each other.
            if self.rest.starts_with(Self::MAGIC) {
                self.rest.advance(Self::HEADER.min(size));
                return Ok(());
            }
            size = self.rest.try_get_u32()? as usize;
        }
        let block = self.rest.get(..size).ok_or(io::ErrorKind::UnexpectedEof)?;
        if snap::raw::decompress_len(block)? > self.max_block {
            return Err(io::Error::other(Cause::BatchTooLarge(self.max_block)));
        }
        self.block = Cursor::new(snap::raw::Decoder::new().decompress_vec(block)?);
        self.rest.advance(size);
        Ok(())
    }
}

impl Read for Snappy {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while !self.block.has_remaining() && !self.rest.is_empty() {
            self.next_block()?;
        }
        self.block.read(into)
    }
}

/// Not the zstd crate's reader, which cannot say how much memory a frame's window takes.
pub(super) struct Zstd {
    context: DCtx<'static>,
    rest: Bytes,
}

impl Read for Zstd {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut output = OutBuffer::around(into);
        loop {
            let mut input = InBuffer::around(&self.rest);
            (self.context.decompress_stream(&mut output, &mut input))
                .map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?;
            let used = input.pos();
            self.rest.advance(used);
            if output.pos() > 0 || used == 0 {
                return Ok(output.pos());
            }
        }
    }
}
