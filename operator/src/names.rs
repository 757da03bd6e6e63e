//! Which texts may be the name of a Kubernetes object.

/// Names become part of a URL, so nothing else may pass for one.
pub(crate) fn is_dns_label(text: &str) -> bool {
    let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
    (1..=63).contains(&text.len()) && text.chars().all(allowed)
}

pub(crate) fn object_name(text: &str) -> Result<String, &'static str> {
    let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
    let is_name = text.len() <= 253 && text.chars().all(allowed);
    let hint = "an object's name is lower-case letters, digits, hyphens and dots";
    (is_name && !text.split('.').any(str::is_empty))
        .then(|| text.to_owned())
        .ok_or(hint)
}
