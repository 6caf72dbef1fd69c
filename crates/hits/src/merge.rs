//! Makes one page of the shards' hits.

use std::collections::BTreeMap;

use skerry_dsl::{Hit, Hits, SearchRequest, Sort, SortValue, TotalHits, TrackTotalHits};
use skerry_model::ApiError;
use skerry_query::DocAddress;

use crate::sort::{Family, keep_best_of_groups};
use crate::{Ranked, ShardHits, illegal};

/// A search's hits, but for what must still be fetched.
#[derive(Debug, Default)]
pub struct Page {
    /// Each with the ordinal of its shard.
    hits: Vec<(u32, Ranked)>,
    total: Option<TotalHits>,
    max_score: Option<f32>,
    shows_sort_values: bool,
}

/// Takes each shard's hits with its ordinal, in the order of those.
pub fn merge(request: &SearchRequest, shards: Vec<(u32, ShardHits)>) -> Result<Page, ApiError> {
    let total = total(request.track_total_hits, shards.iter().map(|(_, shard)| shard.matches).sum());
    let max_score = shards.iter().filter_map(|(_, shard)| shard.max_score).reduce(f32::max);
    let hits = shards.into_iter().flat_map(|(ordinal, shard)| shard.ranked.into_iter().map(move |hit| (ordinal, hit)));
    let hits = page_of(hits.collect(), &request.sort, request.from, request.size)?;
    Ok(Page { hits, total, max_score, shows_sort_values: !Sort::is_relevance(&request.sort) })
}

/// Takes rankings end to end, in the order of their shards, which then breaks ties.
pub(crate) fn page_of<T>(
    mut hits: Vec<(T, Ranked)>,
    sorts: &[Sort],
    from: u32,
    size: u32,
) -> Result<Vec<(T, Ranked)>, ApiError> {
    for (key, sort) in sorts.iter().enumerate() {
        let mut families = hits.iter().filter_map(|(_, hit)| Family::of(&hit.sort[key]));
        if families.next().is_some_and(|first| families.any(|family| family != first)) {
            let field = sort.key.name();
            return Err(illegal(format!(
                "Can't sort on field [{field}]: its types in different indices do not compare"
            )));
        }
    }
    hits.sort_by(|(_, a), (_, b)| a.compare(b, sorts));
    if hits.first().is_some_and(|(_, hit)| hit.group.is_some()) {
        keep_best_of_groups(&mut hits, |(_, hit)| hit);
    }
    hits.drain(..hits.len().min(from as usize));
    hits.truncate(size as usize);
    Ok(hits)
}

/// A shard stops counting only once it is past the limit, so a sum within the limit is exact.
fn total(tracking: TrackTotalHits, matches: u64) -> Option<TotalHits> {
    match tracking {
        TrackTotalHits::Off => None,
        TrackTotalHits::UpTo(limit) if matches > limit.into() => {
            Some(TotalHits { value: limit.into(), is_exact: false })
        }
        TrackTotalHits::UpTo(_) | TrackTotalHits::All => Some(TotalHits { value: matches, is_exact: true }),
    }
}

impl Ranked {
    /// Gives a fetched hit its score and its sort values.
    pub(crate) fn complete(self, fetched: Hit, shows_sort_values: bool) -> Hit {
        Hit { score: self.score, sort: if shows_sort_values { self.sort } else { Vec::new() }, ..fetched }
    }
}

impl Page {
    /// What to fetch, by shard ordinal.
    pub fn addresses(&self) -> BTreeMap<u32, Vec<DocAddress>> {
        let mut addresses = BTreeMap::<u32, Vec<DocAddress>>::new();
        self.hits.iter().for_each(|(ordinal, hit)| addresses.entry(*ordinal).or_default().push(hit.address));
        addresses
    }

    /// The last hit that each shard gave to the page, by its ordinal.
    pub fn last_hits(&self) -> BTreeMap<u32, Ranked> {
        let last: BTreeMap<_, _> = self.hits.iter().map(|(ordinal, hit)| (*ordinal, hit)).collect();
        last.into_iter().map(|(ordinal, hit)| (ordinal, hit.clone())).collect()
    }

    /// Takes what was fetched for `addresses`. The hits of a shard that is missing there are left out. A collapsed
    /// hit's group goes among its fields, under the name of the field that was `collapsed`.
    pub fn into_hits(self, fetched: BTreeMap<u32, Vec<Hit>>, collapsed: Option<&str>) -> Hits {
        let mut fetched: BTreeMap<_, _> = fetched.into_iter().map(|(shard, all)| (shard, all.into_iter())).collect();
        let hits = self.hits.into_iter().filter_map(|(shard, ranked)| {
            let mut hit = fetched.get_mut(&shard)?.next()?;
            if let Some((name, group)) = collapsed.zip(ranked.group.as_ref()).filter(|(_, it)| **it != SortValue::Null)
            {
                let fields = &mut hit.details_mut().fields;
                fields.retain(|(other, _)| other != name);
                fields.push((name.to_owned(), vec![group.to_json()]));
            }
            Some(ranked.complete(hit, self.shows_sort_values))
        });
        Hits { total: self.total, max_score: self.max_score, hits: hits.collect() }
    }
}
