//! A record as bytes, for the scratch file. That ends with the process, so there is no version.

use crate::record::{Body, Record};

pub(super) const LENGTH_BYTES: usize = 8;

/// In place of a length. Kafka's own lengths are signed, so none is this large.
const NULL: u32 = u32::MAX;

pub(super) fn encode(record: &Record) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(64 + record.size() as usize);
    bytes.extend([0; LENGTH_BYTES]);
    bytes.extend(record.partition().to_le_bytes());
    bytes.extend(record.offset().to_le_bytes());
    bytes.extend(record.timestamp().unwrap_or(i64::MIN).to_le_bytes());
    let body = record.body();
    let headers = body.headers().flat_map(|(name, value)| [Some(name), value]);
    for field in [body.key(), body.value()].into_iter().chain(headers) {
        bytes.extend(field.map_or(NULL, |field| field.len() as u32).to_le_bytes());
        bytes.extend_from_slice(field.unwrap_or_default());
    }
    let length = bytes.len() as u64;
    bytes[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    bytes
}

/// The length of the encoded record that starts with these bytes.
pub(super) fn length(mut bytes: &[u8]) -> Option<u64> {
    take(&mut bytes).map(u64::from_le_bytes)
}

pub(super) fn decode(bytes: &[u8]) -> Option<Record> {
    let bytes = &mut bytes.get(LENGTH_BYTES..)?;
    let partition = i32::from_le_bytes(take(bytes)?);
    let offset = i64::from_le_bytes(take(bytes)?);
    let timestamp = Some(i64::from_le_bytes(take(bytes)?)).filter(|&at| at != i64::MIN);
    let (key, value) = (field(bytes)?, field(bytes)?);
    let mut headers = Vec::new();
    while !bytes.is_empty() {
        headers.push((field(bytes)??, field(bytes)?));
    }
    let body = Body::new(key, value, headers);
    Some(Record::new(partition, offset, timestamp, body))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// The inner `None` is null.
fn field<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match u32::from_le_bytes(take(bytes)?) {
        NULL => Some(None),
        length => Some(Some(bytes.split_off(..length as usize)?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Header;

    #[test]
    fn null_and_empty_stay_distinct_and_headers_keep_their_order() {
        let headers: [Header<'_>; 3] = [(b"b", None), (b"", Some(b"")), (b"b", Some(b"1"))];
        let body = Body::new(Some(&[]), Some(&[0xff, 0]), headers);
        let full = Record::new(3, 1 << 40, Some(0), body);
        for record in [Record::default(), full] {
            let bytes = encode(&record);
            assert_eq!(length(&bytes), Some(bytes.len() as u64));
            assert_eq!(decode(&bytes[..bytes.len() - 1]), None);
            assert_eq!(decode(&bytes), Some(record));
        }
    }
}
