//! One partition's tenants, and the two cursors that feed them.

use std::io;
use std::ops::Range;

use weir_policy::internal::{DecodePlan, Selector};

use super::cursors::{commit, cursors};
use super::gap::Gap;
use super::inherited::Inherited;
use super::part::{Counts, Part, Wanted};
use super::parts::Parts;
use super::room::Room;
use super::sweep::Sweeps;
use crate::backlog::checkpoint::{Checkpoint, Grouping};
use crate::backlog::lanes::Lanes;
use crate::backlog::pending::{Pending, by_tenant};
use crate::backlog::source::Source;
use crate::backlog::storage::{MAX_LOADS, Storage};
use crate::distance::distance;
use crate::lag::Oldest;
use crate::record::{Parsing, Record, Tenant, TenantId};
use crate::stage::Stage;

#[derive(Debug)]
pub(crate) struct Tenants {
    grouping: Grouping,
    /// The lead's next offset; unknown until a partition with no commit shows its first.
    lead: Option<i64>,
    /// Whether the driver has yet to be sent there from the committed offset.
    must_seek: bool,
    /// A commit that names other groups or none, until the lead has passed all that it speaks of.
    foreign: Option<Checkpoint>,
    parts: Parts,
    /// Those that were parked with their first record, the latest last. They need not wait behind
    /// busy ones for room.
    newcomers: Vec<TenantId>,
    sweeps: Sweeps,
    /// The pace's total when the lead last had to be read for a batch.
    needed_at: u64,
}

/// How far it has come.
impl Tenants {
    pub(crate) fn new(by: Selector, decode: DecodePlan, resume: Option<Checkpoint>) -> Self {
        let grouping = Grouping {
            parsing: Parsing::of(decode, Some(&by)),
            selector: Some(by),
        };
        let listed = resume.as_ref().and_then(Checkpoint::held);
        let inherited =
            (listed.filter(|held| *held.grouping() == grouping).cloned()).map(Inherited::new);
        let mark = inherited.as_ref().map(Inherited::mark);
        Self {
            grouping,
            lead: mark.or(resume.as_ref().map(|last| last.offset)),
            must_seek: mark.is_some(),
            foreign: resume.filter(|_| mark.is_none()),
            parts: Parts::default(),
            newcomers: Vec::new(),
            sweeps: Sweeps::new(inherited),
            needed_at: 0,
        }
    }

    pub(crate) fn lead(&self) -> Option<i64> {
        self.lead
    }

    pub(crate) fn counts(&self) -> Counts {
        self.parts.counts()
    }

    /// How many have records outside memory.
    pub(crate) fn parked(&self) -> u32 {
        self.parts.parked()
    }

    pub(crate) fn part(&self, id: TenantId) -> Option<&Part> {
        self.parts.get(id)
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter()
    }

    /// The records that wait outside memory, at most.
    pub(crate) fn parked_records(&self) -> u64 {
        self.counts().parked + self.uncounted(self.sweeps.oldest())
    }

    /// All of a part's records, at most.
    pub(crate) fn unsettled_of(&self, part: &Part) -> u64 {
        let Counts {
            unsettled, parked, ..
        } = part.counts();
        u64::from(unsettled) + parked + self.uncounted(part.gap().map(Gap::from))
    }

    /// The offsets from `from` on that only a last owner has seen.
    fn uncounted(&self, from: Option<i64>) -> u64 {
        let mark = self.sweeps.inherited().map(Inherited::mark);
        (mark.zip(from)).map_or(0, |(mark, from)| distance(from, mark))
    }

    /// How many offsets of this log the lead has yet to pass.
    pub(crate) fn unread(&self, log: Range<i64>) -> u64 {
        let from = self.lead.map_or(log.start, |lead| lead.max(log.start));
        distance(from, log.end)
    }

    pub(crate) fn settled_offset(&self) -> Option<i64> {
        let cursors = cursors(&self.parts, self.sweeps.inherited());
        Some(cursors.map(|(from, ..)| from).fold(self.lead?, i64::min))
    }

    pub(crate) fn checkpoint(&self) -> Option<Checkpoint> {
        let lead = self.lead?;
        Some(
            match self.foreign.as_ref().filter(|last| lead < last.end()) {
                Some(foreign) => foreign.raised_to(self.settled_offset()?),
                None => commit(
                    self.grouping.clone(),
                    lead,
                    &self.parts,
                    self.sweeps.inherited(),
                )
                .into(),
            },
        )
    }

    pub(in crate::backlog) fn note_oldest(&self, oldest: &mut Oldest, source: &Source<'_>) {
        self.parts()
            .for_each(|part| part.note_oldest(oldest, source));
        if self
            .sweeps
            .inherited()
            .is_some_and(|last| last.unnamed().next().is_some())
        {
            oldest.note_incomplete();
        }
    }

    pub(in crate::backlog) fn close(self, storage: &mut Storage<'_>) {
        self.parts.close(storage);
    }
}

/// The lead cursor, and the disk.
impl Tenants {
    pub(in crate::backlog) fn set_room(&mut self, room: Room) {
        self.parts.set_room(room);
    }

    /// Has every parked tenant looked at again, since it may no longer be suspended.
    pub(crate) fn reconfigure(&mut self) {
        for id in self
            .parts
            .find(|part| part.is_parked() || part.parked_keys() > 0)
        {
            self.parts.change(id, |_| ());
        }
    }

    /// Whether its next batches need more records than it has in memory.
    pub(crate) fn has_room(&self) -> bool {
        let counts = self.counts();
        (self
            .parts
            .room()
            .left(counts.eligible, counts.waiting + counts.retried))
        .is_some()
    }

    pub(crate) fn needed_at(&self) -> u64 {
        self.needed_at
    }

    pub(crate) fn note_needed(&mut self, total: u64) {
        self.needed_at = total;
    }

    /// Whether some tenant wants parked records back.
    pub(crate) fn must_unpark(&self) -> bool {
        self.parts.has_low()
    }

    /// Whether enough has changed that it should be read now.
    pub(crate) fn is_low(&self) -> bool {
        let counts = self.counts();
        self.must_unpark()
            || (self.parts.room()).is_low(counts.eligible, counts.waiting + counts.retried)
    }

    /// The offset that the driver must go to before it gives the lead a record.
    pub(crate) fn take_seek(&mut self) -> Option<i64> {
        self.lead.filter(|_| std::mem::take(&mut self.must_seek))
    }

    /// Notes that there is no further record below `position`, and returns the gap up to it.
    pub(crate) fn advance(&mut self, position: i64) -> Option<Range<i64>> {
        if self.lead.is_some_and(|lead| position <= lead) {
            return None;
        }
        self.lead.replace(position).map(|lead| lead..position)
    }

    /// Moves past the record that the lead has reached, and says whether that still needs delivering.
    pub(crate) fn pass(&mut self, record: &Record) -> bool {
        self.lead = Some(record.offset().saturating_add(1));
        self.foreign.take_if(|last| last.end() <= record.offset());
        !(self.foreign.as_ref()).is_some_and(|last| last.is_settled(record))
    }

    /// As in [`Part::add`].
    pub(in crate::backlog) fn add(
        &mut self,
        (record, tenant): (Record, Tenant),
        is_needed: bool,
        source: &Source<'_>,
        storage: &mut Storage<'_>,
    ) {
        self.sweeps
            .inherit(&tenant, &mut self.parts, source.stage(), storage);
        self.parts.open(&tenant);
        let (id, room) = (tenant.id(), self.parts.room());
        let is_left_out = self.parts.change_in(id, storage, |part, storage| {
            let is_new = part.is_empty();
            part.add((record, tenant), is_needed, room, source, storage);
            is_new && part.is_quiet_and_parked()
        });
        if is_left_out == Some(true) && self.newcomers.len() < storage.space().max_queues() as usize
        {
            self.newcomers.push(id);
        }
    }

    /// Brings back the parked records of the tenants that run low. Returns whether some must wait.
    pub(in crate::backlog) fn unpark(
        &mut self,
        source: &Source<'_>,
        storage: &mut Storage<'_>,
    ) -> io::Result<bool> {
        let mut has_newcomer = false;
        while let Some(&id) = self.newcomers.last().filter(|_| !has_newcomer) {
            let unpark =
                |part: &mut Part, storage: &mut Storage<'_>| part.unpark_quiet(source, storage);
            let outcome = (!source.stage().tenant(id).suspend)
                .then(|| self.parts.change_in(id, storage, unpark));
            has_newcomer = outcome.flatten().transpose()?.unwrap_or_default();
            self.newcomers.pop_if(|_| !has_newcomer);
        }
        let mut waits = has_newcomer;
        for wanted in Wanted::ALL {
            waits |= self.unpark_listed(wanted, source, storage)?;
        }
        Ok(waits)
    }

    fn unpark_listed(
        &mut self,
        wanted: Wanted,
        source: &Source<'_>,
        storage: &mut Storage<'_>,
    ) -> io::Result<bool> {
        let (mut waiting, room) = (0, self.parts.room());
        while waiting < MAX_LOADS
            && let Some(id) = self.parts.low_at(wanted, waiting)
        {
            let unpark = |part: &mut Part, storage: &mut Storage<'_>| {
                let waits = match wanted {
                    Wanted::OfKeys => part.unpark_keys(source, storage)?,
                    Wanted::OfTenant => part.unpark(room, source, storage)?,
                };
                io::Result::Ok((waits, part.needs_rereads(storage)))
            };
            let outcome = (!source.stage().tenant(id).suspend)
                .then(|| self.parts.change_in(id, storage, unpark));
            let (waits, needs_rereads) = outcome.flatten().transpose()?.unwrap_or_default();
            if needs_rereads {
                self.sweeps.want();
            }
            if waits {
                waiting += 1;
            } else {
                self.parts.end_low(wanted, waiting);
            }
        }
        Ok(waiting > 0)
    }
}

/// The second cursor.
impl Tenants {
    pub(crate) fn keeps_second_cursor(&self) -> bool {
        self.sweeps.keeps_cursor()
    }

    /// Whether the disk has had no room for records that are wanted.
    pub(crate) fn has_passed_over(&self, stage: &Stage) -> bool {
        self.counts().gaps > 0
            && (self.parts()).any(|part| {
                part.gap().is_some_and(Gap::is_for_lack_of_room)
                    && !stage.tenant(part.tenant().id()).suspend
            })
    }

    pub(crate) fn wants_reread(&self) -> bool {
        self.sweeps.has_work()
    }

    /// Whether to read a record again now. The inner value is an offset to go to first.
    pub(in crate::backlog) fn resume_reread(
        &mut self,
        stage: &Stage,
        storage: &mut Storage<'_>,
    ) -> Option<Option<i64>> {
        self.sweeps
            .resume(self.lead?, &mut self.parts, stage, storage)
    }

    /// The next offset to read again, while some are being.
    pub(crate) fn reread_position(&self) -> Option<i64> {
        self.sweeps.position()
    }

    /// Notes that there is no further record to read again below `position`.
    pub(in crate::backlog) fn advance_reread(&mut self, position: i64, storage: &mut Storage<'_>) {
        if let Some(lead) = self.lead {
            self.sweeps
                .advance(position, lead, &mut self.parts, storage);
        }
    }

    /// Takes in the record that the second cursor has been advanced to.
    pub(in crate::backlog) fn add_again(
        &mut self,
        (record, tenant): (Record, Tenant),
        source: &Source<'_>,
        storage: &mut Storage<'_>,
    ) {
        if Some(record.offset()) < self.lead {
            self.sweeps
                .take((record, tenant), &mut self.parts, source, storage);
        } else {
            self.advance_reread(record.offset().saturating_add(1), storage);
        }
    }
}

/// Delivering.
impl Tenants {
    /// Changes a tenant's lanes, if it has records in memory.
    pub(crate) fn with_lanes<T>(
        &mut self,
        id: TenantId,
        change: impl FnOnce(&mut Lanes) -> T,
    ) -> Option<T> {
        (self.parts.change(id, |part| part.lanes_mut().map(change))).flatten()
    }

    pub(in crate::backlog) fn note_retry(&mut self, pending: &mut Pending) {
        if let Some(id) = pending.tenant_id() {
            self.parts.change(id, |part| part.note_retry(pending));
        }
    }

    pub(in crate::backlog) fn fence(&mut self, pending: &Pending) {
        if let Some(id) = pending.tenant_id() {
            self.parts.change(id, |part| part.fence(pending.offset()));
        }
    }

    pub(in crate::backlog) fn settle(&mut self, records: &[Pending], storage: &mut Storage<'_>) {
        for (id, records) in by_tenant(records) {
            (self.parts).change_in(id, storage, |part, storage| part.settle(records, storage));
        }
    }

    pub(crate) fn has_changed(&self) -> bool {
        self.parts.has_changed()
    }

    /// As in [`Parts::take_changed`].
    pub(crate) fn take_changed(&mut self, each: impl FnMut(TenantId, Option<&Part>)) {
        self.parts.take_changed(each);
    }
}
