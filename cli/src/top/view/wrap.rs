//! Long messages over several lines.

use ratatui::style::Style;

use crate::terminal::Line;

const INDENT: &str = "  ";

/// Breaks `text` between words, and indents all lines but the first.
pub(super) fn wrap(text: &str, style: Style, columns: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut line = String::new();
    let mut width = 0;
    let text: String = text.chars().take(Line::MAX_CHARACTERS + 1).collect();
    for word in text.split_inclusive(' ') {
        let needed = Line::plain(word.trim_end()).width();
        if width > INDENT.len() && width + needed > columns {
            lines.push(Line::styled(line.trim_end(), style));
            line = INDENT.to_owned();
            width = INDENT.len();
        }
        line += word;
        width += Line::plain(word).width();
    }
    lines.push(Line::styled(line, style));
    lines
}

/// As [`wrap`]. What is over `height` runs on in the last line, to be cut there.
pub(super) fn paragraph(text: &str, style: Style, width: usize, height: usize) -> Vec<Line> {
    let mut lines = wrap(text, style, width);
    if lines.len() > height {
        let rest = lines.split_off(height - 1).into_iter();
        lines.extend(rest.reduce(|line, next| line + next));
    }
    lines
}
