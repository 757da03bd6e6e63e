//! The demo's result, from the workers' own counts.

use super::backlog;
use super::side::Snapshot;
use super::view::{row, seconds, title};
use super::worker::Tally;
use crate::figures::number;
use crate::terminal::Line;

pub(super) fn lines(sides: &[Snapshot; 2]) -> Vec<String> {
    let text_row =
        |label, cell: fn(&Snapshot) -> String| row(label, sides, |side| Line::plain(cell(side)));
    let lines = [
        Line::default(),
        row("At the worker", sides, title),
        text_row("drain time", |side| drain_time(&side.tally)),
        text_row("records/s", |side| number(rate(&side.tally))),
        text_row("peak in flight", peak_in_flight),
        text_row("arrived", |side| arrived(&side.tally)),
        Line::bold(verdict(&sides[0].tally, &sides[1].tally)),
    ];
    lines.iter().map(|line| line.finish(usize::MAX)).collect()
}

fn peak_in_flight(side: &Snapshot) -> String {
    let peak = number(side.tally.peak_in_flight);
    format!("{peak} of {}", number(side.cap))
}

fn drain_time(tally: &Tally) -> String {
    if tally.is_complete() {
        seconds(tally.span)
    } else {
        format!("unfinished, cut off at {}", seconds(tally.span))
    }
}

fn rate(tally: &Tally) -> u64 {
    // With nothing arrived this is NaN, which becomes 0.
    (tally.arrived as f64 / tally.span.as_secs_f64()).round() as u64
}

fn arrived(tally: &Tally) -> String {
    let count = if tally.is_complete() {
        format!("all {}", number(tally.arrived))
    } else {
        format!("{} of {}", number(tally.arrived), number(backlog::total()))
    };
    match tally.repeated {
        0 => format!("{count}, none twice"),
        repeated => format!("{count}, {} repeats", number(repeated)),
    }
}

fn verdict(weir: &Tally, fixed: &Tally) -> String {
    if !weir.is_complete() {
        return "There is no result, since Weir did not finish.".to_owned();
    }
    let bound = if fixed.is_complete() { "" } else { "at least " };
    let ratio = fixed.span.div_duration_f64(weir.span);
    format!("With the same budget, fixed limits took {bound}{ratio:.1} times as long as Weir.")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn tally(arrived: u64, seconds: u64) -> Tally {
        Tally {
            arrived,
            span: Duration::from_secs(seconds),
            ..Tally::default()
        }
    }

    #[test]
    fn a_run_that_was_cut_off_is_labelled_and_gives_only_a_bound() {
        let (finished, cut_off) = (tally(backlog::total(), 10), tally(7_600, 38));
        assert_eq!(drain_time(&cut_off), "unfinished, cut off at 38.0 s");
        assert_eq!(arrived(&cut_off), "7,600 of 28,000, none twice");
        assert_eq!(rate(&cut_off), 200);
        assert!(verdict(&finished, &cut_off).contains("at least 3.8 times"));
        assert!(verdict(&cut_off, &finished).contains("no result"));
        assert_eq!(rate(&Tally::default()), 0);
    }
}
