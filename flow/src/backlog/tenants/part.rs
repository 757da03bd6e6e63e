//! One tenant's unsettled records of one partition, wherever they are.

use std::io;
use std::ops::Range;

use super::active::Active;
use super::gap::Gap;
use super::room::Room;
use crate::backlog::lanes::{Amount, Lanes};
use crate::backlog::parked::Parked;
use crate::backlog::pending::Pending;
use crate::backlog::source::Source;
use crate::backlog::storage::Storage;
use crate::lag::Oldest;
use crate::record::{Record, Tenant};

/// What a second cursor puts on disk for a tenant at a time, if there is room. Going back for each
/// wastes a prefetch.
const MAX_CHUNK_BYTES: u64 = 16 << 20;

/// What it puts in memory, if there is none.
const MAX_OVERFLOW: usize = 1024;

/// The lead leaves one of so many parts of the disk to the second cursor.
const DISK_PARTS: u64 = 8;

/// A tenant with at most so many records is taken for a quiet one.
const MAX_QUIET: u64 = 16;

/// Of one part, or summed over a partition's.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) eligible: Amount,
    /// In lanes, eligible or not.
    pub(crate) waiting: u32,
    /// In memory, wherever they are.
    pub(crate) unsettled: u32,
    /// Those of them that have had to go again.
    pub(crate) retried: u32,
    /// On disk, or counted in a gap.
    pub(crate) parked: u64,
    pub(crate) gaps: u32,
}

impl Counts {
    /// Takes in that one of its terms has changed.
    pub(super) fn replace(&mut self, before: Self, after: Self) {
        self.eligible.add(after.eligible);
        self.eligible.remove(before.eligible);
        self.waiting = self.waiting + after.waiting - before.waiting;
        self.unsettled = self.unsettled + after.unsettled - before.unsettled;
        self.retried = self.retried + after.retried - before.retried;
        self.parked = self.parked + after.parked - before.parked;
        self.gaps = self.gaps + after.gaps - before.gaps;
    }
}

/// Which parked records a part wants back. Each kind has a list of its own: a part keeps its room in
/// the buffer until its keys' records have gone, so those must not wait behind one that needs room.
#[derive(Clone, Copy, Debug)]
pub(super) enum Wanted {
    /// Those that waited behind a failing record.
    OfKeys,
    /// Those that follow all that it has in memory.
    OfTenant,
}

impl Wanted {
    pub(super) const ALL: [Self; 2] = [Self::OfKeys, Self::OfTenant];
}

/// What follows the records in memory. It counts as one of the space's queues.
#[derive(Debug, Default)]
struct Outside {
    parked: Parked,
    gap: Option<Gap>,
    /// The timestamp of its first record, or of the last before that.
    since: Option<i64>,
}

#[derive(Debug)]
pub(crate) struct Part {
    tenant: Tenant,
    active: Option<Box<Active>>,
    outside: Option<Box<Outside>>,
}

/// What it has.
impl Part {
    pub(super) fn new(tenant: Tenant) -> Self {
        Self {
            tenant,
            active: None,
            outside: None,
        }
    }

    pub(crate) fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    pub(crate) fn lanes(&self) -> Option<&Lanes> {
        self.active.as_ref().map(|active| active.lanes())
    }

    #[inline]
    pub(crate) fn counts(&self) -> Counts {
        let mut counts = self
            .active
            .as_ref()
            .map_or_else(Counts::default, |active| Counts {
                eligible: active.lanes().eligible(),
                waiting: active.lanes().waiting(),
                unsettled: active.unsettled(),
                retried: active.retried(),
                parked: active.keys().records(),
                gaps: 0,
            });
        if let Some(outside) = &self.outside {
            counts.parked += outside.parked.records() + outside.gap.map_or(0, Gap::records);
            counts.gaps = outside.gap.is_some().into();
        }
        counts
    }

    /// Whether more records follow those in memory.
    pub(crate) fn is_parked(&self) -> bool {
        self.outside.is_some()
    }

    pub(crate) fn parked_keys(&self) -> u32 {
        self.active.as_ref().map_or(0, |active| active.keys().len())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.active.is_none() && self.outside.is_none()
    }

    pub(super) fn gap(&self) -> Option<Gap> {
        self.outside.as_ref()?.gap
    }

    /// An offset at or before its first unsettled record.
    pub(super) fn from(&self) -> Option<i64> {
        let in_memory = self.active.as_ref().and_then(|active| active.from());
        in_memory.or_else(|| {
            let outside = self.outside.as_ref()?;
            outside.parked.from().or(outside.gap.map(Gap::from))
        })
    }

    /// Ranges beyond that in which all of its records are settled.
    pub(super) fn settled_ranges(&self) -> Vec<Range<i64>> {
        (self.active.as_ref()).map_or_else(Vec::new, |active| active.settled_ranges())
    }

    pub(super) fn note_oldest(&self, oldest: &mut Oldest, source: &Source<'_>) {
        match (
            self.lanes(),
            self.outside.as_ref().and_then(|outside| outside.since),
        ) {
            (Some(lanes), _) => lanes
                .peek()
                .into_iter()
                .for_each(|head| source.note_age(head, oldest)),
            (None, Some(since)) => source.note_timestamp(since, Some(self.tenant.id()), oldest),
            (None, None) => {}
        }
    }

    /// Whether it is time to bring back these parked records.
    pub(super) fn wants(&self, wanted: Wanted, room: Room) -> bool {
        match wanted {
            Wanted::OfKeys => self.has_due_keys(),
            Wanted::OfTenant => self.wants_more(room),
        }
    }

    /// Whether the second cursor may go on adding to it.
    pub(super) fn takes_rereads(&self, storage: &Storage<'_>) -> bool {
        self.outside.as_ref().is_some_and(|outside| {
            outside.parked.disk_bytes() <= chunk_bytes(storage)
                && outside.parked.overflow() < MAX_OVERFLOW
                && (outside.parked.overflow() == 0 || !storage.buffer().is_crowded())
        })
    }

    /// Whether it will soon run out, unless the second cursor comes.
    pub(super) fn needs_rereads(&self, storage: &Storage<'_>) -> bool {
        self.outside.as_ref().is_some_and(|outside| {
            outside.gap.is_some()
                && outside.parked.disk_bytes() <= chunk_bytes(storage) / 4
                && outside.parked.overflow() == 0
        })
    }
}

/// Reading.
impl Part {
    /// Takes a record from the lead cursor. One that `is_needed` at once may go beyond the tenant's
    /// part of the buffer.
    pub(super) fn add(
        &mut self,
        (record, tenant): (Record, Tenant),
        is_needed: bool,
        room: Room,
        source: &Source<'_>,
        storage: &mut Storage<'_>,
    ) {
        let is_suspended = source.stage().tenant(tenant.id()).suspend;
        if !is_suspended && self.outside.is_none() {
            if is_needed || self.fits(room, storage) {
                return self.active(storage).add(record, tenant, source, storage);
            }
            if self.active.is_none() && storage.buffer().has_reserve() {
                let active = self.active(storage);
                active.add(record, tenant, source, storage);
                return active.use_reserve(storage);
            }
        }
        let spill = storage.space().spill();
        let has_disk = spill.used_bytes() < spill.max_bytes() / DISK_PARTS * (DISK_PARTS - 1);
        let outside = self.outside(storage);
        if outside.gap.is_none() && outside.parked.is_empty() {
            outside.since = record.timestamp();
        }
        if outside.gap.is_some()
            || is_suspended
            || !has_disk
            || !outside.parked.write(&record, storage)
        {
            let offset = record.offset();
            (outside.gap.get_or_insert(Gap::begin(offset, !is_suspended))).extend(offset);
        }
    }

    /// Takes a record of its gap from the second cursor.
    pub(super) fn add_again(
        &mut self,
        record: Record,
        room: Room,
        source: &Source<'_>,
        storage: &mut Storage<'_>,
    ) {
        let outside = self.outside(storage);
        if outside.parked.is_empty() {
            outside.since = record.timestamp();
        }
        if outside.parked.is_empty() && self.fits(room, storage) {
            let tenant = self.tenant.clone();
            self.active(storage).add(record, tenant, source, storage);
        } else {
            self.outside(storage).parked.push(record, storage);
        }
    }

    /// Notes that its records within these offsets are only in Kafka.
    pub(super) fn open_gap(&mut self, gap: Gap, storage: &mut Storage<'_>) {
        self.outside(storage).gap.get_or_insert(gap);
    }

    /// Notes a record of its gap that the second cursor has seen, whether or not it takes that.
    pub(super) fn note_seen(&mut self, record: &Record) {
        if let Some(outside) = &mut self.outside {
            outside.since = outside.since.or(record.timestamp());
        }
    }

    pub(super) fn gap_mut(&mut self) -> Option<&mut Gap> {
        self.outside.as_mut()?.gap.as_mut()
    }

    /// Brings back as many parked records as there is room for. Returns whether it must be asked
    /// again, since it waits for the disk or for the buffer.
    pub(super) fn unpark(
        &mut self,
        room: Room,
        source: &Source<'_>,
        storage: &mut Storage<'_>,
    ) -> io::Result<bool> {
        // One round is enough, unless its records are parked again behind a failing one.
        while self.wants_more(room) {
            let (left, free) = (self.left(room, storage), self.free(storage));
            let parked = &mut self.outside(storage).parked;
            let Some(left) = left.filter(|_| !parked.is_empty()) else {
                parked.drop_loaded();
                break;
            };
            // What fills the buffer may be overflow, which nothing else will move.
            let must_move = parked.overflow() > 0 && storage.buffer().has_headroom();
            let Some(bytes) = free.or(must_move.then_some(0)) else {
                return Ok(true);
            };
            let Some(records) = parked.pop(left.records, left.bytes.min(bytes), storage)? else {
                return Ok(true);
            };
            self.outside(storage).since = records.last().and_then(Record::timestamp);
            for record in records {
                let tenant = self.tenant.clone();
                self.active(storage).add(record, tenant, source, storage);
            }
        }
        Ok(false)
    }

    /// The same for its keys whose turn has come, which wait only for the disk.
    pub(super) fn unpark_keys(
        &mut self,
        source: &Source<'_>,
        storage: &mut Storage<'_>,
    ) -> io::Result<bool> {
        if let Some(active) = &mut self.active {
            active.unpark_keys(&self.tenant, source, storage)?;
        }
        Ok(self.has_due_keys())
    }

    /// Brings back the few records of a quiet tenant, into the reserve. Returns whether it must be
    /// asked again.
    pub(super) fn unpark_quiet(
        &mut self,
        source: &Source<'_>,
        storage: &mut Storage<'_>,
    ) -> io::Result<bool> {
        if !self.is_quiet_and_parked() {
            return Ok(false);
        }
        if !storage.buffer().has_reserve() {
            return Ok(true);
        }
        let bytes = storage.buffer().tenant_part();
        let Some(records) = self
            .outside(storage)
            .parked
            .pop(MAX_QUIET as u32, bytes, storage)?
        else {
            return Ok(true);
        };
        let tenant = self.tenant.clone();
        let active = self.active(storage);
        (records.into_iter())
            .for_each(|record| active.add(record, tenant.clone(), source, storage));
        active.use_reserve(storage);
        Ok(false)
    }

    /// Whether all that it has is a few records on disk.
    pub(super) fn is_quiet_and_parked(&self) -> bool {
        let is_few = |outside: &Outside| {
            outside.gap.is_none() && (1..=MAX_QUIET).contains(&outside.parked.records())
        };
        self.active.is_none() && self.outside.as_deref().is_some_and(is_few)
    }

    fn wants_more(&self, room: Room) -> bool {
        let is_low = |lanes: &Lanes| room.is_low(lanes.eligible(), lanes.unstuck());
        self.outside.is_some() && self.lanes().is_none_or(is_low)
    }

    fn has_due_keys(&self) -> bool {
        (self.active.as_ref()).is_some_and(|active| active.keys().is_due())
    }

    fn fits(&self, room: Room, storage: &Storage<'_>) -> bool {
        self.free(storage).is_some() && self.left(room, storage).is_some()
    }

    fn free(&self, storage: &Storage<'_>) -> Option<u64> {
        match self.active {
            Some(_) => storage.room(),
            None => storage.room_for_tenant(),
        }
    }

    fn left(&self, room: Room, storage: &Storage<'_>) -> Option<Amount> {
        let bytes = storage.buffer().tenant_part();
        match &self.active {
            Some(active) => active.left(room, bytes),
            None => room.left_of(bytes, Amount::default(), 0),
        }
    }

    fn active(&mut self, storage: &mut Storage<'_>) -> &mut Active {
        self.active.get_or_insert_with(|| {
            storage.add_tenant();
            Box::default()
        })
    }

    fn outside(&mut self, storage: &mut Storage<'_>) -> &mut Outside {
        self.outside.get_or_insert_with(|| {
            storage.space_mut().add_queue();
            Box::default()
        })
    }
}

/// Delivering.
impl Part {
    pub(super) fn lanes_mut(&mut self) -> Option<&mut Lanes> {
        self.active.as_mut().map(|active| active.lanes_mut())
    }

    pub(super) fn note_retry(&mut self, pending: &mut Pending) {
        if let Some(active) = &mut self.active {
            active.note_retry(pending);
        }
    }

    pub(super) fn fence(&mut self, offset: i64) {
        if let Some(active) = &mut self.active {
            active.fence(offset);
        }
    }

    pub(super) fn settle(&mut self, records: &[Pending], storage: &mut Storage<'_>) {
        /// About what a waiting record takes, with its lane.
        const RECORD_BYTES: u64 = 512;
        if let Some(active) = &mut self.active {
            active.settle(records, storage);
            let buffer = storage.buffer();
            active.trim((buffer.size() / RECORD_BYTES / buffer.tenants()) as usize);
        }
    }

    /// Lets go of the places in which it has nothing.
    pub(super) fn tidy(&mut self, storage: &mut Storage<'_>) {
        if self.active.take_if(|active| active.is_empty()).is_some() {
            storage.remove_tenant();
        }
        let is_empty = |outside: &mut Box<Outside>| {
            outside.gap.take_if(|gap| gap.is_closed());
            outside.gap.is_none() && outside.parked.is_empty()
        };
        if self.outside.take_if(is_empty).is_some() {
            storage.space_mut().remove_queues(1);
        }
    }

    /// Gives back its space. Its memory goes with the partition's account.
    pub(super) fn close(self, storage: &mut Storage<'_>) {
        if let Some(active) = self.active {
            active.close(storage);
        }
        if let Some(outside) = self.outside {
            outside.parked.close(storage);
            storage.space_mut().remove_queues(1);
        }
    }
}

fn chunk_bytes(storage: &Storage<'_>) -> u64 {
    let space = storage.space();
    let each = space.spill().max_bytes() / DISK_PARTS / u64::from(space.queues().max(1));
    each.min(MAX_CHUNK_BYTES)
}
