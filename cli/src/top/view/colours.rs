//! The colour of each health.

use ratatui::style::Style;

use crate::top::summary::Health;

pub(super) fn colour(health: Health) -> Style {
    match health {
        Health::Unknown => Style::new(),
        Health::Ok => Style::new().green(),
        Health::Limited => Style::new().yellow(),
        Health::Failing => Style::new().red(),
    }
}
