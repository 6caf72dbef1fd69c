//! BM25, rounded at the same steps as in Lucene so that ties and near-ties rank alike.

use std::rc::Rc;

use skerry_engine::length_of_norm;

const K1: f32 = 1.2;
const B: f32 = 0.75;

/// What BM25 needs of a field, over a whole shard.
pub struct FieldScoring {
    doc_count: u64,
    /// By norm: what one occurrence is worth in a field of that length.
    occurrence: [f32; 256],
}

impl FieldScoring {
    /// Without norms, every document counts as one token long.
    pub fn new(doc_count: u64, total_tokens: u64, uses_norms: bool) -> Self {
        let average = (total_tokens as f64 / doc_count as f64) as f32;
        let length = |norm: usize| if uses_norms { length_of_norm(norm as u8) as f32 } else { 1.0 };
        Self {
            doc_count,
            occurrence: std::array::from_fn(|norm| 1.0 / (K1 * ((1.0 - B) + B * length(norm) / average))),
        }
    }
}

/// Scores one term or phrase.
#[derive(Clone)]
pub struct Bm25 {
    field: Rc<FieldScoring>,
    idf: f32,
    weight: f32,
    boost: f32,
}

impl Bm25 {
    /// Takes how many documents have the term, or each word of the phrase.
    pub fn new(field: Rc<FieldScoring>, doc_freqs: impl IntoIterator<Item = u64>, boost: f32) -> Self {
        let idf = |doc_freq: u64| {
            let (with, without) = (doc_freq as f64, field.doc_count.saturating_sub(doc_freq) as f64);
            f64::from((1.0 + (without + 0.5) / (with + 0.5)).ln() as f32)
        };
        let idf = doc_freqs.into_iter().map(idf).sum::<f64>() as f32;
        Self { field, idf, weight: 0.0, boost }.with_boost(boost)
    }

    /// Elasticsearch keeps the factor k1 + 1, which Lucene has dropped.
    pub fn with_boost(self, boost: f32) -> Self {
        Self { weight: boost * (1.0 + K1) * self.idf, boost, ..self }
    }

    pub fn boost(&self) -> f32 {
        self.boost
    }

    /// The part of the score that depends on the document. The score rises with it.
    #[inline]
    pub fn impact(&self, freq: f32, norm: u8) -> f32 {
        freq * self.field.occurrence[usize::from(norm)]
    }

    #[inline]
    pub fn score_of_impact(&self, impact: f32) -> f32 {
        self.weight - self.weight / (1.0 + impact)
    }

    #[inline]
    pub fn score(&self, freq: f32, norm: u8) -> f32 {
        self.score_of_impact(self.impact(freq, norm))
    }
}
