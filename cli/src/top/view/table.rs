//! Aligned columns, of which the least needed give way in a narrow terminal.

use crate::terminal::Line;

const GAP: usize = 2;

pub(super) struct Column {
    heading: &'static str,
    is_figure: bool,
    /// The highest is dropped first, and zero never.
    drop_order: u8,
}

pub(super) const fn words(heading: &'static str, drop_order: u8) -> Column {
    Column {
        heading,
        is_figure: false,
        drop_order,
    }
}

pub(super) const fn figures(heading: &'static str, drop_order: u8) -> Column {
    Column {
        heading,
        is_figure: true,
        drop_order,
    }
}

/// The heading and the rows. A column with nothing in it is left out.
pub(super) fn table<const N: usize>(
    columns: &[Column; N],
    rows: Vec<[Line; N]>,
    width: usize,
) -> Vec<Line> {
    // The index and the width of each column that is shown.
    let mut shown = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let widest = rows.iter().map(|row| row[index].width()).max();
        if let Some(widest @ 1..) = widest {
            shown.push((index, widest.max(column.heading.len())));
        }
    }
    while shown.iter().map(|(_, width)| width + GAP).sum::<usize>() > width.saturating_add(GAP) {
        let orders = shown.iter().map(|(index, _)| columns[*index].drop_order);
        match orders.enumerate().max_by_key(|(_, order)| *order) {
            Some((position, 1..)) => shown.remove(position),
            _ => break,
        };
    }
    let heading = columns.each_ref().map(|column| Line::dim(column.heading));
    let lay_out = |row: [Line; N]| {
        let mut line = Line::default();
        for &(index, width) in &shown {
            let cell = row[index].clone();
            let aligned = if columns[index].is_figure {
                cell.right_aligned(width)
            } else {
                cell.left_aligned(width)
            };
            line = line + aligned + Line::space(GAP);
        }
        line
    };
    [heading].into_iter().chain(rows).map(lay_out).collect()
}
