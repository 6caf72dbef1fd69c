//! A primary's part in a reshard: a source hands out its committed log, and a target logs its share of it.

use skerry_model::Position;
use skerry_model::log::{LogEntry, Operation};
use skerry_model::manifest::Followed;

use super::{Batch, CopyLog, Fault, Refusal, Segments, ShardCopy};
use crate::reshard::{Collision, Pulled, Share};

impl<L: CopyLog, S: Segments> ShardCopy<L, S> {
    /// The committed entries after a position, as many as one message of entries holds.
    pub fn pull(&self, share: &Share, source: u32, after: Position) -> Result<Result<Pulled, Refusal>, Fault> {
        let (core, commit) = (&self.core, self.commit());
        let Some(leader) = self.leader.as_ref().filter(|_| after <= commit) else {
            return Ok(Err(Refusal::NotPrimary));
        };
        if after < self.log().history().base().position {
            return Ok(Err(Refusal::Trimmed));
        }
        let entries = if after < commit { self.log().read_some(after, core.policy.append_bytes)? } else { Vec::new() };
        let through = entries.last().map_or(after, |entry| entry.point.position.min(commit));
        let concerns = |LogEntry { point, operation }| match operation {
            Operation::Change(change) if point.position <= through && share.may_concern(&change) => {
                Some((point.position, change))
            }
            _ => None,
        };
        let (changes, is_at_end) = (entries.into_iter().filter_map(concerns).collect(), through == commit);
        let ends_under = (is_at_end && leader.is_sealed_and_still(core)).then_some(core.record.seal);
        Ok(Ok(Pulled { source, after, changes, through, is_at_end, ends_under }))
    }

    /// How far this copy's log, committed or not, holds those of its sources.
    pub fn followed(&self) -> Followed {
        let local = &self.core.local;
        let logged = local.tail.after(local.published()).filter_map(LogEntry::followed);
        local.manifest().followed.clone().into_iter().chain(logged).collect()
    }
}

impl<L: CopyLog, S: Segments> Batch<'_, L, S> {
    /// Stages the target's share of a pull that starts where [`ShardCopy::followed`] ends, up to any collision. That
    /// may be only an id that has moved: the other source's log will then delete it.
    pub fn follow(&mut self, share: &Share, pulled: &Pulled, now_ms: u64) -> Result<Option<Collision>, Fault> {
        let (mut through, mut collision) = (pulled.through, None);
        for (position, change) in &pulled.changes {
            match share.translate(pulled.source, change, self.document(&change.id)?.as_ref(), now_ms) {
                Ok(Some(change)) => _ = self.push(Operation::Change(change)),
                Ok(None) => {}
                Err(found) => {
                    (through, collision) = (Position(position.0 - 1), Some(found));
                    break;
                }
            }
        }
        if through > pulled.after {
            self.push(Operation::Followed { source: pulled.source, through });
        }
        Ok(collision)
    }
}
