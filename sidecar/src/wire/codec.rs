//! Kafka's primitive types. *Flexible* versions have varint lengths, and tagged fields.

use bytes::{BufMut, Bytes, BytesMut};

/// What is wrong with a frame.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Malformed(pub(super) &'static str);

pub(super) type Result<T> = std::result::Result<T, Malformed>;

/// Of a frame's lists together, since what is kept of each item is larger than its bytes.
const MAX_ITEMS: usize = 100_000;

/// The same for topics and their partitions. A large cluster has more than [`MAX_ITEMS`], and so
/// may the thousands of topics behind a pattern.
pub(super) const MAX_CLUSTER_ITEMS: usize = 3_000_000;

/// Below this, copying is cheaper than a further piece to write.
const WORTH_SHARING: usize = 4096;

pub(crate) struct Reader {
    frame: Bytes,
    at: usize,
    items_left: usize,
    pub(super) flexible: bool,
}

impl Reader {
    pub(super) fn new(frame: Bytes, flexible: bool) -> Self {
        Self {
            frame,
            at: 0,
            items_left: MAX_ITEMS,
            flexible,
        }
    }

    /// One that has passed a request's header.
    pub(super) fn of_request(frame: Bytes, flexible: bool) -> Result<Self> {
        let mut reader = Self::new(frame, false);
        reader.skip(8)?;
        // The client's id is never compact.
        reader.string()?;
        reader.flexible = flexible;
        reader.tags()?;
        Ok(reader)
    }

    /// Likewise a response's.
    pub(super) fn of_response(frame: Bytes, flexible: bool) -> Result<Self> {
        let mut reader = Self::new(frame, flexible);
        reader.skip(4)?;
        reader.tags()?;
        Ok(reader)
    }

    pub(super) fn allow_items(&mut self, items: usize) {
        self.items_left = items;
    }

    pub(super) fn at(&self) -> usize {
        self.at
    }

    /// What has been read from `start` on.
    pub(super) fn since(&self, start: usize) -> Bytes {
        self.frame.slice(start..self.at)
    }

    pub(super) fn rest(&mut self) -> Bytes {
        self.frame
            .slice(std::mem::replace(&mut self.at, self.frame.len())..)
    }

    pub(super) fn skip(&mut self, count: usize) -> Result<()> {
        let end = self
            .at
            .checked_add(count)
            .filter(|&end| end <= self.frame.len());
        self.at = end.ok_or(Malformed("it ends in the middle of a field"))?;
        Ok(())
    }

    /// Skips a field that only some versions have.
    pub(super) fn skip_if(&mut self, is_there: bool, count: usize) -> Result<()> {
        self.skip(if is_there { count } else { 0 })
    }

    pub(super) fn take(&mut self, count: usize) -> Result<Bytes> {
        self.skip(count)?;
        Ok(self.since(self.at - count))
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.skip(N)?;
        Ok(std::array::from_fn(|index| self.frame[self.at - N + index]))
    }

    pub(super) fn i8(&mut self) -> Result<i8> {
        self.fixed().map(i8::from_be_bytes)
    }

    pub(super) fn i16(&mut self) -> Result<i16> {
        self.fixed().map(i16::from_be_bytes)
    }

    pub(super) fn i32(&mut self) -> Result<i32> {
        self.fixed().map(i32::from_be_bytes)
    }

    pub(super) fn i64(&mut self) -> Result<i64> {
        self.fixed().map(i64::from_be_bytes)
    }

    pub(super) fn u128(&mut self) -> Result<u128> {
        self.fixed().map(u128::from_be_bytes)
    }

    pub(super) fn varint(&mut self) -> Result<usize> {
        let mut number = 0_u64;
        for shift in (0..35).step_by(7) {
            let [byte] = self.fixed()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return usize::try_from(number).map_err(|_| Malformed("a length is too large"));
            }
        }
        Err(Malformed("a varint does not end"))
    }

    /// The length of an array or of bytes; `None` for null.
    pub(super) fn length(&mut self) -> Result<Option<usize>> {
        if self.flexible {
            Ok(self.varint()?.checked_sub(1))
        } else {
            Ok(self.i32()?.try_into().ok())
        }
    }

    /// Null is read as empty, here and in the next two.
    pub(super) fn string(&mut self) -> Result<Bytes> {
        let length = if self.flexible {
            self.length()?
        } else {
            self.i16()?.try_into().ok()
        };
        match length.unwrap_or(0) {
            length @ ..=0x7fff => self.take(length),
            _ => Err(Malformed("a string is too long")),
        }
    }

    /// A topic's id, or else its name.
    pub(super) fn topic(&mut self, is_id: bool) -> Result<Bytes> {
        if is_id { self.take(16) } else { self.string() }
    }

    pub(super) fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string()?).into_owned())
    }

    pub(super) fn bytes(&mut self) -> Result<Bytes> {
        let length = self.length()?;
        self.take(length.unwrap_or(0))
    }

    /// Calls `item` for each of an array's structures, whose tagged fields it must leave unread.
    pub(super) fn each(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        (0..self.count()?.unwrap_or(0))
            .try_for_each(|_| item(self).and_then(|()| self.tags().map(drop)))
    }

    /// The length of an array, if the frame could hold so many and has not had too many already.
    pub(super) fn count(&mut self) -> Result<Option<usize>> {
        let count = self.length()?;
        if count > Some(self.items_left.min(self.frame.len() - self.at)) {
            return Err(Malformed("an array claims more items than there can be"));
        }
        self.items_left -= count.unwrap_or(0);
        Ok(count)
    }

    /// The tagged fields, as they are encoded.
    pub(super) fn tags(&mut self) -> Result<Bytes> {
        let start = self.at;
        for _ in 0..if self.flexible { self.varint()? } else { 0 } {
            self.varint()?;
            let size = self.varint()?;
            self.skip(size)?;
        }
        Ok(self.since(start))
    }
}

/// Builds a frame in pieces, so that records are never copied.
pub(crate) struct Writer {
    pieces: Vec<Bytes>,
    pub(super) tail: BytesMut,
    flexible: bool,
}

impl Writer {
    pub(super) fn new(flexible: bool) -> Self {
        Self {
            pieces: Vec::new(),
            tail: BytesMut::with_capacity(256),
            flexible,
        }
    }

    /// One that has written a request's header.
    pub(super) fn of_request(
        key: i16,
        version: i16,
        correlation: i32,
        client: &str,
        flexible: bool,
    ) -> Self {
        let mut writer = Self::new(false);
        writer.tail.put_i16(key);
        writer.tail.put_i16(version);
        writer.tail.put_i32(correlation);
        writer.string(client.as_bytes());
        writer.flexible = flexible;
        writer.no_tags();
        writer
    }

    pub(super) fn raw(&mut self, bytes: &Bytes) {
        if bytes.len() < WORTH_SHARING {
            self.tail.put_slice(bytes);
        } else {
            self.pieces
                .extend([self.tail.split().freeze(), bytes.clone()]);
        }
    }

    pub(super) fn varint(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.tail.put_u8(number as u8 | 0x80);
            number >>= 7;
        }
        self.tail.put_u8(number as u8);
    }

    pub(super) fn length(&mut self, length: Option<usize>) {
        if self.flexible {
            self.varint(length.map_or(0, |length| length + 1));
        } else {
            self.tail.put_i32(length.map_or(-1, |length| length as i32));
        }
    }

    pub(super) fn string(&mut self, text: &[u8]) {
        if self.flexible {
            self.length(Some(text.len()));
        } else {
            self.tail.put_i16(text.len() as i16);
        }
        self.tail.put_slice(text);
    }

    /// A topic's id, or else its name.
    pub(super) fn topic(&mut self, topic: &[u8], is_id: bool) {
        if is_id {
            self.tail.put_slice(topic);
        } else {
            self.string(topic);
        }
    }

    /// Writes an array of topics, each with an array of its partitions. It keeps their order, so a
    /// topic may be listed more than once.
    pub(super) fn by_topic<T, K: PartialEq>(
        &mut self,
        partitions: &[T],
        topic: impl Fn(&T) -> K,
        write_topic: impl Fn(&mut Self, K),
        write: impl Fn(&mut Self, &T),
    ) {
        let runs = || partitions.chunk_by(|a, b| topic(a) == topic(b));
        self.length(Some(runs().count()));
        for run in runs() {
            write_topic(self, topic(&run[0]));
            self.length(Some(run.len()));
            run.iter().for_each(|partition| write(self, partition));
            self.no_tags();
        }
    }

    pub(super) fn no_tags(&mut self) {
        if self.flexible {
            self.varint(0);
        }
    }

    pub(super) fn finish(mut self) -> Vec<Bytes> {
        self.pieces.push(self.tail.freeze());
        self.pieces
    }
}
