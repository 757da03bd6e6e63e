//! What the demo shows while it runs.

use std::time::Duration;

use ratatui::style::Style;
use weir_policy::internal::StagePlan;
use weir_policy::internal::status::Limit;

use super::backlog::{self, PARTITIONS};
use super::side::{Rule, Snapshot};
use super::worker::HANDLER_TIME;
use crate::figures::number;
use crate::terminal::Line;

pub(super) const WIDTH: usize = 80;
pub(super) const FRAME_HEIGHT: usize = PARTITIONS.len() + 4;

const LABEL_WIDTH: usize = 15;
const CELL_WIDTH: usize = 32;

pub(super) fn introduction(plan: &StagePlan) -> Vec<String> {
    let batch_sizes = plan.queues.iter().map(|queue| queue.batch_size.get());
    vec![
        format!(
            "{} records wait on an embedded Kafka broker, most in two partitions.",
            number(backlog::total())
        ),
        "Two sidecars split the same rate in different ways. Each drains all the records"
            .to_owned(),
        format!(
            "into a worker that takes {} ms for a batch of {}. Pipeline: examples/demo.yaml",
            HANDLER_TIME.as_millis(),
            batch_sizes.max().unwrap_or_default()
        ),
        String::new(),
    ]
}

/// The live view, with a column for each side.
pub(super) fn frame(elapsed: Duration, sides: &[Snapshot; 2]) -> Vec<Line> {
    let heading = Line::space(Line::BAR_WIDTH) + Line::dim(format!(" {:>6} {:>7}", "lag", "share"));
    let mut lines = vec![
        row(&seconds(elapsed), sides, title),
        row("", sides, |_| heading.clone()),
    ];
    for index in 0..PARTITIONS.len() {
        let label = format!("partition {index}");
        lines.push(row(&label, sides, |side| partition(side, index)));
    }
    lines.push(row("in flight", sides, in_flight));
    lines.push(row("limited by", sides, |side| Line::plain(limit(side))));
    debug_assert_eq!(lines.len(), FRAME_HEIGHT);
    lines
}

pub(super) fn plain_heading() -> String {
    let last = PARTITIONS.len() - 1;
    format!("   time  sidecar   in flight  lag of partitions 0 to {last}")
}

/// One side at one moment, for a pipe.
pub(super) fn plain(elapsed: Duration, side: &Snapshot) -> String {
    let lags = (0..PARTITIONS.len()).map(|index| format!("{:>6}", side.partition(index).0));
    format!(
        "{:>7}  {:<7} {:>4} of {} {}",
        seconds(elapsed),
        side.rule.name(),
        side.status.flow.in_flight,
        side.cap,
        lags.collect::<String>()
    )
}

/// A label, and a cell for each side.
pub(super) fn row(label: &str, sides: &[Snapshot; 2], cell: impl Fn(&Snapshot) -> Line) -> Line {
    let [left, right] = sides.each_ref().map(cell);
    let label = Line::plain(label).left_aligned(LABEL_WIDTH);
    label + left.left_aligned(CELL_WIDTH) + Line::space(1) + right
}

pub(super) fn title(side: &Snapshot) -> Line {
    let rule = match side.rule {
        Rule::ByLag { total } => format!(": {}/s, shared by lag", number(total)),
        Rule::Fixed { each } => format!(": {}/s a partition", number(each)),
    };
    Line::styled(side.rule.name(), colour(side).bold()) + Line::plain(rule)
}

fn partition(side: &Snapshot, index: usize) -> Line {
    let deepest = PARTITIONS.into_iter().max().unwrap_or_default();
    let (lag, share) = side.partition(index);
    let line =
        Line::bar(lag, deepest.into(), colour(side)) + Line::plain(format!(" {:>6} ", number(lag)));
    if lag == 0 || share == 0 {
        return line;
    }
    line + Line::dim(format!("{:>5}/s", number(share)))
}

fn in_flight(side: &Snapshot) -> Line {
    let count = side.status.flow.in_flight.into();
    let figures = format!(" {:>6} of {}", number(count), number(side.cap));
    Line::bar(count, side.cap, Style::new().green()) + Line::plain(figures)
}

fn colour(side: &Snapshot) -> Style {
    match side.rule {
        Rule::ByLag { .. } => Style::new().cyan(),
        Rule::Fixed { .. } => Style::new().yellow(),
    }
}

fn limit(side: &Snapshot) -> &'static str {
    if side.tally.is_complete() {
        return "nothing: drained";
    }
    match side.status.flow.limit {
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
