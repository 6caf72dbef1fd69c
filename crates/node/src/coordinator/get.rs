//! Reading documents by id.

use std::collections::BTreeMap;
use std::sync::Arc;

use skerry_cluster::state::{ClusterState, IndexRecord};
use skerry_model::api::{FoundDocument, GetItem, GetOptions, GetOutcome, Preference, Purpose, invalid_request};
use skerry_model::log::StoredDocument;
use skerry_model::mapping::Mapping;
use skerry_model::{ApiError, ErrorKind, ShardId};

use super::copies::Chooser;
use super::reads::Read;
use super::resolve::Resolver;
use super::{in_request_order, is_replaced, located, shard_for, shard_for_document};
use crate::Node;
use crate::serving::calls::GetDocuments;

/// The items for one shard, each with its position in the request.
struct Batch {
    index: Arc<IndexRecord>,
    items: Vec<(usize, GetItem)>,
}

type Found = Result<Vec<Option<StoredDocument>>, ApiError>;

impl Node {
    pub async fn get(&self, item: GetItem, options: &GetOptions) -> GetOutcome {
        self.get_all(vec![item], options).await.swap_remove(0)
    }

    /// Fails as a whole only if it is empty or an item is incomplete.
    pub async fn multi_get(&self, items: Vec<GetItem>, options: &GetOptions) -> Result<Vec<GetOutcome>, ApiError> {
        if items.is_empty() {
            return Err(invalid_request("no documents to get"));
        }
        if let Some(position) = items.iter().position(|item| item.index.is_empty()) {
            return Err(invalid_request(format_args!("index is missing for doc {position}")));
        }
        Ok(self.get_all(items, options).await)
    }

    /// Gives one outcome for each item.
    async fn get_all(&self, items: Vec<GetItem>, options: &GetOptions) -> Vec<GetOutcome> {
        let knows_all = |state: &ClusterState| items.iter().all(|item| state.catalog.knows(&item.index));
        let state = match self.state_for_reading(knows_all).await {
            Ok(state) => state,
            Err(error) => return items.into_iter().map(|item| outcome(item, Err(error.clone()))).collect(),
        };
        let read = self.read(&options.preference.copies);
        let mut answers = Vec::with_capacity(items.len());
        let mut batches = BTreeMap::new();
        for (position, mut item) in items.into_iter().enumerate() {
            match locate(self.resolver(&state), &read.chooser(&state), &mut item, &options.preference) {
                Ok((index, shard)) => {
                    let batch = batches.entry(shard).or_insert_with(|| Batch { index, items: Vec::new() });
                    batch.items.push((position, item));
                }
                Err(error) => answers.push((position, outcome(item, Err(error)))),
            }
        }

        while !batches.is_empty() {
            batches = self.read_batches(&read, batches, options, &mut answers).await;
        }
        in_request_order(answers)
    }

    /// Returns the items whose index was resharded meanwhile, in batches for the new shards.
    async fn read_batches(
        &self,
        read: &Read<'_>,
        batches: BTreeMap<ShardId, Batch>,
        options: &GetOptions,
        answers: &mut Vec<(usize, GetOutcome)>,
    ) -> BTreeMap<ShardId, Batch> {
        let (shards, batches): (Vec<_>, Vec<_>) = batches.into_iter().unzip();
        let refreshed = if options.refresh { self.refresh_shards(&shards).await } else { Vec::new() };
        let ask = |node, positions: &[usize]| {
            let ids = positions.iter().map(|&at| (shards[at], batches[at].ids())).collect();
            self.ask(node, GetDocuments { ids, realtime: options.realtime })
        };
        let found = read.from(&shards, ask).await;
        let (mut refreshed, mut rerouted) = (refreshed.into_iter(), BTreeMap::new());
        for ((&shard, batch), found) in shards.iter().zip(batches).zip(found) {
            let found = refreshed.next().transpose().and(found).map(|(_, documents)| documents);
            let resharded = is_replaced(&found).then(|| self.0.control.state().indices.get(&shard.index).cloned());
            let Some(index) = resharded.flatten() else {
                batch.answer(shard, found, answers);
                continue;
            };
            for (position, item) in batch.items {
                let shard = shard_for(&index, item.routing.as_deref().unwrap_or(&item.id));
                let batch = rerouted.entry(shard).or_insert_with(|| Batch { index: index.clone(), items: Vec::new() });
                batch.items.push((position, item));
            }
        }
        rerouted
    }
}

/// Has the item name its index itself, if it named an alias.
fn locate(
    resolver: Resolver,
    chooser: &Chooser,
    item: &mut GetItem,
    preference: &Preference,
) -> Result<(Arc<IndexRecord>, ShardId), ApiError> {
    let single = resolver.one(&item.index, Purpose::Read)?;
    let index = single.index;
    if *item.index != index.name {
        item.index = index.name.as_str().into();
    }
    item.routing = single.routing(item.routing.take())?;
    let shard = shard_for_document(index, &item.id, item.routing.as_deref())?;
    if preference.shards.as_ref().is_some_and(|numbers| !numbers.contains(&shard.number)) {
        let reason = format!("[{}] is in shard [{}], which preference [_shards] leaves out", item.id, shard.number);
        return Err(ErrorKind::IllegalArgument.because(reason));
    }
    chooser.check(&index.name, shard)?;
    Ok((index.clone(), shard))
}

impl Batch {
    fn ids(&self) -> Vec<String> {
        self.items.iter().map(|(_, item)| item.id.clone()).collect()
    }

    fn answer(self, shard: ShardId, mut found: Found, answers: &mut Vec<(usize, GetOutcome)>) {
        for (at, (position, item)) in self.items.into_iter().enumerate() {
            let result = match &mut found {
                Ok(documents) => documents
                    .get_mut(at)
                    .and_then(Option::take)
                    .map(|one| present(&item, one, &self.index.mapping))
                    .transpose(),
                Err(error) => Err(error.clone()),
            };
            answers.push((position, outcome(item, result.map_err(|error| located(error, &self.index, shard)))));
        }
    }
}

fn present(item: &GetItem, document: StoredDocument, mapping: &Mapping) -> Result<FoundDocument, ApiError> {
    let StoredDocument { routing, stamp, source } = document;
    if let Some(wanted) = item.version.filter(|&wanted| wanted != stamp.version) {
        return Err(ErrorKind::VersionConflict.because(format!(
            "[{}]: version conflict, current version [{}] is different than the one provided [{wanted}]",
            item.id, stamp.version
        )));
    }
    let fields = skerry_search::stored_fields(&item.stored_fields, &source, mapping);
    let source = mapping.source_filter().apply(&source).and_then(|source| item.source_filter.apply(&source));
    Ok(FoundDocument { routing, stamp, source, fields })
}

fn outcome(item: GetItem, result: Result<Option<FoundDocument>, ApiError>) -> GetOutcome {
    GetOutcome { index: item.index, id: item.id, result }
}
