//! The sidecar's own requests, in every version.

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Request};
use weir_flow::internal::fetch::{self as flow, EpochEnd, Leader, Target, Wanted};
use weir_flow::internal::{PartitionId, TopicId, TopicTable};

use super::super::apis::Header;
use super::super::calls::{self, Call, Names};
use super::samples::{self, with};

/// Has the crate read `call`, and `call` read `reply`. That reply is then damaged, and read again.
pub(super) fn exchange<R: Request, C: Call>(
    call: &C,
    version: i16,
    reply: &R::Response,
) -> (R, C::Response) {
    let header = Header {
        key: C::KEY,
        version,
        correlation: 42,
    };
    let mut frame = Bytes::from(calls::request(call, header, "weir").concat());
    let read = RequestHeader::decode(&mut frame, R::header_version(version)).unwrap();
    assert_eq!(
        (read.request_api_key, read.client_id),
        (R::KEY, Some("weir".into()))
    );
    let request = R::decode(&mut frame, version).unwrap();
    assert!(frame.is_empty(), "version {version} has more");

    let frame = samples::response(reply, version);
    let mut random = fastrand::Rng::with_seed(version as u64);
    let damaged = (0..super::fuzz::seeds() * 20).map(|_| super::fuzz::damaged(&frame, &mut random));
    let refused = damaged.filter(|frame| calls::response(call, header, frame.clone()).is_err());
    assert!(refused.count() > 0);
    (request, calls::response(call, header, frame).unwrap())
}

fn names() -> TopicTable {
    TopicTable::named(["a", "b"])
}

fn target(topic: usize, partition: i32) -> Target {
    let topic = TopicId::new(topic);
    Target {
        id: PartitionId { topic, partition },
        epoch: Some(4),
    }
}

#[test]
fn metadata_gives_leaders_with_epochs_and_ids_where_those_can_be_trusted() {
    use metadata_response::*;
    let (table, call) = (names(), calls::Metadata(Some(&["a", "b"])));
    for version in call.versions() {
        let partition = |index, leader| {
            with!(MetadataResponsePartition {
                partition_index => index, leader_id => BrokerId(leader), leader_epoch if (version >= 7) => 4,
                replica_nodes => vec![BrokerId(7); 2], isr_nodes => vec![BrokerId(7)],
            })
        };
        let topic = |name: &'static str, error| {
            with!(MetadataResponseTopic {
                name => Some(TopicName(name.into())), error_code => error,
                topic_id if (version >= 10) => "00000000-0000-0000-0000-000000000009".parse().unwrap(),
                partitions => vec![partition(0, -1), partition(3, 7)],
            })
        };
        let broker = with!(MetadataResponseBroker { node_id => BrokerId(7), host => "host".into(), port => 9093 });
        let reply = with!(MetadataResponse { brokers => vec![broker], topics => vec![topic("a", 29), topic("b", 0), topic("c", 0)] });
        let (request, read) = exchange::<MetadataRequest, _>(&call, version, &reply);

        assert!(!request.allow_auto_topic_creation);
        assert_eq!(request.topics.unwrap()[1].name, Some(TopicName("b".into())));
        assert_eq!(read.brokers, [(7, ("host".into(), 9093))].into());
        let listed = read
            .topics
            .iter()
            .map(|topic| (&*topic.listed.name, topic.listed.partitions));
        assert_eq!(Vec::from_iter(listed), [("b", 2), ("c", 2)]);
        let (all, listing) =
            exchange::<MetadataRequest, _>(&calls::Metadata(None), version, &reply);
        assert_eq!(all.topics, None);
        let b = listing.topics.into_iter().next().unwrap();
        assert_eq!(b.listed.partitions, 2);
        assert!(b.into_layout(&table).unwrap().leaders.is_empty());
        let layouts = read
            .topics
            .into_iter()
            .filter_map(|topic| topic.into_layout(&table));
        let [layout] = &Vec::from_iter(layouts)[..] else {
            panic!("only b is the stage's")
        };
        let epoch = (version >= 9).then_some(4);
        assert_eq!(
            (layout.topic.index(), layout.uuid),
            (1, (version >= 10).then_some(9))
        );
        assert_eq!(layout.leaders, [(3, Leader { broker: 7, epoch })].into());
    }
}

#[test]
fn a_fetch_says_all_that_its_version_can() {
    let (topics, uuids) = (names(), [Some(8), Some(9)]);
    let wanted = |topic, partition| Wanted {
        target: target(topic, partition),
        offset: 1 << 40,
        max_bytes: 1000,
    };
    let fetch = flow::Fetch {
        max_wait: Duration::from_millis(250),
        max_bytes: u32::MAX,
        session: Some((5, 6)),
        wanted: vec![wanted(1, 3), wanted(0, 0), wanted(0, 2)],
        forgotten: vec![target(1, 7).id],
    };
    let names = Names {
        table: &topics,
        uuids: &uuids,
    };
    let call = calls::Fetch {
        names,
        fetch: &fetch,
        reads_committed: true,
        rack: "zone",
    };
    assert_eq!(call.versions(), 4..=13);
    for version in call.versions() {
        let mut reply = samples::fetch_response(version);
        if version >= 13 {
            reply.responses[0].topic = TopicName::default();
            reply.responses[0].topic_id = "00000000-0000-0000-0000-000000000008".parse().unwrap();
        }
        let (request, (read, _)) = exchange::<FetchRequest, _>(&call, version, &reply);

        assert_eq!(
            (
                request.max_wait_ms,
                request.max_bytes,
                request.isolation_level
            ),
            (250, i32::MAX, 1)
        );
        let (topic, partition) = (&request.topics[1], &request.topics[1].partitions[1]);
        assert!(topic.topic.as_str() == "a" || (version, topic.topic_id.as_u128()) == (13, 8));
        assert_eq!(
            (
                partition.partition,
                partition.fetch_offset,
                partition.partition_max_bytes
            ),
            (2, 1 << 40, 1000)
        );
        assert_eq!(
            partition.current_leader_epoch,
            if version >= 9 { 4 } else { -1 }
        );
        assert_eq!(
            request.rack_id.as_str(),
            if version >= 11 { "zone" } else { "" }
        );
        if version >= 7 {
            assert_eq!((request.session_id, request.session_epoch), (5, 6));
            assert_eq!(request.forgotten_topics_data[0].partitions, [7]);
        }
        let data = &read.partitions[1];
        assert_eq!(
            names.find(&data.topic, data.partition),
            Some(target(0, 3).id)
        );
        assert_eq!(data.preferred_replica(), (version >= 11).then_some(2));
        assert_eq!(
            [true, false].map(|committed| read.partitions[0].log(committed).end),
            [90, 99]
        );
    }
}

#[test]
fn log_starts_and_epoch_ends_come_for_each_partition() {
    let (topics, targets) = (names(), [target(1, 0), target(1, 3)]);
    let names = Names {
        table: &topics,
        uuids: &[],
    };
    let ids = targets.map(|target| target.id);
    for version in calls::LogStarts(names, &targets).versions() {
        use list_offsets_response::*;
        let partition = |index, error| with!(ListOffsetsPartitionResponse { partition_index => index, error_code => error, offset => 70 });
        let topic = with!(ListOffsetsTopicResponse { name => TopicName("b".into()), partitions => vec![partition(0, 6), partition(3, 0)] });
        let reply = with!(ListOffsetsResponse { topics => vec![topic] });
        let (request, read) =
            exchange::<ListOffsetsRequest, _>(&calls::LogStarts(names, &targets), version, &reply);
        let asked = &request.topics[0].partitions[1];
        assert_eq!((asked.partition_index, asked.timestamp), (3, -2));
        assert_eq!(read, [(ids[0], Err(6)), (ids[1], Ok(70))]);
    }
    let asked = targets.map(|target| (target, 2));
    for version in calls::EpochEnds(names, &asked).versions() {
        use offset_for_leader_epoch_response::*;
        let partition = |index, epoch, end| with!(EpochEndOffset { partition => index, leader_epoch => epoch, end_offset => end });
        let topic = with!(OffsetForLeaderTopicResult { topic => TopicName("b".into()), partitions => vec![partition(0, -1, -1), partition(3, 1, 70)] });
        let reply = with!(OffsetForLeaderEpochResponse { topics => vec![topic] });
        let (request, read) = exchange::<OffsetForLeaderEpochRequest, _>(
            &calls::EpochEnds(names, &asked),
            version,
            &reply,
        );
        let asked = &request.topics[0].partitions[1];
        assert_eq!(
            (
                asked.partition,
                asked.current_leader_epoch,
                asked.leader_epoch
            ),
            (3, 4, 2)
        );
        assert_eq!(
            read,
            [
                (ids[0], Ok(EpochEnd::Unknown)),
                (ids[1], Ok(EpochEnd::At(1, 70)))
            ]
        );
    }
}

#[test]
fn a_login_learns_the_versions_and_its_lifetime() {
    let (_, versions) =
        exchange::<ApiVersionsRequest, _>(&calls::ApiVersions, 0, &samples::api_versions(0));
    assert_eq!(versions[&78], 0..=99);
    let refusal = with!(SaslHandshakeResponse { error_code => 33 });
    let (request, error) =
        exchange::<SaslHandshakeRequest, _>(&calls::SaslHandshake("PLAIN"), 1, &refusal);
    assert_eq!((request.mechanism.as_str(), error), ("PLAIN", 33));
    for version in calls::SaslAuthenticate(b"").versions() {
        let reply = with!(SaslAuthenticateResponse { auth_bytes => "v=1".into(), session_lifetime_ms if (version >= 1) => 3000 });
        let (request, read) = exchange::<SaslAuthenticateRequest, _>(
            &calls::SaslAuthenticate(b"\0a"),
            version,
            &reply,
        );
        assert_eq!(
            (&request.auth_bytes[..], &read.message[..]),
            (&b"\0a"[..], &b"v=1"[..])
        );
        assert_eq!(
            read.lifetime,
            (version >= 1).then_some(Duration::from_secs(3))
        );
    }
}

#[test]
fn a_member_is_removed_at_its_groups_coordinator() {
    for version in 1..=2 {
        let reply = with!(FindCoordinatorResponse { host => "host".into(), port => 9093 });
        let (request, found) =
            exchange::<FindCoordinatorRequest, _>(&calls::FindCoordinator("g"), version, &reply);
        assert_eq!(
            (request.key.as_str(), found),
            ("g", Some(("host".into(), 9093)))
        );
        let call = calls::LeaveGroup {
            group: "g",
            member: "m",
        };
        let (request, error) = exchange::<LeaveGroupRequest, _>(
            &call,
            version,
            &with!(LeaveGroupResponse { error_code => 25 }),
        );
        assert_eq!((request.member_id.as_str(), error), ("m", 25));
    }
}

#[test]
fn a_group_is_described_by_its_state_kind_and_assignor() {
    use describe_groups_response::*;
    let call = calls::SurveyGroup("g");
    for version in call.versions() {
        let describe = |error| {
            let group = with!(DescribedGroup {
                error_code => error, group_id => GroupId("g".into()), group_state => "Stable".into(),
                protocol_type => "consumer".into(), protocol_data => "sticky".into(),
            });
            let reply = with!(DescribeGroupsResponse { groups => vec![group] });
            exchange::<DescribeGroupsRequest, _>(&call, version, &reply)
        };
        let (request, read) = describe(0);
        assert_eq!(request.groups, [GroupId("g".into())]);
        let read = read.unwrap().description;
        assert_eq!(
            (read.is_classic, &*read.kind, &*read.assignor),
            (true, "consumer", "sticky")
        );
        assert_eq!(describe(30).1, Err(30));
    }
}

#[test]
fn all_topics_of_a_large_cluster_can_be_listed() {
    use metadata_response::*;
    let topic = with!(MetadataResponseTopic {
        name => Some(TopicName("a".into())), partitions => vec![MetadataResponsePartition::default(); 60],
    });
    let reply = with!(MetadataResponse { topics => vec![topic; 2_000] });
    let header = Header {
        key: calls::Metadata::KEY,
        version: 8,
        correlation: 42,
    };
    let frame = samples::response(&reply, header.version);
    let listed = calls::response(&calls::Metadata(None), header, frame.clone());
    assert_eq!(listed.unwrap().topics.len(), 2_000);
    let surveyed = calls::response(&calls::SurveyTopics(None), header, frame);
    assert_eq!(surveyed.unwrap().len(), 2_000);
}
