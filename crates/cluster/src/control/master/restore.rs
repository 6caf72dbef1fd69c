//! Notices that the store has lost records, and works out what it should hold instead.
//!
//! A node stores a record only after the store has, so a reading that starts after a node offered a record must
//! cover it. If it does not, the store was emptied or restored from a backup, and nobody knows what else it lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ledger::Ledger;
use crate::state::{Catalog, Record, RecordKey};

#[derive(Default)]
pub(super) struct Restorer {
    /// Records that nodes offered before the reading that is under way, or the next, began.
    evidence: BTreeMap<RecordKey, Record>,
    /// Those offered since, about which that reading proves nothing.
    later_evidence: BTreeMap<RecordKey, Record>,
    /// What the next write of a record must start from, in place of what the store holds.
    repairs: BTreeMap<RecordKey, Record>,
}

impl Restorer {
    pub fn repair(&self, key: RecordKey) -> Option<&Record> {
        self.repairs.get(&key)
    }

    pub fn repairs(&self) -> impl Iterator<Item = &Record> {
        self.repairs.values()
    }

    pub fn finish(&mut self, key: RecordKey) {
        self.repairs.remove(&key);
    }

    /// Takes a record that a node holds and the master has not published.
    pub fn consider(&mut self, offer: Record, ledger: &mut Ledger) {
        if ledger.is_listing() {
            absorb(&mut self.later_evidence, offer);
        } else if !ledger.is_loaded() || !self.knows(&offer, ledger) {
            absorb(&mut self.evidence, offer);
            ledger.reload();
        }
    }

    fn knows(&self, record: &Record, ledger: &Ledger) -> bool {
        let current = |key| self.repair(key).or(ledger.get(key));
        let catalog = current(RecordKey::Catalog).and_then(Record::as_catalog);
        let is_deleted = record.as_index().zip(catalog).is_some_and(|(i, c)| c.tombstones.contains_key(&i.uuid));
        let is_retired = record.as_resource().zip(catalog).is_some_and(|(r, c)| c.resources.is_retired(r.id));
        is_deleted || is_retired || current(record.key()).is_some_and(|current| current.covers(record))
    }

    /// Compares a fresh reading with the evidence and with what was published. Says whether the store lost anything.
    pub fn on_loaded<'a>(&mut self, published: impl Iterator<Item = &'a Record>, ledger: &mut Ledger) -> bool {
        let mut evidence = std::mem::take(&mut self.evidence);
        for record in published.cloned().chain(std::mem::take(&mut self.repairs).into_values()) {
            absorb(&mut evidence, record);
        }
        let mut restorations_known = None;
        // The catalog comes first, and says which of the others matter.
        for (key, record) in evidence {
            if self.knows(&record, ledger) || !self.is_named(key, ledger) {
                continue;
            }
            restorations_known = restorations_known.max(Some(restorations_behind(&record)));
            self.repairs.insert(key, ledger.get(key).map_or_else(|| record.clone(), |stored| stored.merged(&record)));
        }
        if let Some(known) = restorations_known {
            self.cast_doubt(known, ledger);
        }
        for offer in std::mem::take(&mut self.later_evidence).into_values() {
            self.consider(offer, ledger);
        }
        restorations_known.is_some()
    }

    fn catalog<'a>(&'a self, ledger: &'a Ledger) -> Option<&'a Arc<Catalog>> {
        self.repair(RecordKey::Catalog).or(ledger.get(RecordKey::Catalog))?.as_catalog()
    }

    fn is_named(&self, key: RecordKey, ledger: &Ledger) -> bool {
        match key {
            RecordKey::Catalog => true,
            RecordKey::Index(uuid) => self.catalog(ledger).is_some_and(|catalog| catalog.name_of(uuid).is_some()),
            RecordKey::Resource(id) => {
                self.catalog(ledger).is_some_and(|it| it.resources.ids().any(|named| named == id))
            }
        }
    }

    /// One write of the catalog puts every shard in doubt. A record from before the last restoration needs none:
    /// that loss explains it, and its shards are still in doubt.
    fn cast_doubt(&mut self, restorations_known: u64, ledger: &Ledger) {
        let mut catalog = self.catalog(ledger).map(|catalog| Catalog::clone(catalog)).unwrap_or_default();
        if restorations_known >= catalog.restorations {
            catalog.restorations = restorations_known + 1;
            self.repairs.insert(RecordKey::Catalog, Record::Catalog(Arc::new(catalog)));
        }
    }
}

fn absorb(records: &mut BTreeMap<RecordKey, Record>, record: Record) {
    let merged = records.get(&record.key()).map_or_else(|| record.clone(), |held| held.merged(&record));
    records.insert(record.key(), merged);
}

/// How many restorations the record has been through.
fn restorations_behind(record: &Record) -> u64 {
    match record {
        Record::Catalog(catalog) => catalog.restorations,
        Record::Index(index) => index.all_shards().map(|(_, shard)| shard.confirmed_after).max().unwrap_or(0),
        Record::Resource(_) => 0,
    }
}
