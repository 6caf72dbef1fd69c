//! The master: the hub that members follow, and the only writer of records.

mod drafts;
mod feed;
mod jobs;
mod ledger;
mod members;
mod resources;
mod restore;
mod tenure;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;

use skerry_model::{ErrorKind, IndexUuid, NodeId, ShardId};

use super::CallId;
use super::context::Context;
use super::election::Victory;
use super::follower::Follower;
use super::message::{Heartbeat, Pulse, ToMaster, ToMember};
use super::timing::{PROBATION, SILENCE};
use crate::placement::Placer;
use crate::state::{Catalog, ClusterSettings, Epoch, IndexRecord, Record, RecordKey, Resource, ResourceId, Revision};
use crate::store::{Holder, LeaseReply, StateReply};
use crate::time::Moment;
use feed::Feed;
use jobs::{Creation, Job, Jobs};
use ledger::{Ledger, Settled};
use members::{Loss, Members};
use restore::Restorer;
use tenure::Tenure;

pub(super) struct Master {
    tenure: Tenure,
    members: Members,
    ledger: Ledger,
    restorer: Restorer,
    feed: Feed,
    jobs: Jobs,
    placer: Placer,
    /// The published catalog, and what derives from it.
    catalog: Arc<Catalog>,
    names: BTreeMap<IndexUuid, String>,
    resources: BTreeSet<ResourceId>,
    settings: ClusterSettings,
    /// Resources that the catalog does not name yet, by the nonce of their job.
    new_resources: BTreeMap<u64, Arc<Resource>>,
    /// By name.
    creations: BTreeMap<String, Creation>,
    /// New indices that the store does not hold yet.
    unwritten: BTreeMap<IndexUuid, Arc<IndexRecord>>,
    /// The records that may need a write.
    dirty: BTreeSet<RecordKey>,
    /// A master that starts from its volume may be far behind, so it welcomes nobody until it has read the store.
    can_welcome: bool,
    joins: BTreeMap<NodeId, (Holder, Vec<(RecordKey, Revision)>)>,
    /// The senders of heartbeats that are not answered yet, and when they sent them.
    heartbeats: Vec<(Holder, Moment)>,
}

impl Master {
    pub fn new(victory: Victory, follower: &Follower, cx: &mut Context) -> Self {
        let mut members = Members::new(&follower.volume.state().nodes, !follower.is_warm(), cx);
        if let Some(ousted) = victory.ousted {
            members.lose(ousted, Loss::Silent, cx);
        }
        let mut master = Self {
            tenure: Tenure::new(follower.info().name.clone(), victory.version, cx),
            feed: Feed::new(follower.volume.records().clone(), members.infos()),
            members,
            ledger: Ledger::new(cx.now),
            restorer: Restorer::default(),
            jobs: Jobs::default(),
            placer: Placer::default(),
            catalog: Arc::default(),
            names: BTreeMap::new(),
            resources: BTreeSet::new(),
            settings: ClusterSettings::default(),
            new_resources: BTreeMap::new(),
            creations: BTreeMap::new(),
            unwritten: BTreeMap::new(),
            dirty: BTreeSet::new(),
            can_welcome: follower.is_warm(),
            joins: BTreeMap::new(),
            heartbeats: Vec::new(),
        };
        master.adopt(follower.volume.records().catalog());
        master
    }

    /// Until when, in real time, it has reason to think that no other master has taken over.
    pub fn sure_until(&self) -> Moment {
        let renewed_at = self.tenure.renewed_at();
        self.members.backed_until(renewed_at).max(renewed_at + SILENCE)
    }

    pub fn release(&mut self) {
        self.tenure.release();
    }

    pub fn awaits(&self, lease_call: CallId) -> bool {
        self.tenure.awaits(lease_call)
    }

    pub fn keeps_lease(&mut self, reply: LeaseReply, cx: &mut Context) -> bool {
        self.tenure.on_reply(reply, cx)
    }

    pub fn on_refused(&mut self, node: NodeId, address: SocketAddr, cx: &mut Context) {
        self.members.on_refused(node, address, cx);
    }

    pub fn on_message(&mut self, sender: Holder, message: ToMaster, cx: &mut Context) {
        match message {
            ToMaster::Join { info, revisions } => {
                if self.members.join(sender.node, *info, cx) {
                    self.joins.insert(sender.node, (sender, revisions));
                }
            }
            _ if !self.members.has_session(sender) => cx.tell(sender, ToMember::Dropped),
            ToMaster::Heartbeat(heartbeat) => self.on_heartbeat(sender, heartbeat, cx),
            ToMaster::Disk(disk) => {
                self.members.on_disk(sender.node, disk);
                self.placer.review_blocked();
            }
            ToMaster::Sizes(sizes) => self.on_sizes(sender.node, sizes),
            ToMaster::Request { id, command, timeout } => {
                let job = Job { sender, id, command, deadline: cx.now + timeout };
                self.dirty.insert(job.key());
                self.jobs.add(job);
            }
            ToMaster::Goodbye => self.members.lose(sender.node, Loss::Departed, cx),
        }
    }

    fn on_heartbeat(&mut self, sender: Holder, heartbeat: Heartbeat, cx: &mut Context) {
        if self.members.on_heartbeat(sender.node, &heartbeat, &self.settings, cx) {
            self.placer.distrust(sender.node, cx.now + PROBATION);
        }
        self.heartbeats.push((sender, heartbeat.sent));
        for offer in heartbeat.newer {
            self.restorer.consider(offer, &mut self.ledger);
        }
    }

    /// Only a copy that is in sync has the shard's size.
    fn on_sizes(&mut self, node: NodeId, sizes: Vec<(ShardId, u64)>) {
        let is_in_sync = |(id, _): &(ShardId, u64)| {
            let index = self.feed.records().get(RecordKey::Index(id.index)).and_then(Record::as_index);
            let shard = index.and_then(|index| index.with_layout(id.layout)?.shard(*id));
            shard.is_some_and(|shard| shard.copy_on(node).is_some_and(|copy| shard.in_sync.contains(&copy)))
        };
        self.placer.resize(sizes.into_iter().filter(is_in_sync), |index| self.names.contains_key(&index));
    }

    /// Returns the epoch of a later master, if the reply shows one.
    pub fn on_state_reply(&mut self, id: CallId, reply: StateReply, cx: &mut Context) -> Option<Epoch> {
        match self.ledger.on_reply(id, reply, cx)? {
            Settled::Loaded => self.on_loaded(cx),
            Settled::Written(record) => self.on_written(&record),
            Settled::Conflict(key) => self.jobs.on_conflict(key),
            Settled::Refused(key, reason) => self.on_refused_write(key, &reason, cx),
            Settled::Superseded(epoch) => return Some(epoch),
        }
        None
    }

    fn on_loaded(&mut self, cx: &mut Context) {
        if self.restorer.on_loaded(self.feed.records().iter(), &mut self.ledger) {
            cx.warn("the Kubernetes API has lost records: restoring them from the volumes".to_owned());
        }
        self.can_welcome = true;
        // A creation whose record has vanished starts over as another index, or two records would share a revision.
        self.creations.retain(|_, Creation { uuid, .. }| {
            self.unwritten.contains_key(uuid) || self.ledger.get(RecordKey::Index(*uuid)).is_some()
        });
        self.dirty.insert(RecordKey::Catalog);
        if self.restorer.repair(RecordKey::Catalog).is_none() {
            self.publish_catalog();
        }
        self.placer.forget_indices();
        let indices = self.ledger.records().chain(self.restorer.repairs()).filter_map(Record::as_index);
        for index in indices.chain(self.unwritten.values()) {
            self.placer.track(index.uuid, Some(index.clone()));
        }
        self.review_everything();
    }

    fn on_written(&mut self, record: &Record) {
        let key = record.key();
        self.restorer.finish(key);
        self.jobs.on_written(key);
        match key {
            RecordKey::Catalog => self.publish_catalog(),
            RecordKey::Index(uuid) if self.names.contains_key(&uuid) => self.feed.publish(record),
            RecordKey::Index(uuid) => {
                self.unwritten.remove(&uuid);
                self.dirty.extend([RecordKey::Catalog, key]);
            }
            RecordKey::Resource(id) if self.resources.contains(&id) => self.feed.publish(record),
            RecordKey::Resource(_) => self.dirty.extend([RecordKey::Catalog, key]),
        }
    }

    fn on_refused_write(&mut self, key: RecordKey, reason: &str, cx: &mut Context) {
        let error = ErrorKind::IllegalArgument.because(format!("the change cannot be recorded: {reason}"));
        cx.warn(format!("{key}: {error}"));
        let creation = self.creations.values().find(|creation| RecordKey::Index(creation.uuid) == key);
        self.jobs.on_refused(key, creation.map(|creation| creation.nonce).or(self.putter_of(key)), &error);
        self.end_creations();
        if let RecordKey::Index(uuid) = key {
            self.placer.track(uuid, self.ledger.get(key).and_then(Record::as_index).cloned());
        }
    }

    /// Publishes the stored catalog together with the indices that it names, so that no name is seen alone.
    fn publish_catalog(&mut self) {
        let Some(catalog) = self.ledger.get(RecordKey::Catalog).and_then(Record::as_catalog).cloned() else { return };
        for key in catalog.named_keys().chain([RecordKey::Catalog]) {
            if let Some(record) = self.ledger.get(key).filter(|_| self.restorer.repair(key).is_none()) {
                self.feed.publish(record);
            }
        }
        let changes_every_plan = catalog.settings != self.catalog.settings
            || catalog.draining != self.catalog.draining
            || catalog.restorations != self.catalog.restorations;
        self.adopt(catalog);
        self.end_creations();
        self.review_resources();
        let needs_care = |index: &&Arc<IndexRecord>| self.names.get(&index.uuid) != Some(&index.name);
        let strays = self.ledger.records().filter_map(Record::as_index).filter(needs_care);
        self.dirty.extend(strays.map(|index| RecordKey::Index(index.uuid)).chain(self.jobs.queued_keys()));
        if changes_every_plan {
            self.review_everything();
        }
    }

    fn adopt(&mut self, catalog: Arc<Catalog>) {
        if catalog.restorations != self.catalog.restorations {
            self.members.on_restoration(self.feed.version() + 1);
        }
        self.names = catalog.names.iter().map(|(name, &uuid)| (uuid, name.clone())).collect();
        self.resources = catalog.resources.ids().collect();
        self.settings = catalog.settings.effective();
        self.catalog = catalog;
    }

    /// Forgets each creation whose job is over. Unless the catalog names its index, the record is then deleted.
    fn end_creations(&mut self) {
        self.end_puts();
        for (_, creation) in self.creations.extract_if(.., |_, creation| !self.jobs.is_creating(creation.nonce)) {
            self.unwritten.remove(&creation.uuid);
            self.dirty.extend([RecordKey::Catalog, RecordKey::Index(creation.uuid)]);
        }
    }

    fn review_everything(&mut self) {
        self.placer.review_all();
        self.dirty.extend(self.jobs.queued_keys());
    }

    pub fn advance(&mut self, cx: &mut Context) {
        if cx.is_tick {
            let is_loaded = self.ledger.is_loaded();
            self.members.on_tick(|node| !is_loaded || self.placer.holds_copies(node), cx);
            self.jobs.expire(cx.now);
            self.end_creations();
        }
        if self.members.take_changed() {
            self.feed.publish_nodes(self.members.infos());
            self.review_everything();
        }
        self.write_drafts(cx);
        self.ledger.advance(cx);
        let now = cx.now;
        self.tenure.advance(|| self.members.party(now), cx);
        self.tell_members(cx);
    }

    fn tell_members(&mut self, cx: &mut Context) {
        if let Some(update) = self.feed.take_update() {
            for member in self.members.in_session() {
                cx.tell(member, ToMember::Update(update.clone()));
            }
        }
        if self.can_welcome {
            for (member, revisions) in std::mem::take(&mut self.joins).into_values() {
                cx.tell(member, self.feed.welcome(revisions, cx.real_now));
            }
        }
        let version = self.feed.version();
        for (member, echo) in std::mem::take(&mut self.heartbeats) {
            let (is_sure, is_stalled) = (cx.real_now < self.sure_until(), self.ledger.is_stalled(cx.now));
            cx.tell(member, ToMember::Pulse(Pulse { sent: cx.real_now, echo, version, is_sure, is_stalled }));
        }
        self.jobs.answer(version, || self.members.shown_by_all(), cx);
    }
}
