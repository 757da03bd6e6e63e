//! How much of the budget a queue could use, judged by what it has used and what has stopped it.
//!
//! Lag alone would not do: a replica whose app is slow or whose keys are all in flight would hold
//! a share that others could use.

use std::time::Duration;

use super::recent_rate::RecentRate;
use crate::time::Time;

/// A shortage or a peak is remembered for one to two of these, which bridges the gaps between batches.
const WINDOW: Duration = Duration::from_millis(250);

/// A backlog asks for a rate that would clear it this soon, so that one urgent record is quick.
const CLEARED_IN_SECONDS: f64 = 0.05;

/// What is asked for beyond the rate in use. Growth by more than this is announced at once.
const HEADROOM: f64 = 1.25;

/// The same for tenants that are content. Those elsewhere that are behind could use all the rest.
const CONTENT_HEADROOM: f64 = 1.05;

/// What keeps a ready batch back.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shortage {
    pub(super) of_slots: bool,
    pub(super) of_rate: bool,
}

/// The most of the budget that a queue could use.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usable {
    pub(super) slots: f64,
    pub(super) rate: f64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Window {
    peak_in_flight: u32,
    shortage: Shortage,
}

#[derive(Debug, Default)]
pub(super) struct Usage {
    /// The current one, and the one before.
    windows: [Window; 2],
    window_began: Time,
    rate_in_use: RecentRate,
    announced: Usable,
}

impl Usage {
    pub(super) fn note_sent(&mut self, records: u32, in_flight: u32, now: Time) {
        self.rate_in_use.add(records, now);
        self.windows[0].peak_in_flight = self.windows[0].peak_in_flight.max(in_flight);
    }

    pub(super) fn note_shortage(&mut self, shortage: Shortage) {
        self.windows[0].shortage.of_slots |= shortage.of_slots;
        self.windows[0].shortage.of_rate |= shortage.of_rate;
    }

    /// The part of a shortage for which it has not yet asked for the whole budget.
    pub(super) fn worth_asking(&self, shortage: Shortage, whole: Usable) -> Option<Shortage> {
        let of_slots = shortage.of_slots && self.announced.slots < whole.slots;
        let of_rate = shortage.of_rate && self.announced.rate < whole.rate;
        (of_slots || of_rate).then_some(Shortage { of_slots, of_rate })
    }

    /// Whether it is short of something, and could use much more of that than it has asked for.
    pub(super) fn has_outgrown(&self, usable: Usable, shortage: Shortage) -> bool {
        (shortage.of_slots && usable.slots > self.announced.slots * HEADROOM)
            || (shortage.of_rate && usable.rate > self.announced.rate * HEADROOM)
    }

    /// Notes what it is asking for, and lets what is older than a window go.
    pub(super) fn note_announced(&mut self, asked: Usable, in_flight: u32, now: Time) {
        self.announced = asked;
        if now.since(self.window_began) >= WINDOW {
            let fresh = Window {
                peak_in_flight: in_flight,
                ..Window::default()
            };
            self.windows = [fresh, self.windows[0]];
            self.window_began = now;
        }
    }

    /// The most slots that it could use, given the records that only the budget holds back.
    pub(super) fn slots(&self, in_flight: u32, batch: u32, ready: u64) -> f64 {
        let [now, before] = self.windows;
        let in_use = match now.peak_in_flight.max(before.peak_in_flight) {
            0 => ready.min(batch.into()) as f64,
            peak => f64::from(peak) + f64::from(batch),
        };
        if now.shortage.of_slots || before.shortage.of_slots {
            in_use.max(f64::from(in_flight) + ready as f64)
        } else {
            in_use
        }
    }

    /// Likewise the most records a second.
    pub(super) fn rate(&self, ready: u64, now: Time) -> f64 {
        let in_use = (self.rate_in_use(now) * HEADROOM).round();
        if self.windows.iter().any(|window| window.shortage.of_rate) {
            in_use + ready as f64 / CLEARED_IN_SECONDS
        } else {
            in_use
        }
    }

    /// What tenants that are content need, where they have so much of its use.
    pub(super) fn content_part(&self, fraction: f64, now: Time) -> Usable {
        let peak = self.windows[0]
            .peak_in_flight
            .max(self.windows[1].peak_in_flight);
        Usable {
            slots: f64::from(peak) * fraction,
            rate: self.rate_in_use(now) * fraction,
        }
    }

    /// The most that it could use, if all its tenants are content.
    pub(super) fn if_content(&self, usable: Usable, ready: u64, now: Time) -> Usable {
        let in_use = self.content_part(1.0, now);
        let is_short =
            |of: fn(Shortage) -> bool| self.windows.iter().any(|window| of(window.shortage));
        let mut most = Usable {
            slots: (in_use.slots * HEADROOM + 1.0)
                .max(ready as f64)
                .min(usable.slots),
            rate: in_use.rate * CONTENT_HEADROOM,
        };
        if is_short(|shortage| shortage.of_slots) {
            most.slots = usable.slots;
        }
        if is_short(|shortage| shortage.of_rate) {
            most.rate = usable.rate;
        }
        most
    }

    pub(super) fn rate_in_use(&self, now: Time) -> f64 {
        self.rate_in_use.at(now)
    }
}
