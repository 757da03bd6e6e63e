//! Where the brokers and the partitions are.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use bytes::BufMut;
use weir_flow::internal::TopicId;
use weir_flow::internal::fetch::{BrokerId, Layout, Leader};

use super::call::Call;
use crate::wire::apis::METADATA;
use crate::wire::codec::{Malformed, Reader, Result, Writer};

/// Version 7 has them, but a broker before version 9 may give a stale one during a reassignment.
const EPOCHS_FROM: i16 = 9;

/// A host and a port.
pub(crate) type Address = (String, u16);

/// Has the stage's topics, in the order of their ids.
pub(crate) struct Metadata<'a>(pub(crate) &'a [String]);

#[derive(Debug, Default)]
pub(crate) struct MetadataResponse {
    pub(crate) brokers: BTreeMap<BrokerId, Address>,
    /// Those that exist, and may be described.
    pub(crate) topics: Vec<Layout>,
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
        writer.length(Some(self.0.len()));
        for name in self.0 {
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
            let leaders = read_leaders(version, reader)?;
            let place = self.0.iter().position(|known| known.as_bytes() == name);
            if let Some(place) = place.filter(|_| error == 0) {
                response.topics.push(Layout {
                    topic: TopicId::new(place),
                    uuid: Some(uuid).filter(|&uuid| uuid != 0),
                    leaders,
                });
            }
            reader.skip_if(version >= 8, 4)
        })?;
        Ok(response)
    }
}

fn read_leaders(version: i16, reader: &mut Reader) -> Result<BTreeMap<i32, Leader>> {
    let mut leaders = BTreeMap::new();
    reader.each(|reader| {
        // An error here is about a replica, or else there is no leader.
        reader.skip(2)?;
        let (partition, broker) = (reader.i32()?, reader.i32()?);
        let epoch = if version >= 7 { reader.i32()? } else { -1 };
        let epoch = Some(epoch).filter(|&epoch| version >= EPOCHS_FROM && epoch >= 0);
        if broker >= 0 {
            leaders.insert(partition, Leader { broker, epoch });
        }
        // The replicas, those in sync, and from version 5 those that are offline.
        for _ in 0..if version >= 5 { 3 } else { 2 } {
            let replicas = reader.length()?.unwrap_or(0);
            reader.skip(replicas.saturating_mul(4))?;
        }
        Ok(())
    })?;
    Ok(leaders)
}

pub(super) fn read_address(reader: &mut Reader) -> Result<Address> {
    let host = reader.text()?;
    let port = u16::try_from(reader.i32()?).map_err(|_| Malformed("a broker has no port"))?;
    Ok((host, port))
}
