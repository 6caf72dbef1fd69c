//! Has a resource's record written before the catalog names it, and deleted once the catalog no longer does.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::Value;
use skerry_model::{ApiError, ErrorKind};

use super::Master;
use super::drafts::next_revision;
use crate::control::context::Context;
use crate::state::{Catalog, Record, RecordKey, Replacing, Resource, ResourceId, ResourceKind, Revision};

impl Master {
    /// None until the record is written.
    pub(super) fn put_resource(
        &mut self,
        draft: &mut Catalog,
        (kind, name): (ResourceKind, &str),
        (body, replacing): (&Value, Replacing),
        nonce: u64,
        rng: &mut Rng,
    ) -> Option<Result<(), ApiError>> {
        let current = draft.resources.get(kind, name);
        match replacing {
            Replacing::Nothing if current.is_some() => {
                return Some(Err(ErrorKind::IllegalArgument.because(format!("[{name}] already exists"))));
            }
            Replacing::Version(expected) if current != Some(expected) => {
                return Some(Err(ErrorKind::VersionConflict.because(format!("[{name}] was changed meanwhile"))));
            }
            _ => {}
        }
        let stored = |id| self.ledger.get(RecordKey::Resource(id)).and_then(Record::as_resource);
        // Compared as text, since the order of keys can matter and `Value` ignores it.
        if current.and_then(stored).map(|stored| stored.body.to_string()) == Some(body.to_string()) {
            return Some(Ok(()));
        }
        let new =
            || Arc::new(Resource { id: ResourceId(rng.u64(..)), revision: Revision::default(), body: body.clone() });
        let id = self.new_resources.entry(nonce).or_insert_with(new).id;
        if stored(id).is_none() {
            self.dirty.insert(RecordKey::Resource(id));
            return None;
        }
        draft.set_resource(kind, name, Some(id));
        Some(Ok(()))
    }

    pub(super) fn draft_resource(&mut self, id: ResourceId, cx: &mut Context) {
        let key = RecordKey::Resource(id);
        let new = self.new_resources.values().find(|resource| resource.id == id);
        let unwritten = new.filter(|_| self.ledger.get(key).is_none());
        if let Some(base) = self.restorer.repair(key).and_then(Record::as_resource).or(unwritten) {
            let resource = Resource { revision: next_revision(base.revision, cx), ..Resource::clone(base) };
            self.ledger.write(Record::Resource(Arc::new(resource)), cx);
        } else if new.is_none() && !self.resources.contains(&id) && self.catalog.revision.epoch == cx.epoch {
            self.ledger.delete(key, cx);
        }
    }

    /// The nonce of the job that wants this record written.
    pub(super) fn putter_of(&self, key: RecordKey) -> Option<u64> {
        self.new_resources.iter().find(|(_, new)| RecordKey::Resource(new.id) == key).map(|(&nonce, _)| nonce)
    }

    /// Forgets each put whose job is over.
    pub(super) fn end_puts(&mut self) {
        for (_, resource) in self.new_resources.extract_if(.., |&nonce, _| !self.jobs.is_creating(nonce)) {
            self.dirty.insert(RecordKey::Resource(resource.id));
        }
    }

    /// Looks again at the records that the catalog does not name, and at those that the store has lost.
    pub(super) fn review_resources(&mut self) {
        let held = self.ledger.records().filter_map(Record::as_resource);
        let strays = held.filter(|resource| !self.resources.contains(&resource.id));
        let lost = self.restorer.repairs().filter_map(Record::as_resource);
        self.dirty.extend(strays.chain(lost).map(|resource| RecordKey::Resource(resource.id)));
    }
}
