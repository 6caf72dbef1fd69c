//! A write's way through its primary: checked against the mapping, logged, and confirmed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use skerry_cluster::replication::{Batch, Fault};
use skerry_cluster::state::IndexRecord;
use skerry_model::document::ParsedDocument;
use skerry_model::mapping::DynamicFields;
use skerry_model::settings::Use;
use skerry_model::write::{Action, Write, WriteResult, Written};
use skerry_model::{ApiError, ErrorKind, Position, Term};
use tokio::time::timeout;

use super::checker::{Checker, record_fields};
use super::context::wall_clock_ms;
use super::disk::{DiskLog, DiskSegments};
use super::live_copy::{Confirmation, LiveCopy, ROLE_TIMEOUT};
use super::{ShardError, ShardWrite, ShardWritten};
use crate::vitals::{SlowKind, SlowWork};

/// Writes wait while more than this waits for the indexer, so that a refresh is never far away.
const MAX_BACKLOG_BYTES: u64 = 4 << 20;
/// A write that finds no room for this long gets a 429.
const ROOM_TIMEOUT: Duration = Duration::from_secs(30);
/// One is enough, unless other requests change the same fields or documents meanwhile.
const MAX_MAPPING_ROUNDS: usize = 8;

enum Attempt {
    Staged {
        results: Vec<Result<Written, ApiError>>,
        logged_any: bool,
        confirmation: Confirmation,
    },
    /// Nothing was logged: the mapping must be recorded first.
    NeedsFields(DynamicFields),
}

pub(super) async fn write(copy: Arc<LiveCopy>, request: ShardWrite) -> Result<ShardWritten, ShardError> {
    let started = Instant::now();
    admit(&copy, request.term).await?;
    let (context, request) = (&copy.context, Arc::new(request));
    // A write may have waited for longer than it took to set a block.
    if let Some(index) = context.control.state().indices.get(&request.shard.index) {
        index.settings.check_blocks(Use::Write, &index.name)?;
    }
    let mut failure = ErrorKind::Rejected.because("the index's mapping keeps changing under this request");
    for _ in 0..MAX_MAPPING_ROUNDS {
        let (attempting, attempted) = (copy.clone(), request.clone());
        match context.pools.write.run(move || attempt(&attempting, &attempted)).await?? {
            Attempt::Staged { results, logged_any, confirmation } => {
                match confirmation.wait().await {
                    Err(_) if logged_any => return Err(ShardError::unknown_outcome()),
                    confirmed => confirmed?,
                }
                let (took, state) = (started.elapsed(), context.control.state());
                count(&copy, &results, took);
                state.indices.get(&request.shard.index).inspect(|index| log_if_slow(&copy, index, &request, took));
                let in_sync = state.shard(request.shard).map_or(1, |shard| shard.in_sync.len());
                return Ok(ShardWritten { results, copies_in_sync: in_sync as u32 });
            }
            Attempt::NeedsFields(fields) => {
                failure = record_fields(context, request.shard, fields).await?.unwrap_or(failure);
            }
        }
    }
    Err(failure.into())
}

/// Waits for the copy to learn of the request's term, and to have room.
pub(super) async fn admit(copy: &LiveCopy, term: Term) -> Result<(), ShardError> {
    copy.settles(ROLE_TIMEOUT, |summary| summary.term > term || summary.is_primary && summary.term == term).await;
    let has_room = copy.settles(ROOM_TIMEOUT, |summary| summary.has_room || !summary.is_primary).await;
    let is_small = |bytes: &u64| *bytes <= MAX_BACKLOG_BYTES;
    let keeps_up = is_small(&copy.backlog_bytes.borrow())
        || timeout(ROOM_TIMEOUT, copy.backlog_bytes.subscribe().wait_for(is_small)).await.is_ok();
    if has_room && keeps_up {
        return Ok(());
    }
    Err(ErrorKind::Rejected.because("the shard's copies are behind with indexing what was written before").into())
}

fn attempt(copy: &Arc<LiveCopy>, request: &ShardWrite) -> Result<Attempt, ShardError> {
    let schema = copy.context.schema(request.shard).ok_or_else(ShardError::closed)?;
    let mut checker = Checker::new(&schema);
    // Whole documents are parsed before the lock is taken. An update's result is known only under it.
    let check_early = |write: &Write| match &write.action {
        Action::Index(source) | Action::Create(source) => checker.check(source).map(Some),
        Action::Update(_) | Action::Delete => Ok(None),
    };
    let checked: Vec<_> = request.writes.iter().map(check_early).collect();
    if let Some(fields) = checker.take_new_fields() {
        return Ok(Attempt::NeedsFields(fields));
    }
    let mut began = false;
    let staged = copy.request(|running, now, ticket| {
        began = true;
        let mut parsed = Vec::new();
        let fill = |batch: &mut Batch<_, _>| stage_all(batch, &request.writes, checked, &mut checker, &mut parsed);
        let staged = running.machine.write(now, request.term, request.refresh, ticket, fill)?;
        running.parsed.extend(parsed);
        Ok(staged)
    });
    // A copy that failed while it was logging may have logged some.
    let closed = || if began { ShardError::unknown_outcome() } else { ShardError::closed() };
    let ((results, logged_any), confirmation) = staged.ok_or_else(closed)??;
    Ok(match checker.take_new_fields() {
        Some(fields) => Attempt::NeedsFields(fields),
        None => Attempt::Staged { results, logged_any, confirmation },
    })
}

type Staged = (Vec<Result<Written, ApiError>>, bool);

/// Stages all the writes that pass, or none if an update turns out to need new fields.
fn stage_all(
    batch: &mut Batch<DiskLog, DiskSegments>,
    writes: &[Write],
    checked: Vec<Result<Option<ParsedDocument>, ApiError>>,
    checker: &mut Checker,
    parsed: &mut Vec<(Position, ParsedDocument)>,
) -> Result<Staged, Fault> {
    let (now_ms, mut logged_any) = (wall_clock_ms(), false);
    let mut results = Vec::with_capacity(writes.len());
    for (write, checked) in writes.iter().zip(checked) {
        let planned = batch.plan(write, checker.schema.version, now_ms)?;
        results.push(checked.and_then(|document| {
            let planned = planned?;
            let document = match (document, planned.source()) {
                (None, Some(updated)) => Some(checker.check(updated)?),
                (document, _) => document,
            };
            let (written, position) = batch.stage(planned);
            logged_any |= position.is_some();
            parsed.extend(position.zip(document));
            Ok(written)
        }));
    }
    if checker.needs_fields() {
        batch.discard();
        parsed.clear();
    }
    Ok((results, logged_any))
}

fn count(copy: &LiveCopy, results: &[Result<Written, ApiError>], took: Duration) {
    copy.counters.writes.add(took);
    for written in results.iter().flatten() {
        let counter = match written.result {
            WriteResult::Created | WriteResult::Updated => &copy.counters.indexed,
            WriteResult::Deleted | WriteResult::NotFound => &copy.counters.deleted,
            WriteResult::Noop => &copy.counters.noops,
        };
        counter.fetch_add(1, Relaxed);
    }
}

fn log_if_slow(copy: &LiveCopy, index: &IndexRecord, request: &ShardWrite, took: Duration) {
    let settings = &index.settings.slow_log;
    let Some(severity) = settings.index.severity(took) else { return };
    let first = request.writes.iter().flat_map(|write| write.action.texts()).next();
    // What the mapping keeps out of `_source` is shown to no reader.
    let first = first.and_then(|text| index.mapping.source_filter().apply(text)).unwrap_or_default();
    let work = SlowWork {
        index: &index.name,
        shard: request.shard.number,
        kind: SlowKind::Index,
        source: &first[..first.len().min(settings.document_bytes)],
        opaque_id: &request.opaque_id,
    };
    copy.context.slow_log.record(work, took, severity);
}
