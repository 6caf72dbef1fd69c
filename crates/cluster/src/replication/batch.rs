//! The writes of one request, checked and given their place in the log one by one.

use bytes::Bytes;
use skerry_model::document::merge_source;
use skerry_model::log::{Change, Content, LogEntry, LogPoint, Operation, Stamp, StoredDocument};
use skerry_model::write::{Action, Update, Write, WriteResult, Written};
use skerry_model::{ApiError, ErrorKind, MappingVersion, Position, SeqNo};

use super::copy::Core;
use super::versions::{next_version, remembered};
use super::{CopyLog, Fault, Segments};

pub struct Batch<'a, L: CopyLog, S> {
    core: &'a mut Core<L, S>,
    next_seq_no: &'a mut SeqNo,
}

/// What a write will do, if it is staged before the next is planned.
pub struct Planned {
    written: Written,
    change: Option<Change>,
}

impl Planned {
    /// The document that it will index, which the caller must check against the mapping first.
    pub fn source(&self) -> Option<&Bytes> {
        self.change.as_ref()?.source()
    }
}

/// What becomes of the document.
enum Fate {
    Indexed { source: Bytes, routing: Option<String> },
    Unchanged { source: Bytes, stamp: Stamp },
    Deleted,
}

impl<'a, L: CopyLog, S: Segments> Batch<'a, L, S> {
    pub(super) fn new(core: &'a mut Core<L, S>, next_seq_no: &'a mut SeqNo) -> Self {
        Self { core, next_seq_no }
    }

    /// Checks a write against its document as the log and this batch have left it.
    pub fn plan(
        &self,
        write: &Write,
        mapping_version: MappingVersion,
        now_ms: u64,
    ) -> Result<Result<Planned, ApiError>, Fault> {
        let latest = if write.id_is_generated { None } else { self.core.local.latest(&write.id)? };
        let latest = remembered(latest, now_ms, self.core.policy.gc_deletes);
        let replaces = latest.is_some_and(|latest| latest.deleted_at_ms.is_none());
        let fate = match &write.action {
            Action::Index(source) | Action::Create(source) => {
                Ok(Fate::Indexed { source: source.clone(), routing: write.routing.clone() })
            }
            Action::Update(update) => self.updated(write, update)?,
            Action::Delete => Ok(Fate::Deleted),
        };
        let (fate, version) = match fate.and_then(|fate| Ok((fate, next_version(write, latest)?))) {
            Ok(allowed) => allowed,
            Err(error) => return Ok(Err(error)),
        };
        let echo = |source: &Bytes| {
            matches!(write.action, Action::Update(Update { return_source: true, .. })).then(|| source.clone())
        };
        let (result, routing, content, source) = match fate {
            Fate::Unchanged { source, stamp } => {
                let written = Written { result: WriteResult::Noop, stamp, source: echo(&source) };
                return Ok(Ok(Planned { written, change: None }));
            }
            Fate::Indexed { source, routing } => {
                let (result, echoed) =
                    (if replaces { WriteResult::Updated } else { WriteResult::Created }, echo(&source));
                (result, routing, Content::Source { source, mapping_version }, echoed)
            }
            // Deleting what is not there is logged too: its version outranks a slower write that comes later.
            Fate::Deleted => {
                let result = if replaces { WriteResult::Deleted } else { WriteResult::NotFound };
                (result, write.routing.clone(), Content::Deleted { at_ms: now_ms }, None)
            }
        };
        let stamp = Stamp { version, seq_no: *self.next_seq_no, primary_term: self.core.term };
        let change = Change { id: write.id.clone(), routing, stamp, replaces, content };
        Ok(Ok(Planned { written: Written { result, stamp, source }, change: Some(change) }))
    }

    fn updated(&self, write: &Write, update: &Update) -> Result<Result<Fate, ApiError>, Fault> {
        let Some(current) = self.document(&write.id)? else {
            let upserted = update.upsert.clone().map(|source| Fate::Indexed { source, routing: write.routing.clone() });
            let missing = || ErrorKind::DocumentMissing.because(format!("[{}]: document missing", write.id));
            return Ok(upserted.ok_or_else(missing));
        };
        Ok(merge_source(&current.source, &update.doc).map(|merged| match merged {
            None if update.detect_noop => Fate::Unchanged { source: current.source, stamp: current.stamp },
            merged => Fate::Indexed {
                source: merged.unwrap_or(current.source),
                routing: write.routing.clone().or(current.routing),
            },
        }))
    }

    /// Takes back all that was staged.
    pub fn discard(&mut self) {
        let local = &mut self.core.local;
        local.tail.truncate_after(local.log.history().last().position);
        *self.next_seq_no = local.next_seq_no();
    }

    /// Returns the write's answer, and its position if it logs anything.
    pub fn stage(&mut self, Planned { written, change }: Planned) -> (Written, Option<Position>) {
        (written, change.map(|change| self.push(Operation::Change(change))))
    }

    pub(super) fn push(&mut self, operation: Operation) -> Position {
        let point = LogPoint { term: self.core.term, position: self.core.local.last().next() };
        if let Operation::Change(change) = &operation {
            *self.next_seq_no = change.stamp.seq_no.next().max(*self.next_seq_no);
        }
        self.core.local.tail.push(LogEntry { point, operation });
        point.position
    }

    pub(super) fn document(&self, id: &str) -> Result<Option<StoredDocument>, Fault> {
        self.core.local.document(id)
    }
}
