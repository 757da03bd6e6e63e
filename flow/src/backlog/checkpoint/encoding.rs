//! What the formats of commit metadata share: their size, and numbers as LEB128.

/// With one more entry, Base64 and the prefix, this fits Kafka's default
/// `offset.metadata.max.bytes` of 4096.
pub(super) const MAX_BYTES: usize = 3000;

pub(super) fn write_number(to: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        to.push(number as u8 | 0x80);
        number >>= 7;
    }
    to.push(number as u8);
}

pub(super) fn read_number(from: &mut impl Iterator<Item = u8>) -> Option<u64> {
    let mut number = 0;
    for shift in (0..63).step_by(7) {
        let byte = from.next()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
