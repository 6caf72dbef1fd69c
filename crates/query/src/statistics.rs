//! What BM25 needs to score a query alike on every shard, for `dfs_query_then_fetch`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skerry_dsl::Query;
use skerry_model::ApiError;

use crate::ShardContext;
use crate::plan::Planner;
use crate::translate::translate;

/// By the full name of each field, since indices number their fields differently.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statistics(pub(crate) BTreeMap<String, FieldTotals>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FieldTotals {
    pub doc_count: u64,
    pub total_tokens: u64,
    pub doc_freqs: BTreeMap<String, u64>,
}

impl Statistics {
    /// One shard's figures for the terms that some queries score.
    pub fn of<'q>(queries: impl IntoIterator<Item = &'q Query>, shard: &ShardContext) -> Result<Self, ApiError> {
        let shard = ShardContext { statistics: None, ..*shard };
        let mut planner = Planner::new(shard);
        for query in queries {
            planner.node(&translate(query, &shard, None)?, Some(1.0))?;
        }
        planner.into_statistics()
    }

    /// Adds another shard's.
    pub fn add(&mut self, other: Self) {
        for (field, theirs) in other.0 {
            let ours = self.0.entry(field).or_default();
            ours.doc_count += theirs.doc_count;
            ours.total_tokens += theirs.total_tokens;
            theirs.doc_freqs.into_iter().for_each(|(term, count)| *ours.doc_freqs.entry(term).or_default() += count);
        }
    }
}
