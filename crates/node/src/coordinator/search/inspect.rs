//! Questions about a search, rather than the search itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use skerry_cluster::state::{CopyStatus, IndexRecord};
use skerry_dsl::{Explanation, Hit, SearchRequest};
use skerry_model::api::{IndexSelector, Purpose, SearchScope};
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, NodeId};

use super::shards::selected_shards;
use super::{ids_of, pick};
use crate::Node;
use crate::coordinator::shard_for_document;
use crate::serving::calls::{DescribeQuery, ExplainHit, SearchedShard};

/// What one shard makes of a query.
pub struct PlannedQuery {
    pub index: String,
    pub shard: u32,
    pub description: Result<String, ApiError>,
}

/// Where a search could run.
pub struct SearchRoutes {
    pub node_names: BTreeMap<NodeId, String>,
    pub indices: Vec<IndexRoutes>,
}

pub struct IndexRoutes {
    pub name: String,
    /// Those that the search names, and the query that they confine it to.
    pub aliases: Vec<String>,
    pub filter: Option<Value>,
    /// Each shard's number and copies.
    pub shards: Vec<(u32, Vec<CopyStatus>)>,
}

impl Node {
    /// How a request's query scores one document of the scope's only index. Returns the name of that index too.
    pub async fn explain(
        &self,
        scope: &SearchScope,
        id: &str,
        request: SearchRequest,
    ) -> Result<(String, Option<(Explanation, Hit)>), ApiError> {
        let search = self.new_search(scope, self.prepare(scope, Arc::new(request), false).await?);
        let (state, read) = (self.state_for_searching(scope).await?, self.read(&scope.preference.copies));
        let single = self.resolver(&state).one(&scope.indices.expressions.join(","), Purpose::Read)?;
        let routing = single.routing(scope.routing.first().cloned())?;
        let (shard_id, index_name) =
            (shard_for_document(single.index, id, routing.as_deref())?, single.index.name.clone());
        let filter = self.parse_filter(single.alias.and_then(|alias| alias.filter.clone()), &index_name).await?;
        let scope = skerry_search::ShardScope { filter, ..Default::default() };
        let shard = SearchedShard { id: shard_id, index_name: index_name.clone(), ordinal: 0, scope };
        let ask = |node, _: &[usize]| {
            self.ask(node, ExplainHit { search: search.clone(), shard: shard.clone(), id: id.to_owned() })
        };
        let (_, explained) = read.from(&[shard_id], ask).await.swap_remove(0)?;
        Ok((index_name, explained))
    }

    /// Plans a request's query on one shard of each index, or on all.
    pub async fn plan_query(
        &self,
        scope: &SearchScope,
        request: SearchRequest,
        on_all: bool,
    ) -> Result<Vec<PlannedQuery>, ApiError> {
        let search = self.new_search(scope, self.prepare(scope, Arc::new(request), false).await?);
        let (state, read) = (self.state_for_searching(scope).await?, self.read(&scope.preference.copies));
        let mut shards = self.searched_shards(&state, &read, scope).await?;
        shards.dedup_by(|a, b| !on_all && a.index_name == b.index_name);
        let ask =
            |node, at: &[usize]| self.ask(node, DescribeQuery { search: search.clone(), shards: pick(&shards, at) });
        let answers = read.from(&ids_of(&shards), ask).await;
        let planned = shards.into_iter().zip(answers).map(|(shard, answer)| PlannedQuery {
            index: shard.index_name,
            shard: shard.id.number,
            description: answer.map(|(_, description)| description),
        });
        Ok(planned.collect())
    }

    /// The indices that a search of these names would cover.
    pub async fn searchable_indices(&self, selector: &IndexSelector) -> Result<Vec<Arc<IndexRecord>>, ApiError> {
        let state = self.state_for_searching(&selector.clone().into()).await?;
        self.resolver(&state).indices(selector, Purpose::Read)
    }

    pub async fn search_routes(&self, scope: &SearchScope) -> Result<SearchRoutes, ApiError> {
        let state = self.state_for_searching(scope).await?;
        let (resolver, mut indices, mut nodes) = (self.resolver(&state), Vec::new(), BTreeSet::new());
        let is_named = |alias: &&String| {
            scope.indices.expressions.iter().any(|it| wildcard_match(it, alias))
                && resolver.check(alias, Purpose::Read).is_ok()
        };
        for target in resolver.many(&scope.indices, Purpose::Read)? {
            let statuses = |id| Some(state.copy_statuses(&target.index, state.shard(id)?));
            let shards = selected_shards(&target, scope).into_iter().filter_map(|id| Some((id.number, statuses(id)?)));
            let (name, shards): (_, Vec<(u32, Vec<CopyStatus>)>) = (target.index.name.clone(), shards.collect());
            nodes.extend(shards.iter().flat_map(|(_, copies)| copies).filter_map(|copy| copy.node));
            let aliases = state.catalog.aliases_of(&name).map(|(alias, _)| alias).filter(is_named).cloned().collect();
            indices.push(IndexRoutes { name, aliases, filter: target.filter(), shards });
        }
        let node_names = nodes.into_iter().map(|node| (node, crate::coordinator::node_name(&state, node))).collect();
        Ok(SearchRoutes { node_names, indices })
    }
}
