//! A copy that is not the primary: it appends what the primary sends, and installs the manifests that it offers.

use skerry_model::log::LogPoint;
use skerry_model::manifest::Manifest;
use skerry_model::{CopyId, NodeId};

use super::copy::Core;
use super::local::Local;
use super::{Append, CopyLog, Effect, Fault, Message, Offer, Segments, Status};

#[derive(Default)]
pub(super) struct Follower {
    /// The primary of the current term, once it has spoken.
    primary: Option<(NodeId, CopyId)>,
    round: u64,
    installing: bool,
    fetched_bytes: u64,
}

impl Follower {
    pub fn on_new_term(&mut self) {
        (self.primary, self.round) = (None, 0);
    }

    pub fn follow(&mut self, node: NodeId, copy: CopyId) {
        self.primary = Some((node, copy));
    }

    /// The primary of an idle shard sends nothing, so a copy that has restarted must speak first.
    fn primary_to_greet<L: CopyLog, S>(core: &Core<L, S>) -> Option<(NodeId, CopyId)> {
        let (node, copy) = (core.record.primary_node()?, core.record.primary?.copy);
        (!core.local.caught_up && copy != core.me.copy && !core.dead.contains(&node)).then_some((node, copy))
    }

    pub fn needs_to_greet<L: CopyLog, S>(&self, core: &Core<L, S>) -> bool {
        Self::primary_to_greet(core).is_some()
    }

    pub fn greet<L: CopyLog, S: Segments>(&self, core: &mut Core<L, S>) {
        if let Some((node, copy)) = Self::primary_to_greet(core) {
            self.report_to(core, node, copy);
        }
    }

    pub fn report<L: CopyLog, S: Segments>(&self, core: &mut Core<L, S>) {
        if let Some((node, copy)) = self.primary {
            self.report_to(core, node, copy);
        }
    }

    pub fn report_to<L: CopyLog, S: Segments>(&self, core: &mut Core<L, S>, node: NodeId, copy: CopyId) {
        let local = &core.local;
        let status = Status {
            term: core.term,
            run: core.me.run,
            tail: local.tail.history().clone(),
            durable: local.durable,
            committed: local.tail.history().point_at(local.commit).unwrap_or_default(),
            round: self.round,
            manifest: local.manifest().id,
            caught_up: local.caught_up,
            fetched_bytes: self.fetched_bytes,
            seal: core.record.seal,
        };
        core.effects.push(Effect::Send { node, copy, message: Message::Status(status) });
    }

    pub fn on_append<L: CopyLog, S: Segments>(&mut self, core: &mut Core<L, S>, append: Append) -> Result<(), Fault> {
        self.round = self.round.max(append.round);
        // New entries are reported once they are fsynced.
        if !extend_log(&mut core.local, append)? {
            self.report(core);
        }
        Ok(())
    }

    pub fn on_offer<L: CopyLog, S: Segments>(
        &mut self,
        core: &mut Core<L, S>,
        from: NodeId,
        Offer { run, manifest, .. }: Offer,
    ) -> Result<(), Fault> {
        let local = &mut core.local;
        if run != core.me.run {
            self.report(core);
        } else if manifest.id <= local.manifest().id {
            local.caught_up = true;
            self.report(core);
        } else if self.installing {
            self.report(core);
        } else {
            let flush = !holds_point_of(local, &manifest)?;
            self.installing = true;
            core.effects.push(Effect::Install { from, manifest, current: local.segments.clone(), flush });
        }
        Ok(())
    }

    pub fn on_fetched(&mut self, bytes: u64) {
        self.fetched_bytes += bytes;
    }

    pub fn on_installed<L: CopyLog, S: Segments>(
        &mut self,
        core: &mut Core<L, S>,
        segments: Option<S>,
    ) -> Result<(), Fault> {
        self.installing = false;
        let local = &mut core.local;
        if let Some(segments) = segments.filter(|segments| segments.manifest().id > local.manifest().id) {
            // A committed point that the log held is never rolled back. So one that it lacks now it lacked when
            // the install began, and the segments have been flushed.
            if holds_point_of(local, segments.manifest())? {
                local.adopt(segments);
            } else {
                local.jump_to(segments)?;
            }
            local.tail.drop_through(local.published());
            self.report(core);
        }
        Ok(())
    }
}

/// Whether the log reaches a newer manifest. Both it and the log up to `commit` are committed, so they must agree.
fn holds_point_of<L: CopyLog, S: Segments>(local: &Local<L, S>, manifest: &Manifest) -> Result<bool, Fault> {
    let holds = local.tail.history().holds(manifest.point);
    if !holds && manifest.point.position <= local.commit { Err(Fault::Diverged) } else { Ok(holds) }
}

/// Appends the entries that are new, first rolling back any of an older term in their place. Returns whether
/// there were any.
fn extend_log<L: CopyLog, S: Segments>(local: &mut Local<L, S>, append: Append) -> Result<bool, Fault> {
    let Append { previous, entries, commit, .. } = append;
    // What lies before the tail is committed, and so the same in the primary's log.
    let agrees = |point: LogPoint| local.tail.history().holds(point) || point.position < local.tail.base();
    if !agrees(previous) {
        return Ok(false);
    }
    let known = entries.iter().take_while(|entry| agrees(entry.point)).count();
    let shared = entries[..known].last().map_or(previous, |entry| entry.point).position;
    let end = entries.last().map_or(previous, |entry| entry.point).position;
    if end > shared {
        if shared < local.last() {
            local.roll_back_to(shared)?;
        }
        entries.into_iter().skip(known).for_each(|entry| local.tail.push(entry));
        local.write_out()?;
    }
    local.commit = local.commit.max(commit.min(end));
    Ok(end > shared)
}
