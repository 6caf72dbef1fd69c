//! Turns a record's waiting commands, and the placer's plan for it, into one write.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use fastrand::Rng;
use skerry_model::settings::IndexSettings;
use skerry_model::{ApiError, ErrorKind, IndexUuid, ShardId};

use super::Master;
use super::jobs::{Creation, Job, Verdict};
use crate::command::Command;
use crate::control::context::Context;
use crate::placement::{Fleet, Placer};
use crate::reshard;
use crate::state::{Catalog, IndexRecord, NameChange, Record, RecordKey, Reshard, Revision, ShardChange, ShardRecord};

impl Master {
    pub(super) fn write_drafts(&mut self, cx: &mut Context) {
        if !self.ledger.is_loaded() {
            return;
        }
        let mut after = Bound::Unbounded;
        while self.ledger.has_room() {
            let due = self.placer.take_due(cx.now);
            if !due.is_empty() {
                self.dirty.extend(due.into_iter().map(RecordKey::Index));
                after = Bound::Unbounded;
            }
            let Some(&key) = self.dirty.range((after, Bound::Unbounded)).next() else { break };
            after = Bound::Excluded(key);
            if self.ledger.is_writing(key) {
                continue;
            }
            match key {
                RecordKey::Catalog => {
                    self.dirty.remove(&key);
                    self.draft_catalog(cx);
                }
                // No shard may change before the catalog says which are in doubt.
                _ if self.restorer.repair(RecordKey::Catalog).is_some() || self.members.is_outnumbered(cx.now) => break,
                RecordKey::Index(uuid) => {
                    self.dirty.remove(&key);
                    self.draft_index(uuid, cx);
                }
                RecordKey::Resource(id) => {
                    self.dirty.remove(&key);
                    self.draft_resource(id, cx);
                }
            }
        }
    }

    /// What the next write of a record starts from.
    fn base(&self, key: RecordKey) -> Option<&Record> {
        self.restorer.repair(key).or(self.ledger.get(key))
    }

    fn submit(&mut self, changed: Option<Record>, key: RecordKey, verdicts: Vec<Verdict>, cx: &mut Context) {
        match changed {
            Some(record) => {
                self.ledger.write(record, cx);
                self.jobs.await_write(key, verdicts);
            }
            None => self.jobs.decide(verdicts),
        }
    }

    fn draft_catalog(&mut self, cx: &mut Context) {
        let key = RecordKey::Catalog;
        let base = self.base(key).and_then(Record::as_catalog).cloned().unwrap_or_default();
        let mut draft = Catalog::clone(&base);
        if draft.cluster_uuid.is_empty() {
            draft.cluster_uuid = format!("{:032x}", cx.rng.u128(..));
        }
        let mut verdicts = Vec::new();
        for job in self.jobs.take(key) {
            match self.apply_to_catalog(&mut draft, &job, cx) {
                Some(result) => verdicts.push((job, result)),
                None => self.jobs.requeue([job]),
            }
        }
        // Each master writes the catalog once. After that, no earlier one can name an index whose record is deleted.
        let must_write = draft != *base || self.restorer.repair(key).is_some() || base.revision.epoch != cx.epoch;
        draft.revision = next_revision(base.revision, cx);
        self.submit(must_write.then(|| Record::Catalog(Arc::new(draft))), key, verdicts, cx);
    }

    /// None if the job must wait.
    fn apply_to_catalog(&mut self, draft: &mut Catalog, job: &Job, cx: &mut Context) -> Option<Result<(), ApiError>> {
        if draft.recent_requests.contains(job.nonce()) {
            return Some(Ok(()));
        }
        let result = match &job.command {
            Command::CreateIndex { name, settings, mapping, created_ms, changes, documents } => {
                let build = |uuid| {
                    IndexRecord::new(uuid, name.clone(), (**settings).clone(), (**mapping).clone(), *created_ms)
                        .starting_with(documents.clone())
                };
                self.create_index(draft, (name, changes), job.nonce(), build, &mut cx.rng)?
            }
            Command::DeleteIndices(indices) => draft.delete_indices(indices),
            Command::ChangeNames(changes) => draft.changed(changes).map(|changed| *draft = changed),
            Command::PutResource { kind, name, body, replacing } => {
                let before = draft.resources.get(*kind, name);
                let result = self.put_resource(draft, (*kind, name), (body, *replacing), job.nonce(), &mut cx.rng)?;
                if draft.resources.get(*kind, name) == before {
                    return Some(result);
                }
                result
            }
            Command::DeleteResources { kind, names } => {
                names.iter().for_each(|name| draft.set_resource(*kind, name, None));
                Ok(())
            }
            Command::UpdateClusterSettings(update) => draft.settings.updated(update).map(|new| draft.settings = new),
            // Both are safe to repeat, and must not cost a write when nothing changes.
            Command::Drain(names) => return Some(self.drain(draft, names, cx)),
            Command::Barrier => return Some(Ok(())),
            _ => Ok(()),
        };
        if result.is_ok() {
            draft.recent_requests.push(job.nonce());
        }
        Some(result)
    }

    fn drain(&self, draft: &mut Catalog, names: &BTreeSet<String>, cx: &Context) -> Result<(), ApiError> {
        let before = std::mem::replace(&mut draft.draining, names.clone());
        let fleet = self.members.fleet(draft, self.settings.clone(), cx.now);
        let Some(reason) = self.placer.drain_obstacle(&fleet) else { return Ok(()) };
        draft.draining.retain(|name| before.contains(name));
        Err(ErrorKind::IllegalArgument.because(reason))
    }

    /// Has the index's record written first, and names it only then. Others that want the name wait for the outcome.
    fn create_index(
        &mut self,
        draft: &mut Catalog,
        (name, changes): (&str, &[NameChange]),
        nonce: u64,
        build: impl FnOnce(IndexUuid) -> IndexRecord,
        rng: &mut Rng,
    ) -> Option<Result<(), ApiError>> {
        let replaces = draft.names.get(name).is_some_and(|&old| changes.contains(&NameChange::DeleteIndex(old)));
        if let Some(taken) = draft.check_free(name).err().filter(|_| !replaces) {
            return Some(Err(taken));
        }
        let creation =
            self.creations.entry(name.to_owned()).or_insert_with(|| Creation { uuid: IndexUuid(rng.u128(..)), nonce });
        let (uuid, key) = (creation.uuid, RecordKey::Index(creation.uuid));
        if creation.nonce != nonce {
            return None;
        }
        if self.ledger.get(key).is_none() {
            self.unwritten.entry(uuid).or_insert_with(|| Arc::new(build(uuid)));
            self.dirty.insert(key);
            return None;
        }
        let replaced = draft.names.insert(name.to_owned(), uuid);
        if changes.is_empty() {
            return Some(Ok(()));
        }
        let result = draft.changed(changes).map(|changed| *draft = changed);
        if result.is_err() {
            draft.names.remove(name);
            draft.names.extend(replaced.map(|old| (name.to_owned(), old)));
        }
        Some(result)
    }

    fn draft_index(&mut self, uuid: IndexUuid, cx: &mut Context) {
        let key = RecordKey::Index(uuid);
        let base = match (self.names.contains_key(&uuid), self.base(key).and_then(Record::as_index)) {
            (true, Some(base)) => base.clone(),
            // Its jobs wait until some node offers the record.
            (true, None) => return,
            (false, None) if self.unwritten.contains_key(&uuid) => self.unwritten[&uuid].clone(),
            (false, _) if self.creations.values().any(|creation| creation.uuid == uuid) => return,
            (false, _) => return self.discard(uuid, cx),
        };
        let mut draft = IndexRecord::clone(&base);
        let verdicts = self.edit_index(&mut draft, cx);
        let must_write = !draft.is_same_as(&base) || self.restorer.repair(key).is_some() || base.revision.counter == 0;
        let changed = must_write.then(|| Arc::new(IndexRecord { revision: next_revision(base.revision, cx), ..draft }));
        if changed.is_some() {
            self.placer.track(uuid, changed.clone());
        }
        self.submit(changed.map(Record::Index), key, verdicts, cx);
    }

    fn edit_index(&mut self, draft: &mut IndexRecord, cx: &mut Context) -> Vec<Verdict> {
        let fleet = self.members.fleet(&self.catalog, self.settings.clone(), cx.now);
        if let Some(name) = self.names.get(&draft.uuid) {
            draft.name.clone_from(name);
        }
        fleet.confirm(draft);
        let mappings: Vec<_> = draft.versions().map(|index| index.mapping.clone()).collect();
        let (was_closed, mut verdicts) = (draft.closed, Vec::new());
        let settings = draft.settings.clone();
        for job in self.jobs.take(RecordKey::Index(draft.uuid)) {
            // A primary that does not hear the master is about to be replaced, by a copy that it must not remove first.
            let is_deaf = matches!(job.command, Command::Shard(_, ShardChange::SetInSync { .. }))
                && !self.members.is_heard(job.sender.node, cx.now);
            if is_deaf || must_wait(&job.command, draft, &self.catalog) {
                self.jobs.requeue([job]);
                continue;
            }
            let result = apply_to_index(draft, &job, &mut self.placer, &fleet, &mut cx.rng);
            verdicts.push((job, result.map_err(|error| error.in_index(&draft.name))));
        }
        // Analysis can change only while the index is closed.
        let may_analyse_anew = (was_closed || draft.closed) && !Arc::ptr_eq(&settings, &draft.settings);
        let is_remapped = draft.versions().zip(&mappings).any(|(index, before)| !Arc::ptr_eq(&index.mapping, before));
        if is_remapped || may_analyse_anew {
            draft.mapping_version = draft.mapping_version.next();
        }
        if let Some(Reshard { target, .. }) = &mut draft.reshard {
            (target.name, target.mapping_version) = (draft.name.clone(), draft.mapping_version);
        }
        self.placer.plan(draft, &fleet, &mut cx.rng);
        verdicts
    }

    /// Deletes the record of an index that was deleted, or whose creation never finished. Any other record that
    /// the catalog does not name is left for a volume that may yet name it.
    fn discard(&mut self, uuid: IndexUuid, cx: &mut Context) {
        let key = RecordKey::Index(uuid);
        self.placer.track(uuid, None);
        self.restorer.finish(key);
        let missing = |job: &Job| match job.command {
            Command::Shard(..) => Ok(()),
            _ => Err(ApiError::index_not_found(&uuid.to_string())),
        };
        let verdicts =
            self.jobs.take(key).into_iter().map(|job| (missing(&job), job)).map(|(result, job)| (job, result));
        self.jobs.decide(verdicts.collect());
        let is_unused = self.ledger.get(key).is_some_and(|record| record.revision().counter == 1);
        if self.catalog.tombstones.contains_key(&uuid) || (is_unused && self.catalog.revision.epoch == cx.epoch) {
            self.ledger.delete(key, cx);
        }
    }
}

pub(super) fn next_revision(base: Revision, cx: &Context) -> Revision {
    Revision { counter: base.counter + 1, epoch: cx.epoch, writer: Some(cx.me.run) }
}

/// A shard in doubt may have a newer record somewhere, with other copies in sync or other numbers for new fields.
fn must_wait(command: &Command, index: &IndexRecord, catalog: &Catalog) -> bool {
    match command {
        Command::Shard(id, _) | Command::MoveCopy { shard: id, .. } => {
            index.all_shards().any(|(other, shard)| other == *id && catalog.doubts(shard))
        }
        Command::PutMapping { .. } | Command::AddDynamicFields { .. } | Command::Reshard(..) => {
            index.all_shards().any(|(_, shard)| catalog.doubts(shard))
        }
        _ => false,
    }
}

fn apply_to_index(
    draft: &mut IndexRecord,
    job: &Job,
    placer: &mut Placer,
    fleet: &Fleet,
    rng: &mut Rng,
) -> Result<(), ApiError> {
    if draft.recent_requests.contains(job.nonce()) {
        return Ok(());
    }
    let before = job.command.is_from_user().then(|| draft.clone());
    match &job.command {
        Command::PutMapping { mapping, .. } => {
            change_versions(
                draft,
                |index| Ok(Some(index.mapping.merged(mapping, &index.settings)?)),
                |index| &mut index.mapping,
            )?;
        }
        Command::AddDynamicFields { layout, fields, .. } => {
            // Layouts that share their segments number their fields alike.
            let is_shared = draft.target().and_then(|target| target.origin).is_some_and(|origin| !origin.reanalyse);
            let is_shared = is_shared && draft.with_layout(*layout).is_some();
            let widen = |index: &IndexRecord| {
                (is_shared || index.layout.id == *layout)
                    .then(|| index.mapping.with_dynamic(fields, &index.settings))
                    .transpose()
            };
            change_versions(draft, widen, |index| &mut index.mapping)?;
        }
        Command::UpdateSettings { settings, .. } => {
            if !draft.closed {
                IndexSettings::check_dynamic(settings)?;
            }
            change_versions(draft, |index| index.settings.updated(settings).map(Some), |index| &mut index.settings)?;
        }
        Command::Reshard(_, command) => command.apply(draft, fleet)?,
        Command::Shard(id, change) => {
            if let Some(index) = draft.with_layout_mut(id.layout) {
                placer.change_shard(index, *id, change, fleet);
            }
        }
        // The writes at stake are those that the new layout may have taken, in a record that has been lost.
        Command::AcceptDataLoss { .. } if draft.is_target_in_doubt(fleet.catalog) => {
            reshard::abort(draft, "a person gave up the new layout, whose record could not be restored");
        }
        Command::AcceptDataLoss { shard, node, start_from } => {
            fleet.accept_data_loss(shard_mut(draft, *shard)?, *node, *start_from, rng)?;
            reshard::abort(draft, "a shard was made to give up writes, which the new layout may hold");
        }
        Command::MoveCopy { shard, from, to } => {
            let settings = draft.settings.clone();
            fleet.move_copy(shard_mut(draft, *shard)?, &settings, *from, *to, rng)?;
        }
        Command::Drain(_) | Command::Barrier => {}
        Command::SetClosed { closed, .. } => draft.closed = *closed,
        Command::ChangeNames(_) | Command::PutResource { .. } | Command::DeleteResources { .. } => {}
        Command::CreateIndex { .. } | Command::DeleteIndices(_) | Command::UpdateClusterSettings(_) => {}
    }
    if before.is_some_and(|before| !draft.is_same_as(&before)) {
        draft.recent_requests.push(job.nonce());
    }
    Ok(())
}

/// Changes a part of the index and of the layout that it is building, or of neither.
fn change_versions<T: PartialEq>(
    draft: &mut IndexRecord,
    change: impl Fn(&IndexRecord) -> Result<Option<T>, ApiError>,
    part: fn(&mut IndexRecord) -> &mut Arc<T>,
) -> Result<(), ApiError> {
    let changed = draft.versions().map(|index| Ok((index.layout.id, change(index)?)));
    for (layout, new) in changed.collect::<Result<Vec<_>, ApiError>>()? {
        if let Some((current, new)) = draft.with_layout_mut(layout).map(part).zip(new)
            && **current != new
        {
            *current = Arc::new(new);
        }
    }
    Ok(())
}

fn shard_mut(index: &mut IndexRecord, id: ShardId) -> Result<&mut ShardRecord, ApiError> {
    match index.shard(id) {
        Some(_) => Ok(&mut index.layout.shards[id.number as usize]),
        None => Err(ErrorKind::IllegalArgument.because(format!("index [{}] has no shard [{}]", index.name, id.number))),
    }
}
