//! One scroll of a task: reads a page while it writes the last, at the pace that the task is allowed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use skerry_dsl::{Hit, SearchRequest, SearchResponse};
use skerry_model::api::WriteItem;
use skerry_model::write::WriteResult;
use skerry_model::{ApiError, ErrorKind};
use tokio::time::{Instant, sleep, sleep_until};

use super::ByQuery;
use super::progress::Board;
use crate::Node;

const LONGEST_THROTTLE: Duration = Duration::from_secs(3600);
/// What an overloaded node refuses is tried again after this, then twice as long, and so on.
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_RETRIES: u32 = 11;

#[derive(Clone, Copy)]
pub(super) struct Worker<'a> {
    node: &'a Node,
    request: &'a ByQuery,
    board: &'a Board,
    id: usize,
    /// How many documents it may change.
    quota: u64,
}

#[derive(Default)]
pub(super) struct Done {
    pub changed_indices: BTreeSet<Arc<str>>,
    pub failures: Vec<Failure>,
    written: u64,
}

pub(super) struct Failure {
    index: Arc<str>,
    id: String,
    pub cause: ApiError,
}

impl<'a> Worker<'a> {
    pub fn new(node: &'a Node, request: &'a ByQuery, board: &'a Board, id: usize, quota: u64) -> Self {
        Self { node, request, board, id, quota }
    }

    pub async fn run(self, search: SearchRequest) -> (Done, Result<(), ApiError>) {
        let size = self.quota.min(search.size.into()) as u32;
        let (mut done, search) = (Done::default(), Arc::new(SearchRequest { size, ..search }));
        let open = || self.node.open_scroll(&self.request.scope, search.clone(), Some(self.request.keep_alive));
        let first = match self.searched(open).await {
            Ok(first) => first,
            Err(error) => return (done, Err(error)),
        };
        self.board.slice(self.id).total = first.hits.total.map_or(0, |total| total.value).min(self.quota);
        let scroll = first.scroll_id.unwrap_or_default();
        let result = self.write_pages(&scroll, first.hits.hits, &mut done).await;
        // It expires by itself if this fails.
        self.node.close_context(&scroll).await.ok();
        (done, result)
    }

    async fn write_pages(self, scroll: &str, mut page: Vec<Hit>, done: &mut Done) -> Result<(), ApiError> {
        let goes_on = |done: &Done| {
            done.failures.is_empty() && done.written < self.quota && !self.board.controls.cancelled.is_cancelled()
        };
        while !page.is_empty() && goes_on(done) {
            let (started, count) = (Instant::now(), page.len());
            let pause = self.pause_after(count);
            let longest = self.node.0.control.state().catalog.settings.effective().max_keep_alive;
            let keep_alive = Some(self.request.keep_alive.saturating_add(pause).min(longest));
            let write = async {
                // Conflicts do not use up the quota, so the rest of a page may yet be needed.
                let mut hits = page.into_iter();
                while hits.len() > 0 && goes_on(done) {
                    let room = usize::try_from(self.quota - done.written).unwrap_or(usize::MAX);
                    let items = hits.by_ref().take(room).map(|hit| self.request.change.write_for(hit));
                    self.write(items.collect::<Result<_, _>>()?, done).await?;
                }
                Ok::<_, ApiError>(())
            };
            let (written, next) = tokio::join!(write, self.searched(|| self.node.continue_scroll(scroll, keep_alive)));
            written?;
            if !goes_on(done) {
                break;
            }
            page = next?.hits.hits;
            if !page.is_empty() {
                self.throttle(started, count, pause).await;
            }
        }
        Ok(())
    }

    async fn searched<F>(self, search: impl Fn() -> F) -> Result<SearchResponse, ApiError>
    where
        F: Future<Output = Result<SearchResponse, ApiError>>,
    {
        let mut retries = 0;
        loop {
            match Box::pin(search()).await {
                Err(error) if error.status().0 == 429 && self.back_off(&mut retries).await => {
                    self.board.slice(self.id).search_retries += 1;
                }
                result => return result,
            }
        }
    }

    async fn write(self, mut items: Vec<WriteItem>, done: &mut Done) -> Result<(), ApiError> {
        self.board.slice(self.id).batches += 1;
        items.iter_mut().for_each(|item| item.pipeline.clone_from(&self.request.pipeline));
        let mut retries = 0;
        loop {
            let outcomes = Box::pin(self.node.bulk(items.clone(), self.request.write)).await?.items;
            let mut rejected = Vec::new();
            {
                let mut progress = self.board.slice(self.id);
                for (item, outcome) in items.into_iter().zip(outcomes) {
                    let failure = |cause| Failure { index: outcome.index.clone(), id: outcome.id.clone(), cause };
                    match outcome.result {
                        Ok(acknowledged) => {
                            *match acknowledged.result {
                                WriteResult::Created => &mut progress.created,
                                WriteResult::Updated => &mut progress.updated,
                                WriteResult::Deleted => &mut progress.deleted,
                                WriteResult::NotFound | WriteResult::Noop => &mut progress.noops,
                            } += 1;
                            done.written += 1;
                            // A document that a pipeline dropped may name an index that was never made.
                            done.changed_indices
                                .extend((acknowledged.result != WriteResult::Noop).then_some(outcome.index));
                        }
                        Err(error) if error.kind == ErrorKind::Rejected => rejected.push((item, failure(error))),
                        Err(error) if error.kind == ErrorKind::VersionConflict => {
                            progress.version_conflicts += 1;
                            done.failures.extend((!self.request.proceeds_on_conflict).then(|| failure(error)));
                        }
                        Err(error) => done.failures.push(failure(error)),
                    }
                }
            }
            let failures: Vec<_>;
            (items, failures) = rejected.into_iter().unzip();
            if items.is_empty() || !self.back_off(&mut retries).await {
                done.failures.extend(failures);
                return Ok(());
            }
            self.board.slice(self.id).bulk_retries += 1;
        }
    }

    /// Says whether to try again.
    async fn back_off(self, retries: &mut u32) -> bool {
        let pause = sleep(FIRST_BACKOFF * (1 << *retries));
        *retries += 1;
        *retries <= MAX_RETRIES && self.board.controls.cancelled.run_until_cancelled(pause).await.is_some()
    }

    /// How long after the start of a batch of so many documents the next may start.
    fn pause_after(self, documents: usize) -> Duration {
        let seconds = self.board.slice_rate().map_or(0.0, |rate| documents as f64 / rate);
        Duration::try_from_secs_f64(seconds).map_or(LONGEST_THROTTLE, |pause| pause.min(LONGEST_THROTTLE))
    }

    /// A higher rate shortens the pause at once. A lower one waits for the next batch, since the scroll was kept alive
    /// only for `longest`.
    async fn throttle(self, batch_started: Instant, documents: usize, longest: Duration) {
        let controls = &self.board.controls;
        let mut rates = controls.per_second.subscribe();
        loop {
            let (now, until) = (Instant::now(), batch_started + self.pause_after(documents).min(longest));
            if until <= now || controls.cancelled.is_cancelled() {
                return;
            }
            self.board.slice(self.id).throttled_until = Some(until);
            tokio::select! {
                () = sleep_until(until) => {}
                () = controls.cancelled.cancelled() => {}
                _ = rates.changed() => {}
            }
            let mut progress = self.board.slice(self.id);
            progress.throttled += now.elapsed();
            progress.throttled_until = None;
        }
    }
}

impl Failure {
    pub fn to_json(&self) -> Value {
        json!({ "index": self.index, "id": self.id, "cause": self.cause.to_json(), "status": self.cause.status().0 })
    }
}
