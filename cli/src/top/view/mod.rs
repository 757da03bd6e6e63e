//! Draws a summary: all of it, or as much as a screen holds.

mod line;
mod rows;
mod stage;
mod table;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use console::Style;

use self::line::Line;
use super::summary::{Health, Stage, Summary};
use crate::figures::counted;

/// The most lines that one message takes on a screen.
const PARAGRAPH: usize = 3;

/// What a stage may show besides its heading and its verdict.
#[derive(Clone, Copy)]
enum Part {
    Problems,
    Advice,
    Gauges,
    Replicas,
    Partitions,
    Groups,
}

/// How many items of each [`Part`] are shown.
type Detail = [usize; 6];

/// Who gets the room that is left, and up to how many items, from the most needed on.
const CLAIMS: [(Part, usize); 12] = [
    (Part::Gauges, 1),
    (Part::Advice, 1),
    (Part::Problems, 3),
    (Part::Replicas, 3),
    (Part::Groups, 3),
    (Part::Partitions, 5),
    (Part::Replicas, 8),
    (Part::Partitions, 12),
    (Part::Problems, 10),
    (Part::Groups, 10),
    (Part::Replicas, 30),
    (Part::Partitions, usize::MAX),
];

/// Everything, cut only to the terminal's width if there is one.
pub(super) fn report(summary: &Summary, columns: Option<usize>) -> Vec<String> {
    let width = columns.unwrap_or(usize::MAX);
    let mut lines = top(summary, "", width);
    for stage in &summary.stages {
        lines.extend(block(stage, &everything(stage), width, usize::MAX));
    }
    lines.iter().map(|line| line.finish(width)).collect()
}

/// What matters most, in at most `rows` lines of `width` columns.
pub(super) fn frame(summary: &Summary, rows: usize, width: usize) -> Vec<String> {
    let mut lines = top(summary, "  q quits", width);
    let room = rows.saturating_sub(lines.len());
    match share_out(&summary.stages, room, width) {
        Some(blocks) => lines.extend(blocks.into_iter().flatten()),
        None if rows == 1 => lines = gists(&summary.stages, rows),
        None => lines.extend(gists(&summary.stages, room)),
    }
    let lines = lines.iter().take(rows);
    lines.map(|line| line.finish(width)).collect()
}

fn top(summary: &Summary, hint: &str, width: usize) -> Vec<Line> {
    let namespace = (summary.namespace.as_ref()).map(|it| format!("namespace {it}  "));
    let facts = format!("  {}{}{hint}", namespace.unwrap_or_default(), summary.time);
    let program = format!("{} top", crate::program::name());
    let mut lines = vec![Line::styled(program, &Style::new().bold()) + Line::dim(facts)];
    let yellow = stage::colour(Health::Limited);
    for warning in &summary.warnings {
        lines.extend(line::wrap(&format!("! {warning}"), &yellow, width));
    }
    if summary.stages.is_empty() {
        lines.push(Line::plain("The pods have gone. New ones will show here."));
    }
    lines
}

fn everything(stage: &Stage) -> Detail {
    let (replicas, partitions) = (stage.replicas.len(), stage.partitions.len());
    let groups = stage.hold.as_ref().map_or(0, |it| it.oldest.len());
    [stage.problems.len(), 1, 1, replicas, partitions, groups]
}

fn block(stage: &Stage, detail: &Detail, width: usize, paragraph: usize) -> Vec<Line> {
    let [problems, advice, gauges, replicas, partitions, groups] = *detail;
    let mut lines = vec![Line::default(), stage::heading(stage)];
    lines.extend(stage::problems(stage, problems, width, paragraph));
    lines.extend(stage::verdict(stage, width, paragraph));
    if advice > 0 {
        lines.extend(stage::advice(stage, width));
    }
    if gauges > 0 {
        lines.extend(stage::gauges(stage, width));
    }
    let mut add = |draw: fn(&Stage, usize, usize) -> Vec<Line>, count| {
        if count > 0 {
            lines.push(Line::default());
            let table = draw(stage, count, width.saturating_sub(2));
            lines.extend(table.into_iter().map(|line| Line::space(2) + line));
        }
    };
    add(rows::replicas, replicas);
    add(rows::partitions, partitions);
    add(rows::groups, groups);
    lines
}

/// Gives the stages one more item each in turn, for as long as that fits. Nothing, if not even
/// each one's verdict and first problem do.
fn share_out(stages: &[Stage], room: usize, width: usize) -> Option<Vec<Vec<Line>>> {
    let least = |stage: &Stage| [stage.problems.len().min(1), 0, 0, 0, 0, 0];
    let draw = |stage, detail: &Detail| block(stage, detail, width, PARAGRAPH);
    let mut details: Vec<_> = stages.iter().map(least).collect();
    let mut blocks: Vec<_> = stages.iter().map(|it| draw(it, &least(it))).collect();
    let mut spare = room.checked_sub(blocks.iter().map(Vec::len).sum())?;
    for (part, most) in CLAIMS {
        for count in 1..=most.min(room) {
            for ((stage, detail), block) in stages.iter().zip(&mut details).zip(&mut blocks) {
                let all = everything(stage)[part as usize];
                // The last item takes the place of the line that says that it was left out.
                let count = if count + 1 == all { all } else { count };
                let shown = detail[part as usize];
                if count <= shown || count > all || count > shown + spare + 1 {
                    continue;
                }
                let mut more = *detail;
                more[part as usize] = count;
                let larger = draw(stage, &more);
                if let Some(left) = (spare + block.len()).checked_sub(larger.len()) {
                    (spare, *detail, *block) = (left, more, larger);
                }
            }
        }
    }
    Some(blocks)
}

/// One line a stage, the worst first.
fn gists(stages: &[Stage], room: usize) -> Vec<Line> {
    let mut stages: Vec<_> = stages.iter().collect();
    stages.sort_by_key(|it| Reverse(it.verdict.health));
    let fitting = if stages.len() > room {
        room.saturating_sub(1).max(1)
    } else {
        room
    };
    let (shown, rest) = stages.split_at(fitting.min(stages.len()));
    let widest = shown.iter().map(|it| stage::title(it).width()).max();
    let line = |it: &&Stage| {
        let title = stage::title(it);
        let padding = Line::space(widest.unwrap_or(0) - title.width() + 2);
        title + padding + stage::gist(it)
    };
    let mut lines: Vec<_> = shown.iter().map(line).collect();
    if !rest.is_empty() {
        let more = counted(rest.len(), "more stage");
        lines.push(Line::dim(format!(
            "and {more}; name a Pipeline or a --stage"
        )));
    }
    lines
}
