//! Summaries of many values that take bounded memory, and merge across shards. Each is exact while it is small.

mod digest;
mod distinct;
mod hdr;

pub use digest::Digest;
pub use distinct::Distinct;
pub use hdr::Hdr;

use serde::{Deserialize, Serialize};
use skerry_dsl::{DistributionMethod, DistributionQuestion};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Distribution {
    Digest(Digest),
    Hdr(Hdr),
}

impl Distribution {
    pub fn new(method: DistributionMethod) -> Self {
        match method {
            DistributionMethod::TDigest { compression } => Self::Digest(Digest::new(compression)),
            DistributionMethod::Hdr { digits } => Self::Hdr(Hdr::new(digits)),
        }
    }

    /// Returns roughly how many bytes the summary grew by.
    #[inline]
    pub fn add(&mut self, numbers: &[f64]) -> usize {
        match self {
            Self::Digest(digest) => digest.add(numbers),
            Self::Hdr(hdr) => hdr.add(numbers),
        }
    }

    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Digest(digest), Self::Digest(other)) => digest.merge(other),
            (Self::Hdr(hdr), Self::Hdr(other)) => hdr.merge(other),
            _ => {}
        }
    }

    /// The answer at each point, or NaN if there are no values.
    pub fn answers(&mut self, question: &DistributionQuestion, points: &[f64]) -> Vec<f64> {
        use DistributionQuestion::*;
        let points = points.iter().copied();
        match (self, question) {
            (Self::Digest(digest), Percentiles(_)) => digest.quantiles(points.map(|percent| percent / 100.0)),
            (Self::Digest(digest), Ranks(_)) => digest.ranks(points).iter().map(|share| share * 100.0).collect(),
            (Self::Digest(digest), MedianAbsoluteDeviation) => vec![digest.median_absolute_deviation()],
            (Self::Hdr(hdr), Ranks(_)) => hdr.ranks(points),
            (Self::Hdr(hdr), _) => hdr.percentiles(points),
        }
    }
}
