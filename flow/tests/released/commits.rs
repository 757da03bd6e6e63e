//! From a released replica's commit, exactly the records that it had not settled are delivered.

use std::time::Duration;

use serde_json::Value;
use weir_flow::{Action, Answer, Checkpoint, PartitionId, Record, Time};

use crate::{engine, recorded};

const ID: PartitionId = PartitionId {
    queue: 0,
    partition: 0,
};

/// The offsets that a queue with these fields delivers of `log`, sorted.
fn delivered_after(file: &str, queue_fields: &str, log: &[Record]) -> Vec<i64> {
    let commit: Value = serde_json::from_str(&recorded(file)).unwrap();
    let offset = commit["offset"].as_i64().unwrap();
    let metadata = commit["metadata"].as_str().unwrap();
    let checkpoint = Checkpoint::from_commit(offset, metadata.as_bytes());
    assert_eq!(checkpoint.metadata(), metadata);

    let fields = format!(
        "consumerGroup: g, flowControl: {{scope: Pod}},
         queues: [{{topic: t, batch: {{timeout: 10ms}}, {queue_fields}}}]"
    );
    let mut engine = engine(&fields).with_hold_space(Box::new(Vec::new()), 1 << 20, 100);
    engine.assign(ID, Some(checkpoint), Time::ZERO);
    let mut unread = log[offset as usize..].iter().cloned();
    let mut delivered = Vec::new();
    for millis in 0..1_000 {
        let now = Time::ZERO + Duration::from_millis(millis);
        engine.read(ID, now, |_| unread.next());
        while let Some(Action::Deliver(batch)) = engine.poll_action(now) {
            delivered.extend(batch.records.iter().map(|(record, _)| record.offset));
            engine.handle_answer(batch.id, Answer::Done, now);
        }
    }
    let finished = Checkpoint::from_commit(log.len() as i64, b"");
    assert_eq!(engine.checkpoint(ID), Some(finished));
    delivered.sort_unstable();
    delivered
}

fn record(offset: i64, key: &str, value: &str) -> Record {
    Record {
        offset,
        key: Some(key.as_bytes().into()),
        value: Some(value.as_bytes().into()),
        ..Record::default()
    }
}

fn plain_log(end: i64) -> Vec<Record> {
    let numbered = |offset: i64| record(offset, &offset.to_string(), "v");
    (0..end).map(numbered).collect()
}

#[test]
fn with_no_metadata_all_from_the_offset_on() {
    let delivered = delivered_after("commits/plain.json", "", &plain_log(33));
    assert_eq!(delivered, [30, 31, 32]);
}

#[test]
fn with_gaps_the_failing_records_and_the_new_ones() {
    let delivered = delivered_after("commits/gaps.json", "", &plain_log(302));
    assert_eq!(delivered, [7, 200, 300, 301]);
}

#[test]
fn with_a_hold_the_open_groups_whole_and_no_finished_one() {
    let end = r#"{"end": 1}"#;
    let log = [
        record(0, "done", "{}"),
        record(1, "first", "{}"),
        record(2, "done", end),
        record(3, "second", "{}"),
        record(4, "short", end),
        record(5, "first", "{}"),
        record(6, "first", end),
        record(7, "second", end),
    ];
    let hold = "hold: {trigger: {field: value.end, equals: '1'}, groupBy: key}";
    let delivered = delivered_after("commits/hold.json", hold, &log);
    assert_eq!(delivered, [1, 3, 5, 6, 7]);
}
