//! The proxy in front of librdkafka's mock cluster, which many test suites have in place of Kafka.

use rdkafka::mocking::MockCluster;
use serde_json::json;
use weir_tests::kafka::Kafka;

use crate::{Replica, read};

#[test]
fn a_client_reads_the_mock_cluster_through_it() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("orders", 1, 1).unwrap();
    let topic = Kafka::at(cluster.bootstrap_servers()).existing_topic("orders");
    topic.fill(0, 20);
    let replica = Replica::start(&topic, json!({"flowControl": {"scope": "Pod"}}));
    let records = read(&replica.consumer(&topic, &[0], &[]), 20);
    assert_eq!(records, Vec::from_iter((0..20).map(|offset| (0, offset))));
}
