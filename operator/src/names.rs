//! The name of a Kubernetes object, as a flag or an annotation gives it.

use weir_policy::internal::syntax::is_object_name;

pub(crate) fn object_name(text: &str) -> Result<String, &'static str> {
    let hint = "an object's name is lower-case letters, digits, and inner hyphens and dots";
    is_object_name(text).then(|| text.to_owned()).ok_or(hint)
}
