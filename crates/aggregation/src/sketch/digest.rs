//! Quantiles: exact over a few values, and from a t-digest over more.

use serde::{Deserialize, Serialize};
use skerry_model::mapping::{decode_f64, encode_f64};

const MAX_EXACT_VALUES: usize = 2048;
/// How many quantiles stand for the values when their deviations are estimated.
const DEVIATION_SAMPLES: usize = 2001;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest {
    compression: f64,
    /// The values that no centroid stands for yet. They are encoded, since integers sort several times faster.
    exact: Vec<u64>,
    /// Ascending. The first and the last are single values.
    centroids: Vec<Centroid>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Centroid {
    mean: f64,
    weight: f64,
}

impl Digest {
    pub fn new(compression: f64) -> Self {
        Self { compression: compression.clamp(100.0, 10_000.0), exact: Vec::new(), centroids: Vec::new() }
    }

    /// Returns roughly how many bytes it grew by.
    #[inline]
    pub fn add(&mut self, numbers: &[f64]) -> usize {
        let before = self.size_bytes();
        self.exact.extend(numbers.iter().map(|&number| encode_f64(number)));
        // Compressing passes over every centroid, so more of those wait for more values.
        if self.exact.len() > MAX_EXACT_VALUES.max(self.centroids.len()) {
            self.compress();
        }
        self.size_bytes() - before
    }

    fn size_bytes(&self) -> usize {
        self.exact.capacity() * size_of::<u64>() + self.centroids.capacity() * size_of::<Centroid>()
    }

    pub fn merge(&mut self, other: Self) {
        self.exact.extend(other.exact);
        self.centroids.extend(other.centroids);
        self.centroids.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        if self.exact.len() > MAX_EXACT_VALUES || !self.centroids.is_empty() {
            self.compress();
        }
    }

    fn total(&self) -> f64 {
        self.exact.len() as f64 + self.centroids.iter().map(|centroid| centroid.weight).sum::<f64>()
    }

    /// Joins neighbours into centroids that are the smaller the nearer they are to either end: Dunning's scale k2.
    fn compress(&mut self) {
        self.exact.sort_unstable();
        let (total, slots) = (self.total(), 2.0 * self.compression);
        let spread = (4.0 * (total / slots).ln().max(0.0) + 24.0) / slots;
        let room_at = |before: f64| spread * before * (total - before) / total;
        let earlier = Vec::from_iter(self.centroids.drain(..));
        let (mut earlier, mut values) =
            (earlier.into_iter().peekable(), self.exact.drain(..).map(decode_f64).peekable());
        let mut in_order = std::iter::from_fn(|| {
            let value = values.next_if(|&value| earlier.peek().is_none_or(|centroid| value < centroid.mean));
            value.map(|mean| Centroid { mean, weight: 1.0 }).or_else(|| earlier.next())
        });
        let (mut next, mut before) = (in_order.next(), 0.0);
        while let Some(first) = next {
            let room = room_at(before).min(room_at(before + room_at(before))).min(total - before - 1.0);
            // Shares of the room add up without overflow, however large the values.
            let (share, mut last) = (room.max(first.weight).recip(), first.mean);
            let (mut sum, mut weight) = (first.mean * (first.weight * share), first.weight);
            next = in_order.next();
            while let Some(more) = next.filter(|more| weight + more.weight <= room) {
                (sum, weight, last) = (sum + more.mean * (more.weight * share), weight + more.weight, more.mean);
                next = in_order.next();
            }
            self.centroids.push(Centroid { mean: (sum / (weight * share)).max(first.mean).min(last), weight });
            before += weight;
        }
    }

    /// Each centroid's mean, with how many values lie before its middle. Empty while all values are exact.
    fn knots(&mut self) -> Vec<(f64, f64)> {
        if self.centroids.is_empty() {
            self.exact.sort_unstable();
        } else if !self.exact.is_empty() {
            self.compress();
        }
        let middle = |before: &mut f64, centroid: &Centroid| {
            *before += centroid.weight;
            Some((centroid.mean, *before - centroid.weight / 2.0))
        };
        self.centroids.iter().scan(0.0, middle).collect()
    }

    pub fn quantiles(&mut self, shares: impl Iterator<Item = f64>) -> Vec<f64> {
        let (knots, total) = (self.knots(), self.total());
        let quantile = |share: f64| match (knots.partition_point(|knot| knot.1 <= share * total), &knots[..]) {
            (_, []) => {
                self.exact.get((share * total) as usize).or(self.exact.last()).map_or(f64::NAN, |&it| decode_f64(it))
            }
            (0, [first, ..]) => first.0,
            (next, [.., last]) if next == knots.len() => last.0,
            (next, _) => {
                let [(low, from), (high, to)] = [knots[next - 1], knots[next]];
                let part = (share * total - from) / (to - from);
                (low * (1.0 - part) + high * part).max(low).min(high)
            }
        };
        shares.map(quantile).collect()
    }

    /// For each value, the share of all that are less, where equal ones count half.
    pub fn ranks(&mut self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let (knots, total) = (self.knots(), self.total());
        let less = |value: f64| {
            if knots.is_empty() {
                let up_to =
                    |passes: fn(&f64, &f64) -> bool| self.exact.partition_point(|&it| passes(&decode_f64(it), &value));
                return (up_to(f64::lt) + up_to(f64::le)) as f64 / 2.0;
            }
            match (knots.partition_point(|knot| knot.0 < value), knots.partition_point(|knot| knot.0 <= value)) {
                (_, 0) => 0.0,
                (first, _) if first == knots.len() => total,
                (first, end) if first < end => f64::midpoint(knots[first].1, knots[end - 1].1),
                (next, _) => {
                    let [(low, from), (high, to)] = [knots[next - 1], knots[next]];
                    from + (to - from) * ((value - low) / (high - low))
                }
            }
        };
        values.map(|value| less(value) / total).collect()
    }

    fn median(&mut self) -> f64 {
        self.quantiles([0.5].into_iter())[0]
    }

    pub fn median_absolute_deviation(&mut self) -> f64 {
        let median = self.median();
        let values = match self.centroids.is_empty() {
            true => self.exact.iter().map(|&value| decode_f64(value)).collect(),
            false => self.quantiles((0..DEVIATION_SAMPLES).map(|n| (n as f64 + 0.5) / DEVIATION_SAMPLES as f64)),
        };
        let exact = values.into_iter().map(|value| encode_f64((value - median).abs())).collect();
        Self { exact, ..Self::new(self.compression) }.median()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_are_near_in_rank_whatever_the_shape_and_order_of_the_values() {
        const COUNT: usize = 30_000;
        let mut rng = fastrand::Rng::with_seed(0);
        let shapes: [fn(f64, f64) -> f64; 5] = [
            |_, random| random - 0.5,
            |_, random| (20.0 * random).exp(),
            |place, _| place,
            |place, _| -place,
            |_, random| random * f64::MAX,
        ];
        for (case, shape) in shapes.into_iter().enumerate() {
            let mut values = Vec::from_iter((0..COUNT).map(|place| shape(place as f64, rng.f64())));
            let mut whole = Digest::new(100.0);
            for shard in values.chunks(14_500) {
                let mut part = Digest::new(100.0);
                shard.chunks(300).for_each(|block| _ = part.add(block));
                whole.merge(part);
            }
            assert!(whole.centroids.len() < 300, "{case}: {}", whole.centroids.len());
            values.sort_unstable_by(f64::total_cmp);
            assert_eq!(whole.quantiles([0.0, 1.0].into_iter()), [values[0], values[COUNT - 1]], "{case}");
            for share in [0.001, 0.01, 0.25, 0.5, 0.95, 0.999] {
                let estimate = whole.quantiles([share].into_iter())[0];
                let found = values.partition_point(|&value| value < estimate) as f64 / COUNT as f64;
                let ranked = whole.ranks([values[(share * COUNT as f64) as usize]].into_iter())[0];
                let tolerance = 0.05 * share * (1.0 - share) + 1e-4;
                assert!(
                    [found, ranked].iter().all(|it| (it - share).abs() < tolerance),
                    "{case}, {share}: {found}, {ranked}"
                );
            }
        }
    }

    #[test]
    fn a_value_that_repeats_is_given_exactly() {
        let mut digest = Digest::new(100.0);
        (0..5000).for_each(|_| _ = digest.add(&[0.1, 0.1, 0.1, 503.0]));
        assert_eq!(digest.quantiles([0.3, 0.5, 0.95].into_iter()), [0.1, 0.1, 503.0]);
        assert_eq!(digest.ranks([0.0, 504.0].into_iter()), [0.0, 1.0]);
    }
}
