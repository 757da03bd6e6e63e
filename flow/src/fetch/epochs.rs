//! Finds where a new leader's log differs from the one that was read.
//!
//! A leader that was elected with less than its predecessor had writes other records to offsets
//! that were read already. Reading on would skip them. But each record batch names the epoch of the
//! leader that wrote it, and a leader can say where each epoch ends in its own log (KIP-320).

use std::collections::VecDeque;

use super::protocol::{Epoch, EpochEnd};

/// Forgetting the oldest only makes a truncation repeat more.
const MAX_EPOCHS: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Epochs {
    /// Each epoch, and the offset up to which it is known. Both ascend.
    ends: VecDeque<(Epoch, i64)>,
    /// Where this replica began. What lies before is an earlier owner's.
    start: Option<i64>,
}

impl Epochs {
    /// The last epoch that is known.
    pub(super) fn last(&self) -> Option<Epoch> {
        self.ends.back().map(|&(epoch, _)| epoch)
    }

    /// An epoch whose end in a leader's log, if it is at least `end`, vouches for all before `end`.
    pub(super) fn covering(&self, end: i64) -> Option<Epoch> {
        let (epoch, _) = self.ends.iter().find(|&&(_, known)| known >= end)?;
        Some(*epoch)
    }

    pub(super) fn begin_at(&mut self, offset: i64) {
        self.start.get_or_insert(offset);
    }

    /// Notes that the log had reached `end` in this epoch.
    pub(super) fn note(&mut self, epoch: Epoch, end: i64) {
        match self.ends.back_mut() {
            Some((_, known)) if *known >= end => {}
            Some((last, known)) if *last >= epoch => *known = end,
            _ => self.ends.push_back((epoch, end)),
        }
        if self.ends.len() > MAX_EPOCHS {
            self.ends.pop_front();
        }
    }

    /// Takes in where a leader says that the [last](Self::last) epoch ends. If its log differs,
    /// this forgets all from there on, and returns that offset.
    pub(super) fn compare(&mut self, theirs: EpochEnd) -> Option<i64> {
        let &(_, known) = self.ends.back()?;
        let EpochEnd::At(epoch, their_end) = theirs else {
            self.clear();
            return None;
        };
        // It may have more of an earlier epoch than the log that was read.
        let mut common = self.ends.iter().rev().filter(|&&(own, _)| own <= epoch);
        let own_end = common.next().map(|&(_, end)| end).or(self.start);
        let end = their_end.min(own_end.unwrap_or(known));
        (self.ends).retain(|&(own, own_end)| own < epoch && own_end < end);
        self.ends.push_back((epoch, end));
        (end < known).then_some(end)
    }

    pub(super) fn clear(&mut self) {
        self.ends.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(ends: &[(Epoch, i64)]) -> Epochs {
        let mut epochs = Epochs::default();
        epochs.begin_at(20);
        ends.iter()
            .for_each(|&(epoch, end)| epochs.note(epoch, end));
        epochs
    }

    #[test]
    fn the_logs_differ_from_the_earlier_end_of_the_last_epoch_that_both_have() {
        for (theirs, differs_from) in [
            (EpochEnd::At(2, 150), None),
            (EpochEnd::At(2, 900), None),
            (EpochEnd::At(2, 140), Some(140)),
            (EpochEnd::At(1, 90), Some(90)),
            (EpochEnd::At(1, 120), Some(100)),
            (EpochEnd::At(0, 120), Some(20)),
            (EpochEnd::At(0, 10), Some(10)),
            (EpochEnd::Unknown, None),
        ] {
            let mut epochs = read(&[(1, 50), (1, 100), (2, 150)]);
            assert_eq!(epochs.compare(theirs), differs_from, "{theirs:?}");
            assert_eq!(epochs.compare(theirs), None, "{theirs:?}, asked again");
        }
    }

    #[test]
    fn a_commit_names_the_epoch_of_its_last_offset_whatever_is_read_again() {
        let epochs = read(&[(1, 100), (3, 150), (1, 60)]);
        let covering = [100, 101, 150, 151].map(|end| epochs.covering(end));
        assert_eq!(covering, [Some(1), Some(3), Some(3), None]);
    }
}
