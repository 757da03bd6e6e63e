//! Events, and what messages have in common.

use weir_policy::internal::Problems;

/// The API server refuses a longer note on an Event, and nobody reads a longer condition.
pub(crate) const MAX_MESSAGE_BYTES: usize = 1024;

const MAX_NAMED: usize = 3;

/// Something to tell the user, once.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub(crate) is_warning: bool,
    pub(crate) reason: &'static str,
    pub(crate) note: String,
}

impl Event {
    pub(crate) fn normal(reason: &'static str, note: String) -> Self {
        Self {
            is_warning: false,
            ..Self::warning(reason, note)
        }
    }

    pub(crate) fn warning(reason: &'static str, note: String) -> Self {
        Self {
            is_warning: true,
            reason,
            note: shortened(note),
        }
    }
}

pub(crate) fn listed(problems: &Problems) -> String {
    let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
    shortened(problems.join(". "))
}

/// Such as `pod a`, or `pods a, b, c and 2 more`.
pub(crate) fn named_pods(names: &[&str]) -> String {
    let noun = if names.len() == 1 { "pod" } else { "pods" };
    format!("{noun} {}", first_few(names))
}

/// Such as `a`, or `a, b, c and 2 more`.
pub(crate) fn first_few(names: &[&str]) -> String {
    weir_policy::internal::first_few(names, MAX_NAMED)
}

pub(crate) fn shortened(mut text: String) -> String {
    const MORE: &str = "...";
    if text.len() > MAX_MESSAGE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES - MORE.len()));
        text.push_str(MORE);
    }
    text
}
