//! `_bulk`. Documents stay slices of the request's body, and the answer is written straight to bytes.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use skerry_model::api::{Versioning, WriteItem, WriteOutcome};
use skerry_model::document::SourceFilter;
use skerry_model::json::{Object, write_array};
use skerry_model::write::Action;
use skerry_model::{ApiError, ErrorKind};

use super::body::{self, Text};
use super::documents::{UpdateBody, pipeline, status, write_acknowledged, write_name, write_options};
use super::params::unsupported;
use super::{Reply, Request};
use crate::work::sized;

const USUAL_ITEM_ANSWER_BYTES: usize = 200;

pub async fn bulk(mut request: Request) -> Result<Reply, ApiError> {
    let options = write_options(&mut request.params)?;
    let defaults = Defaults {
        index: request.path.index.as_str().into(),
        routing: request.params.text("routing"),
        pipeline: pipeline(request.params.text("pipeline").as_deref()),
        source_filter: request.params.source_filter().map(Arc::new),
        require_alias: request.params.flag("require_alias")?,
        require_data_stream: request.params.flag("require_data_stream")?,
    };
    request.params.only("list_executed_pipelines", "false")?;
    let body = request.required_body()?;
    let items = sized(body.len(), || parse(&body, &defaults))?;
    let response = request.node()?.bulk(items, options).await?;
    Ok(Reply::object(response.items.len() * USUAL_ITEM_ANSWER_BYTES, |answer| {
        answer.put("took", &response.took_ms);
        answer.put_some("ingest_took", &response.ingest_took_ms);
        // Shippers look for these two next to each other in the first bytes of a long answer.
        answer.put("errors", &response.items.iter().any(|item| item.result.is_err()));
        write_array(answer.key("items"), &response.items, write_item);
    }))
}

fn write_item(outcome: &WriteOutcome, out: &mut Vec<u8>) {
    Object::write(out, |wrapper| {
        Object::write(wrapper.key(outcome.action.name()), |item| {
            write_name(item, &outcome.index, &outcome.id);
            match &outcome.result {
                Ok(written) => {
                    write_acknowledged(item, written);
                    item.put("status", &status(written.result));
                }
                Err(error) => {
                    item.put("status", &error.status().0);
                    item.put("error", &error.to_json());
                }
            }
        });
    });
}

/// What the URL says of every item that does not say otherwise.
#[derive(Default)]
struct Defaults {
    index: Arc<str>,
    routing: Option<String>,
    pipeline: Option<Arc<str>>,
    source_filter: Option<Arc<SourceFilter>>,
    require_alias: bool,
    require_data_stream: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ActionLine<'a> {
    Index(#[serde(borrow)] Metadata<'a>),
    Create(Metadata<'a>),
    Update(Metadata<'a>),
    Delete(Metadata<'a>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Metadata<'a> {
    #[serde(borrow)]
    _index: Option<Text<'a>>,
    _id: Option<Text<'a>>,
    #[serde(alias = "_routing")]
    routing: Option<Text<'a>>,
    version: Option<Text<'a>>,
    version_type: Option<Text<'a>>,
    if_seq_no: Option<Text<'a>>,
    if_primary_term: Option<Text<'a>>,
    pipeline: Option<Text<'a>>,
    require_alias: Option<bool>,
    require_data_stream: Option<bool>,
    dynamic_templates: Option<BTreeMap<String, IgnoredAny>>,
    _source: Option<Box<Value>>,
    /// Old shippers still send a type.
    _type: Option<IgnoredAny>,
    /// An update never conflicts with another, so there is nothing to retry.
    #[serde(rename = "retry_on_conflict")]
    _retry_on_conflict: Option<IgnoredAny>,
}

fn parse(body: &Bytes, defaults: &Defaults) -> Result<Vec<WriteItem>, ApiError> {
    let mut parser = Parser { body, rest: body, line: 0, defaults, last_index: defaults.index.clone() };
    let mut items = Vec::new();
    while let Some(line) = parser.next_line() {
        if !line.is_empty() {
            let item = parser.item(line);
            items.push(item.map_err(|error| error.kind.because(format!("bulk line [{}]: {error}", parser.line)))?);
        }
    }
    Ok(items)
}

struct Parser<'a> {
    body: &'a Bytes,
    rest: &'a [u8],
    line: usize,
    defaults: &'a Defaults,
    last_index: Arc<str>,
}

impl<'a> Parser<'a> {
    fn next_line(&mut self) -> Option<&'a [u8]> {
        if self.rest.is_empty() {
            return None;
        }
        let (line, rest) = self.rest.split_at(memchr::memchr(b'\n', self.rest).map_or(self.rest.len(), |at| at + 1));
        (self.rest, self.line) = (rest, self.line + 1);
        Some(line.trim_ascii_end())
    }

    /// Even a blank line counts: were it skipped, the next action would be taken for a document.
    fn document(&mut self) -> Result<Bytes, ApiError> {
        let missing = || ErrorKind::IllegalArgument.because("the action has no document after it");
        self.next_line().map(|line| self.body.slice_ref(line)).ok_or_else(missing)
    }

    fn item(&mut self, action_line: &'a [u8]) -> Result<WriteItem, ApiError> {
        let malformed = |error| ErrorKind::IllegalArgument.because(format!("malformed action: {error}"));
        let (metadata, action) = match body::parse(action_line).map_err(malformed)? {
            ActionLine::Index(metadata) => (metadata, Action::Index(self.document()?)),
            ActionLine::Create(metadata) => (metadata, Action::Create(self.document()?)),
            ActionLine::Delete(metadata) => (metadata, Action::Delete),
            ActionLine::Update(metadata) => {
                let filter = metadata._source.as_deref().map(SourceFilter::parse).transpose()?.map(Arc::new);
                let update = UpdateBody::parse(&self.document()?, filter.or(self.defaults.source_filter.clone()))?;
                return update.into_item(|action| self.described(metadata, action));
            }
        };
        self.described(metadata, action)
    }

    fn described(&mut self, metadata: Metadata, action: Action) -> Result<WriteItem, ApiError> {
        let pipeline =
            pipeline(metadata.pipeline.as_ref().map(|Text(name)| &**name)).or_else(|| self.defaults.pipeline.clone());
        if metadata.dynamic_templates.is_some_and(|named| !named.is_empty()) {
            return Err(unsupported("[dynamic_templates] in a bulk action"));
        }
        let versioning = Versioning {
            version: body::number("version", metadata.version)?,
            version_type: metadata.version_type.map(|Text(name)| name.parse()).transpose()?.unwrap_or_default(),
            if_seq_no: body::number("if_seq_no", metadata.if_seq_no)?,
            if_primary_term: body::number("if_primary_term", metadata.if_primary_term)?,
        };
        let routing = metadata.routing.map(Text::owned).or_else(|| self.defaults.routing.clone());
        let item = WriteItem::new(self.index(metadata._index), metadata._id.map(Text::owned), action);
        let require_alias = metadata.require_alias.unwrap_or(self.defaults.require_alias);
        let require_data_stream = metadata.require_data_stream.unwrap_or(self.defaults.require_data_stream);
        Ok(WriteItem { routing, pipeline, versioning, require_alias, require_data_stream, ..item })
    }

    fn index(&mut self, named: Option<Text>) -> Arc<str> {
        let Some(Text(name)) = named else { return self.defaults.index.clone() };
        if *self.last_index != *name {
            self.last_index = name.into();
        }
        self.last_index.clone()
    }
}
