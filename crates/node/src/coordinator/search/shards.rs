//! Which shards a search covers, and what each is told apart from the request.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use skerry_cluster::state::ClusterState;
use skerry_dsl::{Query, SearchRequest, Slice};
use skerry_model::api::{IndexSelector, Purpose, SearchScope};
use skerry_model::{ApiError, ShardId};
use skerry_search::ShardScope;

use crate::Node;
use crate::coordinator::reads::Read;
use crate::coordinator::resolve::Target;
use crate::coordinator::shard_for;
use crate::serving::calls::SearchedShard;

const DEFAULT_PRE_FILTER_SHARD_SIZE: u32 = 128;

impl Node {
    /// All come from one state, so a search never mixes two layouts of an index.
    pub(super) async fn searched_shards(
        &self,
        state: &ClusterState,
        read: &Read<'_>,
        scope: &SearchScope,
    ) -> Result<Vec<SearchedShard>, ApiError> {
        let mut shards = Vec::new();
        for target in self.resolver(state).many(&scope.indices, Purpose::Read)? {
            let (index_name, filter) =
                (&target.index.name, self.parse_filter(target.filter(), &target.index.name).await?);
            for id in selected_shards(&target, scope) {
                read.chooser(state).check(index_name, id)?;
                let scope = ShardScope { filter: filter.clone(), ..ShardScope::default() };
                shards.push(SearchedShard { id, index_name: index_name.clone(), ordinal: shards.len() as u32, scope });
            }
        }
        Ok(shards)
    }

    /// Takes the filter of an alias for an index.
    pub(super) async fn parse_filter(
        &self,
        filter: Option<Value>,
        index: &str,
    ) -> Result<Option<Arc<Query>>, ApiError> {
        let Some(filter) = filter else { return Ok(None) };
        let mut filter = Query::parse(&filter)?;
        if filter.has_lookups() {
            Box::pin(self.resolve_lookups(&mut filter, &IndexSelector::list(index))).await?;
        }
        Ok(Some(Arc::new(filter)))
    }

    /// Gives the shards their boosts and their parts of a slice, and drops those that are outside it.
    pub(super) fn apply_request(
        &self,
        state: &ClusterState,
        scope: &SearchScope,
        request: &SearchRequest,
        shards: &mut Vec<SearchedShard>,
    ) -> Result<(), ApiError> {
        for (name, boost) in &request.indices_boost {
            let selector = IndexSelector { expressions: vec![name.clone()], ..scope.indices.clone() };
            let boosted = self.resolver(state).indices(&selector, Purpose::Read)?;
            let boosted: BTreeSet<_> = boosted.iter().map(|index| &index.name).collect();
            for shard in shards.iter_mut().filter(|shard| boosted.contains(&shard.index_name)) {
                shard.scope.boost.get_or_insert(*boost);
            }
        }
        if shards.len() > request.pre_filter_shard_size.unwrap_or(DEFAULT_PRE_FILTER_SHARD_SIZE) as usize {
            shards.iter_mut().for_each(|shard| shard.scope.may_skip = true);
        }
        if let Some(slice) = &request.slice {
            let by_index = shards.chunk_by(|a, b| a.index_name == b.index_name);
            let parts = by_index.flat_map(|index| {
                index.iter().zip(0..).filter_map(|(shard, place)| {
                    let part = part_of_shard(slice, place, index.len() as u32)?;
                    let scope = ShardScope { slice: (part.max > 1).then_some(part), ..shard.scope.clone() };
                    Some(SearchedShard { scope, ..shard.clone() })
                })
            });
            *shards = parts.collect();
        }
        Ok(())
    }
}

pub(super) fn selected_shards(target: &Target, scope: &SearchScope) -> Vec<ShardId> {
    let routed: BTreeSet<_> = target.routing(&scope.routing).iter().map(|it| shard_for(&target.index, it)).collect();
    let is_preferred =
        |id: &ShardId| scope.preference.shards.as_ref().is_none_or(|numbers| numbers.contains(&id.number));
    let all = target.index.shards().map(|(id, _)| id);
    all.filter(|id| is_preferred(id) && (routed.is_empty() || routed.contains(id))).collect()
}

/// Slices take whole shards while there are enough, and otherwise share one. `None` if it has nothing of this shard.
fn part_of_shard(slice: &Slice, place: u32, shards: u32) -> Option<Slice> {
    let (id, max) = match slice.max <= shards {
        true => (place % slice.max == slice.id).then_some((0, 1)),
        false => (slice.id % shards == place).then_some((slice.id / shards, (slice.max - place).div_ceil(shards))),
    }?;
    Some(Slice { id, max, field: slice.field.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slices_cover_each_shard_exactly_once() {
        for (shards, max) in (1..7).flat_map(|shards| (2..15).map(move |max| (shards, max))) {
            for place in 0..shards {
                let parts = (0..max).filter_map(|id| part_of_shard(&Slice { id, max, field: None }, place, shards));
                let parts: Vec<_> = parts.map(|part| (part.id, part.max)).collect();
                let count = parts.len() as u32;
                assert!(count > 0 && parts.into_iter().eq((0..count).map(|id| (id, count))), "{max} of {shards}");
            }
        }
    }
}
