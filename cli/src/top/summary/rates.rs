//! Rates without the noise of floating point.

/// Of those that are known.
pub(super) fn total(rates: impl Iterator<Item = Option<f64>>) -> f64 {
    rounded(rates.flatten().sum())
}

pub(super) fn rounded(rate: f64) -> f64 {
    // Adding zero turns -0.0 into 0.0.
    (rate * 1000.0).round() / 1000.0 + 0.0
}
