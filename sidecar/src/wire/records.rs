//! The records of fetched batches, decompressed only as far as they are read.

mod codecs;
mod input;
mod messages;
mod open;
mod rules;

use bytes::Bytes;
use weir_flow::internal::fetch::{Epoch, Next, RecordBatches};

use self::open::OpenBatch;
use self::rules::Cause;
pub(crate) use self::rules::Rules;
use super::batches::{Aborted, BatchHeader, size_of_first};
use super::codec::Malformed;
use super::fetch::PartitionData;

/// What a fetch's part takes beside its bytes, so that a flood of tiny ones is bounded too.
const BOOKKEEPING: u64 = 256;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the record batch that ends before offset {end} {cause}")]
pub(crate) struct Unreadable {
    end: i64,
    cause: Cause,
}

/// What one fetch has brought of one partition.
pub(crate) struct Batches {
    partition: i32,
    rules: Rules,
    /// Whole batches, of which the headers are sound.
    bytes: Bytes,
    epochs: Vec<(Option<Epoch>, i64)>,
    largest: u32,
    aborted: Aborted,
    /// Where the batch after the current one begins.
    next_at: usize,
    /// The batch that is being read, and where it begins.
    current: Option<(BatchHeader, usize)>,
    open: Option<OpenBatch>,
}

impl Batches {
    /// The whole batches of a partition, if it has any, and the size of the one that was cut off.
    ///
    /// They are copied unless they are nearly all of the `frame_bytes` that they would keep in memory.
    pub(crate) fn new(
        data: &PartitionData,
        frame_bytes: usize,
        rules: Rules,
    ) -> Result<(Option<Self>, Option<u32>), Malformed> {
        let mut epochs: Vec<(Option<Epoch>, i64)> = Vec::new();
        let (mut at, mut largest) = (0, 0);
        while let Some(header) = BatchHeader::read(&data.records[at..])? {
            let epoch = Some(header.leader_epoch).filter(|&epoch| epoch >= 0);
            epochs.pop_if(|(last, _)| *last == epoch);
            epochs.push((epoch, header.end));
            largest = largest.max(header.bytes as u32);
            at += header.bytes;
        }
        let cut_off = size_of_first(&data.records[at..])?.map(|size| size as u32);
        let batches = (at > 0).then(|| Self {
            partition: data.partition,
            rules,
            bytes: if at >= frame_bytes - frame_bytes / 16 {
                data.records.slice(..at)
            } else {
                Bytes::copy_from_slice(&data.records[..at])
            },
            epochs,
            largest,
            aborted: Aborted::new(data.aborted.as_deref()),
            next_at: 0,
            current: None,
            open: None,
        });
        Ok((batches, cut_off))
    }

    /// Moves on to the next batch that has records for the app from `from` on.
    fn next_batch(&mut self, from: i64) -> Option<(BatchHeader, usize)> {
        while let Ok(Some(header)) = BatchHeader::read(&self.bytes[self.next_at..]) {
            let at = self.next_at;
            self.next_at += header.bytes;
            // Compaction leaves a producer's last batch behind with no records.
            if !self.aborted.hides(&header) && header.end > from && header.records > 0 {
                return Some((header, at));
            }
        }
        None
    }
}

impl RecordBatches for Batches {
    type Error = Unreadable;

    fn epochs(&self) -> &[(Option<Epoch>, i64)] {
        &self.epochs
    }

    fn bytes(&self) -> u64 {
        self.bytes.len() as u64 + BOOKKEEPING
    }

    fn largest(&self) -> u32 {
        self.largest
    }

    #[inline]
    fn next(&mut self, from: i64, may_open: bool) -> Result<Next, Unreadable> {
        loop {
            if self.current.is_none() {
                self.current = self.next_batch(from);
            }
            let Some((header, at)) = &self.current else {
                return Ok(Next::End);
            };
            let end = header.end;
            let unreadable = |cause| Unreadable { end, cause };
            let open = match &mut self.open {
                Some(open) => open,
                None => {
                    let batch = self.bytes.slice(*at..at + header.bytes);
                    if !may_open && open::is_compressed(header, &batch) {
                        return Ok(Next::Closed);
                    }
                    let open = OpenBatch::new(self.partition, header, batch, self.rules);
                    self.open.insert(open.map_err(unreadable)?)
                }
            };
            let record = open.next(from).map_err(unreadable)?;
            if record.is_none() || open.is_finished() {
                self.open = None;
                self.current = None;
            }
            if let Some(record) = record {
                return Ok(Next::Record(record));
            }
        }
    }

    fn open_bytes(&self) -> u64 {
        self.open.as_ref().map_or(0, OpenBatch::memory)
    }

    fn close(&mut self) {
        self.open = None;
    }
}
