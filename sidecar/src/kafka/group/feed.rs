//! One partition's records.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::Message;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode;
use tokio::sync::Notify;
use weir_flow::internal::{Engine, PartitionId, Record, Time};

use super::consumer::{self, GroupConsumer, GroupContext};
use super::ready::ReadyFlag;
use crate::kafka::raw;

/// Not reading a partition's own queue is what paces its fetches. Pausing the partition
/// throws away what was prefetched, so that is done only to bound memory.
pub(super) struct Feed {
    id: PartitionId,
    queue: PartitionQueue<GroupContext>,
    ready: ReadyFlag,
    last_offset: i64,
    /// Whether the last fetch was refused for lack of an ACL.
    is_forbidden: bool,
    /// Whether the last thing that it gave was the end of the log.
    is_at_end: bool,
    prefetch: Prefetch,
    seek: Seek,
}

/// What librdkafka may be keeping of the partition.
#[derive(Clone, Copy, PartialEq)]
enum Prefetch {
    /// The engine takes whatever comes.
    Wanted,
    /// It has had enough since then.
    UnreadSince(Time),
    /// The partition is paused until the engine next asks for a record.
    Parked,
}

#[derive(Clone, Copy, PartialEq)]
enum Seek {
    Done,
    /// librdkafka drops older records at once, but may report its old position for a moment.
    Begun,
    /// Whatever it gave now would be from the wrong place.
    Failed,
}

impl Feed {
    pub(super) fn new(
        id: PartitionId,
        mut queue: PartitionQueue<GroupContext>,
        wake: &Arc<Notify>,
    ) -> Self {
        let ready = ReadyFlag::new();
        queue.set_nonempty_callback(ready.callback(wake));
        Self {
            id,
            queue,
            ready,
            last_offset: 0,
            is_forbidden: false,
            is_at_end: false,
            prefetch: Prefetch::Wanted,
            seek: Seek::Done,
        }
    }

    /// Gives the engine what it wants. If it asks a parked feed, that is parked no longer, and the
    /// caller must resume the partition.
    pub(super) fn fill(
        &mut self,
        engine: &mut Engine,
        consumer: &GroupConsumer,
        errors: &mut Vec<KafkaError>,
        now: Time,
    ) {
        match self.prefetch {
            Prefetch::Wanted => self.prefetch = Prefetch::UnreadSince(now),
            Prefetch::UnreadSince(_) => {}
            Prefetch::Parked => self.discard(errors),
        }
        engine.read(self.id, now, |seek_to| {
            if let Some(offset) = seek_to {
                self.seek(consumer, offset, errors);
            }
            let record = self.next(errors);
            self.prefetch = match record {
                Some(_) => Prefetch::UnreadSince(now),
                None => Prefetch::Wanted,
            };
            record
        });
        if std::mem::take(&mut self.is_at_end) {
            engine.handle_end_of_log(self.id, now);
        }
    }

    /// Makes the next read look at the queue, whether or not librdkafka has said so.
    pub(super) fn mark_ready(&self) {
        self.ready.set();
    }

    /// Notes that the caller pauses the partition.
    pub(super) fn park(&mut self) {
        debug_assert!(
            self.unread_since().is_some(),
            "what the engine waits for is not parked"
        );
        self.prefetch = Prefetch::Parked;
    }

    pub(super) fn is_parked(&self) -> bool {
        self.prefetch == Prefetch::Parked
    }

    /// Since when librdkafka may have been keeping records that the engine does not take.
    pub(super) fn unread_since(&self) -> Option<Time> {
        match self.prefetch {
            Prefetch::UnreadSince(since) => Some(since),
            Prefetch::Wanted | Prefetch::Parked => None,
        }
    }

    pub(super) fn last_offset(&self) -> i64 {
        self.last_offset
    }

    pub(super) fn is_forbidden(&self) -> bool {
        self.is_forbidden
    }

    pub(super) fn knows_its_position(&self) -> bool {
        self.seek == Seek::Done
    }

    fn seek(&mut self, consumer: &GroupConsumer, offset: i64, errors: &mut Vec<KafkaError>) {
        self.seek = match consumer::seek(consumer, self.id, offset) {
            Ok(()) => Seek::Begun,
            Err(error) => {
                errors.push(error);
                Seek::Failed
            }
        };
        self.is_at_end = false;
        self.ready.set();
    }

    /// Frees what was prefetched before a pause, which librdkafka only does when it is polled.
    fn discard(&mut self, errors: &mut Vec<KafkaError>) {
        if self.next(errors).is_some() {
            // The engine would take the gap for offsets that hold no record.
            errors.push(KafkaError::MessageConsumptionFatal(
                RDKafkaErrorCode::Inconsistent,
            ));
            self.seek = Seek::Failed;
        }
    }

    fn next(&mut self, errors: &mut Vec<KafkaError>) -> Option<Record> {
        while self.seek != Seek::Failed && self.ready.take() {
            let polled = self.queue.poll(Duration::ZERO)?;
            self.ready.set();
            self.is_at_end = matches!(polled, Err(KafkaError::PartitionEOF(_)));
            let code = polled
                .as_ref()
                .err()
                .and_then(KafkaError::rdkafka_error_code);
            self.is_forbidden = code == Some(RDKafkaErrorCode::TopicAuthorizationFailed);
            if polled.is_ok() || self.is_at_end {
                self.seek = Seek::Done;
            }
            match polled {
                Ok(message) => {
                    self.last_offset = message.offset();
                    return Some(raw::record(&message));
                }
                Err(_) if self.is_at_end => {}
                Err(error) => errors.push(error),
            }
        }
        None
    }
}
