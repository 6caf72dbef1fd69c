//! A target's share of its sources' documents, and what each change in their logs means for it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use skerry_model::Position;
use skerry_model::log::{Change, Content, StoredDocument};
use skerry_model::routing::Division;

use super::Report;
use crate::state::{Seal, Stage};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub from: Division,
    pub to: Division,
    /// The target's number.
    pub number: u32,
}

/// A stretch of a source's committed log, less what cannot concern the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pulled {
    pub source: u32,
    pub after: Position,
    pub changes: Vec<(Position, Change)>,
    pub through: Position,
    /// Whether `through` was the source's commit point.
    pub is_at_end: bool,
    /// Under this seal the log ends at `through`, and no copy of the source serves a request.
    pub ends_under: Option<Seal>,
}

/// Two documents of different sources have one id, and the target can hold only one.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("document [{0}] exists under two routing values, which would meet in one shard")]
pub struct Collision(pub String);

impl Share {
    pub fn sources(&self) -> Range<u32> {
        self.from.overlapping(self.to, self.number)
    }

    pub fn holds_hash(&self, routing_hash: i32) -> bool {
        self.to.shard_of_hash(routing_hash) == self.number
    }

    pub fn holds(&self, change: &Change) -> bool {
        self.to.shard_of(change.routed_by()) == self.number
    }

    /// A change that is routed to another target may still replace a document that was routed to this one.
    pub(crate) fn may_concern(&self, change: &Change) -> bool {
        change.replaces || self.holds(change)
    }

    /// What the target logs for a source's change, given the document that it holds under that id.
    pub(crate) fn translate(
        &self,
        source: u32,
        change: &Change,
        held: Option<&StoredDocument>,
        now_ms: u64,
    ) -> Result<Option<Change>, Collision> {
        let held_from = held.map(|held| self.from.shard_of(held.routing.as_deref().unwrap_or(&change.id)));
        let content = match (held_from, self.holds(change)) {
            (Some(other), true) if other != source && change.source().is_some() => {
                return Err(Collision(change.id.clone()));
            }
            (Some(other), _) if other != source => return Ok(None),
            (None, false) => return Ok(None),
            (Some(_), false) => Content::Deleted { at_ms: now_ms },
            (_, true) => change.content.clone(),
        };
        Ok(Some(Change { replaces: held.is_some(), content, ..change.clone() }))
    }
}

/// What a target may tell the master once it has committed, and serves, one pull from each of its sources.
pub fn next_report(pulls: &[Pulled], seal: Seal, recorded: Stage) -> Option<Report> {
    let reached = if seal.holds() && pulls.iter().all(|pull| pull.ends_under == Some(seal)) {
        Stage::Complete
    } else if !seal.holds() && pulls.iter().all(|pull| pull.is_at_end) {
        Stage::CaughtUp
    } else {
        Stage::Behind
    };
    (reached > recorded).then_some(Report::Reached(reached, seal))
}
