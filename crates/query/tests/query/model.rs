//! Random documents, and random queries together with what brute force says that they match.

use fastrand::Rng;
use serde_json::{Value, json};

const WORDS: usize = 60;

#[derive(Clone, Default)]
pub struct Document {
    /// The words of the two text fields.
    texts: [Vec<usize>; 2],
    numbers: Vec<i64>,
    /// Rises with the document's id, as time does in a log.
    time: i64,
    children: Vec<i64>,
}

/// Each document's score, if it matches.
pub type Scores = Vec<Option<f64>>;

pub fn properties() -> Value {
    let (text, number) = (json!({"type": "text"}), json!({"type": "long"}));
    let child = json!({"type": "nested", "properties": {"number": number}});
    json!({"text0": text, "text1": text, "number": number, "time": number, "child": child})
}

/// A few words are in most documents, and most words in few.
fn word(rng: &mut Rng) -> usize {
    (rng.f64().powi(4) * WORDS as f64) as usize
}

fn spell(words: &[usize]) -> String {
    words.iter().map(|word| format!("w{word}")).collect::<Vec<_>>().join(" ")
}

impl Document {
    pub fn random(rng: &mut Rng, id: usize, has_children: bool) -> Self {
        let lengths = [rng.usize(..12), if rng.u8(..12) == 0 { rng.usize(1..4) } else { 0 }];
        Self {
            texts: lengths.map(|length| (0..length).map(|_| word(rng)).collect()),
            numbers: (0..rng.usize(..3)).map(|_| rng.i64(0..100)).collect(),
            time: id as i64 + rng.i64(0..20),
            children: (0..if has_children { rng.usize(..4) } else { 0 }).map(|_| rng.i64(1..20)).collect(),
        }
    }

    pub fn source(&self) -> Value {
        let [text0, text1] = self.texts.each_ref().map(|words| (!words.is_empty()).then(|| spell(words)));
        let children: Vec<_> = self.children.iter().map(|number| json!({"number": number})).collect();
        json!({"text0": text0, "text1": text1, "number": self.numbers, "time": self.time, "child": children})
    }
}

pub struct Model<'a> {
    /// Deleted ones too, since they count in the statistics.
    pub documents: &'a [Document],
    pub rng: Rng,
}

impl Model<'_> {
    fn each(&self, score: impl Fn(&Document) -> Option<f64>) -> Scores {
        self.documents.iter().map(score).collect()
    }

    fn filter(&self, matches: impl Fn(&Document) -> bool) -> Scores {
        self.each(|document| matches(document).then_some(1.0))
    }

    fn phrase(&self, field: usize, words: &[usize]) -> Scores {
        let texts = || self.documents.iter().map(|document| &document.texts[field]).filter(|text| !text.is_empty());
        let count = texts().count() as f64;
        let average = texts().map(Vec::len).sum::<usize>() as f64 / count;
        let doc_freqs = words.iter().map(|word| texts().filter(|text| text.contains(word)).count() as f64);
        let idf: f64 = doc_freqs.map(|doc_freq| (1.0 + (count - doc_freq + 0.5) / (doc_freq + 0.5)).ln()).sum();
        self.each(|document| {
            let text = &document.texts[field];
            let freq = text.windows(words.len()).filter(|run| *run == words).count() as f64;
            (freq > 0.0).then(|| 2.2 * idf * freq / (freq + 1.2 * (0.25 + 0.75 * text.len() as f64 / average)))
        })
    }

    pub fn query(&mut self, depth: usize) -> (Value, Scores) {
        let (mut query, scores) =
            if depth > 0 && self.rng.u8(..4) > 0 { self.compound(depth - 1) } else { self.leaf() };
        if self.rng.u8(..5) > 0 {
            return (query, scores);
        }
        let boost = [0.0, 0.5, 3.0][self.rng.usize(..3)];
        query = json!({"bool": {"must": query, "boost": boost}});
        (query, scores.into_iter().map(|score| Some(score? * boost)).collect())
    }

    fn leaf(&mut self) -> (Value, Scores) {
        let field = usize::from(self.rng.u8(..4) == 0);
        let name = format!("text{field}");
        let words: Vec<_> = (0..self.rng.usize(2..4)).map(|_| word(&mut self.rng)).collect();
        // Few enough ranges that some come again, and are cached.
        let least = self.rng.i64(0..4) * 25;
        match self.rng.u8(..14) {
            0 => (json!({"match_all": {}}), self.filter(|_| true)),
            1 => (json!({"exists": {"field": name}}), self.filter(|document| !document.texts[field].is_empty())),
            2 => {
                let holds =
                    |document: &Document| document.numbers.iter().any(|number| (least..least + 30).contains(number));
                (json!({"range": {"number": {"gte": least, "lt": least + 30}}}), self.filter(holds))
            }
            3 => {
                let start = self.rng.i64(0..self.documents.len() as i64);
                let holds = |document: &Document| (start..start + 1500).contains(&document.time);
                (json!({"range": {"time": {"gte": start, "lt": start + 1500}}}), self.filter(holds))
            }
            4 => {
                let holds =
                    |document: &Document| document.numbers.iter().any(|&number| words.contains(&(number as usize)));
                (json!({"terms": {"number": words}}), self.filter(holds))
            }
            5 => {
                let digit = self.rng.usize(1..8);
                let holds =
                    |document: &Document| document.texts[field].iter().any(|&word| word == digit || word / 10 == digit);
                (json!({"regexp": {name: format!("w{digit}.?")}}), self.filter(holds))
            }
            6 | 7 => (json!({"match_phrase": {name: spell(&words)}}), self.phrase(field, &words)),
            8 => self.nested(least / 5),
            _ => (json!({"match": {name: spell(&words[..1])}}), self.phrase(field, &words[..1])),
        }
    }

    fn nested(&mut self, least: i64) -> (Value, Scores) {
        let mode = ["avg", "sum", "max", "min", "none"][self.rng.usize(..5)];
        let range = json!({"range": {"child.number": {"gte": least}}});
        let by_number = json!({"query": range, "field_value_factor": {"field": "child.number"}});
        let scores = self.each(|document| {
            let numbers = || document.children.iter().filter(|&&number| number >= least).map(|&number| number as f64);
            numbers().next().map(|_| match mode {
                "avg" => numbers().sum::<f64>() / numbers().count() as f64,
                "sum" => numbers().sum(),
                "max" => numbers().fold(0.0, f64::max),
                "min" => numbers().fold(f64::MAX, f64::min),
                _ => 0.0,
            })
        });
        (json!({"nested": {"path": "child", "score_mode": mode, "query": {"function_score": by_number}}}), scores)
    }

    fn queries(&mut self, count: std::ops::Range<usize>, depth: usize) -> (Vec<Value>, Vec<Scores>) {
        (0..self.rng.usize(count)).map(|_| self.query(depth)).unzip()
    }

    fn compound(&mut self, depth: usize) -> (Value, Scores) {
        let ids = 0..self.documents.len();
        let hits = |all: &[Scores], id: usize| all.iter().filter_map(|scores| scores[id]).collect::<Vec<_>>();
        let (any, any_scores) = self.queries(2..5, depth);
        match self.rng.u8(..8) {
            0 | 1 => {
                let tie_breaker = [0.0, 0.25][self.rng.usize(..2)];
                let score = |id| {
                    let hits = hits(&any_scores, id);
                    hits.iter()
                        .copied()
                        .reduce(f64::max)
                        .map(|best| best + tie_breaker * (hits.iter().sum::<f64>() - best))
                };
                (json!({"dis_max": {"queries": any, "tie_breaker": tie_breaker}}), ids.map(score).collect())
            }
            2 => {
                let score = |id: usize| Some(any_scores[0][id]? * any_scores[1][id].map_or(1.0, |_| 0.25));
                let query = json!({"boosting": {"positive": any[0], "negative": any[1], "negative_boost": 0.25}});
                (query, ids.map(score).collect())
            }
            3 => (
                json!({"bool": {"must": any[..2]}}),
                ids.map(|id| Some(any_scores[0][id]? + any_scores[1][id]?)).collect(),
            ),
            4 => {
                let score = |id| hits(&any_scores, id).into_iter().reduce(|a, b| a + b);
                (json!({"bool": {"should": any}}), ids.map(score).collect())
            }
            _ => {
                let [must, filter, must_not] = [(); 3].map(|()| self.queries(0..2, depth));
                let minimum = self.rng.usize(..3);
                let needed = minimum.max(usize::from(must.0.is_empty() && filter.0.is_empty()));
                let score = |id: usize| {
                    let (optional, all) =
                        (hits(&any_scores, id), |of: &[Scores]| of.iter().all(|scores| scores[id].is_some()));
                    let matches = all(&must.1) && all(&filter.1) && hits(&must_not.1, id).is_empty();
                    (matches && optional.len() >= needed).then(|| optional.iter().chain(&hits(&must.1, id)).sum())
                };
                let (scores, must, filter, must_not) = (ids.map(score).collect(), must.0, filter.0, must_not.0);
                let query = json!({"should": any, "must": must, "filter": filter, "must_not": must_not, "minimum_should_match": minimum});
                (json!({"bool": query}), scores)
            }
        }
    }
}
