//! The whole terminal, taken for a live view and restored afterwards.

use std::io::{self, IsTerminal};

use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers};
use ratatui::crossterm::terminal::{Clear, ClearType, EnterAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use tokio_util::sync::CancellationToken;

use super::output::{OutputError, print};

const CURSOR_HOME: &str = "\x1b[H";

pub(crate) struct FullScreen {
    quit: CancellationToken,
}

impl FullScreen {
    pub(crate) fn open() -> io::Result<Self> {
        // Made first, so that a failure below restores the terminal too.
        let screen = Self {
            quit: CancellationToken::new(),
        };
        if io::stdin().is_terminal() {
            // Raw mode and the alternate screen, which a panic undoes before it prints.
            ratatui::try_init()?;
            let quit = screen.quit.clone();
            std::thread::spawn(move || {
                while event::read().is_ok_and(|event| !is_quit_key(&event)) {}
                quit.cancel();
            });
        } else {
            execute!(io::stdout(), EnterAlternateScreen)?;
        }
        execute!(io::stdout(), cursor::Hide)?;
        Ok(screen)
    }

    /// Draws over the last frame, since clearing it first would flicker.
    pub(crate) fn draw(&self, lines: &[String]) -> Result<(), OutputError> {
        let lines = lines.join(&format!("{}\r\n", Clear(ClearType::UntilNewLine)));
        let clear_the_rest = Clear(ClearType::FromCursorDown);
        print(&format!("{CURSOR_HOME}{lines}{clear_the_rest}"))
    }

    pub(crate) async fn quit_key(&self) {
        self.quit.cancelled().await;
    }
}

/// In raw mode Ctrl-C is a key, and no signal.
fn is_quit_key(event: &Event) -> bool {
    event.as_key_event().is_some_and(|key| match key.code {
        KeyCode::Char('q' | 'Q') => true,
        KeyCode::Char('c') => key.modifiers.contains(KeyModifiers::CONTROL),
        _ => false,
    })
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        // These fail only when the terminal has gone.
        let _ = ratatui::try_restore();
        let _ = execute!(io::stdout(), cursor::Show);
    }
}
