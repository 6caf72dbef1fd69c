//! Reading documents by id.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use skerry_model::api::{FoundDocument, GetItem, GetOptions, GetOutcome, VersionType, invalid_request};
use skerry_model::document::SourceFilter;
use skerry_model::json::{Object, write_array};
use skerry_model::{ApiError, ErrorKind};

use skerry_node::templates::one_or_many;

use super::body::{self, Text};
use super::documents::{write_name, write_sequence};
use super::reply::with_root_cause;
use super::{Params, Reply, Request};

pub async fn get(request: Request) -> Result<Reply, ApiError> {
    let GetOutcome { index, id, result } = read(request).await?;
    let found = result?;
    let reply = Reply::object(source_bytes(found.as_ref()), |object| {
        write_name(object, &index, &id);
        write_document(object, found.as_ref());
    });
    Ok(reply.with_status(if found.is_some() { 200 } else { 404 }))
}

pub async fn source(request: Request) -> Result<Reply, ApiError> {
    let GetOutcome { index, id, result } = read(request).await?;
    let missing = |what| ErrorKind::ResourceNotFound.because(format!("{what} not found [{index}]/[{id}]"));
    let source = result?.ok_or_else(|| missing("Document"))?.source.ok_or_else(|| missing("Source"))?;
    Ok(Reply::raw_json(source.into()))
}

async fn read(mut request: Request) -> Result<GetOutcome, ApiError> {
    let params = &mut request.params;
    // Whatever its type, a version that is asked for must equal the document's.
    params.parsed::<VersionType>("version_type")?;
    let stored_fields = params.list("stored_fields");
    let item = GetItem {
        index: request.path.index.as_str().into(),
        id: std::mem::take(&mut request.path.id),
        routing: params.text("routing"),
        version: params.number("version")?,
        source_filter: params.source_filter().unwrap_or_else(|| source_beside(&stored_fields)),
        stored_fields,
    };
    let options = get_options(params)?;
    Ok(request.node()?.get(item, &options).await)
}

fn get_options(params: &mut Params) -> Result<GetOptions, ApiError> {
    // No field holds vectors.
    params.ignore(&["_source_exclude_vectors"]);
    Ok(GetOptions {
        realtime: params.boolean("realtime")?.unwrap_or(true),
        refresh: params.flag("refresh")?,
        preference: params.parsed("preference")?.unwrap_or_default(),
    })
}

/// Naming stored fields leaves out `_source`, unless it is asked for too.
fn source_beside(stored: &[String]) -> SourceFilter {
    let disabled = !stored.is_empty() && !stored.iter().any(|field| field == "_source");
    SourceFilter { disabled, ..SourceFilter::default() }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MultiGet<'a> {
    #[serde(borrow, default)]
    docs: Vec<Wanted<'a>>,
    #[serde(default)]
    ids: Vec<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted<'a> {
    #[serde(borrow)]
    _index: Option<Text<'a>>,
    _id: Option<Text<'a>>,
    #[serde(alias = "_routing")]
    routing: Option<Text<'a>>,
    version: Option<Text<'a>>,
    version_type: Option<Text<'a>>,
    _source: Option<Value>,
    #[serde(default, deserialize_with = "one_or_many")]
    stored_fields: Vec<String>,
}

pub async fn multi_get(mut request: Request) -> Result<Reply, ApiError> {
    let defaults = GetItem {
        routing: request.params.text("routing"),
        stored_fields: request.params.list("stored_fields"),
        ..GetItem::new(request.path.index.as_str(), "")
    };
    let (filter, options) = (request.params.source_filter(), get_options(&mut request.params)?);
    let body = request.required_body()?;
    let MultiGet { docs, ids } = body::parse(&body)?;
    let wanted = docs.into_iter().chain(ids.into_iter().map(|id| Wanted { _id: Some(id), ..Wanted::default() }));
    let items =
        wanted.enumerate().map(|(at, wanted)| wanted.item(at, &defaults, filter.as_ref())).collect::<Result<_, _>>()?;

    let outcomes = request.node()?.multi_get(items, &options).await?;
    let bytes = outcomes.iter().map(|outcome| outcome.result.as_ref().map_or(0, |it| source_bytes(it.as_ref()))).sum();
    Ok(Reply::object(bytes, |answer| write_array(answer.key("docs"), &outcomes, write_outcome)))
}

impl Wanted<'_> {
    fn item(self, position: usize, defaults: &GetItem, filter: Option<&SourceFilter>) -> Result<GetItem, ApiError> {
        let missing = |what| invalid_request(format_args!("{what} is missing for doc {position}"));
        let index = self._index.map_or_else(|| defaults.index.clone(), |Text(name)| Arc::from(name));
        self.version_type.map(|Text(name)| name.parse::<VersionType>()).transpose()?;
        let stored_fields =
            if self.stored_fields.is_empty() { defaults.stored_fields.clone() } else { self.stored_fields };
        let filter = self._source.as_ref().map(SourceFilter::parse).transpose()?.or_else(|| filter.cloned());
        Ok(GetItem {
            index: Some(index).filter(|index| !index.is_empty()).ok_or_else(|| missing("index"))?,
            id: self._id.ok_or_else(|| missing("id"))?.owned(),
            routing: self.routing.map(Text::owned).or_else(|| defaults.routing.clone()),
            version: body::number("version", self.version)?,
            source_filter: filter.unwrap_or_else(|| source_beside(&stored_fields)),
            stored_fields,
        })
    }
}

fn source_bytes(found: Option<&FoundDocument>) -> usize {
    found.and_then(|document| document.source.as_ref()).map_or(0, |source| source.len())
}

fn write_outcome(outcome: &GetOutcome, out: &mut Vec<u8>) {
    Object::write(out, |object| {
        write_name(object, &outcome.index, &outcome.id);
        match &outcome.result {
            Ok(found) => write_document(object, found.as_ref()),
            Err(error) => object.put("error", &with_root_cause(error)),
        }
    });
}

fn write_document(object: &mut Object, found: Option<&FoundDocument>) {
    let Some(document) = found else { return object.put("found", &false) };
    object.put("_version", &document.stamp.version);
    write_sequence(object, document.stamp);
    object.put_some("_routing", &document.routing);
    object.put("found", &true);
    if let Some(source) = &document.source {
        object.key("_source").extend_from_slice(source);
    }
    if !document.fields.is_empty() {
        object.put("fields", &document.fields);
    }
}
