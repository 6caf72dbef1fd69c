//! A second query, which changes the scores of each shard's best hits.

use serde::{Deserialize, Serialize};

use crate::Query;
use crate::params::{Param, required};
use skerry_model::ApiError;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rescore {
    /// How many of each shard's best hits the query is tried on.
    pub window_size: u32,
    pub query: Query,
    pub query_weight: f32,
    pub rescore_query_weight: f32,
    pub mode: RescoreMode,
}

/// How the two weighted scores of a hit combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RescoreMode {
    Total,
    Multiply,
    Avg,
    Max,
    Min,
}

impl Rescore {
    pub(crate) fn parse(body: Param) -> Result<Self, ApiError> {
        use RescoreMode::*;
        let (mut window_size, mut rescorer) = (10, None);
        for param in body.members_of("rescore")? {
            match param.name {
                "window_size" => window_size = param.count()?,
                "query" => rescorer = Some(param),
                _ => return Err(param.refuse("learning_to_rank script")),
            }
        }
        let (mut query, mut query_weight, mut rescore_query_weight, mut mode) = (None, 1.0, 1.0, Total);
        for param in required(rescorer, "rescore", "query")?.members_of("rescore")? {
            match param.name {
                "rescore_query" => query = Some(Query::parse(param.value)?),
                "query_weight" => query_weight = param.number()? as f32,
                "rescore_query_weight" => rescore_query_weight = param.number()? as f32,
                "score_mode" => {
                    let sums = [("total", Total), ("sum", Total), ("multiply", Multiply), ("product", Multiply)];
                    mode = param.choice(&[&sums[..], &[("avg", Avg), ("max", Max), ("min", Min)]].concat())?;
                }
                _ => return Err(param.refuse("")),
            }
        }
        let query = required(query, "rescore", "rescore_query")?;
        Ok(Self { window_size, query, query_weight, rescore_query_weight, mode })
    }

    /// A hit's new score, given the second query's if that matches it.
    pub fn combine(&self, first: f32, second: Option<f32>) -> f32 {
        let first = first * self.query_weight;
        let Some(second) = second.map(|second| second * self.rescore_query_weight) else { return first };
        match self.mode {
            RescoreMode::Total => first + second,
            RescoreMode::Multiply => first * second,
            RescoreMode::Avg => (first + second) / 2.0,
            RescoreMode::Max => first.max(second),
            RescoreMode::Min => first.min(second),
        }
    }
}
