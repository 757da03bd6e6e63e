//! How far apart two offsets are, or two timestamps. Both come from outside, and may be any number.

/// It is 0 unless `to` comes later.
pub(crate) fn distance(from: i64, to: i64) -> u64 {
    to.saturating_sub(from).max(0).unsigned_abs()
}
