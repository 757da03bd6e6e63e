//! Printing that neither a user's text nor a closed pipe can upset.

use std::io::{self, Write};

use anyhow::Context;
use console::Term;
use serde::Serialize;

pub(crate) const HIDE_CURSOR: &str = "\x1b[?25l";
pub(crate) const SHOW_CURSOR: &str = "\x1b[?25h";
pub(crate) const CLEAR_REST_OF_LINE: &str = "\x1b[K";

/// The rows and columns of standard output, if it is a terminal that can be drawn over.
pub(crate) fn size() -> Option<(usize, usize)> {
    let (rows, columns) = Term::stdout().size_checked()?;
    (!console::is_dumb()).then_some((rows.into(), columns.into()))
}

/// Ends each line.
pub(crate) fn text(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    offer(text).map(|_| ())
}

/// As [`print`], and says whether there is still a reader.
pub(crate) fn offer(text: &str) -> anyhow::Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        outcome => outcome
            .map(|()| true)
            .context("cannot write to standard output"),
    }
}

/// Prints JSON as ASCII: serde_json escapes only ASCII's controls, and a terminal obeys others too.
pub(crate) fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut text = String::new();
    for unit in serde_json::to_string_pretty(value)?.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => text.push(byte.into()),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    print(&(text + "\n"))
}

/// Writes to standard error.
pub(crate) fn print_to_stderr(text: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Spells out the characters that a terminal would obey or hide.
pub(crate) fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        ' '..='~' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_escaped_and_readable_text_is_not() {
        let text = "é \"a\\b\" \u{1b}[2J\u{9b}\u{202e}\n";
        assert_eq!(escaped(text), r#"é "a\b" \u{1b}[2J\u{9b}\u{202e}\n"#);
    }
}
