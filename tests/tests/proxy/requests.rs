//! Single requests to the proxy.

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{FetchRequest, FetchResponse, MetadataRequest, TopicName};
use weir_tests::kafka::Topic;
use weir_tests::wire::Connection;

use crate::Replica;

pub(crate) fn name(topic: &Topic) -> TopicName {
    TopicName(topic.name.clone().into())
}

pub(crate) fn connect_to_broker(replica: &Replica, id: i32) -> Connection {
    let request = MetadataRequest::default();
    let metadata = Connection::to(&replica.address)
        .unwrap()
        .call(&request, 12)
        .unwrap();
    let broker = metadata.brokers.iter().find(|it| it.node_id == id).unwrap();
    Connection::to(&format!("{}:{}", broker.host, broker.port)).unwrap()
}

/// Of partition 0, from its start.
pub(crate) fn fetch(topic: &Topic, max_wait_ms: i32) -> FetchRequest {
    fetch_from(topic, &[0], max_wait_ms)
}

/// Of the first partitions, from an offset for each.
pub(crate) fn fetch_from(topic: &Topic, offsets: &[i64], max_wait_ms: i32) -> FetchRequest {
    let partitions = (0..).zip(offsets).map(|(partition, &offset)| {
        FetchPartition::default()
            .with_partition(partition)
            .with_fetch_offset(offset)
            .with_partition_max_bytes(1 << 20)
    });
    let wanted = FetchTopic::default()
        .with_topic(name(topic))
        .with_partitions(partitions.collect());
    FetchRequest::default()
        .with_max_wait_ms(max_wait_ms)
        .with_min_bytes(1)
        .with_session_epoch(0)
        .with_topics(vec![wanted])
}

/// Of the first partition.
pub(crate) fn records(response: &FetchResponse) -> &[u8] {
    let partition = &response.responses[0].partitions[0];
    partition.records.as_deref().unwrap()
}
