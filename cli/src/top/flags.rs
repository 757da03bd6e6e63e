//! The values that flags may have.

use std::time::Duration;

use weir_policy::internal::GoDuration;

#[derive(Debug, thiserror::Error)]
pub(super) enum FlagError {
    #[error("use 1 to 63 lower-case letters, digits and hyphens")]
    Name,
    #[error("not a duration such as 500ms or 1m30s")]
    Duration,
    #[error("choose from 1s to 1m")]
    Window,
}

/// A name becomes part of a URL and of a label selector, so nothing else may pass for one.
pub(super) fn name(text: &str) -> Result<String, FlagError> {
    let is_allowed = |byte: u8| byte == b'-' || byte.is_ascii_lowercase() || byte.is_ascii_digit();
    if (1..=63).contains(&text.len()) && text.bytes().all(is_allowed) {
        Ok(text.to_owned())
    } else {
        Err(FlagError::Name)
    }
}

pub(super) fn window(text: &str) -> Result<Duration, FlagError> {
    let GoDuration(window) =
        GoDuration::try_from(text.to_owned()).map_err(|_| FlagError::Duration)?;
    if (Duration::from_secs(1)..=Duration::from_secs(60)).contains(&window) {
        Ok(window)
    } else {
        Err(FlagError::Window)
    }
}
