//! What `weir check` asks: how topics and groups stand, and what the login may do with them.

use std::ops::RangeInclusive;

use bytes::BufMut;

use super::call::Call;
use super::group::GroupDescription;
use crate::wire::apis::METADATA;
use crate::wire::codec::{MAX_CLUSTER_ITEMS, Reader, Result, Writer};

/// The operations that the login may do on one resource, as KIP-430 has a broker say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rights(i32);

impl Rights {
    /// As a broker writes that it does not say.
    pub(crate) const UNKNOWN: Self = Self(i32::MIN);

    /// `None` if the broker does not say. `operation` is Kafka's name for it.
    pub(crate) fn allow(self, operation: &str) -> Option<bool> {
        let code = match operation {
            "Read" => 3,
            "Write" => 4,
            "Create" => 5,
            "DescribeConfigs" => 10,
            _ => return None,
        };
        // Whoever got an answer may describe, so a broker that lists nothing does not fill this in.
        (self.0 > 0).then_some(self.0 & (1 << code) != 0)
    }
}

/// About these topics, or with `None` about all that the login may describe.
pub(crate) struct SurveyTopics<'a>(pub(crate) Option<&'a [&'a str]>);

#[derive(Debug, PartialEq)]
pub(crate) struct TopicState {
    pub(crate) name: String,
    pub(crate) error: i16,
    pub(crate) partitions: u32,
    pub(crate) leaderless: u32,
    /// The fewest of any partition, since one that is being moved has more.
    pub(crate) replicas: Option<usize>,
    /// A broker gives them for a topic that does not exist too.
    pub(crate) rights: Rights,
}

impl Call for SurveyTopics<'_> {
    type Response = Vec<TopicState>;

    const NAME: &'static str = "Metadata";
    const KEY: i16 = METADATA;

    /// Before version 4, asking about a topic may create it.
    fn versions(&self) -> RangeInclusive<i16> {
        4..=8
    }

    fn write(&self, version: i16, writer: &mut Writer) {
        const CREATES_TOPICS: i8 = 0;
        const WANTS_RIGHTS_ON_THE_CLUSTER: i8 = 0;
        writer.length(self.0.map(<[_]>::len));
        for name in self.0.unwrap_or_default() {
            writer.string(name.as_bytes());
        }
        writer.tail.put_i8(CREATES_TOPICS);
        if version >= 8 {
            writer.tail.put_i8(WANTS_RIGHTS_ON_THE_CLUSTER);
            // Those on every topic would be much work for a large cluster.
            writer.tail.put_i8(self.0.is_some().into());
        }
    }

    fn read(&self, version: i16, reader: &mut Reader) -> Result<Vec<TopicState>> {
        reader.allow_items(MAX_CLUSTER_ITEMS);
        // The throttle time, the brokers, the cluster's id and its controller.
        reader.skip(4)?;
        reader.each(|reader| {
            reader.skip(4)?;
            reader.string()?;
            reader.skip(4)?;
            reader.string().map(drop)
        })?;
        reader.string()?;
        reader.skip(4)?;
        let mut topics = Vec::new();
        reader.each(|reader| read_topic(version, reader).map(|topic| topics.push(topic)))?;
        Ok(topics)
    }
}

fn read_topic(version: i16, reader: &mut Reader) -> Result<TopicState> {
    let mut topic = TopicState {
        error: reader.i16()?,
        name: reader.text()?,
        partitions: 0,
        leaderless: 0,
        replicas: None,
        rights: Rights::UNKNOWN,
    };
    // Whether it is internal.
    reader.skip(1)?;
    reader.each(|reader| {
        topic.partitions += 1;
        // Its error and its number.
        reader.skip(6)?;
        if reader.i32()? < 0 {
            topic.leaderless += 1;
        }
        reader.skip_if(version >= 7, 4)?;
        let replicas = count_brokers(reader)?;
        topic.replicas = Some(replicas.min(topic.replicas.unwrap_or(replicas)));
        // Those in sync, and those that are offline.
        count_brokers(reader)?;
        if version >= 5 {
            count_brokers(reader)?;
        }
        Ok(())
    })?;
    if version >= 8 {
        topic.rights = Rights(reader.i32()?);
    }
    Ok(topic)
}

fn count_brokers(reader: &mut Reader) -> Result<usize> {
    let count = reader.length()?.unwrap_or(0);
    reader.skip(count.saturating_mul(4))?;
    Ok(count)
}

/// Names the group.
pub(crate) struct SurveyGroup<'a>(pub(crate) &'a str);

#[derive(Debug, PartialEq)]
pub(crate) struct GroupState {
    pub(crate) description: GroupDescription,
    pub(crate) members: usize,
    pub(crate) rights: Rights,
}

impl Call for SurveyGroup<'_> {
    /// Or the error code.
    type Response = std::result::Result<GroupState, i16>;

    const NAME: &'static str = "DescribeGroups";
    const KEY: i16 = 15;

    /// From version 6 on, a group that does not exist is an error, and comes without the rights.
    fn versions(&self) -> RangeInclusive<i16> {
        1..=3
    }

    fn write(&self, version: i16, writer: &mut Writer) {
        const WANTS_RIGHTS: i8 = 1;
        writer.length(Some(1));
        writer.string(self.0.as_bytes());
        if version >= 3 {
            writer.tail.put_i8(WANTS_RIGHTS);
        }
    }

    fn read(&self, version: i16, reader: &mut Reader) -> Result<Self::Response> {
        // The throttle time, and the count of groups.
        reader.skip(8)?;
        let error = reader.i16()?;
        if error != 0 {
            return Ok(Err(error));
        }
        let mut group = GroupState {
            description: GroupDescription::read(reader)?,
            members: 0,
            rights: Rights::UNKNOWN,
        };
        reader.each(|reader| {
            group.members += 1;
            // Its id, client and host, and then its subscription and its assignment.
            (0..3).try_for_each(|_| reader.string().map(drop))?;
            (0..2).try_for_each(|_| reader.bytes().map(drop))
        })?;
        if version >= 3 {
            group.rights = Rights(reader.i32()?);
        }
        Ok(Ok(group))
    }
}

/// Looks for this group among a coordinator's that are not of the classic protocol.
pub(crate) struct FindNewerGroup<'a>(pub(crate) &'a str);

#[derive(Debug, PartialEq)]
pub(crate) struct NewerGroup {
    /// `consumer` for KIP-848, or `share` or `streams`.
    pub(crate) kind: String,
    pub(crate) is_empty: bool,
}

impl Call for FindNewerGroup<'_> {
    /// Or the error code.
    type Response = std::result::Result<Option<NewerGroup>, i16>;

    const NAME: &'static str = "ListGroups";
    const KEY: i16 = 16;
    const FLEXIBLE_FROM: i16 = 3;

    /// It came with KIP-848.
    fn versions(&self) -> RangeInclusive<i16> {
        5..=5
    }

    fn write(&self, _: i16, writer: &mut Writer) {
        const KINDS: [&str; 3] = ["consumer", "share", "streams"];
        // In any state.
        writer.length(Some(0));
        writer.length(Some(KINDS.len()));
        for kind in KINDS {
            writer.string(kind.as_bytes());
        }
    }

    fn read(&self, _: i16, reader: &mut Reader) -> Result<Self::Response> {
        reader.skip(4)?;
        let error = reader.i16()?;
        if error != 0 {
            return Ok(Err(error));
        }
        let mut found = None;
        reader.each(|reader| {
            let (name, _protocol) = (reader.string()?, reader.string()?);
            let (state, kind) = (reader.string()?, reader.text()?.to_lowercase());
            if name == self.0.as_bytes() && kind != "classic" {
                let is_empty = state.eq_ignore_ascii_case(b"empty");
                found = Some(NewerGroup { kind, is_empty });
            }
            Ok(())
        })?;
        Ok(Ok(found))
    }
}
