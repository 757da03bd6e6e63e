//! Checks of names and addresses that come from elsewhere than a resource.

use super::syntax::Syntax;

/// Such a name may become part of a URL or of a label selector.
pub fn is_dns_label(text: &str) -> bool {
    Syntax::Label.accepts(text)
}

/// Whether a Kubernetes object can have this name.
pub fn is_object_name(text: &str) -> bool {
    Syntax::ObjectName.accepts(text)
}

/// Whether a Kafka topic can.
pub fn is_topic_name(text: &str) -> bool {
    Syntax::Topic.accepts(text)
}

/// Whether it can be the key of a label or an annotation.
pub fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_object_name(prefix) && is_label_word(name),
        None => is_label_word(text),
    }
}

/// Whether it can be the last part of such a key, or a label's value that is not empty.
pub fn is_label_word(text: &str) -> bool {
    is_dns_label(&text.to_ascii_lowercase().replace(['.', '_'], "-"))
}
