//! Scores a shard's best hits again.

use skerry_dsl::{Explanation, Rescore, RescoreMode, SortValue};
use skerry_model::ApiError;
use skerry_query::{DocAddress, NO_MATCH, Plan, ShardContext};

use crate::Ranked;

/// Takes hits in the order of their scores, and leaves them so.
pub(crate) fn rescore(hits: &mut [Ranked], rescorer: &Rescore, shard: &ShardContext) -> Result<(), ApiError> {
    let window: Vec<_> = hits.iter().take(rescorer.window_size as usize).map(|hit| hit.address).collect();
    let mut second_scores = scores_of(&Plan::new(&rescorer.query, shard, true)?, &window)?.into_iter();
    for hit in hits.iter_mut() {
        let score = rescorer.combine(hit.score.unwrap_or_default(), second_scores.next().flatten());
        (hit.score, hit.sort) = (Some(score), vec![SortValue::Float(score)]);
    }
    hits.sort_by(|a, b| a.compare(b, &[]).then(a.address.cmp(&b.address)));
    Ok(())
}

/// The score of each of some distinct documents that the plan matches.
pub(crate) fn scores_of(plan: &Plan, addresses: &[DocAddress]) -> Result<Vec<Option<f32>>, ApiError> {
    let (mut found, mut scores) = (vec![None; addresses.len()], Vec::new());
    let mut places: Vec<usize> = (0..addresses.len()).collect();
    places.sort_unstable_by_key(|&at| addresses[at]);
    for run in places.chunk_by(|&a, &b| addresses[a].segment == addresses[b].segment) {
        let Some(mut matches) = plan.matches(addresses[run[0]].segment as usize)? else { continue };
        matches.probe(&run.iter().map(|&at| addresses[at].doc).collect::<Vec<_>>(), &mut scores);
        run.iter().zip(&scores).for_each(|(&at, &score)| found[at] = (score != NO_MATCH).then_some(score));
    }
    Ok(found)
}

/// `second` is absent for a hit that the rescorer left alone.
pub(crate) fn explain(rescorer: &Rescore, first: Explanation, second: Option<Explanation>) -> Explanation {
    let node = |value, description: &str, details| Explanation {
        is_match: true,
        value,
        description: description.into(),
        details,
    };
    let weighted = |part: Explanation, weight: f32, name| {
        node(part.value * weight, "product of:", vec![part, node(weight, name, Vec::new())])
    };
    let value = rescorer.combine(first.value, second.as_ref().map(|second| second.value));
    let first = weighted(first, rescorer.query_weight, "primaryWeight");
    let Some(second) = second else { return first };
    let description = match rescorer.mode {
        RescoreMode::Total => "sum of:",
        RescoreMode::Multiply => "product of:",
        RescoreMode::Avg => "avg of:",
        RescoreMode::Max => "max of:",
        RescoreMode::Min => "min of:",
    };
    node(value, description, vec![first, weighted(second, rescorer.rescore_query_weight, "secondaryWeight")])
}
