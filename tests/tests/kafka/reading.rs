//! Seeded logs of every kind, of which the app must get exactly what librdkafka reads.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders, OwnedMessage};
use rdkafka::producer::{BaseProducer, Producer};
use serde_json::{Value, json};
use weir_tests::java::quick_tool;
use weir_tests::kafka::{Kafka, Topic, unique};
use weir_tests::process::output_of;
use weir_tests::sidecar::Stage;
use weir_tests::wait::{PATIENCE, until};

use crate::{await_commit, willing_worker};

const PARTITIONS: i32 = 3;
const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];
const LARGE: (&str, &str) = ("max.message.bytes", "20000000");

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    let count = std::env::var("WEIR_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

/// Writes with one producer for each codec, and two that are in transactions, all in turns.
fn write_log(topic: &Topic, random: &mut Rng) {
    let producer = |settings: &[(&str, &str)]| -> BaseProducer {
        let large = [("message.max.bytes", "20000000")];
        topic.kafka.client(&[&large, settings].concat())
    };
    let plain = CODECS.map(|codec| producer(&[("compression.type", codec)]));
    let transactional = ["none", "zstd"].map(|codec| {
        let id = unique("writer");
        let producer = producer(&[("compression.type", codec), ("transactional.id", &id)]);
        producer.init_transactions(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        producer
    });
    let end = |producer: &BaseProducer, commits| {
        if commits {
            producer.commit_transaction(PATIENCE).unwrap();
        } else {
            producer.abort_transaction(PATIENCE).unwrap();
        }
    };
    for turn in 0..70 {
        let which = turn % 7;
        let producer = plain
            .get(which)
            .unwrap_or_else(|| &transactional[which - 5]);
        let max_bytes = if turn % 23 == 22 { 4_000_000 } else { 600 };
        for _ in 0..random.usize(1..if max_bytes > 600 { 3 } else { 150 }) {
            write_record(topic, producer, max_bytes, random);
        }
        until("Kafka to take the records", || {
            producer.poll(std::time::Duration::ZERO);
            producer.in_flight_count() == 0
        });
        if which >= 5 && random.bool() {
            end(producer, random.bool());
            producer.begin_transaction().unwrap();
        }
    }
    end(&transactional[0], true);
    end(&transactional[1], false);
}

fn write_record(topic: &Topic, producer: &BaseProducer, max_bytes: usize, random: &mut Rng) {
    let mut field = |max| (random.u8(..8) > 0).then(|| vec![random.u8(..); random.usize(..max)]);
    let (value, header) = (field(max_bytes), field(5));
    let key = random.u16(..900).to_be_bytes();
    let mut headers = OwnedHeaders::new();
    for _ in 0..random.u8(..3) {
        let (key, value) = ("h", header.as_deref());
        headers = headers.insert(Header { key, value });
    }
    let mut record = topic
        .record(random.i32(0..PARTITIONS))
        .key(&key[..])
        .headers(headers);
    record.payload = value.as_deref();
    record.timestamp = Some(jiff::Timestamp::now().as_millisecond() - random.i64(0..60_000));
    producer.send(record).map_err(|(error, _)| error).unwrap();
}

fn as_posted(message: &OwnedMessage) -> (i64, Value) {
    let base64 = |bytes: Option<&[u8]>| bytes.map(|bytes| STANDARD.encode(bytes));
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    let headers =
        headers.map(|header| json!({"name": header.key, "valueBase64": base64(header.value)}));
    let fields = json!({
        "timestamp": message.timestamp().to_millis(),
        "keyBase64": base64(message.key()),
        "valueBase64": base64(message.payload()),
        "headers": Vec::from_iter(headers),
    });
    (message.offset(), fields)
}

/// With a buffer so small that batches are closed and dropped half read.
#[track_caller]
fn assert_reads_as_librdkafka(topic: &Topic, seed: u64) {
    let worker = willing_worker();
    let policy = json!({"deliver": {"http": {"encoding": "Base64"}}, "ordering": "Partition", "batch": {"size": 40, "maxBytes": "16Ki"}});
    let stage = Stage::new(topic, worker.port(), policy);
    let _sidecar = stage.start_with(&["--buffer-mib", "1"]);
    for partition in 0..PARTITIONS {
        until("the partition to be committed", || {
            topic.committed(&stage.group, partition) == Some(topic.end(partition))
        });
        let theirs = Vec::from_iter(topic.read(partition).iter().map(as_posted));
        let ours = worker
            .records()
            .into_iter()
            .filter(|record| record.partition == partition);
        let ours = Vec::from_iter(ours.map(|record| (record.offset, Value::from(record.fields))));
        let offsets =
            |records: &[(i64, Value)]| Vec::from_iter(records.iter().map(|record| record.0));
        assert_eq!(offsets(&ours), offsets(&theirs), "seed {seed}");
        let differing = ours
            .iter()
            .zip(&theirs)
            .find(|(ours, theirs)| ours != theirs);
        assert_eq!(differing.map(|(ours, _)| ours.0), None, "seed {seed}");
        assert!(ours.len() > 100);
    }
}

#[test]
fn codecs_transactions_huge_records_and_a_deleted_head() {
    for (seed, mut random) in seeds() {
        let topic = Kafka::shared().named_topic(&unique("mixed"), PARTITIONS, &[LARGE]);
        write_log(&topic, &mut random);
        for partition in 0..PARTITIONS {
            topic.delete_records(partition, random.i64(0..topic.end(partition) / 2));
        }
        assert_reads_as_librdkafka(&topic, seed);
    }
}

#[test]
fn the_same_compacted_and_with_the_brokers_timestamps() {
    for (seed, mut random) in seeds() {
        let settings = [
            LARGE,
            ("cleanup.policy", "compact"),
            ("message.timestamp.type", "LogAppendTime"),
            ("min.cleanable.dirty.ratio", "0"),
            ("segment.ms", "1"),
        ];
        let topic = Kafka::shared().named_topic(&unique("compacted"), PARTITIONS, &settings);
        write_log(&topic, &mut random);
        for partition in 0..PARTITIONS {
            topic.produce(partition, [("rolls the segment", "v")]);
            until("Kafka to compact the partition", || {
                let records = topic.read(partition);
                let keys = std::collections::BTreeSet::from_iter(records.iter().map(Message::key));
                keys.len() == records.len()
            });
        }
        assert_reads_as_librdkafka(&topic, seed);
    }
}

#[test]
fn what_the_java_client_compresses() {
    let topic = Kafka::shared().topic(PARTITIONS);
    let lines: String = (0..2_000)
        .map(|line| format!("{line}\t{line:x<300}\n"))
        .collect();
    for codec in &CODECS[1..] {
        let mut producer = quick_tool("ConsoleProducer", topic.kafka.servers(), &topic.name);
        producer.args(["--compression-codec", codec, "--batch-size", "200000"]);
        producer.args(["--reader-property", "parse.key=true"]);
        output_of(&mut producer, lines.as_bytes()).unwrap();
    }
    assert_reads_as_librdkafka(&topic, 0);
}

#[test]
fn an_open_transaction_holds_back_what_follows_unless_uncommitted_records_are_wanted() {
    let topic = Kafka::shared().topic(1);
    let producer: BaseProducer = topic
        .kafka
        .client(&[("transactional.id", &unique("writer"))]);
    producer.init_transactions(PATIENCE).unwrap();
    topic.fill(0, 2);
    producer.begin_transaction().unwrap();
    producer.send(topic.record(0).payload(&b"v"[..])).unwrap();
    producer.flush(PATIENCE).unwrap();
    topic.fill(0, 2);

    let [(careful, stage, _careful), (eager, _stage, _eager)] =
        ["read_committed", "read_uncommitted"].map(|level| {
            let worker = willing_worker();
            let stage = Stage::new(
                &topic,
                worker.port(),
                json!({"kafka": {"properties": {"isolation.level": level}}}),
            );
            let sidecar = stage.start();
            (worker, stage, sidecar)
        });
    eager.await_accepted(5);
    await_commit(&topic, &stage.group, 0, 2);
    assert_eq!(careful.count(), 2);
    producer.commit_transaction(PATIENCE).unwrap();
    await_commit(&topic, &stage.group, 0, 6);
    assert_eq!(careful.count(), 5);
}
