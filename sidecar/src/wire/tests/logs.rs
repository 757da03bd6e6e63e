//! Record batches in each of Kafka's formats and codecs, written as its documentation lays them out.

use std::io::Write;

use bytes::BufMut;
use twox_hash::XxHash32;
use weir_flow::internal::Record;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Codec {
    None,
    Gzip,
    RawSnappy,
    JavaSnappy,
    Lz4,
    Zstd,
}

pub(super) const CODECS: [Codec; 6] = [
    Codec::None,
    Codec::Gzip,
    Codec::RawSnappy,
    Codec::JavaSnappy,
    Codec::Lz4,
    Codec::Zstd,
];

impl Codec {
    fn bits(self) -> u8 {
        match self {
            Self::None => 0,
            Self::Gzip => 1,
            Self::RawSnappy | Self::JavaSnappy => 2,
            Self::Lz4 => 3,
            Self::Zstd => 4,
        }
    }

    fn compress(self, bytes: &[u8]) -> Vec<u8> {
        let snappy = |block| snap::raw::Encoder::new().compress_vec(block).unwrap();
        let mut out = Vec::new();
        match self {
            Self::None => out.extend(bytes),
            Self::Gzip => {
                let mut gzip = flate2::write::GzEncoder::new(&mut out, flate2::Compression::fast());
                gzip.write_all(bytes)
                    .and_then(|()| gzip.try_finish())
                    .unwrap();
            }
            Self::RawSnappy => out = snappy(bytes),
            Self::JavaSnappy => {
                out.extend(b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01");
                for block in bytes.chunks(32 << 10).map(snappy) {
                    put_bytes(&mut out, Some(&block));
                }
            }
            Self::Lz4 => {
                let frame = lz4_flex::frame::FrameInfo::new()
                    .block_size(lz4_flex::frame::BlockSize::Max64KB);
                let mut lz4 = lz4_flex::frame::FrameEncoder::with_frame_info(frame, &mut out);
                lz4.write_all(bytes).unwrap();
                lz4.finish().unwrap();
            }
            Self::Zstd => {
                out.resize(zstd_safe::compress_bound(bytes.len()), 0);
                let size = zstd_safe::compress(&mut out[..], bytes, 1).unwrap();
                out.truncate(size);
            }
        }
        out
    }
}

fn put_bytes(to: &mut Vec<u8>, bytes: Option<&[u8]>) {
    to.put_i32(bytes.map_or(-1, |bytes| bytes.len() as i32));
    to.put_slice(bytes.unwrap_or_default());
}

fn put_varint(to: &mut Vec<u8>, number: i64) {
    let mut rest = if number < 0 {
        !(number << 1)
    } else {
        number << 1
    };
    while rest > 0x7f {
        to.push(0x80 | (rest & 0x7f) as u8);
        rest >>= 7;
    }
    to.push(rest as u8);
}

fn put_field(to: &mut Vec<u8>, field: Option<&[u8]>) {
    put_varint(to, field.map_or(-1, |field| field.len() as i64));
    to.put_slice(field.unwrap_or_default());
}

fn entry(offset: i64, rest: &[&[u8]]) -> Vec<u8> {
    let mut bytes = offset.to_be_bytes().to_vec();
    put_bytes(&mut bytes, Some(&rest.concat()));
    bytes
}

/// One batch of format 2, with leader epoch 3.
pub(super) fn batch(records: &[Record], codec: Codec, attributes: i16, producer: i64) -> Vec<u8> {
    let (first, last) = (&records[0], &records[records.len() - 1]);
    let millis = |record: &Record| record.timestamp().unwrap_or(-1);
    let mut plain = Vec::new();
    for record in records {
        let mut one = vec![0];
        put_varint(&mut one, millis(record) - millis(first));
        put_varint(&mut one, record.offset() - first.offset());
        put_field(&mut one, record.body().key());
        put_field(&mut one, record.body().value());
        put_varint(&mut one, record.body().headers().count() as i64);
        for (name, value) in record.body().headers() {
            put_field(&mut one, Some(name));
            put_field(&mut one, value);
        }
        put_field(&mut plain, Some(&one));
    }
    let mut checked = Vec::new();
    checked.put_i16(attributes | i16::from(codec.bits()));
    checked.put_i32((last.offset() - first.offset()) as i32);
    checked.put_i64(millis(first));
    checked.put_i64(millis(last));
    checked.put_i64(producer);
    checked.put_bytes(0, 6);
    checked.put_i32(records.len() as i32);
    checked.extend(codec.compress(&plain));
    entry(
        first.offset(),
        &[
            &[0, 0, 0, 3, 2],
            &crc32c::crc32c(&checked).to_be_bytes(),
            &checked,
        ],
    )
}

/// Messages of format 0 or 1, which with a codec are inside one more.
pub(super) fn messages(records: &[Record], codec: Codec, format: u8) -> Vec<u8> {
    let message = |offset, attributes, millis: Option<i64>, key, value| {
        let mut checked = vec![format, attributes];
        if format == 1 {
            checked.put_i64(millis.unwrap_or(-1));
        }
        put_bytes(&mut checked, key);
        put_bytes(&mut checked, value);
        let mut crc = flate2::Crc::new();
        crc.update(&checked);
        entry(offset, &[&crc.sum().to_be_bytes(), &checked])
    };
    let is_relative = format == 1 && codec != Codec::None;
    let base = if is_relative { records[0].offset() } else { 0 };
    let inner = records.iter().flat_map(|record| {
        let body = record.body();
        message(
            record.offset() - base,
            0,
            record.timestamp(),
            body.key(),
            body.value(),
        )
    });
    let mut value = codec.compress(&Vec::from_iter(inner));
    if (codec, format) == (Codec::Lz4, 0) {
        value[6] = (XxHash32::oneshot(0, &value[..6]) >> 8) as u8;
    }
    match (codec, records.last()) {
        (Codec::None, _) | (_, None) => value,
        (_, Some(last)) => message(
            last.offset(),
            codec.bits(),
            last.timestamp(),
            None,
            Some(&value),
        ),
    }
}
