//! Random ids.

/// A number that no other process picks or guesses, so it comes from the operating system. A
/// generator that is seeded with the time could give two replicas the same.
pub(crate) fn random_id() -> u64 {
    getrandom::u64().expect("the operating system to give random bytes")
}
