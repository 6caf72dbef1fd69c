//! Writing one document, and the parts of a write that `_bulk` shares.

use std::sync::Arc;

use bytes::Bytes;
use http::header;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use skerry_model::api::{Acknowledged, DEFAULT_WRITE_TIMEOUT, Versioning, WriteItem, WriteOptions, invalid_request};
use skerry_model::document::SourceFilter;
use skerry_model::json::Object;
use skerry_model::log::Stamp;
use skerry_model::write::{Action, RefreshPolicy, Update, WriteResult};
use skerry_model::{ApiError, ErrorKind};

use super::params::unsupported;
use super::{Params, Reply, Request, body};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub async fn index(mut request: Request) -> Result<Reply, ApiError> {
    let must_be_new = request.params.choice("op_type", &[("index", false), ("create", true)])?;
    let action = if must_be_new.unwrap_or(request.path.id.is_empty() && !request.params.has("version")) {
        Action::Create
    } else {
        Action::Index
    };
    let source = request.required_body()?;
    write(item(&mut request, action(source))?, request).await
}

pub async fn create(mut request: Request) -> Result<Reply, ApiError> {
    request.params.only("op_type", "create")?;
    let source = request.required_body()?;
    write(item(&mut request, Action::Create(source))?, request).await
}

pub async fn delete(mut request: Request) -> Result<Reply, ApiError> {
    write(item(&mut request, Action::Delete)?, request).await
}

pub async fn update(mut request: Request) -> Result<Reply, ApiError> {
    // The primary reads and writes the document in one step, so there is no conflict to retry.
    request.params.number::<u32>("retry_on_conflict")?;
    let filter = request.params.source_filter().map(Arc::new);
    let update = UpdateBody::parse(&request.required_body()?, filter)?;
    write(update.into_item(|action| item(&mut request, action))?, request).await
}

fn item(request: &mut Request, action: Action) -> Result<WriteItem, ApiError> {
    let params = &mut request.params;
    let versioning = Versioning {
        version: params.number("version")?,
        version_type: params.parsed("version_type")?.unwrap_or_default(),
        if_seq_no: params.number("if_seq_no")?,
        if_primary_term: params.number("if_primary_term")?,
    };
    let id = Some(std::mem::take(&mut request.path.id)).filter(|id| !id.is_empty());
    Ok(WriteItem {
        routing: params.text("routing"),
        pipeline: pipeline(params.text("pipeline").as_deref()),
        versioning,
        require_alias: params.flag("require_alias")?,
        require_data_stream: params.flag("require_data_stream")?,
        ..WriteItem::new(&*request.path.index, id, action)
    })
}

async fn write(item: WriteItem, mut request: Request) -> Result<Reply, ApiError> {
    let options = write_options(&mut request.params)?;
    let routing = item.routing.clone();
    let outcome = request.node()?.write(item, options).await?;
    let written = outcome.result?;
    let reply = Reply::object(0, |object| {
        write_name(object, &outcome.index, &outcome.id);
        write_acknowledged(object, &written);
    });
    Ok(match status(written.result) {
        201 => reply.with_status(201).with_header(header::LOCATION, location(&outcome.index, &outcome.id, routing)),
        status => reply.with_status(status),
    })
}

fn location(index: &str, id: &str, routing: Option<String>) -> String {
    let escaped = |text| utf8_percent_encode(text, ESCAPED_IN_PATHS);
    let query = routing.as_deref().map(|routing| format!("?routing={}", escaped(routing)));
    format!("/{}/_doc/{}{}", escaped(index), escaped(id), query.unwrap_or_default())
}

/// Some shippers send an empty name for none.
pub fn pipeline(name: Option<&str>) -> Option<Arc<str>> {
    name.filter(|name| !name.is_empty()).map(Arc::from)
}

pub fn write_options(params: &mut Params) -> Result<WriteOptions, ApiError> {
    use RefreshPolicy::*;
    // No error here quotes a whole source.
    params.flag("include_source_on_error")?;
    let policies = [("true", Immediate), ("", Immediate), ("false", No), ("wait_for", WaitFor)];
    Ok(WriteOptions {
        refresh: params.choice("refresh", &policies)?.unwrap_or_default(),
        wait_for_active_shards: params.parsed("wait_for_active_shards")?,
        timeout: params.duration("timeout")?.unwrap_or(DEFAULT_WRITE_TIMEOUT),
    })
}

pub struct UpdateBody {
    update: Update,
    source_filter: Option<Arc<SourceFilter>>,
    if_seq_no: Option<i64>,
    if_primary_term: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UpdateJson<'a> {
    #[serde(borrow)]
    doc: Option<&'a RawValue>,
    upsert: Option<&'a RawValue>,
    script: Option<&'a RawValue>,
    scripted_upsert: Option<bool>,
    doc_as_upsert: Option<bool>,
    detect_noop: Option<bool>,
    _source: Option<Value>,
    if_seq_no: Option<i64>,
    if_primary_term: Option<i64>,
}

impl UpdateBody {
    /// A `_source` in the body outranks the filter that is given beside it.
    pub fn parse(body: &Bytes, source_filter: Option<Arc<SourceFilter>>) -> Result<Self, ApiError> {
        let json: UpdateJson = body::parse(body)?;
        if json.script.is_some() || json.scripted_upsert == Some(true) {
            return Err(unsupported("[script] in an update: send the changed fields as [doc]"));
        }
        let object = |name, raw: &RawValue| match raw.get().as_bytes() {
            text @ [b'{', ..] => Ok(body.slice_ref(text)),
            _ => Err(ErrorKind::Parse.because(format!("[{name}] must be an object"))),
        };
        let doc = object("doc", json.doc.ok_or_else(|| invalid_request("script or doc is missing"))?)?;
        let upsert = json.upsert.map(|upsert| object("upsert", upsert)).transpose()?;
        let upsert = if json.doc_as_upsert == Some(true) { Some(doc.clone()) } else { upsert };
        let source_filter = json._source.as_ref().map(SourceFilter::parse).transpose()?.map(Arc::new).or(source_filter);
        let return_source = source_filter.as_ref().is_some_and(|filter| !filter.disabled);
        let update = Update { doc, upsert, detect_noop: json.detect_noop.unwrap_or(true), return_source };
        Ok(Self { update, source_filter, if_seq_no: json.if_seq_no, if_primary_term: json.if_primary_term })
    }

    /// Adds what the body says to the item that the URL or the action line describes.
    pub fn into_item(self, item: impl FnOnce(Action) -> Result<WriteItem, ApiError>) -> Result<WriteItem, ApiError> {
        let mut item = item(Action::Update(self.update))?;
        item.source_filter = self.source_filter;
        item.versioning.if_seq_no = self.if_seq_no.or(item.versioning.if_seq_no);
        item.versioning.if_primary_term = self.if_primary_term.or(item.versioning.if_primary_term);
        Ok(item)
    }
}

pub fn status(result: WriteResult) -> u16 {
    match result {
        WriteResult::Created => 201,
        WriteResult::NotFound => 404,
        WriteResult::Updated | WriteResult::Deleted | WriteResult::Noop => 200,
    }
}

pub fn write_name(object: &mut Object, index: &str, id: &str) {
    object.put("_index", index);
    object.put("_id", id);
}

pub fn write_acknowledged(object: &mut Object, written: &Acknowledged) {
    object.put("_version", &written.stamp.version);
    object.put("result", &written.result);
    if written.forced_refresh {
        object.put("forced_refresh", &true);
    }
    Object::write(object.key("_shards"), |shards| {
        shards.put("total", &written.copies_wanted);
        shards.put("successful", &written.copies_written);
        // A copy that misses a write leaves the in-sync set first, so none is ever reported as failed.
        shards.put("failed", &0);
    });
    write_sequence(object, written.stamp);
    if let Some(source) = &written.source {
        Object::write(object.key("get"), |get| {
            write_sequence(get, written.stamp);
            get.put("found", &true);
            get.key("_source").extend_from_slice(source);
        });
    }
}

pub fn write_sequence(object: &mut Object, stamp: Stamp) {
    object.put("_seq_no", &stamp.seq_no);
    object.put("_primary_term", &stamp.primary_term);
}
