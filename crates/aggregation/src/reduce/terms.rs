//! The buckets whose keys come from the documents' values.

use std::cmp::Ordering;

use serde_json::{Map, Value};
use skerry_dsl::{BucketOrder, Composite, CompositeSource, Grid, Members, Order, TermsAggregation};

use super::{Answer, Node, Reducer, member};
use crate::Result;
use crate::cells::Cells;
use crate::format::Format;
use crate::key::Key;
use crate::partial::{Encoding, FieldShape, OrderPath, PartialBucket, PartialBuckets, UNBOUNDED, compare_values};

impl Reducer {
    pub(super) fn terms(&mut self, terms: &TermsAggregation, node: Node, partial: PartialBuckets) -> Result<Answer> {
        let PartialBuckets { mut buckets, mut other_count, error, is_merged, .. } = partial;
        buckets.retain(|bucket| bucket.count >= terms.min_doc_count.into());
        let mut buckets = in_order(buckets, &terms.order, node);
        other_count += buckets.drain(buckets.len().min(terms.size as usize)..).map(|bucket| bucket.count).sum::<u64>();

        let cells = Cells::of_grouping(&terms.sources[0].grouping);
        let buckets = buckets.into_iter().map(|bucket| {
            let mut members = match (&cells, &node.shape.fields[..]) {
                (Some(cells), _) => vec![member("key", cells.name(bucket.key.as_integer() as u64))],
                (None, [field]) => describe_term(field, &bucket.key),
                (None, fields) => describe_terms(fields, &bucket.key),
            };
            if terms.show_term_doc_count_error {
                let own = if error == UNBOUNDED { UNBOUNDED } else { error - bucket.known_error };
                members.push(member("doc_count_error_upper_bound", own));
            }
            self.bucket(node, bucket, None, members)
        });
        let type_name = match (&cells, &node.shape.fields[..]) {
            (Some(Cells { grid: Grid::Geohash, .. }), _) => "geohash_grid",
            (Some(Cells { grid: Grid::Geotile, .. }), _) => "geotile_grid",
            (None, [FieldShape { encoding: Some(Encoding::Long | Encoding::Unsigned), .. }]) => "lterms",
            (None, [FieldShape { encoding: Some(Encoding::Double), .. }]) => "dterms",
            (None, [_]) => "sterms",
            (None, _) => "multi_terms",
        };
        let mut answer = Answer::of_buckets(type_name, buckets.collect::<Result<_>>()?, false);
        if cells.is_none() {
            // One shard's first terms are those of the whole.
            let error = if is_merged || error == UNBOUNDED { error } else { 0 };
            answer.members =
                vec![member("doc_count_error_upper_bound", error), member("sum_other_doc_count", other_count)];
        }
        Ok(answer)
    }

    pub(super) fn rare_terms(
        &mut self,
        max_doc_count: u32,
        node: Node,
        mut buckets: Vec<PartialBucket>,
    ) -> Result<Answer> {
        buckets.retain(|bucket| bucket.count <= max_doc_count.into());
        buckets.sort_by_key(|bucket| bucket.count);
        let field = &node.shape.fields[0];
        let buckets = buckets.into_iter().map(|bucket| {
            let members = describe_term(field, &bucket.key);
            self.bucket(node, bucket, None, members)
        });
        let type_name = match field.encoding {
            Some(Encoding::Term) => "srareterms",
            Some(_) => "lrareterms",
            None => "umrareterms",
        };
        Ok(Answer::of_buckets(type_name, buckets.collect::<Result<_>>()?, false))
    }

    pub(super) fn composite(
        &mut self,
        composite: &Composite,
        node: Node,
        mut buckets: Vec<PartialBucket>,
    ) -> Result<Answer> {
        self.make_room(composite.size as usize)?;
        buckets.sort_by(|a, b| {
            let parts = composite.sources.iter().zip(a.key.parts().iter().zip(b.key.parts()));
            parts
                .map(|(source, (a, b))| compare_parts(source, a, b))
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        });
        buckets.truncate(composite.size as usize);
        let describe = |key: &Key| {
            let parts = composite.sources.iter().zip(&node.shape.fields).zip(key.parts());
            Map::from_iter(
                parts.map(|((source, field), part)| (source.name.clone(), describe_part(source, field, part))),
            )
        };
        let members = buckets.last().map(|last| member("after_key", describe(&last.key))).into_iter().collect();
        let buckets = buckets.into_iter().map(|bucket| {
            let members = vec![member("key", describe(&bucket.key))];
            self.bucket(node, bucket, None, members)
        });
        Ok(Answer { members, ..Answer::of_buckets("composite", buckets.collect::<Result<_>>()?, false) })
    }
}

/// Takes buckets that ascend by key.
pub fn in_order(buckets: Vec<PartialBucket>, order: &[(BucketOrder, Order)], node: Node) -> Vec<PartialBucket> {
    let mut buckets: Vec<_> = buckets.into_iter().map(|bucket| (0.0, bucket)).collect();
    // Stable sorts from the last criterion to the first. Those after the key never decide anything.
    let by_key = order.iter().position(|(by, _)| *by == BucketOrder::Key).map_or(order.len(), |place| place + 1);
    for (by, order) in order[..by_key].iter().rev() {
        match by {
            BucketOrder::Key if *order == Order::Descending => buckets.reverse(),
            BucketOrder::Key => {}
            BucketOrder::Count => buckets.sort_by(|a, b| order.apply(a.1.count.cmp(&b.1.count))),
            BucketOrder::Path(path) => {
                let path = OrderPath::new(&path.steps, &node.aggregation.children);
                buckets.iter_mut().for_each(|(value, bucket)| *value = bucket.value(&path));
                buckets.sort_by(|a, b| compare_values(a.0, b.0, *order));
            }
        }
    }
    buckets.into_iter().map(|(_, bucket)| bucket).collect()
}

fn describe_term(field: &FieldShape, key: &Key) -> Members {
    let key = if field.encoding == Some(Encoding::Double) { &Key::Double(key.as_f64()) } else { key };
    let mut members = vec![member("key", field.format.plain(key))];
    members.extend(field.format.key_as_string(key).map(|text| member("key_as_string", text)));
    members
}

fn describe_terms(fields: &[FieldShape], key: &Key) -> Members {
    let parts = || fields.iter().map(|field| &field.format).zip(key.parts());
    let texts: Vec<_> = parts().map(|(format, part)| format.text(part)).collect();
    let values = Value::from_iter(parts().map(|(format, part)| format.part(part)));
    vec![member("key", values), member("key_as_string", texts.join("|"))]
}

fn describe_part(source: &CompositeSource, field: &FieldShape, part: &Key) -> Value {
    match (Cells::of_grouping(&source.source.grouping), &field.format) {
        (Some(cells), _) if *part != Key::Null => cells.name(part.as_integer() as u64).into(),
        // A date stays a number unless it is asked for otherwise, so that `after` takes it back without loss.
        (_, Format::Date(..)) if source.source.values.format.is_none() => field.format.plain(part),
        _ => field.format.part(part),
    }
}

fn compare_parts(source: &CompositeSource, a: &Key, b: &Key) -> Ordering {
    match (a, b) {
        (Key::Null, _) | (_, Key::Null) if source.is_missing_first => a.cmp(b),
        (Key::Null, _) | (_, Key::Null) => b.cmp(a),
        _ => source.order.apply(a.cmp(b)),
    }
}
