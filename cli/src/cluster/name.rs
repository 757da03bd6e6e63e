//! The name of a namespace, Pipeline or stage, as an argument.

use weir_policy::internal::syntax::is_dns_label;

#[derive(Debug, thiserror::Error)]
#[error("use 1 to 63 lower-case letters, digits and inner hyphens")]
pub(crate) struct BadName;

/// A name becomes part of a URL and of a label selector, so nothing else may pass for one.
pub(crate) fn name(text: &str) -> Result<String, BadName> {
    if is_dns_label(text) {
        Ok(text.to_owned())
    } else {
        Err(BadName)
    }
}
