//! Scores that are computed from the values of a document's fields.

mod distance;
mod feature;
mod function;

use skerry_dsl::{Combine, FunctionScoreQuery};
use skerry_model::{ApiError, ErrorKind};

pub use self::feature::Feature;
use self::function::{BoundFunction, Function};
use crate::ShardContext;

/// A `function_score` query, less its queries.
pub struct FunctionScore<'a> {
    pub functions: Vec<Function<'a>>,
    score_mode: Combine,
    pub boost_mode: Combine,
    max_boost: f64,
    pub min_score: f32,
}

/// What the functions that apply to a document come to so far.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    value: Option<f64>,
    weights: f64,
}

impl<'a> FunctionScore<'a> {
    pub fn new(query: &FunctionScoreQuery, shard: &ShardContext<'a>) -> Result<Self, ApiError> {
        let functions = query.functions.iter().map(|function| Function::new(function, shard));
        // Elasticsearch does not combine a function that is alone and applies to everything.
        let is_alone = matches!(&query.functions[..], [only] if only.filter.as_ref().is_none_or(|filter| *filter == Default::default()));
        Ok(Self {
            functions: functions.collect::<Result<_, _>>()?,
            score_mode: if is_alone { Combine::First } else { query.score_mode },
            boost_mode: query.boost_mode,
            max_boost: query.max_boost.unwrap_or(f32::MAX).into(),
            min_score: query.min_score.unwrap_or(f32::NEG_INFINITY),
        })
    }

    /// Multiplies the score where one filter matches.
    pub fn weight(weight: f32) -> Self {
        let (functions, mode) = (vec![Function::weight(weight)], Combine::Multiply);
        Self { functions, score_mode: mode, boost_mode: mode, max_boost: f64::MAX, min_score: f32::NEG_INFINITY }
    }

    /// The most that the functions can come to in one segment.
    pub fn most(&self, bound: &[BoundFunction]) -> f64 {
        let bounds = self.functions.iter().zip(bound).map(|(function, bound)| function.most(bound).max(1.0));
        if self.score_mode == Combine::Multiply { bounds.product() } else { bounds.sum() }
    }

    /// No document scores more, if the functions and the query give it at most these.
    pub fn bound(&self, most: f64, query_bound: f32) -> f32 {
        if self.functions.is_empty() {
            return query_bound;
        }
        // A function without a bound may fail, which must not go unseen.
        if most.is_infinite() || query_bound.is_infinite() {
            return f32::INFINITY;
        }
        combined(self.boost_mode, most.min(self.max_boost), query_bound.into()) as f32
    }

    /// Whether another function can change the tally.
    pub fn wants_more(&self, tally: Tally) -> bool {
        self.score_mode != Combine::First || tally.value.is_none()
    }

    pub fn add(&self, tally: &mut Tally, function: &Function, value: f64) {
        let mode = if self.score_mode == Combine::Avg { Combine::Sum } else { self.score_mode };
        tally.value = Some(tally.value.map_or(value, |before| combined(mode, before, value)));
        tally.weights += function.weight;
    }

    pub fn factor(&self, tally: Tally) -> f64 {
        let factor = match (tally.value, self.score_mode) {
            (None, _) => 1.0,
            (_, Combine::Sum | Combine::Avg) if tally.weights == 0.0 => 1.0,
            (Some(sum), Combine::Avg) => sum / tally.weights,
            (Some(value), _) => value,
        };
        if factor > self.max_boost { self.max_boost } else { factor }
    }

    pub fn score(&self, tally: Tally, query_score: f32) -> Result<f32, ApiError> {
        if self.functions.is_empty() {
            return Ok(query_score);
        }
        match combined(self.boost_mode, self.factor(tally), query_score.into()) as f32 {
            score if score >= 0.0 => Ok(score.min(f32::MAX)),
            score => {
                Err(ErrorKind::IllegalArgument
                    .because(format!("function score query returned an invalid score: {score}")))
            }
        }
    }
}

fn combined(mode: Combine, first: f64, second: f64) -> f64 {
    match mode {
        Combine::Multiply => first * second,
        Combine::Sum => first + second,
        Combine::Avg => (first + second) / 2.0,
        Combine::Max => first.max(second),
        Combine::Min => first.min(second),
        Combine::First => first,
    }
}
