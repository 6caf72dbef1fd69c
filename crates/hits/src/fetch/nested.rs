//! Hits that are nested documents.

use std::fmt;

use bytes::Bytes;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use skerry_dsl::{Hit, InnerHits, Query};
use skerry_engine::Segment;
use skerry_model::ApiError;
use skerry_model::json::Object;
use skerry_model::mapping::Mapping;
use skerry_query::{Batch, Doc, DocAddress, NO_MATCH, Plan, ShardContext};

use super::parse;
use crate::{BucketHits, TopHits};

/// Where a nested document is within its root.
pub(super) struct Nesting<'p> {
    pub root: Doc,
    path: &'p str,
    /// Outermost first: the path of each list from the one before, and a place in it.
    steps: Vec<(&'p str, u32)>,
}

impl<'p> Nesting<'p> {
    pub fn of(mut doc: Doc, path: &'p str, segment: &Segment, mapping: &Mapping) -> Result<Self, ApiError> {
        let (mut steps, mut next) = (Vec::new(), Some(path));
        while let Some(inner) = next {
            next = mapping.nested_parent(inner).map(|outer| &inner[..outer.len()]);
            let (level, parents) = (segment.level(Some(inner))?, segment.level(next)?);
            let parent = parents.parent_of(doc);
            let offset = level.within(parents.descendants(parent).start..doc).count();
            steps.insert(0, (&inner[next.map_or(0, |outer| outer.len() + 1)..], offset as u32));
            doc = parent;
        }
        Ok(Self { root: doc, path, steps })
    }

    /// A source with nothing but this document, under its full path, so that fields keep their names.
    pub fn isolate(&self, root: &[u8]) -> Result<Bytes, ApiError> {
        let mut own: Option<&RawValue> = Some(parse(root)?);
        for &(path, offset) in &self.steps {
            let mut objects = Vec::new();
            own.map_or(Ok(()), |outer| objects_at(outer, Some(path), &mut objects))?;
            own = objects.get(offset as usize).copied();
        }
        let mut out = Vec::new();
        Object::write(&mut out, |it| it.escaped_key(self.path).extend(own.map_or("{}", RawValue::get).bytes()));
        Ok(out.into())
    }

    /// Takes the document out again of what [`Self::isolate`] made, which a filter may have left empty.
    pub fn unwrap(&self, isolated: &Bytes) -> Result<Bytes, ApiError> {
        let Members(members) = parse(isolated)?;
        Ok(members.first().map_or(Bytes::from_static(b"{}"), |(_, own)| isolated.slice_ref(own.get().as_bytes())))
    }

    pub fn into_steps(self) -> Vec<(String, u32)> {
        self.steps.into_iter().map(|(path, offset)| (path.to_owned(), offset)).collect()
    }
}

/// Appends the objects at a path, or with `None` those that the value is or lists, each as it was written.
fn objects_at<'v>(value: &'v RawValue, path: Option<&str>, found: &mut Vec<&'v RawValue>) -> Result<(), ApiError> {
    let text = value.get().as_bytes();
    match (text.first(), path) {
        (Some(b'['), _) => parse::<Vec<&RawValue>>(text)?.into_iter().try_for_each(|it| objects_at(it, path, found))?,
        (Some(b'{'), None) => found.push(value),
        (Some(b'{'), Some(path)) => {
            for (name, member) in parse::<Members>(text)?.0 {
                match path.strip_prefix(&name) {
                    Some("") => objects_at(member, None, found)?,
                    Some(rest) if rest.starts_with('.') => objects_at(member, Some(&rest[1..]), found)?,
                    _ => {}
                }
            }
        }
        _ => {}
    }
    Ok(())
}

/// An object's members in order, unparsed.
#[derive(Default)]
struct Members<'v>(Vec<(String, &'v RawValue)>);

impl<'v> Deserialize<'v> for Members<'v> {
    fn deserialize<D: Deserializer<'v>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'v> Visitor<'v> for Members<'v> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'v>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// The `inner_hits` of one `nested` query.
pub(super) struct NestedHits<'a> {
    name: String,
    /// The nested paths of the outer hits, and of the inner ones.
    scope: Option<String>,
    path: String,
    query: Query,
    options: InnerHits,
    plan: Plan<'a>,
    top_hits: TopHits<'a>,
    /// How many outer hits there have been. Each is a bucket.
    buckets: usize,
    shard: ShardContext<'a>,
}

impl<'a> NestedHits<'a> {
    pub fn all(queries: &[&Query], scope: Option<&str>, shard: &ShardContext<'a>) -> Result<Vec<Self>, ApiError> {
        let mut all = Vec::new();
        for query in queries {
            // The query has already failed for an unmapped path, unless it is to be ignored.
            let is_mapped = |path: &str| shard.schema.mapping.is_nested(path);
            for (name, nested, options) in query.inner_hits()?.into_iter().filter(|(_, it, _)| is_mapped(&it.path)) {
                let top_hits = TopHits::within(Some(&nested.path), &options, shard)?;
                let plan = Plan::within(Some(&nested.path), &nested.query, shard, top_hits.needs_scores())?;
                let (scope, path, query) = (scope.map(str::to_owned), nested.path.clone(), nested.query.clone());
                all.push(Self { name, scope, path, query, options, plan, top_hits, buckets: 0, shard: *shard });
            }
        }
        Ok(all)
    }

    pub fn add_to(&mut self, hits: &mut [Hit], addresses: &[DocAddress]) -> Result<(), ApiError> {
        let mut outer: Vec<_> = addresses.iter().zip(hits).collect();
        outer.sort_unstable_by_key(|(address, _)| **address);
        let mut children = Batch::default();
        for run in outer.chunk_by_mut(|(a, _), (b, _)| a.segment == b.segment) {
            let number = run[0].0.segment as usize;
            let segment = &self.shard.snapshot.segments()[number];
            let (parents, level) = (segment.level(self.scope.as_deref())?, segment.level(Some(&self.path))?);
            let mut matches = self.plan.matches(number)?;
            for (address, hit) in run {
                if let Some(matches) = &mut matches {
                    children.docs = level.within(parents.descendants(address.doc)).collect();
                    matches.probe(&children.docs, &mut children.scores);
                    children.retain(|_, score| score != NO_MATCH);
                    self.top_hits.collect(self.buckets, number, &children.docs, &children.scores)?;
                }
                let found = self.top_hits.finish(self.buckets, &self.query)?;
                hit.details_mut().inner_hits.push((self.name.clone(), BucketHits::merge(&self.options, vec![found])?));
                self.buckets += 1;
            }
        }
        Ok(())
    }
}
