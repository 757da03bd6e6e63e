//! What the demo shows while it runs.

use std::time::Duration;

use console::{Alignment, Style, pad_str, style};
use weir_policy::internal::status::Limit;

use super::lane::{Lane, Snapshot};
use super::worker::HANDLER_TIME;
use super::{BACKLOG, backlog_total};
use crate::figures::{BAR, bar, number};

pub(super) const WIDTH: usize = 80;
pub(super) const FRAME_HEIGHT: usize = BACKLOG.len() + 4;

const LABEL: usize = 15;
const COLUMN: usize = 33;

pub(super) fn introduction(lane: &Lane) -> Vec<String> {
    let batch = lane.plan.queues.iter().map(|it| it.batch_size.get()).max();
    vec![
        format!(
            "{} records wait on an embedded Kafka broker, most in two partitions.",
            number(backlog_total())
        ),
        "Two sidecars split the same rate in different ways. Each drains all the records"
            .to_owned(),
        format!(
            "into a worker that takes {} ms for a batch of {}. Pipeline: examples/demo.yaml",
            HANDLER_TIME.as_millis(),
            batch.unwrap_or_default()
        ),
        String::new(),
    ]
}

/// The live view: the lanes side by side.
pub(super) fn frame(elapsed: Duration, lanes: &[Snapshot; 2]) -> Vec<String> {
    let deepest = BACKLOG.into_iter().max().unwrap_or_default().into();
    let mut lines = vec![
        row(&seconds(elapsed), lanes, |lane| {
            format!("{}: {}", colour(lane).bold().apply_to(lane.name), lane.rule)
        }),
        row("", lanes, |_| {
            let heading = format!("{:BAR$} {:>6} {:>7}", "", "lag", "share");
            style(heading).dim().to_string()
        }),
    ];
    for index in 0..BACKLOG.len() {
        lines.push(row(&format!("partition {index}"), lanes, |lane| {
            let (lag, share) = lane.partition(index);
            let share = match (lag, share) {
                (0, _) | (_, 0) => String::new(),
                _ => format!("{}/s", number(share)),
            };
            let bar = bar(lag, deepest, &colour(lane));
            format!("{bar} {:>6} {:>7}", number(lag), style(share).dim())
        }));
    }
    lines.push(row("in flight", lanes, |lane| {
        let count = lane.status.flow.in_flight.into();
        let bar = bar(count, lane.cap, &Style::new().green());
        format!("{bar} {:>6} of {}", number(count), number(lane.cap))
    }));
    lines.push(row("limited by", lanes, |lane| limit(lane).to_owned()));
    lines
}

pub(super) fn plain_heading() -> String {
    let last = BACKLOG.len() - 1;
    format!("   time  sidecar   in flight  lag of partitions 0 to {last}")
}

/// One lane at one moment, for a pipe.
pub(super) fn plain(elapsed: Duration, lane: &Snapshot) -> String {
    let lags = (0..BACKLOG.len()).map(|index| format!("{:>6}", lane.partition(index).0));
    format!(
        "{:>7}  {:<7} {:>4} of {} {}",
        seconds(elapsed),
        lane.name,
        lane.status.flow.in_flight,
        lane.cap,
        lags.collect::<String>()
    )
}

/// A label, and a cell for each lane.
pub(super) fn row(
    label: &str,
    lanes: &[Snapshot; 2],
    cell: impl Fn(&Snapshot) -> String,
) -> String {
    let [left, right] = lanes.each_ref().map(cell);
    let left = pad_str(&left, COLUMN - 1, Alignment::Left, None);
    format!("{label:LABEL$}{left} {right}")
}

pub(super) fn colour(lane: &Snapshot) -> Style {
    match lane.name {
        "Weir" => Style::new().cyan(),
        _ => Style::new().yellow(),
    }
}

fn limit(lane: &Snapshot) -> &'static str {
    match lane.status.flow.limit {
        _ if lane.tally.is_complete() => "nothing: drained",
        Limit::NoPolicy | Limit::Unassigned => "joining the consumer group",
        Limit::Rate => "the total rate",
        Limit::PartitionRate => "each partition's limit",
        Limit::MaxInFlight => "the cap on records in flight",
        Limit::Batch => "a batch that is filling",
        Limit::Idle | Limit::Fetch | Limit::Stalled => "the broker",
        _ => "the worker",
    }
}

pub(super) fn seconds(time: Duration) -> String {
    format!("{:.1} s", time.as_secs_f64())
}
