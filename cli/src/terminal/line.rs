//! A styled line for the terminal. Text gets into one only by being escaped.

use std::io;
use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Effects};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{self, Span};

use super::escape::escaped;

/// Goes by whether the output is a terminal, and by `NO_COLOR` and its like.
static IS_COLOURED: LazyLock<bool> =
    LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);

#[derive(Clone, Default)]
pub(crate) struct Line(text::Line<'static>);

impl Line {
    /// The most that is shown of any one text.
    pub(crate) const MAX_CHARACTERS: usize = 1000;
    /// The columns that a [`Self::bar`] takes.
    pub(crate) const BAR_WIDTH: usize = 16;

    pub(crate) fn plain(text: impl AsRef<str>) -> Self {
        Self::styled(text, Style::new())
    }

    pub(crate) fn dim(text: impl AsRef<str>) -> Self {
        Self::styled(text, Style::new().dim())
    }

    pub(crate) fn bold(text: impl AsRef<str>) -> Self {
        Self::styled(text, Style::new().bold())
    }

    pub(crate) fn styled(text: impl AsRef<str>, style: Style) -> Self {
        let mut characters = text.as_ref().chars();
        let mut text: String = characters.by_ref().take(Self::MAX_CHARACTERS).collect();
        if characters.next().is_some() {
            text.push('…');
        }
        Self(Span::styled(escaped(&text), style).into())
    }

    /// Drawn in half cells, and rounded up so that only zero looks empty.
    pub(crate) fn bar(value: u64, full: u64, style: Style) -> Self {
        let scaled = u128::from(value.min(full)) * 2 * Self::BAR_WIDTH as u128;
        let halves = scaled.div_ceil(full.max(1).into()) as usize;
        let filled = "━".repeat(halves / 2) + &"╸".repeat(halves % 2);
        let track = "·".repeat(Self::BAR_WIDTH - halves.div_ceil(2));
        Self::styled(filled, style) + Self::dim(track)
    }

    pub(crate) fn space(columns: usize) -> Self {
        Self(" ".repeat(columns).into())
    }

    pub(crate) fn width(&self) -> usize {
        self.0.width()
    }

    /// Filled up with spaces to at least this many columns.
    pub(crate) fn left_aligned(self, columns: usize) -> Self {
        let padding = Self::space(columns.saturating_sub(self.width()));
        self + padding
    }

    pub(crate) fn right_aligned(self, columns: usize) -> Self {
        Self::space(columns.saturating_sub(self.width())) + self
    }

    /// The text to print: cut to `columns`, and coloured if the output takes that.
    pub(crate) fn finish(&self, columns: usize) -> String {
        let graphemes = self.0.styled_graphemes(Style::new());
        let mut cells: Vec<_> = graphemes
            .map(|grapheme| Span::styled(grapheme.symbol, grapheme.style))
            .collect();
        while cells.pop_if(|cell| cell.content == " ").is_some() {}
        let mut width: usize = cells.iter().map(Span::width).sum();
        if width > columns {
            while width >= columns
                && let Some(cell) = cells.pop()
            {
                width -= cell.width();
            }
            cells.extend((columns > 0).then(|| Span::raw("…")));
        }
        let runs = cells.chunk_by(|a, b| a.style == b.style);
        runs.map(|run| {
            let text: String = run.iter().map(|cell| &*cell.content).collect();
            let style = escape_codes(run[0].style);
            format!("{style}{text}{style:#}")
        })
        .collect()
    }
}

impl std::ops::Add for Line {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}

/// ratatui writes styles only to a screen's cells, and a report is printed as lines.
fn escape_codes(style: Style) -> anstyle::Style {
    if !*IS_COLOURED {
        return anstyle::Style::new();
    }
    let colour = match style.fg {
        Some(Color::Red) => Some(AnsiColor::Red),
        Some(Color::Green) => Some(AnsiColor::Green),
        Some(Color::Yellow) => Some(AnsiColor::Yellow),
        Some(Color::Cyan) => Some(AnsiColor::Cyan),
        other => {
            debug_assert_eq!(other, None, "a colour that has no code here");
            None
        }
    };
    let effects = Effects::new()
        .set(Effects::BOLD, style.add_modifier.contains(Modifier::BOLD))
        .set(Effects::DIMMED, style.add_modifier.contains(Modifier::DIM));
    anstyle::Style::new()
        .fg_color(colour.map(Into::into))
        .effects(effects)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uncoloured(line: &Line, columns: usize) -> String {
        console::strip_ansi_codes(&line.finish(columns)).into_owned()
    }

    #[test]
    fn a_bar_keeps_its_width_and_is_empty_only_at_zero() {
        let drawn = |value| uncoloured(&Line::bar(value, 400, Style::new()), usize::MAX);
        assert_eq!(drawn(0), "················");
        assert_eq!(drawn(1), "╸···············");
        assert_eq!(drawn(200), "━━━━━━━━········");
        assert_eq!(drawn(999), "━━━━━━━━━━━━━━━━");
    }

    #[test]
    fn a_line_is_cut_by_columns_and_its_trailing_spaces_do_not_count() {
        let line = Line::bold("a漢") + Line::dim("字b ") + Line::space(9);
        let cut = [6, 5, 4, 3, 1, 0].map(|columns| uncoloured(&line, columns));
        assert_eq!(cut, ["a漢字b", "a漢…", "a漢…", "a…", "…", ""]);
    }
}
