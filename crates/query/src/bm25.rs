//! BM25, rounded at the same steps as in Lucene so that ties and near-ties rank alike.

use std::rc::Rc;

use skerry_dsl::Explanation;
use skerry_engine::length_of_norm;
use skerry_model::settings::Similarity;

/// What BM25 needs of a field, over a whole shard.
pub struct FieldScoring {
    pub doc_count: u64,
    average_length: f32,
    similarity: Similarity,
    uses_norms: bool,
    /// By norm: what one occurrence is worth in a field of that length.
    occurrence: [f32; 256],
}

impl FieldScoring {
    /// Without norms, every document counts as one token long.
    pub fn new(doc_count: u64, total_tokens: u64, uses_norms: bool, similarity: Similarity) -> Self {
        let average_length = (total_tokens.max(1) as f64 / doc_count.max(1) as f64) as f32;
        let occurrence = match similarity {
            Similarity::Bm25 { k1, b } => {
                let worth = |norm| 1.0 / (k1 * ((1.0 - b) + b * length_of_norm(norm) as f32 / average_length));
                if uses_norms { std::array::from_fn(|norm| worth(norm as u8)) } else { [worth(1); 256] }
            }
            Similarity::Boolean => [f32::INFINITY; 256],
        };
        Self { doc_count, average_length, similarity, uses_norms, occurrence }
    }

    fn idf(&self, doc_freq: u64) -> f32 {
        let (with, without) = (doc_freq as f64, self.doc_count.saturating_sub(doc_freq) as f64);
        (1.0 + (without + 0.5) / (with + 0.5)).ln() as f32
    }
}

/// Scores one term or phrase.
#[derive(Clone)]
pub struct Bm25 {
    field: Rc<FieldScoring>,
    doc_freqs: Rc<[u64]>,
    idf: f32,
    weight: f32,
    boost: f32,
}

impl Bm25 {
    /// Takes how many documents have the term, or each word of the phrase.
    pub fn new(field: Rc<FieldScoring>, doc_freqs: Rc<[u64]>, boost: f32) -> Self {
        let idf = doc_freqs.iter().map(|&doc_freq| f64::from(field.idf(doc_freq))).sum::<f64>() as f32;
        Self { field, doc_freqs, idf, weight: 0.0, boost }.with_boost(boost)
    }

    pub fn with_boost(self, boost: f32) -> Self {
        let weight = match self.field.similarity {
            // Elasticsearch keeps the factor k1 + 1, which Lucene has dropped.
            Similarity::Bm25 { k1, .. } => boost * (1.0 + k1) * self.idf,
            Similarity::Boolean => boost,
        };
        Self { weight, boost, ..self }
    }

    pub fn boost(&self) -> f32 {
        self.boost
    }

    pub fn idf(&self) -> f32 {
        self.idf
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

    pub fn explain(&self, freq: f32, norm: u8) -> Explanation {
        let (field, leaf) = (&self.field, |value, description: &str| Explanation::of(value, description, Vec::new()));
        let Similarity::Bm25 { k1, b } = field.similarity else {
            return Explanation::of(
                self.boost,
                "score(BooleanWeight), computed from:",
                vec![leaf(self.boost, "boost, query boost")],
            );
        };
        let idf = |&doc_freq: &u64| {
            let counts = vec![
                leaf(doc_freq as f32, "n, number of documents containing term"),
                leaf(field.doc_count as f32, "N, total number of documents with field"),
            ];
            Explanation::of(field.idf(doc_freq), "idf, computed as log(1 + (N - n + 0.5) / (n + 0.5)) from:", counts)
        };
        let (idf, occurrences) = match &self.doc_freqs[..] {
            [only] => (idf(only), "freq, occurrences of term within document".to_owned()),
            all => (
                Explanation::of(self.idf, "idf, sum of:", all.iter().map(idf).collect()),
                format!("phraseFreq={freq:?}"),
            ),
        };
        let length = if field.uses_norms { length_of_norm(norm) } else { 1 };
        let factors = vec![
            leaf(freq, &occurrences),
            leaf(k1, "k1, term saturation parameter"),
            leaf(b, "b, length normalization parameter"),
            leaf(length as f32, if length > 39 { "dl, length of field (approximate)" } else { "dl, length of field" }),
            leaf(field.average_length, "avgdl, average length of field"),
        ];
        let tf = 1.0 - 1.0 / (1.0 + self.impact(freq, norm));
        let tf = Explanation::of(tf, "tf, computed as freq / (freq + k1 * (1 - b + b * dl / avgdl)) from:", factors);
        let description = format!("score(freq={freq:?}), computed as boost * idf * tf from:");
        Explanation::of(self.score(freq, norm), description, vec![leaf(self.boost * (1.0 + k1), "boost"), idf, tf])
    }
}
