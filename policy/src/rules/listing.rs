//! A list in a message, which must stay short however long the list is.

/// Such as `a, b and 7 more`.
pub fn first_few(items: impl IntoIterator<Item: ToString>, most: usize) -> String {
    let mut items = items.into_iter();
    let named = Vec::from_iter(items.by_ref().take(most).map(|item| item.to_string())).join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
