//! Events, and what messages have in common.

use weir_policy::internal::Problems;

/// The API server refuses a longer note on an Event, and nobody reads a longer condition.
pub(crate) const MAX_MESSAGE_BYTES: usize = 1024;

const MAX_PODS_NAMED: usize = 3;

/// Something to tell the user, once.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub(crate) is_warning: bool,
    pub(crate) reason: &'static str,
    pub(crate) note: String,
}

impl Event {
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
    match names.split_at_checked(MAX_PODS_NAMED) {
        Some((named, rest @ [_, ..])) => {
            format!("pods {} and {} more", named.join(", "), rest.len())
        }
        _ if names.len() == 1 => format!("pod {}", names[0]),
        _ => format!("pods {}", names.join(", ")),
    }
}

pub(crate) fn shortened(mut text: String) -> String {
    const MORE: &str = "...";
    if text.len() > MAX_MESSAGE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES - MORE.len()));
        text.push_str(MORE);
    }
    text
}
