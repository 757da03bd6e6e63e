//! What the user types to run this program, for messages that suggest a command.

use std::sync::OnceLock;

static NAME: OnceLock<&str> = OnceLock::new();

pub(crate) fn set_name(name: &'static str) {
    NAME.get_or_init(|| name);
}

pub(crate) fn name() -> &'static str {
    NAME.get().unwrap_or(&"weir")
}
