//! `skerry.v1.Documents`.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use skerry_model::ApiError;
use skerry_model::api::{
    DEFAULT_WRITE_TIMEOUT, GetItem, GetOptions, GetOutcome, VersionType, Versioning, WriteItem, WriteOptions,
    WriteOutcome, invalid_request,
};
use skerry_model::write::{Action, RefreshPolicy, Update, WriteResult};
use skerry_proto::v1::documents_server::Documents;
use skerry_proto::v1::{self, operation};
use tonic::{Request, Response, Status, Streaming};

use super::{Answer, Services, answer, convert};

#[tonic::async_trait]
impl Documents for Services {
    type StreamBulkStream = BoxStream<'static, Result<v1::BulkResponse, Status>>;

    async fn write(&self, request: Request<v1::WriteRequest>) -> Answer<v1::WriteResponse> {
        let v1::WriteRequest { operation, options } = request.into_inner();
        answer(async {
            let item = write_item(operation.unwrap_or_default(), &Arc::default())?;
            let outcome = self.node.write(item, write_options(options)?).await?;
            outcome.result.as_ref().map_err(Clone::clone)?;
            Ok(write_response(outcome))
        })
        .await
    }

    async fn bulk(&self, request: Request<v1::BulkRequest>) -> Answer<v1::BulkResponse> {
        answer(self.apply(request.into_inner())).await
    }

    async fn stream_bulk(&self, request: Request<Streaming<v1::BulkRequest>>) -> Answer<Self::StreamBulkStream> {
        let state = (self.clone(), request.into_inner());
        let answers = futures::stream::try_unfold(state, |(services, mut bulks)| async {
            let next = tokio::select! {
                biased;
                () = services.stopping.cancelled() => Err(Status::unavailable("the node is stopping: use another")),
                next = bulks.message() => next,
            };
            let Some(bulk) = next? else { return Ok(None) };
            let applied = services.apply(bulk).await.map_err(convert::status)?;
            services.memory.release();
            Ok(Some((applied, (services, bulks))))
        });
        Ok(Response::new(answers.boxed()))
    }

    async fn get(&self, request: Request<v1::GetRequest>) -> Answer<v1::GetResponse> {
        let v1::GetRequest { key, options } = request.into_inner();
        answer(async {
            let outcome = self.node.get(get_item(key.unwrap_or_default())?, &get_options(options)?).await;
            outcome.result.as_ref().map_err(Clone::clone)?;
            Ok(get_response(outcome))
        })
        .await
    }

    async fn multi_get(&self, request: Request<v1::MultiGetRequest>) -> Answer<v1::MultiGetResponse> {
        let v1::MultiGetRequest { keys, options } = request.into_inner();
        answer(async {
            let items = keys.into_iter().map(get_item).collect::<Result<_, _>>()?;
            let outcomes = self.node.multi_get(items, &get_options(options)?).await?;
            Ok(v1::MultiGetResponse { documents: outcomes.into_iter().map(get_response).collect() })
        })
        .await
    }
}

impl Services {
    async fn apply(&self, bulk: v1::BulkRequest) -> Result<v1::BulkResponse, ApiError> {
        let index = Arc::from(bulk.index);
        let items = bulk.operations.into_iter().map(|operation| write_item(operation, &index));
        let response = self.node.bulk(items.collect::<Result<_, _>>()?, write_options(bulk.options)?).await?;
        Ok(v1::BulkResponse {
            took_ms: response.took_ms,
            errors: response.items.iter().any(|item| item.result.is_err()),
            items: response.items.into_iter().map(write_response).collect(),
        })
    }
}

fn write_item(operation: v1::Operation, default_index: &Arc<str>) -> Result<WriteItem, ApiError> {
    let (action, source_filter) = match operation.action.ok_or_else(|| invalid_request("action is missing"))? {
        operation::Action::Put(source) => (Action::Index(source.into()), None),
        operation::Action::Create(source) => (Action::Create(source.into()), None),
        operation::Action::Delete(_) => (Action::Delete, None),
        operation::Action::Update(v1::Update { doc, upsert, detect_noop, return_source }) => {
            let update = Update {
                doc: doc.into(),
                upsert: upsert.map(Into::into),
                detect_noop: detect_noop.unwrap_or(true),
                return_source: return_source.is_some(),
            };
            (Action::Update(update), return_source.map(convert::source_filter).map(Arc::new))
        }
    };
    Ok(WriteItem {
        index: if operation.index.is_empty() { default_index.clone() } else { operation.index.into() },
        id: Some(operation.id).filter(|id| !id.is_empty()),
        routing: operation.routing,
        versioning: operation.condition.map(versioning).transpose()?.unwrap_or_default(),
        action,
        source_filter,
        require_alias: operation.require_alias,
        require_data_stream: operation.require_data_stream,
        pipeline: operation.pipeline.map(Arc::from),
    })
}

fn versioning(condition: operation::Condition) -> Result<Versioning, ApiError> {
    let external = |version, version_type| Versioning { version: Some(version), version_type, ..Versioning::default() };
    Ok(match condition {
        operation::Condition::ExternalVersion(version) => external(version, VersionType::External),
        operation::Condition::ExternalVersionGte(version) => external(version, VersionType::ExternalGte),
        operation::Condition::IfUnchanged(stamp) => {
            let signed = |number| i64::try_from(number).map_err(|_| invalid_request("[if_unchanged] is out of range"));
            let (if_seq_no, if_primary_term) = (Some(signed(stamp.seq_no)?), Some(signed(stamp.primary_term)?));
            Versioning { if_seq_no, if_primary_term, ..Versioning::default() }
        }
    })
}

fn write_options(options: Option<v1::WriteOptions>) -> Result<WriteOptions, ApiError> {
    let options = options.unwrap_or_default();
    Ok(WriteOptions {
        refresh: match convert::known("refresh", options.refresh)? {
            v1::Refresh::Unspecified => RefreshPolicy::No,
            v1::Refresh::Immediate => RefreshPolicy::Immediate,
            v1::Refresh::WaitFor => RefreshPolicy::WaitFor,
        },
        wait_for_active_shards: convert::parsed(&options.wait_for_active_shards)?,
        timeout: convert::timeout(&options.timeout, DEFAULT_WRITE_TIMEOUT)?,
    })
}

fn write_response(outcome: WriteOutcome) -> v1::WriteResponse {
    let named = v1::WriteResponse { index: (*outcome.index).to_owned(), id: outcome.id, ..Default::default() };
    let written = match outcome.result {
        Ok(written) => written,
        Err(error) => return v1::WriteResponse { error: Some(convert::error(&error)), ..named },
    };
    let result = match written.result {
        WriteResult::Created => v1::WriteResult::Created,
        WriteResult::Updated => v1::WriteResult::Updated,
        WriteResult::Deleted => v1::WriteResult::Deleted,
        WriteResult::NotFound => v1::WriteResult::NotFound,
        WriteResult::Noop => v1::WriteResult::Noop,
    };
    v1::WriteResponse {
        result: result.into(),
        stamp: Some(convert::stamp(written.stamp)),
        copies: written.copies_written,
        source: written.source.map(convert::source),
        ..named
    }
}

fn get_item(v1::Key { index, id, routing, version, source }: v1::Key) -> Result<GetItem, ApiError> {
    if index.is_empty() || id.is_empty() {
        return Err(invalid_request("a key needs an index and an id"));
    }
    let source_filter = source.map(convert::source_filter).unwrap_or_default();
    Ok(GetItem { routing, version, source_filter, ..GetItem::new(index, id) })
}

fn get_options(options: Option<v1::GetOptions>) -> Result<GetOptions, ApiError> {
    let v1::GetOptions { realtime, refresh, preference } = options.unwrap_or_default();
    Ok(GetOptions { realtime: realtime.unwrap_or(true), refresh, preference: preference.parse()? })
}

fn get_response(outcome: GetOutcome) -> v1::GetResponse {
    let named = v1::GetResponse { index: (*outcome.index).to_owned(), id: outcome.id, ..Default::default() };
    match outcome.result {
        Ok(Some(document)) => v1::GetResponse {
            found: true,
            stamp: Some(convert::stamp(document.stamp)),
            routing: document.routing,
            source: document.source.map(convert::source),
            ..named
        },
        Ok(None) => named,
        Err(error) => v1::GetResponse { error: Some(convert::error(&error)), ..named },
    }
}
