//! The first phase: one shard's best hits, its part of the aggregations, and its suggestions.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skerry_aggregation::Partials;
use skerry_dsl::{Aggregation, Query, QueryKind, SearchRequest, Slice, Suggestion};
use skerry_hits::{Ranked, Selection, ShardHits};
use skerry_model::ApiError;
use skerry_query::{Plan, ShardContext};

/// What differs from one shard of a search to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardScope {
    /// That of the aliases by which the index was named.
    pub filter: Option<Arc<Query>>,
    /// From `indices_boost`.
    pub boost: Option<f32>,
    /// The part of this shard that is in the request's slice, unless all of it is.
    pub slice: Option<Slice>,
    /// The last hit that a scroll took from it.
    pub after: Option<Ranked>,
    /// Whether to find out, and report, that a range rules the shard out.
    pub may_skip: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShardResult {
    pub(crate) ordinal: u32,
    pub(crate) hits: ShardHits,
    pub(crate) aggregations: Option<Partials>,
    pub(crate) suggestions: Vec<Suggestion>,
    pub(crate) is_skipped: bool,
    pub(crate) terminated_early: bool,
    pub timed_out: bool,
}

impl ShardResult {
    /// Whether the fetch phase may come back to this shard.
    pub fn has_hits(&self) -> bool {
        !self.hits.ranked.is_empty()
    }
}

impl ShardScope {
    /// The query as this shard is to run it.
    pub fn apply<'q>(&self, query: &'q Query) -> Cow<'q, Query> {
        let mut query = Cow::Borrowed(query);
        if let Some(boost) = self.boost {
            query.to_mut().boost *= boost;
        }
        filtered(query, self.filter.as_deref())
    }
}

fn filtered<'q>(query: Cow<'q, Query>, filter: Option<&Query>) -> Cow<'q, Query> {
    match filter {
        Some(filter) => Cow::Owned(query.into_owned().filtered(filter.clone())),
        None => query,
    }
}

pub fn query_shard(request: &SearchRequest, scope: &ShardScope, shard: &ShardContext) -> Result<ShardResult, ApiError> {
    skerry_hits::check_limits(request, &shard.schema.settings)?;
    let query = scope.apply(&request.query);
    let is_skipped = scope.may_skip
        && request.suggest.is_empty()
        && !Aggregation::sees_unmatched(&request.aggregations)
        && is_ruled_out(&query, shard)?;

    let hits_query = filtered(Cow::Borrowed(&*query), request.post_filter.as_ref());
    let whole = Selection { query: &hits_query, min_score: request.min_score, slice: scope.slice.as_ref(), end: None };
    let end = request.terminate_after.map(|limit| whole.nth(shard, limit as usize)).transpose()?.flatten();
    let selection = Selection { end, ..whole };

    let (mut aggregations, mut counted) = (None, is_skipped.then_some(0));
    if !request.aggregations.is_empty() {
        let (partials, matches) = aggregate(request, scope, Selection { query: &query, ..selection }, shard)?;
        (aggregations, counted) = (Some(partials), request.post_filter.is_none().then_some(matches));
    }
    Ok(ShardResult {
        ordinal: shard.ordinal,
        hits: skerry_hits::find(request, selection, scope.after.as_ref(), counted, shard)?,
        aggregations,
        suggestions: skerry_hits::suggest::suggest(request, scope.filter.as_deref(), shard)?,
        is_skipped,
        terminated_early: end.is_some(),
        timed_out: shard.interrupt.has_stopped(),
    })
}

/// Also returns how many documents were selected.
fn aggregate(
    request: &SearchRequest,
    scope: &ShardScope,
    selection: Selection,
    shard: &ShardContext,
) -> Result<(Partials, u64), ApiError> {
    let mut matches = skerry_aggregation::Matches::new(&request.aggregations, shard);
    selection.for_each(shard, matches.needs_scores(), |segment, batch| match batch {
        Some(batch) => matches.add(segment as usize, &batch.docs, &batch.scores),
        None => matches.add_whole(segment as usize),
    })?;
    let count = matches.count() as u64;
    let filter = scope.filter.as_deref();
    Ok((skerry_aggregation::collect(&request.aggregations, &request.query, filter, shard, &matches)?, count))
}

/// Whether the query requires a range that lies outside the shard's values.
fn is_ruled_out(query: &Query, shard: &ShardContext) -> Result<bool, ApiError> {
    match &query.kind {
        QueryKind::MatchNone => Ok(true),
        QueryKind::Bool(bool) => {
            let mut required = bool.must.iter().chain(&bool.filter);
            required.try_fold(false, |so_far, clause| Ok(so_far || is_ruled_out(clause, shard)?))
        }
        QueryKind::Range(_) => {
            let (plan, mut segments) = (Plan::new(query, shard, false)?, 0..shard.snapshot.segments().len());
            segments.try_fold(true, |so_far, segment| Ok(so_far && plan.matches(segment)?.is_none()))
        }
        _ => Ok(false),
    }
}
