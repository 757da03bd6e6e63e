//! What clients conclude from fetches that come back with nothing, while there is a backlog.

use std::process::Command;

use bytes::Bytes;
use kafka_protocol::messages::FetchResponse;
use kafka_protocol::records::RecordBatchDecoder;
use serde_json::json;
use weir_tests::java::quick_tool;
use weir_tests::kafka::{Kafka, Topic, unique};
use weir_tests::process::{Process, binary};
use weir_tests::wait::until;
use weir_tests::wire::set_fetch_quota;

use crate::Replica;
use crate::requests::{connect_to_broker, fetch_from, records};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients");
const BROKER: i32 = 1;

/// The rate lets one batch through a second, which is longer than most clients' fetches wait.
const BATCH: i64 = 50;
const EACH: i64 = 3 * BATCH;

/// Two partitions with the values `<partition> <offset>`, behind a proxy.
fn throttled() -> (Topic, Replica) {
    let topic = Kafka::shared().topic(2);
    let writer = topic.with_producer(&[
        ("batch.num.messages", &BATCH.to_string()),
        ("linger.ms", "1000"),
    ]);
    for partition in 0..2 {
        writer.produce(
            partition,
            (0..EACH).map(|offset| ("k", format!("{partition} {offset}"))),
        );
    }
    let replica = Replica::start(&topic, json!({"rate": {"max": BATCH}}));
    (topic, replica)
}

fn skips(replica: &Replica) -> u64 {
    let (_, metrics) = replica.sidecar.get("/metrics");
    let counts = metrics
        .lines()
        .filter(|line| line.starts_with("weir_client_skips_total"));
    let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    counts.map(count).sum()
}

/// Each record must come once and in order, and the client must have nothing to complain of.
fn reads_all(command: impl FnOnce(&Topic, &Replica) -> Command) -> (Process, Replica) {
    let (topic, replica) = throttled();
    let mut client = Process::spawn(&mut command(&topic, &replica));
    until("both partitions' last records", || {
        let has_ended = client.exit_status().is_some();
        let log = client.log();
        has_ended || (0..2).all(|partition| log.contains(&format!("{partition} {}\n", EACH - 1)))
    });
    let log = client.log();
    let mut lines = Vec::from_iter(
        log.lines()
            .filter(|line| !line.contains("JDK_JAVA_OPTIONS")),
    );
    lines.sort_by_key(|line| line.get(..1));
    let expected =
        (0..2).flat_map(|partition| (0..EACH).map(move |offset| format!("{partition} {offset}")));
    assert!(expected.eq(lines), "{log}");
    assert_eq!(skips(&replica), 0);
    (client, replica)
}

/// For a program that takes the bootstrap address, the topic and the group, and then `more`.
fn reads_all_with(mut command: Command, more: &[&str]) {
    reads_all(|topic, replica| {
        command
            .args([&replica.address, &topic.name, &replica.stage.group])
            .args(more);
        command
    });
}

fn script(interpreter: &str, path: &str) -> Command {
    let mut command = Command::new(interpreter);
    command.arg(format!("{CLIENTS}/{path}"));
    command
}

#[test]
fn java_loses_nothing() {
    reads_all(|topic, replica| {
        let mut java = quick_tool("consumer.ConsoleConsumer", &replica.address, &topic.name);
        java.args(["--group", &replica.stage.group, "--from-beginning"]);
        java.arg("--command-property=group.protocol=consumer");
        java.env(
            "JDK_JAVA_OPTIONS",
            "-XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        );
        java
    });
}

#[test]
fn librdkafka_loses_nothing() {
    reads_all_with(script("python", "consumer.py"), &["classic"]);
}

#[test]
fn franz_go_loses_nothing() {
    reads_all_with(Command::new(binary("franz-consumer")), &["classic"]);
}

#[test]
fn sarama_loses_nothing() {
    reads_all_with(Command::new(binary("sarama-consumer")), &[]);
}

#[test]
fn kafka_go_loses_nothing() {
    reads_all_with(Command::new(binary("kafka-go-consumer")), &[]);
}

#[test]
fn kafkajs_loses_nothing() {
    reads_all_with(script("node", "kafkajs/consumer.js"), &[]);
}

#[test]
fn aiokafka_loses_nothing() {
    reads_all_with(script("python", "aio_consumer.py"), &[]);
}

#[test]
fn kcat_takes_no_throttle_for_the_end_of_the_log() {
    let (mut kcat, _replica) = reads_all(|topic, replica| {
        let mut kcat = Command::new("kcat");
        kcat.args([
            "-C",
            "-e",
            "-q",
            "-u",
            "-b",
            &replica.address,
            "-t",
            &topic.name,
        ]);
        kcat
    });
    assert!(kcat.wait().success());
}

fn offsets(response: &FetchResponse) -> Vec<i64> {
    let batches = RecordBatchDecoder::decode_all(&mut Bytes::copy_from_slice(records(response)));
    let records = batches.unwrap().into_iter().flat_map(|batch| batch.records);
    records.map(|record| record.offset).collect()
}

/// brod needs Erlang's package registry, so this does what its consumer does.
#[test]
fn a_client_that_takes_an_empty_partition_for_a_compacted_one_loses_nothing() {
    let (topic, replica) = throttled();
    let mut broker = connect_to_broker(&replica, BROKER);
    let (mut next, mut seen, mut throttles) = (0, Vec::new(), 0);
    until("the end of the log", || {
        let response = broker.call(&fetch_from(&topic, &[next], 100), 11).unwrap();
        if response.responses.is_empty() {
            throttles += 1;
        } else {
            seen.extend(
                offsets(&response)
                    .into_iter()
                    .filter(|&offset| offset >= next),
            );
            next = next.max(seen.last().copied().unwrap_or(0)) + 1;
        }
        next >= EACH
    });
    assert_eq!(seen, Vec::from_iter(0..EACH));
    assert!(throttles > 0 && skips(&replica) == 0);
}

#[test]
fn a_fetch_that_starts_past_what_the_client_was_given_is_counted_and_logged() {
    let (topic, replica) = throttled();
    let mut broker = connect_to_broker(&replica, BROKER);
    let mut given = None;
    until("the first batch", || {
        let response = broker.call(&fetch_from(&topic, &[0], 100), 11).unwrap();
        given = response
            .responses
            .first()
            .and_then(|_| offsets(&response).pop());
        given.is_some()
    });
    broker
        .call(&fetch_from(&topic, &[given.unwrap() + 2], 100), 11)
        .unwrap();
    until("the count", || skips(&replica) == 1);
    assert!(
        replica
            .sidecar
            .process
            .log()
            .contains("records that it was never given")
    );
}

#[test]
fn under_a_brokers_own_quota_a_reply_lists_every_partition_or_none() {
    let ((topic, replica), client) = (throttled(), unique("client"));
    let mut broker = connect_to_broker(&replica, BROKER).as_client(&client);
    // The proxy keeps the rest of partition 0, and must ask the broker about the other.
    let mut next = 0;
    until("the first batch", || {
        let response = broker.call(&fetch_from(&topic, &[0], 100), 11).unwrap();
        next = response
            .responses
            .first()
            .map_or(0, |_| offsets(&response).len() as i64);
        next > 0
    });
    set_fetch_quota(&topic.kafka, &client, 1);
    let response = broker
        .call(&fetch_from(&topic, &[next, 0], 3_000), 11)
        .unwrap();
    assert!(
        response.responses.is_empty() && response.throttle_time_ms > 1_000,
        "{response:?}"
    );
}
