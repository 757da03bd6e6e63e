//! What librdkafka does not do for a consumer group: say what it is, and remove a former member.

use std::ops::RangeInclusive;

use bytes::BufMut;

use super::call::Call;
use super::metadata::{Address, read_address};
use crate::wire::apis::FIND_COORDINATOR;
use crate::wire::codec::{Reader, Result, Writer};

/// Names the group.
pub(crate) struct FindCoordinator<'a>(pub(crate) &'a str);

impl Call for FindCoordinator<'_> {
    type Response = Option<Address>;

    const NAME: &'static str = "FindCoordinator";
    const KEY: i16 = FIND_COORDINATOR;

    fn versions(&self) -> RangeInclusive<i16> {
        1..=2
    }

    fn write(&self, _: i16, writer: &mut Writer) {
        const OF_A_GROUP: i8 = 0;
        writer.string(self.0.as_bytes());
        writer.tail.put_i8(OF_A_GROUP);
    }

    fn read(&self, _: i16, reader: &mut Reader) -> Result<Option<Address>> {
        reader.skip(4)?;
        if reader.i16()? != 0 {
            return Ok(None);
        }
        reader.string()?;
        reader.skip(4)?;
        read_address(reader).map(Some)
    }
}

pub(crate) struct LeaveGroup<'a> {
    pub(crate) group: &'a str,
    pub(crate) member: &'a str,
}

impl Call for LeaveGroup<'_> {
    /// The error code.
    type Response = i16;

    const NAME: &'static str = "LeaveGroup";
    const KEY: i16 = 13;

    fn versions(&self) -> RangeInclusive<i16> {
        1..=2
    }

    fn write(&self, _: i16, writer: &mut Writer) {
        writer.string(self.group.as_bytes());
        writer.string(self.member.as_bytes());
    }

    fn read(&self, _: i16, reader: &mut Reader) -> Result<i16> {
        reader.skip(4)?;
        reader.i16()
    }
}

/// What a coordinator says of a group.
#[derive(Debug, PartialEq)]
pub(crate) struct GroupDescription {
    /// Whether it has a group of the classic protocol by that name. Of any other it says nothing.
    pub(crate) is_classic: bool,
    /// `consumer`, unless its members are something else, such as Kafka Connect's workers.
    pub(crate) kind: String,
    /// Empty during a rebalance.
    pub(crate) assignor: String,
}

impl GroupDescription {
    /// From the group's name on.
    pub(super) fn read(reader: &mut Reader) -> Result<Self> {
        reader.string()?;
        Ok(Self {
            is_classic: reader.string()? != "Dead",
            kind: reader.text()?,
            assignor: reader.text()?,
        })
    }
}
