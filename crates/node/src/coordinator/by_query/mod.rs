//! `_reindex`, `_update_by_query` and `_delete_by_query`: a scroll whose pages become bulks, run as a task.

mod progress;
mod slice;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::{Value, json};
use skerry_dsl::{Hit, SearchRequest, Slice};
use skerry_model::api::{
    IndexSelector, Purpose, SearchScope, VersionType, Versioning, WriteItem, WriteOptions, invalid_request,
};
use skerry_model::document::SourceFilter;
use skerry_model::write::Action;
use skerry_model::{ApiError, ErrorKind};

use self::progress::Board;
use self::slice::{Failure, Worker};
use super::resolve::evaluated;
use super::wall_clock_ms;
use crate::Node;
use crate::tasks::{Controls, TaskId, TaskLabel, TaskOutcome, TaskResponse};

const MAX_SLICES: u32 = 1024;
const MAX_AUTOMATIC_SLICES: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct ByQuery {
    pub change: Change,
    pub scope: SearchScope,
    /// Its size is that of a batch.
    pub search: SearchRequest,
    pub max_docs: Option<u64>,
    /// Whether a version conflict is only counted. Any other failure ends the task after its batch.
    pub proceeds_on_conflict: bool,
    /// How many scrolls run side by side. `None`: one for each shard.
    pub slices: Option<u32>,
    pub per_second: Option<f64>,
    pub keep_alive: Duration,
    /// Whether the changed indices are refreshed at the end.
    pub refresh: bool,
    pub write: WriteOptions,
    pub pipeline: Option<Arc<str>>,
    pub opaque_id: Option<String>,
}

/// What becomes of each document.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Copy(Destination),
    /// Indexes it again as it is, under the present mapping.
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub index: Arc<str>,
    pub must_be_new: bool,
    /// An external type carries each document's version over.
    pub version_type: VersionType,
    /// `None` keeps each document's own, and an empty one discards it.
    pub routing: Option<String>,
    pub require_alias: bool,
}

impl Node {
    /// Checks the request and starts its task, which goes on even if nobody waits for the outcome.
    pub async fn start_by_query(
        &self,
        mut request: ByQuery,
    ) -> Result<(TaskId, impl Future<Output = TaskOutcome> + use<>), ApiError> {
        request.check_counts()?;
        request.prepare_search()?;
        let slices = self.check_by_query(&request).await?;
        let controls = Controls::default();
        controls.per_second.send_replace(request.per_second);
        let board = Arc::new(Board::new(&request.change, slices, controls.clone()));
        let shown = board.clone();
        let running =
            self.0.tasks.begin(request.label(), self.owner(), wall_clock_ms(), controls, move || shown.status())?;
        let node = self.clone();
        let task = running.spawn(async move { node.run_by_query(&request, &board).await });
        let lost = || ErrorKind::Internal.because("the task ended without an outcome");
        Ok((task.id, async move { task.ended().await.ok_or_else(lost)? }))
    }

    /// Returns the number of slices.
    async fn check_by_query(&self, request: &ByQuery) -> Result<u32, ApiError> {
        let state = self.current_state().await?;
        let resolver = self.resolver(&state);
        let sources = resolver.indices(&request.scope.indices, Purpose::Read)?;
        if let Change::Copy(destination) = &request.change {
            let purpose = if destination.must_be_new { Purpose::CreateDocument } else { Purpose::Index };
            match resolver.one(&destination.index, purpose) {
                Ok(single) if sources.iter().any(|source| source.uuid == single.index.uuid) => {
                    let name = &single.index.name;
                    return Err(invalid_request(format!(
                        "reindex cannot write into an index its reading from [{name}]"
                    )));
                }
                Err(error) if error.kind == ErrorKind::IndexNotFound && !destination.require_alias => {
                    self.check_auto_creation(&state, &evaluated(&destination.index)?).map(drop)?;
                }
                found => drop(found?),
            }
        }
        let fewest_shards = sources.iter().map(|index| index.layout.shards.len()).min().unwrap_or(1);
        let automatic = (fewest_shards.min(MAX_AUTOMATIC_SLICES) as u64).min(request.max_docs.unwrap_or(u64::MAX));
        Ok(request.slices.unwrap_or(if request.search.slice.is_some() { 1 } else { automatic as u32 }))
    }

    async fn run_by_query(&self, request: &ByQuery, board: &Board) -> TaskOutcome {
        let (started, max) = (Instant::now(), board.slices() as u32);
        let work = |id: u32| {
            let slice = (max > 1).then_some(Slice { id, max, field: None }).or(request.search.slice.clone());
            let (id, max) = (u64::from(id), u64::from(max));
            let quota = request.max_docs.map_or(u64::MAX, |docs| docs / max + u64::from(id < docs % max));
            Worker::new(self, request, board, id as usize, quota).run(SearchRequest { slice, ..request.search.clone() })
        };
        let (mut changed, mut failures, mut error) = (BTreeSet::new(), Vec::new(), None);
        for (done, result) in join_all((0..max).map(work)).await {
            changed.extend(done.changed_indices);
            failures.extend(done.failures);
            error = error.or(result.err());
        }
        if request.refresh && !changed.is_empty() {
            let expressions = changed.iter().map(|name| name.to_string()).collect();
            let indices = IndexSelector { expressions, ignore_unavailable: true, ..IndexSelector::default() };
            self.unrestricted().refresh(&indices).await?;
        }
        let mut body = json!({ "took": started.elapsed().as_millis() as u64, "timed_out": false });
        if let (Value::Object(body), Value::Object(status)) = (&mut body, board.status()) {
            body.extend(status);
        }
        body["failures"] = failures.iter().map(Failure::to_json).collect();
        let status = failures.iter().map(|failure| failure.cause.status().0).max().unwrap_or(200);
        error.map_or(Ok(TaskResponse { status, body }), Err)
    }
}

impl ByQuery {
    fn check_counts(&self) -> Result<(), ApiError> {
        match self.slices.unwrap_or(1) {
            slices if !(1..=MAX_SLICES).contains(&slices) => {
                Err(invalid_request(format!("[slices] must be from 1 to {MAX_SLICES}, or auto")))
            }
            slices if self.max_docs.is_some_and(|docs| docs < slices.into()) => {
                Err(invalid_request("[max_docs] must be at least 1, and at least [slices]"))
            }
            2.. if self.search.slice.is_some() => Err(invalid_request("[slice] cannot be used with [slices]")),
            _ => Ok(()),
        }
    }

    /// Has the search fetch what the writes need, and no more.
    fn prepare_search(&mut self) -> Result<(), ApiError> {
        let search = &mut self.search;
        let lacks_source = search.fetch.source.as_ref().is_some_and(|filter| filter.disabled);
        if search.from > 0 || search.fetch.stored_fields.is_some() || search.timeout.is_some() {
            return Err(invalid_request("[from], [stored_fields] and [timeout] are not supported in this context"));
        }
        match &self.change {
            Change::Copy(_) if lacks_source => return Err(invalid_request("_source:false is not supported here")),
            Change::Copy(destination) => search.fetch.version = destination.version_type != VersionType::Internal,
            Change::Update => search.fetch.source = None,
            Change::Delete => search.fetch.source = Some(SourceFilter { disabled: true, ..SourceFilter::default() }),
        }
        search.fetch.seq_no_primary_term = !matches!(self.change, Change::Copy(_));
        if search.sort.is_empty() {
            search.set("sort", &json!("_doc"))?;
        }
        // A shard that is left out would leave its documents unchanged without a word.
        self.scope.allow_partial_results = false;
        search.validate().and(search.validate_paging(true))
    }

    fn label(&self) -> TaskLabel {
        let sources = self.scope.indices.expressions.join(", ");
        let (action, description) = match &self.change {
            Change::Copy(destination) => ("reindex", format!("reindex from [{sources}] to [{}]", destination.index)),
            Change::Update => ("update/byquery", format!("update-by-query [{sources}]")),
            Change::Delete => ("delete/byquery", format!("delete-by-query [{sources}]")),
        };
        let action = format!("indices:data/write/{action}");
        TaskLabel { action, description, opaque_id: self.opaque_id.clone(), is_cancellable: true }
    }
}

impl Change {
    /// A document is changed in place only if it is still as the search saw it.
    fn write_for(&self, hit: Hit) -> Result<WriteItem, ApiError> {
        let Hit { index, id, routing, version, seq_no_primary_term, source, .. } = hit;
        let no_source = || ErrorKind::IllegalArgument.because(format!("[{index}][{id}] didn't store _source"));
        let Self::Copy(destination) = self else {
            let action =
                if *self == Self::Delete { Action::Delete } else { Action::Index(source.ok_or_else(no_source)?) };
            let (if_seq_no, if_primary_term) =
                seq_no_primary_term.map(|(seq_no, term)| (seq_no.0.cast_signed(), term.0.cast_signed())).unzip();
            let versioning = Versioning { if_seq_no, if_primary_term, ..Versioning::default() };
            return Ok(WriteItem { routing, versioning, ..WriteItem::new(index, Some(id), action) });
        };
        let action =
            if destination.must_be_new { Action::Create } else { Action::Index }(source.ok_or_else(no_source)?);
        let version = version.filter(|_| destination.version_type != VersionType::Internal).map(u64::cast_signed);
        Ok(WriteItem {
            routing: destination.routing.clone().or(routing),
            versioning: Versioning { version, version_type: destination.version_type, ..Versioning::default() },
            require_alias: destination.require_alias,
            ..WriteItem::new(destination.index.clone(), Some(id), action)
        })
    }
}
