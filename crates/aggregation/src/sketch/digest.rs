//! Quantiles: exact over a few values, and from a t-digest over more.

use datasketches::tdigest::TDigestMut;
use serde::{Deserialize, Serialize};

const MAX_EXACT_VALUES: usize = 2048;
/// How many quantiles stand for the values when their deviations are estimated.
const DEVIATION_SAMPLES: usize = 2001;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest {
    size: u16,
    /// Empty once there is a sketch.
    exact: Vec<f64>,
    is_sorted: bool,
    sketch: Option<Box<Sketch>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Vec<u8>", try_from = "Vec<u8>")]
struct Sketch(TDigestMut);

impl Digest {
    pub fn new(compression: f64) -> Self {
        Self { size: compression.clamp(100.0, 10_000.0) as u16, exact: Vec::new(), is_sorted: true, sketch: None }
    }

    #[inline]
    pub fn add(&mut self, numbers: &[f64]) -> usize {
        if self.sketch.is_none() && self.exact.len() + numbers.len() <= MAX_EXACT_VALUES {
            self.exact.extend_from_slice(numbers);
            self.is_sorted = false;
            return 2 * size_of_val(numbers);
        }
        let growth = if self.sketch.is_none() { usize::from(self.size) * 256 } else { 0 };
        let sketch = self.sketch();
        numbers.iter().for_each(|&number| sketch.update(number));
        growth
    }

    fn sketch(&mut self) -> &mut TDigestMut {
        let Sketch(sketch) = &mut **self.sketch.get_or_insert_with(|| {
            let mut sketch = TDigestMut::new(self.size).unwrap_or_default();
            std::mem::take(&mut self.exact).into_iter().for_each(|number| sketch.update(number));
            Box::new(Sketch(sketch))
        });
        sketch
    }

    pub fn merge(&mut self, other: Self) {
        match other.sketch {
            Some(other) => self.sketch().merge(&other.0),
            None => _ = self.add(&other.exact),
        }
    }

    fn sorted(&mut self) -> &[f64] {
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.exact.sort_unstable_by(f64::total_cmp);
        }
        &self.exact
    }

    pub fn quantile(&mut self, share: f64) -> f64 {
        if let Some(sketch) = &mut self.sketch {
            return sketch.0.quantile(share).ok().flatten().unwrap_or(f64::NAN);
        }
        let sorted = self.sorted();
        sorted.get((share * sorted.len() as f64) as usize).or(sorted.last()).copied().unwrap_or(f64::NAN)
    }

    /// The share of the values that are less, where equal ones count half.
    pub fn rank(&mut self, value: f64) -> f64 {
        if let Some(sketch) = &mut self.sketch {
            return sketch.0.rank(value).ok().flatten().unwrap_or(f64::NAN);
        }
        let sorted = self.sorted();
        let twice = sorted.partition_point(|&other| other < value) + sorted.partition_point(|&other| other <= value);
        twice as f64 / 2.0 / sorted.len() as f64
    }

    pub fn median_absolute_deviation(&mut self) -> f64 {
        let median = self.quantile(0.5);
        let values = match self.sketch {
            None => self.exact.clone(),
            Some(_) => {
                (0..DEVIATION_SAMPLES).map(|n| self.quantile((n as f64 + 0.5) / DEVIATION_SAMPLES as f64)).collect()
            }
        };
        let exact = values.into_iter().map(|value| (value - median).abs()).collect();
        Self { exact, is_sorted: false, sketch: None, size: self.size }.quantile(0.5)
    }
}

impl From<Sketch> for Vec<u8> {
    fn from(mut sketch: Sketch) -> Self {
        sketch.0.serialize()
    }
}

impl TryFrom<Vec<u8>> for Sketch {
    type Error = datasketches::error::Error;

    fn try_from(bytes: Vec<u8>) -> Result<Self, Self::Error> {
        TDigestMut::deserialize(&bytes).map(Self)
    }
}
