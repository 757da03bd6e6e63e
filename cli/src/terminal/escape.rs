//! Keeps a user's text from acting on the terminal.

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
