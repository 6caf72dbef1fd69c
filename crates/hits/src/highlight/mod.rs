//! Marks the words that a query looks for, in fragments of a field's text.
//!
//! The text comes from the source and is analysed again. The three highlighters find the same marks, and differ in
//! where they cut fragments and how they rank them.

mod fast_vector;
mod marks;
mod plain;
mod text;
mod unified;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;
use skerry_dsl::{Highlight, Highlighter, Query};
use skerry_model::ApiError;
use skerry_model::mapping::{Field, FieldKind, Mapping};
use skerry_query::scalar::literal_text;
use skerry_query::{ShardContext, Sought, sought_words};

use self::marks::Marker;
use self::text::Text;
use crate::fetch::{fields_named, source::values_of};
use crate::illegal;

pub(crate) struct Highlighters<'a> {
    mapping: &'a Mapping,
    fields: Vec<FieldHighlighter<'a>>,
}

struct FieldHighlighter<'a> {
    name: String,
    field: Cow<'a, Field>,
    options: Highlight,
    /// The field's own, and one for each of its `matched_fields`.
    markers: Vec<Marker<'a>>,
    /// A longer text fails the search.
    max_chars: usize,
}

/// A part of one of a field's values, and the marks in it.
struct Fragment {
    value: usize,
    chars: Range<usize>,
    marks: Range<usize>,
    score: f32,
}

impl<'a> Highlighters<'a> {
    pub fn new(requests: &[Highlight], query: Option<&Query>, shard: &ShardContext<'a>) -> Result<Self, ApiError> {
        let (mapping, mut fields) = (&*shard.schema.mapping, Vec::<FieldHighlighter>::new());
        let sought_by = |query: Option<&Query>| query.map(|query| sought_words(query, shard)).transpose();
        let usual = sought_by(query.filter(|_| !requests.is_empty()))?.unwrap_or_default();
        for options in requests {
            let own = sought_by(options.query.as_ref())?;
            for (name, field) in fields_named(&options.pattern, mapping) {
                let lacks_vectors = options.highlighter == Highlighter::FastVector && !has_vectors(&field);
                if lacks_vectors && !options.pattern.contains('*') {
                    let needed = "[term_vector: with_positions_offsets] to be used with the fast vector highlighter";
                    return Err(illegal(format!("the field [{name}] should be mapped with {needed}")));
                }
                if !lacks_vectors && matches!(field.kind, FieldKind::Text | FieldKind::Keyword) {
                    fields.retain(|other| other.name != name);
                    fields.extend(FieldHighlighter::new(name, field, options, own.as_ref().unwrap_or(&usual), shard));
                }
            }
        }
        Ok(Self { mapping, fields })
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// `shown` is the part of the `whole` source that the mapping lets clients see.
    pub fn highlight(&self, shown: &Value, whole: &Value, id: &str) -> Result<Vec<(String, Vec<String>)>, ApiError> {
        let mut found = Vec::new();
        for highlighter in &self.fields {
            let field = &highlighter.field;
            let values = values_of(field, self.mapping, if field.store { whole } else { shown }).into_iter();
            let texts: Vec<_> = values.filter(|it| !it.is_null() && !it.is_object()).map(literal_text).collect();
            let fragments = highlighter.highlight(&texts, id)?;
            found.extend((!fragments.is_empty()).then(|| (highlighter.name.clone(), fragments)));
        }
        Ok(found)
    }
}

fn has_vectors(field: &Field) -> bool {
    field.parameter("term_vector").and_then(Value::as_str).is_some_and(|it| it.starts_with("with_positions_offsets"))
}

impl<'a> FieldHighlighter<'a> {
    /// `None` if it could never have anything to show.
    fn new(
        name: String,
        field: Cow<'a, Field>,
        options: &Highlight,
        sought: &[Sought],
        shard: &ShardContext<'a>,
    ) -> Option<Self> {
        let others = options.matched_fields.iter().filter_map(|name| shard.schema.mapping.field(name));
        let marked = [&*field].into_iter().chain(others.filter(|other| other.id != field.id));
        let marker = |marked: &Field| {
            let relevant = sought.iter().filter(|it| it.field == marked.id || !options.require_field_match);
            Marker::new(shard.schema.analyzer(marked), relevant.cloned().collect())
        };
        let markers: Vec<_> = marked.map(marker).collect();
        // Elasticsearch has no limit where it has offsets in the index, so mappings that ask for them have none here.
        let is_unlimited = has_vectors(&field) || field.parameter("index_options").is_some_and(|it| it == "offsets");
        let limit = shard.schema.settings.limit("index.highlight.max_analyzed_offset");
        let max_analyzed_offset = options.max_analyzed_offset.map(|asked| asked.min(limit));
        let max_chars = if is_unlimited || max_analyzed_offset.is_some() { usize::MAX } else { limit as usize };
        let options = Highlight { max_analyzed_offset, query: None, ..options.clone() };
        let is_useful = options.no_match_size > 0 || markers.iter().any(|marker| !marker.is_empty());
        is_useful.then_some(Self { name, field, options, markers, max_chars })
    }

    fn highlight(&self, values: &[Cow<str>], id: &str) -> Result<Vec<String>, ApiError> {
        let options = &self.options;
        let is_indexed = |text: &Text| self.field.ignore_above.is_none_or(|limit| text.len() <= limit as usize);
        let mut texts: Vec<_> = values.iter().map(|value| Text::new(value)).filter(is_indexed).collect();
        let length: usize = texts.iter().map(Text::len).sum();
        if length > self.max_chars {
            return Err(illegal(format!(
                "The length [{length}] of field [{}] in document [{id}] exceeds the \
                 [index.highlight.max_analyzed_offset] limit [{}]. Set [max_analyzed_offset] to highlight its start.",
                self.name, self.max_chars
            )));
        }
        let mut budget = options.max_analyzed_offset.map_or(usize::MAX, |chars| chars as usize);
        for text in &mut texts {
            text.mark(&self.markers, budget, options.highlighter);
            budget = budget.saturating_sub(text.len());
        }
        let fragments = self.best_fragments(&texts);
        let write = |fragment: &Fragment| texts[fragment.value].write(fragment, options);
        Ok(fragments.iter().map(write).filter(|written| !written.is_empty()).collect())
    }

    fn best_fragments(&self, texts: &[Text]) -> Vec<Fragment> {
        let options = &self.options;
        let is_whole = options.number_of_fragments == 0 || self.field.kind == FieldKind::Keyword;
        let mut fragments = Vec::new();
        for (value, text) in texts.iter().enumerate().filter(|(_, text)| !text.marks.is_empty()) {
            let parts = match options.highlighter {
                _ if is_whole => vec![(0..text.len(), 0..text.marks.len())],
                Highlighter::Unified => unified::cut(text, options),
                Highlighter::Plain => plain::cut(text, options),
                Highlighter::FastVector => fast_vector::cut(text, options),
            };
            fragments.extend(parts.into_iter().map(|(chars, marks)| Fragment { value, chars, marks, score: 0.0 }));
        }
        match options.highlighter {
            _ if fragments.is_empty() => return self.opening(texts).into_iter().collect(),
            Highlighter::Unified => unified::score(&mut fragments, texts),
            Highlighter::Plain => plain::score(&mut fragments, texts),
            Highlighter::FastVector => fast_vector::score(&mut fragments, texts),
        }
        let by_score = |a: &Fragment, b: &Fragment| b.score.total_cmp(&a.score);
        match (options.highlighter, options.orders_by_score) {
            (Highlighter::Unified, _) | (_, true) => fragments.sort_by(by_score),
            (Highlighter::Plain, false) => fragments.sort_by(|a, b| a.value.cmp(&b.value).then(by_score(a, b))),
            (Highlighter::FastVector, false) => {}
        }
        fragments.truncate(if options.number_of_fragments == 0 {
            usize::MAX
        } else {
            options.number_of_fragments as usize
        });
        if options.highlighter == Highlighter::Unified && !options.orders_by_score {
            fragments.sort_by_key(|fragment| (fragment.value, fragment.chars.start));
        }
        fragments
    }

    /// What stands in when nothing is marked.
    fn opening(&self, texts: &[Text]) -> Option<Fragment> {
        let size = Some(self.options.no_match_size as usize).filter(|&size| size > 0)?;
        let (value, text) = texts.iter().enumerate().find(|(_, text)| text.len() > 0)?;
        let end = match self.options.highlighter {
            Highlighter::Plain => text.tokens.iter().map(|token| token.end).take_while(|&end| end <= size).last()?,
            _ if text.len() <= size => text.len(),
            Highlighter::Unified => text.words().following(size),
            Highlighter::FastVector => fast_vector::widen(text, 0..size, &self.options).end,
        };
        Some(Fragment { value, chars: 0..end, marks: 0..0, score: 0.0 })
    }
}
