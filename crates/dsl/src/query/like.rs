//! `more_like_this`.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::ApiError;

use super::parser::{Parsed, Parser, float, list, set};
use super::{MinimumShouldMatch, QueryKind, invalid};
use crate::params::{Param, malformed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MoreLikeThisQuery {
    /// None stands for the index's default fields.
    pub fields: Vec<String>,
    pub like: Vec<Example>,
    pub unlike: Vec<Example>,
    pub max_query_terms: u32,
    pub min_term_freq: u32,
    pub min_doc_freq: u32,
    pub max_doc_freq: u32,
    pub min_word_length: u32,
    /// Zero is no limit.
    pub max_word_length: u32,
    pub stop_words: Vec<String>,
    pub analyzer: Option<String>,
    pub minimum_should_match: MinimumShouldMatch,
    /// Zero weighs all terms alike.
    pub boost_terms: f32,
    /// Whether the documents in `like` may be hits themselves.
    pub include: bool,
    pub fail_on_unsupported_field: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Example {
    Text(String),
    /// Becomes a `Document` before it reaches a shard.
    Stored(StoredDocument),
    Document {
        id: Option<String>,
        source: Value,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredDocument {
    /// By default, the index that is searched.
    pub index: Option<String>,
    pub id: String,
    pub routing: Option<String>,
}

impl Parser {
    pub(super) fn more_like_this(&mut self, body: Param) -> Parsed {
        let mut query = MoreLikeThisQuery {
            fields: Vec::new(),
            like: Vec::new(),
            unlike: Vec::new(),
            max_query_terms: 25,
            min_term_freq: 2,
            min_doc_freq: 5,
            max_doc_freq: u32::MAX,
            min_word_length: 0,
            max_word_length: 0,
            stop_words: Vec::new(),
            analyzer: None,
            minimum_should_match: "30%".parse()?,
            boost_terms: 0.0,
            include: false,
            fail_on_unsupported_field: true,
        };
        self.each(body, |param| match param.name {
            "fields" if param.elements().next().is_none() => Err(param.expected("a list that is not empty")),
            "fields" => set(&mut query.fields, list(param, Param::text)?),
            "like" => set(&mut query.like, list(param, example)?),
            "unlike" => set(&mut query.unlike, list(param, example)?),
            "max_query_terms" if param.count()? == 0 => Err(param.expected("above 0")),
            "max_query_terms" => set(&mut query.max_query_terms, param.count()?),
            "min_term_freq" => set(&mut query.min_term_freq, param.count()?),
            "min_doc_freq" => set(&mut query.min_doc_freq, param.count()?),
            "max_doc_freq" => set(&mut query.max_doc_freq, param.count()?),
            "min_word_length" => set(&mut query.min_word_length, param.count()?),
            "max_word_length" => set(&mut query.max_word_length, param.count()?),
            "stop_words" => set(&mut query.stop_words, list(param, Param::text)?),
            "analyzer" => set(&mut query.analyzer, Some(param.text()?)),
            "minimum_should_match" => set(&mut query.minimum_should_match, param.text()?.parse()?),
            "boost_terms" => set(&mut query.boost_terms, float(param)?.max(0.0)),
            "include" => set(&mut query.include, param.flag()?),
            "fail_on_unsupported_field" => set(&mut query.fail_on_unsupported_field, param.flag()?),
            _ => Ok(false),
        })?;
        if query.like.is_empty() {
            return Err(malformed("[more_like_this] needs [like]"));
        }
        Ok(QueryKind::MoreLikeThis(query.into()))
    }
}

fn example(item: Param) -> Result<Example, ApiError> {
    if !item.value.is_object() {
        return item.text().map(Example::Text);
    }
    let (mut index, mut id, mut routing, mut source) = (None, None, None, None);
    for param in item.members_of("more_like_this")? {
        match param.name {
            "_index" => index = Some(param.text()?),
            "_id" => id = Some(param.text()?),
            "routing" => routing = Some(param.text()?),
            "doc" => source = Some(param.object()?.clone().into()),
            _ => return Err(param.refuse("fields per_field_analyzer version version_type")),
        }
    }
    match (id, source) {
        (Some(id), None) => Ok(Example::Stored(StoredDocument { index, id, routing })),
        (None, Some(source)) => Ok(Example::Document { id: None, source }),
        _ => Err(invalid("a document of [more_like_this] needs either [_id] or [doc]")),
    }
}

/// The strings, numbers and booleans under a dotted path of a source, through any arrays.
pub fn values_at<'a>(source: &'a Value, path: &str) -> Vec<&'a Value> {
    match source {
        Value::Array(elements) => elements.iter().flat_map(|element| values_at(element, path)).collect(),
        Value::Object(members) => {
            let below = |key: &String| {
                path.strip_prefix(key.as_str())
                    .and_then(|rest| rest.strip_prefix('.').or(rest.is_empty().then_some("")))
            };
            members.iter().filter_map(|(key, value)| Some(values_at(value, below(key)?))).flatten().collect()
        }
        Value::Null => Vec::new(),
        scalar => path.is_empty().then_some(scalar).into_iter().collect(),
    }
}
