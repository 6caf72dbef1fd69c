//! Counts distinct values by their hashes: exactly up to a threshold, and with HyperLogLog beyond it.

use datasketches::hll::{HllSketch, HllType, HllUnion};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Distinct {
    threshold: u32,
    /// Empty once there is a sketch.
    exact: HashSet<u64>,
    sketch: Option<Box<Sketch>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Vec<u8>", try_from = "Vec<u8>")]
struct Sketch(HllSketch);

impl Distinct {
    pub fn new(threshold: u32) -> Self {
        Self { threshold, exact: HashSet::default(), sketch: None }
    }

    /// The hashes must be distinct, and `count` says how many they are.
    pub fn of(hashes: impl Iterator<Item = u64>, count: usize, threshold: u32) -> Self {
        let mut distinct = Self::new(threshold);
        if count <= threshold as usize {
            distinct.exact.reserve(count);
            distinct.exact.extend(hashes);
        } else {
            let sketch = distinct.sketch();
            hashes.for_each(|hash| sketch.update(hash));
        }
        distinct
    }

    /// Returns roughly how many bytes the summary grew by.
    #[inline]
    pub fn add(&mut self, hash: u64) -> usize {
        if let Some(sketch) = &mut self.sketch {
            sketch.0.update(hash);
            return 0;
        }
        let is_new = self.exact.insert(hash);
        if self.exact.len() > self.threshold as usize {
            self.sketch();
        }
        usize::from(is_new) * 16
    }

    /// As in Elasticsearch, the sketch takes about the memory that the threshold allows the exact set.
    fn precision(&self) -> u8 {
        ((self.threshold * 16 / 3).max(1).ilog2() + 1).clamp(7, 18) as u8
    }

    fn sketch(&mut self) -> &mut HllSketch {
        let precision = self.precision();
        let Sketch(sketch) = &mut **self.sketch.get_or_insert_with(|| {
            let mut sketch = HllSketch::new(precision, HllType::Hll8).expect("the precision is clamped to a valid one");
            std::mem::take(&mut self.exact).into_iter().for_each(|hash| sketch.update(hash));
            Box::new(Sketch(sketch))
        });
        sketch
    }

    pub fn merge(&mut self, other: Self) {
        let Some(other) = other.sketch else { return other.exact.into_iter().for_each(|hash| _ = self.add(hash)) };
        let mut union = HllUnion::new(self.precision()).expect("the precision is clamped to a valid one");
        union.update(self.sketch());
        union.update(&other.0);
        *self.sketch() = union.to_sketch(HllType::Hll8);
    }

    pub fn count(&self) -> u64 {
        // This estimate does not depend on the order in which values came, so every copy of a shard agrees on it.
        self.sketch.as_ref().map_or(self.exact.len() as u64, |sketch| sketch.0.composite_estimate().round() as u64)
    }
}

impl From<Sketch> for Vec<u8> {
    fn from(sketch: Sketch) -> Self {
        sketch.0.serialize()
    }
}

impl TryFrom<Vec<u8>> for Sketch {
    type Error = datasketches::error::Error;

    fn try_from(bytes: Vec<u8>) -> Result<Self, Self::Error> {
        HllSketch::deserialize(&bytes).map(Self)
    }
}
