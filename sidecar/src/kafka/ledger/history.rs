//! Finds where a new replica must begin to read the ledger. Calls block.

use std::time::Instant;

use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaResult;
use rdkafka::{Message, Offset};
use weir_flow::internal::oldest_live_offset;

use super::topic::{Client, LedgerTopic};
use crate::kafka::calls::CALL_TIMEOUT;

/// A replica's first claims name no offset, and many replicas may start at once.
const NEWEST: i64 = 256;

/// If nothing was appended lately, this many of the newest records are read instead.
const TAIL: i64 = 10_000;

/// An offset before every claim that could be live.
pub(super) fn start(client: &Client, topic: &LedgerTopic) -> KafkaResult<Offset> {
    let (first, end) = client.fetch_watermarks(topic.name(), 0, CALL_TIMEOUT)?;
    if end - first <= NEWEST {
        return Ok(Offset::Offset(first));
    }
    match named_by_a_claim(client, topic, end)? {
        Some(offset) => Ok(Offset::Offset(offset.max(first))),
        None => by_time(client, topic),
    }
}

/// The earliest, since a replica may have missed some of a topic that was made anew.
fn named_by_a_claim(client: &Client, topic: &LedgerTopic, end: i64) -> KafkaResult<Option<i64>> {
    client.assign(&topic.at(Offset::Offset(end - NEWEST))?)?;
    let (deadline, mut named) = (Instant::now() + CALL_TIMEOUT, None);
    while let Some(record) = client.poll(deadline.saturating_duration_since(Instant::now())) {
        let record = record?;
        let own = oldest_live_offset(record.payload().unwrap_or_default(), record.offset());
        named = own.into_iter().chain(named).min();
        if record.offset() + 1 >= end {
            break;
        }
    }
    client.unassign()?;
    Ok(named)
}

/// The first release's claims name no offset.
fn by_time(client: &Client, topic: &LedgerTopic) -> KafkaResult<Offset> {
    let since = jiff::Timestamp::now().as_millisecond() - topic.history().as_millis() as i64;
    let found = client.offsets_for_times(topic.at(Offset::Offset(since))?, CALL_TIMEOUT)?;
    match found.elements().first().map(|element| element.offset()) {
        Some(offset @ Offset::Offset(_)) => Ok(offset),
        _ => Ok(Offset::OffsetTail(TAIL)),
    }
}
