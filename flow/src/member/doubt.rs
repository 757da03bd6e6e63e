//! Whether the group may have moved on while this process did not run.
//!
//! A process that is frozen for longer than its session loses its partitions, and hears of that only
//! some time after it thaws. The records that it has in hand would by then overwrite newer ones.
//! The group takes a commit only from a present member, so one that succeeds ends the doubt.

use std::time::Duration;

use crate::time::Time;

/// Far more than lies between two turns, and less than any usable session timeout.
const MAX_PAUSE: Duration = Duration::from_millis(1500);

#[derive(Debug, Default)]
pub(super) struct Doubt {
    last_turn: Option<Time>,
    state: State,
}

#[derive(Debug, Default, PartialEq)]
enum State {
    #[default]
    None,
    Raised,
    /// A commit is out that began after the pause.
    Asked,
}

impl Doubt {
    /// Returns whether this turn comes after a pause.
    pub(super) fn note_turn(&mut self, now: Time) -> bool {
        let last = self.last_turn.replace(now);
        let was_paused = last.is_some_and(|last| now.since(last) > MAX_PAUSE);
        if was_paused {
            self.state = State::Raised;
        }
        was_paused
    }

    pub(super) fn is_raised(&self) -> bool {
        self.state != State::None
    }

    pub(super) fn note_commit_begun(&mut self) {
        if self.is_raised() {
            self.state = State::Asked;
        }
    }

    pub(super) fn note_commit_taken(&mut self) {
        if self.state == State::Asked {
            self.state = State::None;
        }
    }
}
