//! The buckets that the request itself lists. The key of each is its place there.

use skerry_dsl::{Bucket, BucketRange, Members, Query, RangesAggregation, RangesOf, ResultBody};

use super::{Answer, Node, Reducer, member};
use crate::Result;
use crate::format::Format;
use crate::key::Key;
use crate::partial::PartialBucket;

/// Gives a bucket for each place in turn, whether a shard sent one or not.
fn by_place(buckets: Vec<PartialBucket>) -> impl Iterator<Item = PartialBucket> {
    let mut sent = buckets.into_iter().peekable();
    (0..).map(Key::Long).map(move |key| sent.next_if(|bucket| bucket.key == key).unwrap_or(PartialBucket::empty(key)))
}

impl Reducer {
    pub(super) fn single(
        &mut self,
        type_name: &'static str,
        node: Node,
        mut buckets: Vec<PartialBucket>,
    ) -> Result<Answer> {
        let only = buckets.pop().unwrap_or(PartialBucket::empty(Key::Null));
        let aggregations = self.level(&node.aggregation.children, &node.shape.children, only.children)?;
        let body = ResultBody::Single(Bucket { doc_count: only.count, aggregations, ..Bucket::default() });
        Ok(Answer { body, ..Answer::of_members(type_name, Vec::new()) })
    }

    pub(super) fn filters<'a>(
        &mut self,
        names: impl Iterator<Item = &'a String>,
        is_named: bool,
        is_keyed: bool,
        node: Node,
        buckets: Vec<PartialBucket>,
    ) -> Result<Answer> {
        let buckets = names.zip(by_place(buckets)).map(|(name, bucket)| {
            let members = if is_named && !is_keyed { vec![member("key", name.as_str())] } else { Vec::new() };
            self.bucket(node, bucket, Some(name.clone()), members)
        });
        Ok(Answer::of_buckets("filters", buckets.collect::<Result<_>>()?, is_keyed))
    }

    pub(super) fn adjacency_matrix(
        &mut self,
        filters: &[(String, Query)],
        separator: &str,
        node: Node,
        buckets: Vec<PartialBucket>,
    ) -> Result<Answer> {
        let name = |bucket: &PartialBucket| {
            let pair = bucket.key.as_integer() as usize;
            let (first, second) = (&filters[pair / filters.len()].0, &filters[pair % filters.len()].0);
            if first == second { first.clone() } else { format!("{first}{separator}{second}") }
        };
        let mut named: Vec<_> = buckets.into_iter().map(|bucket| (name(&bucket), bucket)).collect();
        named.sort_by(|a, b| a.0.cmp(&b.0));
        let buckets =
            named.into_iter().map(|(name, bucket)| self.bucket(node, bucket, None, vec![member("key", name)]));
        Ok(Answer::of_buckets("adjacency_matrix", buckets.collect::<Result<_>>()?, false))
    }

    pub(super) fn ranges(
        &mut self,
        request: &RangesAggregation,
        node: Node,
        buckets: Vec<PartialBucket>,
    ) -> Result<Answer> {
        let mut ranges: Vec<_> = request.ranges.iter().zip(&node.shape.bounds).zip(by_place(buckets)).collect();
        let is_distances = matches!(request.of, RangesOf::Distances { .. });
        let zero = Key::Long(0);
        ranges.sort_by_key(|&((_, [from, to]), _)| {
            (if is_distances { from.max(&zero) } else { from }, *to == Key::Null, to)
        });
        let buckets = ranges.into_iter().map(|((range, bounds), bucket)| {
            let (key, mut members) = describe(range, bounds, is_distances, node.shape.format());
            if !request.is_keyed {
                members.insert(0, member("key", key.as_str()));
            }
            self.bucket(node, bucket, Some(key), members)
        });
        let type_name = match request.of {
            RangesOf::Numbers => "range",
            RangesOf::Dates => "date_range",
            RangesOf::Addresses => "ip_range",
            RangesOf::Distances { .. } => "geo_distance",
        };
        Ok(Answer::of_buckets(type_name, buckets.collect::<Result<_>>()?, request.is_keyed))
    }
}

/// A range's key, and its ends.
fn describe(range: &BucketRange, bounds: &[Key; 2], is_distances: bool, format: &Format) -> (String, Members) {
    let [from, to] = bounds.each_ref().map(|bound| match bound {
        Key::Null | Key::Term(_) => bound.clone(),
        number => Key::Double(number.as_f64()),
    });
    let text = |bound: &Key| if *bound == Key::Null { "*".to_owned() } else { format.text(bound) };
    // Distances start at zero, which the key shows as an open end.
    let starts_at_zero = is_distances && (from == Key::Null || from.as_f64() == 0.0);
    let key = range.key.clone().or_else(|| range.mask.clone());
    let key = key.unwrap_or_else(|| format!("{}-{}", text(if starts_at_zero { &Key::Null } else { &from }), text(&to)));
    let from = if starts_at_zero { Key::Double(0.0) } else { from };
    let mut members = Vec::new();
    for (bound, name, text_name) in [(from, "from", "from_as_string"), (to, "to", "to_as_string")] {
        if bound != Key::Null && !bound.as_f64().is_infinite() {
            members.push(member(name, format.plain(&bound)));
            members.extend(format.key_as_string(&bound).map(|text| member(text_name, text)));
        }
    }
    (key, members)
}
