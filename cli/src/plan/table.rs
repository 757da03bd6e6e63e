//! The labelled lines in which a plan is explained.

use crate::terminal::escaped;

#[derive(Default)]
pub(super) struct Table {
    text: String,
}

impl Table {
    /// With an empty `label`, the line goes on from the one above.
    pub(super) fn add(&mut self, label: &str, fact: impl AsRef<str>) {
        self.text += &format!("    {label:<12}{}\n", escaped(fact.as_ref()));
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }
}
