//! One partition's hold: sorts its records into groups, and finds their triggers.

use std::io;
use std::ops::Range;

use weir_policy::internal::{DecodePlan, HoldPlan, OnExpire};

use super::clock::Clock;
use super::cursor::Cursor;
use super::groups::{Groups, Released};
use super::rereading::Rereading;
use super::rounds::Counts;
use crate::backlog::checkpoint::{Checkpoint, Grouping, HeldGroups};
use crate::backlog::pending::Pending;
use crate::backlog::space::Space;
use crate::distance::distance;
use crate::lag::Oldest;
use crate::record::{GroupId, Parsing, PartitionId, Record, ReleasedBy};

#[derive(Debug)]
pub(crate) struct Hold {
    plan: HoldPlan,
    parsing: Parsing,
    cursor: Cursor,
    clock: Clock,
    groups: Groups,
    rereading: Rereading,
    /// What the last owner had settled.
    inherited: Option<Checkpoint>,
    /// The last record whose group was found behind a frame.
    last_framed: Option<i64>,
}

impl Hold {
    /// With `is_ordered`, a group has one batch out at a time.
    pub(crate) fn new(
        partition: PartitionId,
        plan: HoldPlan,
        decode: DecodePlan,
        is_ordered: bool,
        resume: Option<Checkpoint>,
    ) -> Self {
        Self {
            parsing: Parsing::of(decode, plan.group_by.as_ref()),
            plan,
            cursor: Cursor::new(resume.as_ref().map(|at| at.offset)),
            clock: Clock::default(),
            groups: Groups::new(partition, is_ordered),
            rereading: Rereading::default(),
            inherited: resume,
            last_framed: None,
        }
    }

    /// Puts new timeouts and a new `onExpire` in force, for open groups too.
    pub(crate) fn reconfigure(&mut self, plan: &HoldPlan, suspend: bool) {
        if suspend {
            // All that comes during a suspension is read before the next mark.
            self.clock.drop_mark();
        }
        if self.plan != *plan {
            self.plan = plan.clone();
            self.groups.review_expiry();
        }
    }

    /// Gives back all that it takes of the shared space.
    pub(crate) fn close(self, space: &mut Space) {
        self.groups.close(space);
    }

    pub(super) fn plan(&self) -> &HoldPlan {
        &self.plan
    }

    pub(super) fn groups(&self) -> &Groups {
        &self.groups
    }

    pub(crate) fn counts(&self) -> Counts {
        self.groups.counts()
    }

    pub(crate) fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    pub(crate) fn bound(&mut self, end: i64) {
        self.cursor.bound(end);
    }

    /// Notes that there is no further record below `position`, and returns what was never seen.
    pub(crate) fn advance(&mut self, position: i64) -> Option<Range<i64>> {
        self.cursor.advance(position)
    }

    pub(crate) fn note_end_of_log(&mut self) {
        self.cursor.set_exhausted(true);
    }

    pub(crate) fn note_more_in_log(&mut self) {
        self.cursor.set_exhausted(false);
    }

    /// Takes in the ends that the log had at `at`, or later.
    pub(crate) fn measure(&mut self, log: &Range<i64>, at: i64) {
        self.cursor.measure(log);
        self.clock.mark(log.end, at);
    }

    /// Does what the cursor's place calls for.
    pub(crate) fn catch_up(&mut self, space: &mut Space) {
        (self.rereading).end_if_over(&self.cursor, &mut self.groups, space);
        if let Some(at) = self.clock.pass_mark(self.cursor.followed_to()) {
            self.groups.expire(at, &self.plan, &self.cursor, space);
        }
        if self.cursor.has_followed_the_range() {
            self.groups
                .expire(i64::MAX, &self.plan, &self.cursor, space);
        }
    }

    /// Whether to read a record. Reading waits while released ones do, as it does without a hold.
    pub(crate) fn wants_record(&self, lookahead: u32, memory: u64, space: &Space) -> bool {
        if space.spill().is_busy() {
            false
        } else if self.rereading.is_sweeping() {
            self.counts().reread_bytes <= memory
        } else {
            self.groups.first_missing().is_some()
                || (!self.has_batch() && self.counts().queued < lookahead.into())
        }
    }

    /// The offset to read on from, if that is not the next one.
    pub(crate) fn seek(&mut self, space: &mut Space) -> Option<i64> {
        (self.rereading).seek(&mut self.cursor, &mut self.groups, space)
    }

    /// Whether the record at this offset has been taken in before, and is being read again.
    pub(crate) fn has_seen(&self, offset: i64) -> bool {
        offset < self.cursor.furthest()
    }

    /// Takes in the record at the cursor, or moves past it unless it `is_wanted`. `now` is in milliseconds since the Unix epoch.
    pub(crate) fn take(&mut self, record: Record, is_wanted: bool, now: i64, space: &mut Space) {
        self.catch_up(space);
        self.cursor.set_exhausted(false);
        let next = record.offset().saturating_add(1);
        if (self.plan.group_by.as_ref()).is_some_and(|by| record.has_framed_field(by)) {
            self.last_framed = self.last_framed.max(Some(record.offset()));
        }
        let is_settled =
            !is_wanted || (self.inherited.as_ref()).is_some_and(|last| last.is_settled(&record));
        if is_settled || self.sort(record, now, space) {
            self.cursor.advance(next);
        } else {
            if !self.cursor.has_passed_over() {
                self.clock.note_passing_over();
            }
            self.cursor.pass_over(next);
        }
        self.catch_up(space);
    }

    /// Whether some released group has records to give.
    pub(crate) fn has_batch(&self) -> bool {
        self.groups.has_batch()
    }

    /// Up to `size` records and `bytes` of the group that was released first, and at least one.
    /// `None` while they are on their way from the disk.
    pub(crate) fn next_batch(
        &mut self,
        size: u32,
        bytes: u64,
        space: &mut Space,
    ) -> io::Result<Option<Released>> {
        self.groups.next_batch(size, bytes, &self.cursor, space)
    }

    /// Frees what was read from the disk for a batch that is not wanted now.
    pub(crate) fn drop_loaded(&mut self) {
        self.groups.drop_loaded();
    }

    pub(crate) fn settle(&mut self, records: &[Pending], space: &mut Space) {
        let id = |pending: &Pending| Some(pending.group()?.release()?.id);
        for run in records.chunk_by(|a, b| id(a) == id(b)) {
            if let Some(id) = id(&run[0]) {
                let offsets = run.iter().map(Pending::offset);
                self.groups.settle(id, offsets, &self.cursor, space);
            }
        }
    }

    /// What an earlier owner has read is held or settled, so it is no lag.
    pub(crate) fn unread(&self, log: Range<i64>) -> u64 {
        let inherited = self.inherited.as_ref().map_or(i64::MIN, Checkpoint::end);
        let from = log.start.max(self.cursor.furthest()).max(inherited);
        distance(from, log.end)
    }

    /// Notes the times of its first group, and of the first that is released. With `has_unread` the
    /// next record is taken to be as old as the last.
    pub(crate) fn note_oldest(&self, oldest: &mut Oldest, has_unread: bool) {
        let first = self.groups.unsettled().next().map(|(_, id)| id);
        let time_of = |id| self.groups.get(id)?.first_at();
        if let Some(at) = first.and_then(time_of) {
            oldest.note_produced(at);
        }
        let released = self.groups.first_ready().and_then(time_of);
        let next = self
            .clock
            .now()
            .filter(|_| has_unread && !self.cursor.is_exhausted());
        released
            .into_iter()
            .chain(next)
            .for_each(|at| oldest.note_due(at));
    }

    pub(crate) fn settled_offset(&self) -> Option<i64> {
        let sorted_to = Some(self.cursor.sorted_to()).filter(|&to| to != i64::MIN)?;
        let oldest = self.groups.unsettled().next();
        Some(oldest.map_or(sorted_to, |(from, _)| from.min(sorted_to)))
    }

    pub(crate) fn checkpoint(&self) -> Option<Checkpoint> {
        let (offset, sorted_to) = (self.settled_offset()?, self.cursor.sorted_to());
        // Where both rules give the same groups, it names those that the first release can read too.
        let rules_agree =
            self.parsing != Parsing::Decoded && self.last_framed.is_none_or(|last| last < offset);
        let grouping = Grouping {
            selector: self.plan.group_by.clone(),
            parsing: if rules_agree {
                Parsing::Bare
            } else {
                self.parsing
            },
        };
        let own = self.groups.unsettled().map(|(from, id)| (from, id.short()));
        let own = own.take_while(|&(from, _)| from < sorted_to);
        let Some(inherited) = self
            .inherited
            .as_ref()
            .filter(|last| sorted_to < last.end())
        else {
            return Some(HeldGroups::new(grouping, own, sorted_to).into());
        };
        // One list can have its own groups and theirs only if their rules give its own too.
        let can_merge = |theirs: &Grouping| {
            theirs.selector == grouping.selector
                && (rules_agree || theirs.parsing == grouping.parsing)
        };
        match inherited.held() {
            Some(theirs) if can_merge(theirs.grouping()) => {
                let all = own.chain(theirs.groups_from(sorted_to));
                Some(HeldGroups::new(theirs.grouping().clone(), all, theirs.until()).into())
            }
            _ => Some(inherited.raised_to(offset)),
        }
    }

    /// Returns false if the record had to be passed over.
    fn sort(&mut self, record: Record, now: i64, space: &mut Space) -> bool {
        let offset = record.offset();
        let name = Box::<[u8]>::from(record.group_name(self.plan.group_by.as_ref()));
        let id = GroupId::of(&name);
        if offset < self.cursor.sorted_to() || self.groups.has_counted(id, offset) {
            self.groups.take_again(id, record, &self.cursor, space);
            return true;
        }

        let may_open = offset == self.cursor.sorted_to() && space.has_room(self.counts().rounds);
        if may_open && self.cursor.has_passed_over() {
            self.cursor.follow_from(offset);
            self.clock.go_back();
        }
        if offset != self.cursor.followed_to() {
            return false;
        }
        let field = record.field(&self.plan.trigger_field);
        let is_trigger = field.is_some_and(|field| *field == *self.plan.trigger_equals.as_bytes());
        let at = self.clock.time_of(&record, now);
        // A late trigger still releases its group if nothing else came in between.
        if self.plan.on_expire == OnExpire::Emit && !is_trigger {
            self.groups.expire(at, &self.plan, &self.cursor, space);
        }
        if !self.groups.is_open(id) {
            if !may_open {
                return false;
            }
            self.groups.open(id, &name, offset, at, &self.cursor, space);
        }
        self.groups.add(id, &record, at, space);
        if is_trigger {
            let end = (ReleasedBy::Trigger, OnExpire::Emit);
            self.groups.end(id, end, &self.cursor, space);
        }
        true
    }
}
