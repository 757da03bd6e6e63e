//! A few lines that are redrawn in place, and stay in the terminal afterwards.
//!
//! ratatui's inline viewport asks where the cursor is, and fails in a terminal that does not answer.

use ratatui::crossterm::cursor::{Hide, MoveUp, Show};
use ratatui::crossterm::terminal::{Clear, ClearType};

use super::line::Line;
use super::output::{OutputError, Size, print, size, try_print};

pub(crate) struct InlineScreen {
    /// That of the frame that the next one replaces.
    height: u16,
}

impl InlineScreen {
    pub(crate) fn open() -> Result<Self, OutputError> {
        print(&Hide.to_string())?;
        Ok(Self { height: 0 })
    }

    /// Says whether there is still a reader.
    pub(crate) fn draw(&mut self, lines: &[Line]) -> Result<bool, OutputError> {
        let mut frame = String::new();
        if self.height > 0 {
            frame += &format!("\r{}", MoveUp(self.height));
        }
        // The window may have shrunk since the last frame.
        let width = size().map_or(usize::MAX, Size::safe_width);
        for line in lines {
            frame += &format!("{}{}\n", line.finish(width), Clear(ClearType::UntilNewLine));
        }
        self.height = lines.len() as u16;
        try_print(&frame)
    }
}

impl Drop for InlineScreen {
    fn drop(&mut self) {
        // This wipes an echoed ^C. It fails only when the terminal has gone.
        let _ = print(&format!("\r{}{Show}", Clear(ClearType::UntilNewLine)));
    }
}
