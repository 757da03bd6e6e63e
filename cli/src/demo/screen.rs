//! Where the demo goes: redrawn in place on a terminal, and as plain lines anywhere else.

use std::time::Duration;

use super::side::Snapshot;
use super::view;
use crate::terminal::{self, InlineScreen, OutputError, Size, text};

const PLAIN_INTERVAL: Duration = Duration::from_secs(2);

pub(super) enum Screen {
    Live(InlineScreen),
    Plain { next_due: Duration },
}

impl Screen {
    pub(super) fn open() -> Result<Self, OutputError> {
        // A frame that wraps or scrolls cannot be drawn over.
        let fits = |size: Size| size.rows > view::FRAME_HEIGHT && size.columns >= view::WIDTH;
        if terminal::size().is_some_and(fits) {
            return Ok(Self::Live(InlineScreen::open()?));
        }
        terminal::print(&text(&[view::plain_heading()]))?;
        Ok(Self::Plain {
            next_due: Duration::ZERO,
        })
    }

    /// Says whether there is still a reader.
    pub(super) fn show(
        &mut self,
        elapsed: Duration,
        sides: &[Snapshot; 2],
        is_last: bool,
    ) -> Result<bool, OutputError> {
        match self {
            Self::Live(screen) => screen.draw(&view::frame(elapsed, sides)),
            Self::Plain { next_due } if elapsed >= *next_due || is_last => {
                *next_due += PLAIN_INTERVAL;
                let lines = sides.each_ref().map(|side| view::plain(elapsed, side));
                terminal::try_print(&text(&lines))
            }
            Self::Plain { .. } => Ok(true),
        }
    }
}
