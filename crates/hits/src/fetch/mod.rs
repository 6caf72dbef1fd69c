//! Reads what a page's hits are to carry.

mod doc_values;
pub(crate) mod fields;
mod nested;
pub(crate) mod source;

use std::ops::Bound::Unbounded;

use bytes::Bytes;
use serde_json::Value;
use skerry_dsl::{Explanation, FetchOptions, Hit, HitDetails, Query, Rescore};
use skerry_engine::{Segment, StoredReader, metadata};
use skerry_model::document::SourceFilter;
use skerry_model::memory::Reservation;
use skerry_model::{ApiError, ErrorKind};
use skerry_query::{Doc, DocAddress, Plan, ShardContext};

use self::doc_values::DocValueField;
use self::fields::Fields;
pub(crate) use self::fields::fields_named;
use self::nested::{NestedHits, Nesting};
use crate::highlight::Highlighters;
use crate::rescore::{self, scores_of};

/// Made once for a shard, since it resolves names and plans queries.
pub struct Fetcher<'a> {
    shard: ShardContext<'a>,
    /// The nested path of the documents.
    scope: Option<String>,
    is_bare: bool,
    with_version: bool,
    with_seq_no: bool,
    source: Option<SourceFilter>,
    fields: Fields<'a>,
    doc_values: Vec<DocValueField<'a>>,
    highlighters: Highlighters<'a>,
    named: Vec<(String, Plan<'a>)>,
    explained: Option<Plan<'a>>,
    rescorers: Vec<(Rescore, Plan<'a>)>,
    inner_hits: Vec<NestedHits<'a>>,
    /// The segment that was read last.
    stored: Option<(u32, StoredReader<'a>)>,
    /// For the sources that hits carry, and their copies in the answer.
    memory: Reservation,
}

impl<'a> Fetcher<'a> {
    /// The first of the `queries` is the one that gave the scores. All may name clauses and ask for inner hits.
    pub fn new(options: &FetchOptions, queries: &[&Query], shard: &ShardContext<'a>) -> Result<Self, ApiError> {
        Self::within(None, options, queries, shard)
    }

    pub(crate) fn within(
        scope: Option<&str>,
        options: &FetchOptions,
        queries: &[&Query],
        shard: &ShardContext<'a>,
    ) -> Result<Self, ApiError> {
        let plan = |query| Plan::within(scope, query, shard, true);
        let named =
            queries.iter().flat_map(|query| query.named()).map(|(name, query)| Ok((name.to_owned(), plan(query)?)));
        Ok(Self {
            shard: *shard,
            scope: scope.map(str::to_owned),
            is_bare: options.is_bare(),
            with_version: options.version,
            with_seq_no: options.seq_no_primary_term,
            source: options.source_filter(),
            fields: Fields::new(options, shard)?,
            doc_values: DocValueField::all(&options.docvalue_fields, shard)?,
            highlighters: Highlighters::new(&options.highlight, queries.first().copied(), shard)?,
            named: named.collect::<Result<_, ApiError>>()?,
            explained: queries.first().filter(|_| options.explain).map(|query| plan(query)).transpose()?,
            rescorers: Vec::new(),
            inner_hits: NestedHits::all(queries, scope, shard)?,
            stored: None,
            memory: Reservation::default(),
        })
    }

    /// Has explanations cover these too.
    pub fn explain_rescorers(&mut self, rescorers: &[Rescore]) -> Result<(), ApiError> {
        for rescorer in rescorers.iter().filter(|_| self.explained.is_some()) {
            self.rescorers.push((rescorer.clone(), Plan::new(&rescorer.query, &self.shard, true)?));
        }
        Ok(())
    }

    /// Takes distinct addresses. The hits come in the same order, without scores or sort values.
    pub fn fetch(&mut self, addresses: &[DocAddress]) -> Result<Vec<Hit>, ApiError> {
        let mut hits = vec![Hit::default(); addresses.len()];
        // Neighbours share a compressed block.
        let mut places: Vec<usize> = (0..addresses.len()).collect();
        places.sort_unstable_by_key(|&at| addresses[at]);
        for at in places {
            hits[at] = self.read(addresses[at])?;
            self.memory.grow(2 * hits[at].source.as_ref().map_or(0, Bytes::len))?;
        }
        for (name, plan) in &self.named {
            for (hit, score) in hits.iter_mut().zip(scores_of(plan, addresses)?) {
                let is_listed = hit.details.iter().flat_map(|it| &it.matched_queries).any(|(other, _)| other == name);
                if let Some(score) = score.filter(|_| !is_listed) {
                    hit.details_mut().matched_queries.push((name.clone(), score));
                }
            }
        }
        self.inner_hits.iter_mut().try_for_each(|inner| inner.add_to(&mut hits, addresses))?;
        Ok(hits)
    }

    fn read(&mut self, address: DocAddress) -> Result<Hit, ApiError> {
        let segment = &self.shard.snapshot.segments()[address.segment as usize];
        let mapping = &self.shard.schema.mapping;
        let scope = self.scope.clone();
        let nesting = scope.as_deref().map(|path| Nesting::of(address.doc, path, segment, mapping)).transpose()?;
        let root = nesting.as_ref().map_or(address.doc, |nesting| nesting.root);
        let mut hit = Hit { index: self.shard.index_name.to_owned(), ..Hit::default() };
        let mut details = HitDetails::default();
        if !self.is_bare {
            hit.id = segment.id(root)?.to_owned();
            details.ignored = ignored_fields(segment, address.doc)?;
        }
        if self.with_version || self.with_seq_no {
            let stamp = segment.stamp(root)?;
            hit.version = self.with_version.then_some(stamp.version);
            hit.seq_no_primary_term = self.with_seq_no.then_some((stamp.seq_no, stamp.primary_term));
        }
        let needs_values = self.fields.needs_source() || !self.highlighters.is_empty();
        let may_have_routing = !self.is_bare && segment.field(metadata::ROUTING)?.is_some();
        if needs_values || may_have_routing || self.source.is_some() {
            let stored = self.stored(address.segment)?.get(root)?;
            hit.routing = stored.routing.filter(|_| !self.is_bare);
            self.use_source(&stored.source, nesting.as_ref(), needs_values, &mut hit, &mut details)?;
        }
        self.fields.add_metadata(&hit, segment, root, &mut details)?;
        for field in &self.doc_values {
            field.add_to(&mut details.fields, segment, address.doc)?;
        }
        details.explanation = self.explain(address)?;
        details.nested = nesting.map(Nesting::into_steps).unwrap_or_default();
        hit.details = (details != HitDetails::default()).then(|| Box::new(details));
        Ok(hit)
    }

    fn stored(&mut self, segment: u32) -> Result<&StoredReader<'a>, ApiError> {
        let open = match self.stored.take() {
            Some(open) if open.0 == segment => open,
            _ => (segment, self.shard.snapshot.segments()[segment as usize].stored()?),
        };
        Ok(&self.stored.insert(open).1)
    }

    fn use_source(
        &self,
        whole: &Bytes,
        nesting: Option<&Nesting>,
        needs_values: bool,
        hit: &mut Hit,
        details: &mut HitDetails,
    ) -> Result<(), ApiError> {
        let visible = |source: &Bytes| self.shard.schema.mapping.source_filter().apply(source);
        let filtered = |source: &Bytes| self.source.as_ref()?.apply(&visible(source)?);
        let own = nesting.map(|nesting| nesting.isolate(whole)).transpose()?;
        let own = own.as_ref().unwrap_or(whole);
        hit.source = match nesting {
            Some(nesting) => filtered(own).map(|source| nesting.unwrap(&source)).transpose()?,
            None => filtered(own),
        };
        if needs_values {
            // Stored fields outlive what the mapping keeps out of `_source`.
            let all = parse(own)?;
            let shown = visible(own).filter(|shown| shown != own).map(|shown| parse(&shown)).transpose()?;
            let is_hidden = self.shard.schema.mapping.source_filter().disabled;
            let shown = if is_hidden { &Value::Null } else { shown.as_ref().unwrap_or(&all) };
            details.fields = self.fields.read(shown, &all);
            details.highlight = self.highlighters.highlight(shown, &all, &hit.id)?;
        }
        Ok(())
    }

    fn explain(&self, address: DocAddress) -> Result<Option<Explanation>, ApiError> {
        let Some(plan) = &self.explained else { return Ok(None) };
        let mut explanation = plan.explain(address)?;
        for (rescorer, plan) in &self.rescorers {
            let second = Some(plan.explain(address)?).filter(|second| second.is_match);
            explanation = rescore::explain(rescorer, explanation, second);
        }
        Ok(Some(explanation))
    }
}

fn parse<'s, T: serde::Deserialize<'s>>(source: &'s [u8]) -> Result<T, ApiError> {
    let refuse = |error| ErrorKind::IllegalArgument.because(format!("cannot read values from a [_source]: {error}"));
    serde_json::from_slice(source).map_err(refuse)
}

fn ignored_fields(segment: &Segment, doc: Doc) -> Result<Vec<String>, ApiError> {
    let Some(reader) = segment.field(metadata::IGNORED)?.filter(|it| it.docs().contains(doc)) else {
        return Ok(Vec::new());
    };
    let (mut names, mut terms) = (Vec::new(), reader.terms(Unbounded, Unbounded));
    while let Some(term) = terms.advance() {
        if term.postings().seek(doc) == doc {
            names.push(String::from_utf8_lossy(terms.key()).into_owned());
        }
    }
    Ok(names)
}
