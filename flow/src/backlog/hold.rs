//! Groups of records that wait for a trigger.
//!
//! Kafka stays the only durable copy: the commit never passes a held record, and a new owner sorts
//! them into groups again. Meanwhile they wait on disk ([`spill`]), or where that is full only their
//! offsets do, and they are read again ([`rereading`]).

mod clock;
mod codec;
mod cursor;
mod disk;
mod finished;
mod groups;
mod partition_hold;
mod rereading;
mod rounds;
mod space;
mod spill;
mod status;

pub use self::disk::{Disk, DiskRead};
pub(super) use self::groups::Released;
pub(crate) use self::partition_hold::Hold;
pub(crate) use self::space::{GroupEvent, Space};
pub(super) use self::status::status;
