//! Where a held partition is being read. The four offsets differ only once a limit is reached.

use std::ops::Range;

/// Each offset is `i64::MIN` until a partition with no commit shows its first.
#[derive(Debug)]
pub(crate) struct Cursor {
    position: i64,
    sorted_to: i64,
    followed_to: i64,
    furthest: i64,
    /// The log when it was last measured.
    log: Range<i64>,
    /// Where a job stops.
    range_end: i64,
    is_exhausted: bool,
}

impl Cursor {
    pub(super) fn new(committed: Option<i64>) -> Self {
        let start = committed.unwrap_or(i64::MIN);
        Self {
            position: start,
            sorted_to: start,
            followed_to: start,
            furthest: start,
            log: 0..i64::MAX,
            range_end: i64::MAX,
            is_exhausted: false,
        }
    }

    /// The next offset that Kafka gives.
    pub(crate) fn position(&self) -> i64 {
        self.position
    }

    /// Every record below this is settled or in a round.
    pub(super) fn sorted_to(&self) -> i64 {
        self.sorted_to
    }

    /// Every open round has all of its records below this. Past `sorted_to` no round may open,
    /// since its group may have a record among those that were passed over.
    pub(super) fn followed_to(&self) -> i64 {
        self.followed_to
    }

    /// Every record below this has been seen.
    pub(super) fn furthest(&self) -> i64 {
        self.furthest
    }

    /// Whether Kafka has said that there is no more, and has given no record since.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.is_exhausted
    }

    pub(super) fn set_exhausted(&mut self, is_exhausted: bool) {
        self.is_exhausted = is_exhausted;
    }

    pub(super) fn bound(&mut self, end: i64) {
        self.range_end = end;
        self.log.end = end;
    }

    pub(super) fn measure(&mut self, log: &Range<i64>) {
        self.log = log.clone();
    }

    /// Notes that no record below `to` is left to deal with, and returns what was never seen of that.
    pub(super) fn advance(&mut self, to: i64) -> Option<Range<i64>> {
        if self.position <= self.sorted_to {
            self.sorted_to = self.sorted_to.max(to);
        }
        let unseen = self.furthest..to;
        self.pass_over(to);
        Some(unseen).filter(|unseen| unseen.start != i64::MIN && !unseen.is_empty())
    }

    /// Moves on, and leaves a record unsorted.
    pub(super) fn pass_over(&mut self, to: i64) {
        if self.position <= self.followed_to {
            self.followed_to = self.followed_to.max(to);
        }
        self.position = self.position.max(to);
        self.furthest = self.furthest.max(to);
        debug_assert!(self.sorted_to <= self.followed_to && self.followed_to <= self.furthest);
    }

    /// Goes back to following groups from here, since one is about to open.
    pub(super) fn follow_from(&mut self, offset: i64) {
        self.followed_to = offset;
    }

    /// Returns the offset, unless it is there already.
    pub(super) fn move_to(&mut self, offset: i64) -> Option<i64> {
        if self.position == offset {
            return None;
        }
        self.position = offset;
        self.is_exhausted = false;
        Some(offset)
    }

    /// Whether some records wait in Kafka for room to open their groups.
    pub(super) fn has_passed_over(&self) -> bool {
        self.sorted_to < self.followed_to
    }

    pub(super) fn has_followed_the_range(&self) -> bool {
        self.followed_to >= self.range_end
    }

    /// Whether Kafka will not give this offset unless it is asked to go back, or at all.
    pub(super) fn is_beyond(&self, offset: i64) -> bool {
        offset < self.position.max(self.log.start)
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.is_exhausted || self.position >= self.log.end
    }
}
