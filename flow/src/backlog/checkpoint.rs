//! What is committed for a partition, and the format of its commit metadata.
//!
//! Records settle out of order, but Kafka stores one offset. The metadata beside it says what is
//! settled further on, so that the next owner does not deliver that again. After the prefix comes
//! Base64, in which numbers are LEB128 and count from the offset before:
//!
//! ```text
//! weir1:<committed offset>:<unsettled count, settled count, ...>
//! weir2:<committed offset>:<until, length of groupBy, groupBy, offset, group, offset, group, ...>
//! weir3:<committed offset>:<number of the parsing rules, and then as weir2>
//! weir4:<committed offset>:<number of the parsing rules, length of what weir2 has, that, and then
//!                           for some of its groups: place in the list, count, ranges as in weir1>
//! weir5:<committed offset>:<mark, count, first due time, for each: offset, attempts and flags, key,
//!                           failures, due time; and then the number and content of one of the
//!                           other formats, with the mark for its committed offset>
//! ```
//!
//! `weir5` is for long retries. It takes the listed keys' records out of what the rest says is settled.
//!
//! `weir2` and `weir3` are for a hold, and `weir3` and `weir4` for tenants, each of which is then a
//! group. Groups are the first 4 bytes of the SHA-256 of their names.
//! A group that is not listed counts as settled, so a reader that sorted records into groups by other
//! rules than the writer's would skip some. `weir2` therefore always means [`Parsing::Bare`], and
//! the later ones name their rules. A reader that does not know them ignores the metadata.

mod beyond;
mod encoding;
mod failing;
mod held;
mod settled;

use std::ops::Range;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;

use weir_policy::internal::DecodePlan;

use self::beyond::{Beyond, RANGES};
use self::encoding::{read_number, write_number};
use self::failing::first_cursor;
pub(crate) use self::failing::{Failing, Wait};
pub(crate) use self::held::{Grouping, HeldGroups, Short};
use self::settled::contains;
use crate::distance::distance;
use crate::record::Record;

const WITH_FAILING: u8 = 5;

/// Kafka's default `offset.metadata.max.bytes`.
pub(crate) const MAX_METADATA: usize = 4096;

/// Everything below `offset` is settled, and so is some of what follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The offset to commit.
    pub offset: i64,
    beyond: Beyond,
    /// If there are any, with the mark. That is the offset which `beyond` counts from, and which
    /// would be committed but for the keys' cursors.
    failing: Option<(i64, Vec<Failing>)>,
}

impl From<HeldGroups> for Checkpoint {
    fn from(held: HeldGroups) -> Self {
        if held.is_empty() {
            Self::with_ranges(held.offset(), Vec::new())
        } else {
            Self::new(held.offset(), Beyond::AllBut(held))
        }
    }
}

impl Checkpoint {
    /// Reads a commit. Metadata in any other format is ignored, which only repeats records.
    pub fn from_commit(offset: i64, metadata: &[u8]) -> Self {
        Self::decode(offset, metadata).unwrap_or(Self::with_ranges(offset, Vec::new()))
    }

    /// The metadata to commit. What does not fit is left out, the last first.
    pub fn metadata(&self) -> String {
        let (mut format, mut bytes) = self.beyond.encode(self.mark());
        if let Some((mark, list)) = &self.failing {
            let mut whole = Vec::new();
            write_number(&mut whole, mark.abs_diff(self.offset));
            failing::write(&mut whole, self.offset, list);
            (format, bytes) = (WITH_FAILING, [whole, vec![format], bytes].concat());
        }
        if bytes.is_empty() {
            String::new()
        } else {
            format!("weir{format}:{}:{}", self.offset, BASE64.encode(bytes))
        }
    }

    /// Adds as many of these, which ascend, as there is room for. They go before ranges and after
    /// groups. Nothing stays settled from the cursor of a key that is left out.
    pub(crate) fn with_failing(mut self, mut list: Vec<Failing>) -> Self {
        if list.is_empty() {
            return self;
        }
        let from = self.offset.min(list[0].offset);
        let mut count = failing::fitting(from, &list);
        loop {
            if let Some(left_out) = first_cursor(&list.split_off(count)) {
                self = self.before(left_out);
            }
            let whole = self.clone().joined(list.clone());
            let excess = whole.metadata().len().saturating_sub(MAX_METADATA);
            match &self.beyond {
                _ if excess == 0 || count == 0 => return whole,
                Beyond::Ranges(ranges) if !ranges.is_empty() => {
                    // Base64 and the prefix may each come out a little differently.
                    self = self.within(self.metadata().len().saturating_sub(excess + 8));
                }
                Beyond::AllBut(held) if held.has_ranges() => self = self.before(held.until()),
                _ => count = count.saturating_sub(excess.div_ceil(16)),
            }
        }
    }

    /// The same, or only its offset if it names groups by what a reader does not decode.
    pub(crate) fn for_reader(self, decode: DecodePlan) -> Self {
        match self.held() {
            Some(held) if !held.grouping().can_be_applied(decode) => {
                Self::with_ranges(self.offset, Vec::new())
            }
            _ => self,
        }
    }

    /// What it would be without its failing records and keys, and those.
    pub(crate) fn split(self) -> (Self, Vec<Failing>) {
        let mark = self.mark();
        let list = self.failing.map(|(_, list)| list).unwrap_or_default();
        (Self::new(mark, self.beyond), list)
    }

    /// Metadata that shows Weir to have made the commit, and says nothing else.
    pub(crate) fn signature(offset: i64) -> String {
        format!("weir{RANGES}:{offset}:")
    }

    /// Whether Weir has written this metadata, in any format.
    pub(crate) fn is_signed(metadata: &[u8]) -> bool {
        metadata.starts_with(b"weir")
    }

    /// As much of it as has metadata of at most `max_bytes`.
    pub(crate) fn within(&self, max_bytes: usize) -> Self {
        let fits = |checkpoint: &Self| checkpoint.metadata().len() <= max_bytes;
        if fits(self) {
            return self.clone();
        }
        let (mut fitting, mut too_far) = (self.offset, self.end().saturating_add(1));
        while too_far.abs_diff(fitting) > 1 {
            let middle = fitting.midpoint(too_far);
            if fits(&self.before(middle)) {
                fitting = middle;
            } else {
                too_far = middle;
            }
        }
        self.before(fitting)
    }

    /// The same, with nothing settled from `end` on. Groups' ranges are left out.
    pub(crate) fn before(&self, end: i64) -> Self {
        if self.failing.is_some() {
            let (rest, mut list) = self.clone().split();
            list.retain(|each| each.offset < end);
            return rest.before(end).joined(list);
        }
        match &self.beyond {
            _ if end <= self.offset => Self::with_ranges(end, Vec::new()),
            Beyond::Ranges(ranges) => {
                let kept = ranges.iter().take_while(|range| range.start < end);
                let kept = kept.map(|range| range.start..range.end.min(end));
                Self::with_ranges(self.offset, kept.collect())
            }
            Beyond::AllBut(held) => {
                let groups = held.groups_from(self.offset);
                HeldGroups::new(held.grouping().clone(), groups, held.until().min(end)).into()
            }
        }
    }

    pub(crate) fn with_ranges(offset: i64, ranges: Vec<Range<i64>>) -> Self {
        Self::new(offset, Beyond::Ranges(ranges))
    }

    /// What is settled beyond its offset, if it lists that by offsets.
    pub(crate) fn ranges(&self) -> &[Range<i64>] {
        match &self.beyond {
            Beyond::Ranges(ranges) => ranges,
            Beyond::AllBut(_) => &[],
        }
    }

    /// The offset from which it says nothing.
    pub fn end(&self) -> i64 {
        let settled = match &self.beyond {
            Beyond::Ranges(ranges) => ranges.last().map_or(self.mark(), |last| last.end),
            Beyond::AllBut(held) => held.until(),
        };
        let last = self.failing.as_ref().and_then(|(_, list)| list.last());
        last.map_or(settled, |last| settled.max(last.offset.saturating_add(1)))
    }

    /// How many of these offsets are settled: at least, and at most.
    pub(crate) fn settled_within(&self, offsets: Range<i64>) -> (u64, u64) {
        let overlap = |settled: &Range<i64>| {
            distance(
                settled.start.max(offsets.start),
                settled.end.min(offsets.end),
            )
        };
        let below = overlap(&(0..self.offset));
        match (&self.beyond, &self.failing) {
            (Beyond::Ranges(ranges), None) => {
                let all = below + ranges.iter().map(overlap).sum::<u64>();
                (all, all)
            }
            _ => (below, overlap(&(0..self.end()))),
        }
    }

    pub(crate) fn held(&self) -> Option<&HeldGroups> {
        match &self.beyond {
            Beyond::Ranges(_) => None,
            Beyond::AllBut(held) => Some(held),
        }
    }

    /// Whether a record at or after the committed offset is settled.
    pub(crate) fn is_settled(&self, record: &Record) -> bool {
        debug_assert!(self.failing.is_none(), "it is split first");
        match &self.beyond {
            Beyond::Ranges(ranges) => contains(ranges, record.offset()),
            Beyond::AllBut(held) => held.is_settled(record),
        }
    }

    /// The same, now that everything below `offset` is settled too.
    pub(crate) fn raised_to(&self, offset: i64) -> Self {
        match &self.beyond {
            Beyond::Ranges(ranges) => {
                let (passed, rest) =
                    ranges.split_at(ranges.partition_point(|range| range.start <= offset));
                Self::with_ranges(
                    passed.last().map_or(offset, |last| last.end.max(offset)),
                    rest.to_vec(),
                )
            }
            Beyond::AllBut(held) => {
                let until = held.until().max(offset);
                HeldGroups::new(held.grouping().clone(), held.groups_from(offset), until).into()
            }
        }
    }

    fn new(offset: i64, beyond: Beyond) -> Self {
        Self {
            offset,
            beyond,
            failing: None,
        }
    }

    fn mark(&self) -> i64 {
        self.failing.as_ref().map_or(self.offset, |&(mark, _)| mark)
    }

    /// The inverse of [`Self::split`]. It leaves out what says nothing.
    fn joined(self, mut list: Vec<Failing>) -> Self {
        let end = self.end();
        list.iter_mut()
            .filter(|each| each.offset >= end)
            .for_each(|each| each.key = None);
        let offset = first_cursor(&list).map_or(self.offset, |first| first.min(self.offset));
        list.retain(|each| each.offset >= offset && (each.key.is_some() || each.wait.is_some()));
        let failing = (!list.is_empty()).then_some((self.offset, list));
        Self {
            offset,
            failing,
            ..self
        }
    }

    fn decode(offset: i64, metadata: &[u8]) -> Option<Self> {
        let (digit, rest) = metadata.strip_prefix(b"weir")?.split_first()?;
        // The offset is repeated so that a tool which moves it and keeps the metadata skips nothing.
        let content = BASE64
            .decode(rest.strip_prefix(format!(":{offset}:").as_bytes())?)
            .ok()?;
        let format = digit.checked_sub(b'0')?;
        if format != WITH_FAILING {
            return Some(Self::new(offset, Beyond::decode(offset, format, &content)?));
        }
        let mut bytes = content.into_iter();
        let mark = offset.checked_add_unsigned(read_number(&mut bytes)?)?;
        let list = failing::read(&mut bytes, offset)?;
        let beyond = Beyond::decode(mark, bytes.next()?, bytes.as_slice())?;
        // The committed offset is the mark or the first cursor, so anything else is damaged.
        Some(Self::new(mark, beyond).joined(list)).filter(|whole| whole.offset == offset)
    }
}

#[cfg(test)]
mod tests;
