//! The second phase: what the hits that one shard gave to the page are to carry.

use skerry_dsl::{Explanation, Hit, SearchRequest};
use skerry_hits::Fetcher;
use skerry_model::ApiError;
use skerry_query::{DocAddress, Plan, ShardContext};

use crate::ShardScope;

/// `shard` must have the snapshot that the first phase had.
pub fn fetch(
    request: &SearchRequest,
    scope: &ShardScope,
    shard: &ShardContext,
    addresses: &[DocAddress],
) -> Result<Vec<Hit>, ApiError> {
    // An alias's filter adds nothing to a score, and is not to be highlighted or named.
    let boosted = ShardScope { boost: scope.boost, ..ShardScope::default() }.apply(&request.query);
    let queries: Vec<_> = [&*boosted].into_iter().chain(request.queries().skip(1)).collect();
    let mut fetcher = Fetcher::new(&request.fetch, &queries, shard)?;
    fetcher.explain_rescorers(&request.rescore)?;
    fetcher.fetch(addresses)
}

/// How the request's query scores the document with this id, and that document as the request would fetch it.
pub fn explain(
    request: &SearchRequest,
    scope: &ShardScope,
    shard: &ShardContext,
    id: &str,
) -> Result<Option<(Explanation, Hit)>, ApiError> {
    let plan = Plan::new(&scope.apply(&request.query), shard, true)?;
    let mut segments = shard.snapshot.segments().iter().zip(0..);
    let Some(address) = segments.find_map(|(it, segment)| Some(DocAddress { segment, doc: it.find(id)? })) else {
        return Ok(None);
    };
    let hit = Fetcher::new(&request.fetch, &[], shard)?.fetch(&[address])?.pop();
    Ok(Some(plan.explain(address)?).zip(hit))
}
