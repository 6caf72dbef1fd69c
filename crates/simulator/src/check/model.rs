//! What one write does to one document. It is written apart from the product's rules, so that each checks the other.

use bytes::Bytes;
use skerry_model::ErrorKind;
use skerry_model::log::Change;
use skerry_model::write::{Action, Condition, Write, WriteResult, Written};

use crate::request::marked;

#[derive(Debug, PartialEq)]
pub enum Expected {
    /// The answer of a write that logs nothing.
    Unchanged(Result<Written, ErrorKind>),
    Changed {
        result: WriteResult,
        version: u64,
        source: Option<Bytes>,
    },
}

/// `before` is the document's last change, which may be a delete.
pub fn expected(write: &Write, before: Option<&Change>) -> Expected {
    let live = before.and_then(Change::document);
    let source = match (&write.action, &live) {
        (Action::Create(_), Some(_)) => return Expected::Unchanged(Err(ErrorKind::VersionConflict)),
        (Action::Index(source) | Action::Create(source), _) => Some(source.clone()),
        (Action::Update(update), Some(live)) => Some(marked(&live.source, update)),
        (Action::Update(update), None) if update.upsert.is_some() => update.upsert.clone(),
        (Action::Update(_), None) => return Expected::Unchanged(Err(ErrorKind::DocumentMissing)),
        (Action::Delete, _) => None,
    };
    let current = before.map(|change| change.stamp.version);
    let next = current.unwrap_or(0) + 1;
    let (allowed, version) = match write.condition {
        Condition::None => (true, next),
        Condition::Unchanged { seq_no, primary_term } => {
            let stamp = live.as_ref().map(|live| (live.stamp.seq_no, live.stamp.primary_term));
            (stamp == Some((seq_no, primary_term)), next)
        }
        Condition::VersionAbove(given) => (Some(given) > current, given),
        Condition::VersionAtLeast(given) => (Some(given) >= current, given),
    };
    if !allowed {
        return Expected::Unchanged(Err(ErrorKind::VersionConflict));
    }
    let result = match (live, &source) {
        (Some(live), Some(source)) if matches!(write.action, Action::Update(_)) && live.source == source => {
            return Expected::Unchanged(Ok(Written { result: WriteResult::Noop, stamp: live.stamp, source: None }));
        }
        (Some(_), Some(_)) => WriteResult::Updated,
        (None, Some(_)) => WriteResult::Created,
        (Some(_), None) => WriteResult::Deleted,
        (None, None) => WriteResult::NotFound,
    };
    Expected::Changed { result, version, source }
}
