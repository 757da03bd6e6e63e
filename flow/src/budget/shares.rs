//! The arithmetic of a weighted split, which serves both replicas and partitions.

/// A share before rounding: `base + level × weight`, kept between `min` and `max`.
pub(crate) struct Bounds {
    pub(crate) base: f64,
    pub(crate) weight: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
}

/// What `LiveFirst` gives a partition before lag counts, in records an interval.
pub(crate) fn live_part(lag: f64, arrivals: f64, equal_share: f64) -> f64 {
    // A small lag is recent arrivals too. Left to the lag weights, it would stay as a standing
    // delay for as long as the backlog lasts.
    let recent = if lag <= equal_share { lag } else { 0.0 };
    (arrivals + recent).min(equal_share)
}

/// Finds the level at which the bounded shares sum to `total`.
///
/// Each pass pins the shares that break a bound on the side that is broken by more. Those are
/// certain to end there, so few passes are needed and nothing is sorted.
pub(crate) fn exact_shares(total: f64, bounds: &[Bounds]) -> Vec<f64> {
    let floors: f64 = bounds.iter().map(|each| each.min).sum();
    if floors > total {
        // Scaled floors are fractions, so the carry makes them take turns.
        return bounds.iter().map(|b| b.min * total / floors).collect();
    }
    let mut shares = vec![0.0; bounds.len()];
    let mut free: Vec<usize> = (0..bounds.len()).collect();
    let mut left = total;
    while !free.is_empty() {
        let bases: f64 = free.iter().map(|&i| bounds[i].base).sum();
        let weights: f64 = free.iter().map(|&i| bounds[i].weight).sum();
        let level = (left - bases) / weights;
        let mut excess = 0.0;
        for &i in &free {
            let each = &bounds[i];
            shares[i] = each.base + level * each.weight;
            excess += shares[i] - shares[i].clamp(each.min, each.max);
        }
        let before = free.len();
        free.retain(|&i| {
            let bounded = shares[i].clamp(bounds[i].min, bounds[i].max);
            let pinned = shares[i] != bounded && (shares[i] - bounded) * excess >= 0.0;
            if pinned {
                shares[i] = bounded;
                left -= bounded;
            }
            !pinned
        });
        if free.len() == before {
            break;
        }
    }
    shares
}
