//! Where the brokers and the partitions are.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bytes::BufMut;
use weir_flow::internal::fetch::{BrokerId, Layout, Leader};
use weir_flow::internal::{ListedTopic, TopicTable};

use super::call::Call;
use crate::wire::apis::METADATA;
use crate::wire::codec::{MAX_CLUSTER_ITEMS, Malformed, Reader, Result, Writer};
use crate::wire::codes;

/// Version 7 has them, but a broker before version 9 may give a stale one during a reassignment.
const EPOCHS_FROM: i16 = 9;

/// A host and a port.
pub(crate) type Address = (String, u16);

/// About these topics. With `None` it lists all that the login may describe, without their leaders.
pub(crate) struct Metadata<'a>(pub(crate) Option<&'a [&'a str]>);

#[derive(Debug, Default)]
pub(crate) struct MetadataResponse {
    pub(crate) brokers: BTreeMap<BrokerId, Address>,
    /// Those that exist, and may be described.
    pub(crate) topics: Vec<TopicMetadata>,
}

#[derive(Debug)]
pub(crate) struct TopicMetadata {
    pub(crate) listed: ListedTopic,
    /// Of the partitions that have one.
    leaders: BTreeMap<i32, Leader>,
}

impl TopicMetadata {
    /// `None` unless it is the topic that the table has under its name.
    pub(crate) fn into_layout(self, table: &TopicTable) -> Option<Layout> {
        let ListedTopic { name, uuid, .. } = self.listed;
        Some(Layout {
            topic: table.id_if_same(&name, uuid)?,
            uuid,
            leaders: self.leaders,
        })
    }
}

impl Call for Metadata<'_> {
    type Response = MetadataResponse;

    const NAME: &'static str = "Metadata";
    const KEY: i16 = METADATA;
    const FLEXIBLE_FROM: i16 = 9;

    fn versions(&self) -> RangeInclusive<i16> {
        4..=12
    }

    fn write(&self, version: i16, writer: &mut Writer) {
        writer.length(self.0.map(<[_]>::len));
        for name in self.0.unwrap_or_default() {
            if version >= 10 {
                writer.tail.put_u128(0);
            }
            writer.string(name.as_bytes());
            writer.no_tags();
        }
        // It creates no topic, and asks for no rights on the cluster or on topics.
        let flags = [true, (8..=10).contains(&version), version >= 8];
        (writer.tail).put_bytes(0, flags.into_iter().filter(|&is_there| is_there).count());
    }

    fn read(&self, version: i16, reader: &mut Reader) -> Result<MetadataResponse> {
        let mut response = MetadataResponse::default();
        reader.allow_items(MAX_CLUSTER_ITEMS);
        reader.skip(4)?;
        reader.each(|reader| {
            response
                .brokers
                .insert(reader.i32()?, read_address(reader)?);
            reader.string().map(drop)
        })?;
        reader.string()?;
        reader.skip(4)?;
        reader.each(|reader| {
            let (error, name) = (reader.i16()?, reader.string()?);
            let uuid = if version >= 10 { reader.u128()? } else { 0 };
            reader.skip(1)?;
            let (mut partitions, mut leaders) = (0, BTreeMap::new());
            reader.each(|reader| {
                partitions += 1;
                leaders.extend(read_leader(version, reader)?.filter(|_| self.0.is_some()));
                Ok(())
            })?;
            // With any other error it exists, but has no leaders for now.
            if ![
                codes::UNKNOWN_TOPIC_OR_PARTITION,
                codes::TOPIC_AUTHORIZATION_FAILED,
            ]
            .contains(&error)
            {
                let listed = ListedTopic {
                    name: String::from_utf8_lossy(&name).into_owned(),
                    uuid: Some(uuid).filter(|&uuid| uuid != 0),
                    partitions,
                };
                response.topics.push(TopicMetadata { listed, leaders });
            }
            reader.skip_if(version >= 8, 4)
        })?;
        Ok(response)
    }
}

/// The next partition with its leader, if it has one.
fn read_leader(version: i16, reader: &mut Reader) -> Result<Option<(i32, Leader)>> {
    // An error here is about a replica, or else there is no leader.
    reader.skip(2)?;
    let (partition, broker) = (reader.i32()?, reader.i32()?);
    let epoch = if version >= 7 { reader.i32()? } else { -1 };
    let epoch = Some(epoch).filter(|&epoch| version >= EPOCHS_FROM && epoch >= 0);
    // The replicas, those in sync, and from version 5 those that are offline.
    for _ in 0..if version >= 5 { 3 } else { 2 } {
        let replicas = reader.length()?.unwrap_or(0);
        reader.skip(replicas.saturating_mul(4))?;
    }
    Ok((broker >= 0).then_some((partition, Leader { broker, epoch })))
}

pub(super) fn read_address(reader: &mut Reader) -> Result<Address> {
    let host = reader.text()?;
    let port = u16::try_from(reader.i32()?).map_err(|_| Malformed("a broker has no port"))?;
    Ok((host, port))
}
