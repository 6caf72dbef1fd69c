//! The judge. It sees every node at once, and panics at the first broken promise, naming the invariant.

mod history;
mod layouts;
mod ledger;
mod model;
mod records;

use std::collections::{BTreeMap, BTreeSet};

use skerry_cluster::replication::{CopyLog, Fault, Policy};
use skerry_cluster::state::{ClusterState, IndexRecord, ShardRecord};
use skerry_model::log::{Content, LogEntry, Stamp};
use skerry_model::{CopyId, IndexUuid, LayoutId, MappingVersion, Position, RunId, ShardId, Term};

use self::history::History;
pub use self::history::label;
use self::ledger::Ledger;
use crate::coverage::{Coverage, Path};
use crate::disk::{Contents, Disk};
use crate::node::OpenCopy;
use crate::request::Freshness::Current;
use crate::request::{Answer, Request, RequestId};

/// A request that finds room may overshoot the tail's bound by itself, and term markers do not ask for room.
const TAIL_SLACK_BYTES: u64 = 1024;

/// All that is known of one shard.
#[derive(Default)]
struct Audit {
    ledger: Ledger,
    history: History,
    /// The newest record that anyone can act on.
    record: ShardRecord,
    /// The counter of the write that it is from.
    written: u64,
    /// The newest mapping that a committed entry names.
    mapping: MappingVersion,
    disks: BTreeMap<CopyId, Disk>,
    /// Copies whose files a fault has damaged or removed.
    destroyed: BTreeSet<CopyId>,
    /// The opening of a copy that led each term.
    leaders: BTreeMap<Term, RunId>,
    leading: BTreeSet<CopyId>,
    /// How far each copy's searches have ever reached.
    served: BTreeMap<CopyId, Position>,
    searchable: BTreeSet<CopyId>,
}

#[derive(Default)]
pub struct Checker {
    audits: BTreeMap<ShardId, Audit>,
    /// For each index, a record with its newest layouts.
    indices: BTreeMap<IndexUuid, IndexRecord>,
    /// Requests that began after their layout was replaced.
    outdated: BTreeSet<RequestId>,
    /// Indices in which a person has accepted the loss of data. Their past binds nobody.
    forfeited: BTreeSet<IndexUuid>,
    deleted: BTreeSet<IndexUuid>,
    pub coverage: Coverage,
}

impl Checker {
    fn audit(&mut self, shard: ShardId) -> Option<&mut Audit> {
        (!self.audit_is_waived(shard.index)).then(|| self.audits.entry(shard).or_default())
    }

    fn audit_is_waived(&self, index: IndexUuid) -> bool {
        self.forfeited.contains(&index) || self.deleted.contains(&index)
    }

    pub fn forfeit(&mut self, shard: ShardId) {
        self.forfeited.insert(shard.index);
        self.audits.retain(|other, _| other.index != shard.index);
    }

    pub fn on_invoked(&mut self, id: RequestId, request: std::rc::Rc<Request>) {
        if self.is_replaced(request.shard) {
            self.outdated.insert(id);
        }
        if let Some(audit) = self.audit(request.shard) {
            audit.history.on_invoked(id, request);
        }
    }

    pub fn on_answered(&mut self, shard: ShardId, id: RequestId, answer: &Answer) {
        let is_outdated = self.outdated.contains(&id) && self.is_replaced(shard);
        if let Some(audit) = self.audits.get_mut(&shard) {
            let is_binding =
                matches!(answer, Answer::Written(_) | Answer::Document(_, Current) | Answer::Hits(_, Current));
            assert!(!(is_outdated && is_binding), "invariant 12: {id} was served by a layout that had been replaced");
            audit.history.on_answered(id, answer, &audit.ledger, &mut self.coverage);
            audit.assert_refreshes_are_served();
        }
    }

    pub fn on_opened(&mut self, shard: ShardId, copy: CopyId, disk: &Disk) {
        if let Some(audit) = self.audit(shard) {
            audit.disks.insert(copy, disk.clone());
        }
    }

    /// After every event of an open copy, whose node has `mapping`.
    pub fn on_step(&mut self, copy: &OpenCopy, mapping: Option<MappingVersion>, policy: &Policy) {
        let (is_current, is_replaced) = (self.is_current(copy.shard), self.is_replaced(copy.shard));
        let Some(audit) = self.audit(copy.shard) else { return };
        if !audit.check_seed(copy, is_current) {
            return;
        }
        let started = audit.check_role(copy, mapping);
        let has_rival = started && audit.leading.len() > 1;
        let has_inherited = audit.check_commit(copy, is_current, is_replaced);
        audit.check_segments(copy, policy);
        for (path, is_hit) in [(Path::TwoPrimaries, has_rival), (Path::WriteInherited, has_inherited)] {
            if is_hit {
                self.coverage.hit(path);
            }
        }
    }

    pub fn on_indexed(&mut self, shard: ShardId, contents: &Contents) {
        if let Some(audit) = self.audit(shard).filter(|audit| audit.ledger.seed.seed == contents.seed) {
            audit.ledger.assert_matches(contents);
        }
    }

    pub fn on_closed(&mut self, shard: ShardId, copy: CopyId) {
        if let Some(audit) = self.audit(shard) {
            audit.searchable.remove(&copy);
            audit.leading.remove(&copy);
        }
    }

    pub fn on_destroyed(&mut self, shard: ShardId, copy: CopyId) {
        if let Some(audit) = self.audit(shard) {
            audit.destroyed.insert(copy);
        }
    }

    pub fn on_lost(&mut self, shard: ShardId, copy: CopyId, fault: &Fault) {
        let is_due = self.audit(shard).is_none_or(|audit| audit.destroyed.contains(&copy));
        assert!(is_due, "invariant 11: the healthy copy {copy} gave itself up: {fault}");
    }

    pub fn on_deleted(&mut self, shard: ShardId, copy: CopyId) {
        let is_spare = !self.is_wanted(shard)
            || self.audit(shard).is_none_or(|audit| audit.record.holders().all(|(held, _)| held != copy));
        assert!(is_spare, "invariant 3: the copy {copy} was deleted with no tombstone and no recorded move");
    }

    /// A node has fsynced an index's record, or a master has written it.
    pub fn on_index_known(&mut self, index: &IndexRecord) {
        self.note_layouts(index);
        for (shard, record) in index.all_shards() {
            let written = index.revision.counter;
            let is_news = |audit: &&mut Audit| {
                (record.confirmed_after, age(record), written)
                    >= (audit.record.confirmed_after, age(&audit.record), audit.written)
            };
            if let Some(audit) = self.audit(shard).filter(is_news) {
                (audit.record, audit.written) = (record.clone(), written);
            }
        }
    }

    /// The API has lost its records. Those on volumes are shown again.
    pub fn forget_records(&mut self) {
        // The record that says what such a shard has lost may have been on its destroyed volumes alone.
        for shard in self
            .audits
            .keys()
            .copied()
            .filter(|&shard| self.is_current(shard) && self.is_doomed(shard))
            .collect::<Vec<_>>()
        {
            self.forfeit(shard);
        }
        let layouts = std::mem::take(&mut self.indices);
        let is_in_use = |shard: &ShardId| layouts.get(&shard.index).is_none_or(|index| index.layout.id <= shard.layout);
        for (_, audit) in self.audits.iter_mut().filter(|(shard, _)| is_in_use(shard)) {
            (audit.record, audit.written) = Default::default();
        }
    }

    pub fn is_removed(&self, shard: ShardId, copy: CopyId) -> bool {
        self.audits.get(&shard).is_none_or(|audit| !audit.record.in_sync.contains(&copy))
    }

    /// Whether the shard would still have an in-sync copy with sound files.
    pub fn survives_without(&self, shard: ShardId, lost: CopyId) -> bool {
        self.audits.get(&shard).is_none_or(|audit| audit.sound_copies().any(|copy| copy != lost))
    }

    /// Whether faults have destroyed every in-sync copy, so that the shard must stay red.
    pub fn is_doomed(&self, shard: ShardId) -> bool {
        let is_doomed = |audit: &Audit| !audit.record.in_sync.is_empty() && audit.sound_copies().next().is_none();
        self.audit_is_waived(shard.index) || self.audits.get(&shard).is_some_and(is_doomed)
    }

    /// A cluster that has come to rest knows every shard that has a sound copy.
    pub fn assert_nothing_is_forgotten(&self, state: &ClusterState) {
        for (&shard, _) in self.audits.iter().filter(|(_, audit)| audit.sound_copies().next().is_some()) {
            assert!(
                state.shard(shard).is_some() || !self.is_current(shard),
                "invariant 3: the cluster has forgotten {shard}"
            );
        }
    }

    /// The stamp that a client would have, had it read the document this many changes ago.
    pub fn stamp(&self, shard: ShardId, id: &str, changes_ago: usize) -> Option<Stamp> {
        Some(self.audits.get(&shard)?.ledger.states(id).nth_back(changes_ago)?.1?.stamp)
    }
}

fn age(record: &ShardRecord) -> (Term, u64) {
    (record.term, record.in_sync_version)
}

impl Audit {
    fn sound_copies(&self) -> impl Iterator<Item = CopyId> {
        self.record.in_sync.difference(&self.destroyed).copied()
    }

    /// Says whether the copy is of the shard's present history. That of a reshard's target starts anew with each seed.
    fn check_seed(&mut self, copy: &OpenCopy, is_current: bool) -> bool {
        let contents = &copy.machine.segments().contents;
        let is_newest = copy.machine.is_primary() && self.leaders.keys().all(|&term| term < copy.machine.term());
        if is_newest && copy.shard.layout > LayoutId(0) {
            assert_ne!(contents.seed, 0, "invariant 14: the empty {} leads {}", copy.id, copy.shard);
        }
        if is_newest && contents.seed != self.ledger.seed.seed {
            assert!(!is_current, "invariant 14: {} was built again after the switch", copy.shard);
            (self.ledger, self.history) = (Ledger::starting_from(contents.clone()), History::default());
            self.searchable.clear();
        }
        contents.seed == self.ledger.seed.seed
    }

    /// Returns whether the copy has just begun to lead.
    fn check_role(&mut self, copy: &OpenCopy, mapping: Option<MappingVersion>) -> bool {
        if !copy.machine.is_primary() {
            self.leading.remove(&copy.id);
            return false;
        }
        let term = copy.machine.term();
        let leader = *self.leaders.entry(term).or_insert(copy.run);
        assert_eq!(leader, copy.run, "invariant 5: term {term} has had two primaries");
        let committed = self.ledger.last();
        if term >= committed.term {
            let history = copy.machine.log().history();
            let has_all = history.holds(committed) || history.base().position > committed.position;
            assert!(has_all, "invariant 5: {} leads term {term} without the committed {committed:?}", copy.id);
            let knows_mapping = mapping.is_none_or(|mapping| mapping >= self.mapping);
            assert!(knows_mapping, "invariant 8: {} leads without mapping {}", copy.id, self.mapping);
        }
        self.leading.insert(copy.id)
    }

    /// Returns whether it has committed a write of an earlier term.
    fn check_commit(&mut self, copy: &OpenCopy, is_current: bool, is_replaced: bool) -> bool {
        let (commit, end) = (copy.machine.commit(), self.ledger.end());
        let mut has_inherited = false;
        if commit > end {
            for entry in copy.disk.entries_after(end).into_iter().take_while(|entry| entry.point.position <= commit) {
                has_inherited |= entry.change().is_some() && entry.point.term < copy.machine.term();
                let is_copied = entry.change().is_some_and(|change| !self.history.has_asked_for(change));
                let is_late = entry.change().is_some() && (is_replaced || (is_current && is_copied));
                assert!(!is_late, "invariant 12: {} has committed {entry:?} after the switch", copy.shard);
                self.commit(entry, is_copied);
            }
            // A target may be given up at any time, so what it has committed counts only from the switch.
            if is_current {
                self.assert_committed_is_durable();
            }
        }
        let point = copy.machine.log().history().point_at(commit);
        let agrees = point.is_some_and(|point| self.ledger.holds(point));
        assert!(agrees, "invariant 4: {} takes {point:?} for committed, where another entry is", copy.id);
        has_inherited
    }

    fn commit(&mut self, entry: LogEntry, is_copied: bool) {
        if let Some(Content::Source { mapping_version, .. }) = entry.change().map(|change| &change.content) {
            self.mapping = self.mapping.max(*mapping_version);
        }
        self.history.on_committed(&entry, &self.ledger);
        self.ledger.push(entry, is_copied);
    }

    fn assert_committed_is_durable(&self) {
        let point = self.ledger.last();
        if point.position == Position(0) {
            return;
        }
        assert!(!self.record.in_sync.is_empty(), "invariant 4: {point:?} is committed, and no copy is in sync");
        for copy in &self.record.in_sync {
            let is_durable = self.disks.get(copy).is_some_and(|disk| disk.keeps(point));
            assert!(is_durable, "invariant 4: {point:?} is committed, and not fsynced on the in-sync copy {copy}");
        }
    }

    fn check_segments(&mut self, copy: &OpenCopy, policy: &Policy) {
        let point = copy.machine.segments().contents.manifest.point;
        assert!(self.ledger.holds(point), "invariant 6: {} has a manifest at the uncommitted {point:?}", copy.id);
        if !copy.machine.is_searchable() {
            self.searchable.remove(&copy.id);
            return;
        }
        let before = self.served.insert(copy.id, point.position).unwrap_or_default();
        assert!(before <= point.position, "invariant 6: {} served {before}, and now {}", copy.id, point.position);
        self.searchable.insert(copy.id);
        self.assert_refreshes_are_served();
        let tail = copy.disk.weight_of_changes_after(point.position);
        assert!(tail <= policy.max_tail_bytes + TAIL_SLACK_BYTES, "invariant 10: {} has {tail} bytes of tail", copy.id);
    }

    fn assert_refreshes_are_served(&self) {
        let visible = self.history.visible;
        for copy in self.searchable.intersection(&self.record.in_sync) {
            let served = self.served[copy];
            assert!(served >= visible, "invariant 7: {copy} is searchable at {served}, after a refresh to {visible}");
        }
    }
}
