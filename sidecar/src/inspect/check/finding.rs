//! What a check comes to.

use serde::Serialize;
use weir_policy::internal::first_few;

/// One answer. It is also the format of `weir check -o json`.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// What was checked: `login`, `topic`, `acl`, `ledger`, `retention`, `group` or `registry`.
    pub check: &'static str,
    /// How it went.
    pub status: Status,
    /// What was found, and after a semicolon what to do. It may quote a broker.
    pub message: String,
}

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// All is well.
    Ok,
    /// The stage would work, but less well than it could.
    Warning,
    /// It would not work, or would break a promise.
    Failure,
    /// Kafka does not say.
    Unchecked,
}

impl Finding {
    pub(super) fn new(check: &'static str, status: Status, message: impl ToString) -> Self {
        Self {
            check,
            status,
            message: message.to_string(),
        }
    }

    pub(super) fn ok(check: &'static str, message: impl ToString) -> Self {
        Self::new(check, Status::Ok, message)
    }

    pub(super) fn warning(check: &'static str, message: impl ToString) -> Self {
        Self::new(check, Status::Warning, message)
    }

    pub(super) fn failure(check: &'static str, message: impl ToString) -> Self {
        Self::new(check, Status::Failure, message)
    }

    pub(super) fn unchecked(check: &'static str, message: impl ToString) -> Self {
        Self::new(check, Status::Unchecked, message)
    }
}

/// Such as `1 broker` or `3 brokers`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Topics for a message. A pattern may have a thousand.
pub(super) fn named(topics: &[&str]) -> String {
    match topics {
        [] => "no topic".to_owned(),
        _ => first_few(topics.iter().map(|topic| format!("{topic:?}")), 1),
    }
}
