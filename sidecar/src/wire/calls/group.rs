//! What it takes to remove a member that librdkafka has given up from its consumer group.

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
