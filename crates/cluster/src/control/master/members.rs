//! Who is in the cluster, as the master hears it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use skerry_model::{NodeId, RunId};

use crate::control::context::Context;
use crate::control::message::{Heartbeat, ToMember};
use crate::control::timing::{FORGET_AFTER, MINORITY_HOLD, QUIET, SILENCE};
use crate::placement::{Fleet, Site};
use crate::state::{Catalog, ClusterSettings, DiskUsage, NodeInfo, Presence, Role};
use crate::store::Holder;
use crate::time::Moment;

pub(super) struct Members {
    me: NodeId,
    members: BTreeMap<NodeId, Member>,
    /// Nodes that have joined. One is live only from its first heartbeat, which shows that it hears the master too.
    sessions: BTreeMap<NodeId, Session>,
    /// The update that says how often the records were restored. A report counts only from a node that has stored it.
    restored_in: u64,
    started_at: Moment,
    /// The master is new, and gives the nodes that it knows of time to report.
    is_gathering: bool,
    /// It started from its volume, so it cannot tell which of those nodes are running.
    is_cold: bool,
    is_changed: bool,
}

struct Member {
    info: NodeInfo,
    heard_at: Moment,
    /// How it was lost, unless that was before this master's time.
    loss: Option<Loss>,
    gone_at: Moment,
    /// The same in real time.
    real_gone_at: Moment,
    /// A late message from this run must not displace the one that followed it.
    previous_run: Option<RunId>,
}

struct Session {
    info: NodeInfo,
    joined_at: Moment,
    /// The latest reading of this node's real clock that the member is known to have received.
    echo: Option<Moment>,
    shown: u64,
    has_reported: bool,
    disk: Option<DiskUsage>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loss {
    Silent,
    Refused,
    Departed,
}

impl Members {
    pub fn new(known: &BTreeMap<NodeId, NodeInfo>, is_cold: bool, cx: &Context) -> Self {
        Self {
            me: cx.me.node,
            members: known.iter().map(|(&id, info)| (id, Member::new(info.clone(), cx))).collect(),
            sessions: BTreeMap::new(),
            restored_in: 0,
            started_at: cx.now,
            is_gathering: true,
            is_cold,
            is_changed: true,
        }
    }

    /// Whether anything that placement or the other nodes depend on has changed since the last call.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.is_changed)
    }

    pub fn infos(&self) -> BTreeMap<NodeId, NodeInfo> {
        self.members.iter().map(|(&id, member)| (id, member.info.clone())).collect()
    }

    pub fn in_session(&self) -> impl Iterator<Item = Holder> {
        self.sessions.iter().map(|(&id, session)| session.info.holder(id))
    }

    pub fn has_session(&self, sender: Holder) -> bool {
        self.sessions.get(&sender.node).is_some_and(|session| session.info.run == sender.run)
    }

    /// Says whether the node now has a session.
    pub fn join(&mut self, node: NodeId, info: NodeInfo, cx: &mut Context) -> bool {
        if let Some(member) = self.members.get(&node).filter(|member| member.info.is_live()) {
            if member.previous_run == Some(info.run) {
                return false;
            }
            if member.info.run != info.run {
                self.lose(node, Loss::Departed, cx);
            }
        }
        match self.sessions.get_mut(&node).filter(|session| session.info.run == info.run) {
            // A node never stops leaving, whatever a late message says.
            Some(session) if session.info.presence == Presence::Leaving => {}
            Some(session) => session.info = info,
            None => {
                let session =
                    Session { info, joined_at: cx.now, echo: None, shown: 0, has_reported: false, disk: None };
                self.sessions.insert(node, session);
            }
        }
        true
    }

    /// Says whether the node is back from a silence, in the same run.
    pub fn on_heartbeat(
        &mut self,
        node: NodeId,
        heartbeat: &Heartbeat,
        settings: &ClusterSettings,
        cx: &mut Context,
    ) -> bool {
        let Some(session) = self.sessions.get_mut(&node) else { return false };
        let is_new = !self.members.get(&node).is_some_and(|member| member.info.is_live());
        let member = self.members.entry(node).or_insert_with(|| Member::new(session.info.clone(), cx));
        let was_silent = member.loss.take() == Some(Loss::Silent) && member.info.run == session.info.run;
        if session.echo < Some(heartbeat.echo) || node == self.me {
            (session.echo, member.heard_at) = (Some(heartbeat.echo), cx.now);
        }
        if is_new && session.info.address.is_some() {
            cx.inform(format!("node [{}] has joined", session.info.name));
        }
        if member.info.run != session.info.run {
            member.previous_run = Some(member.info.run);
        }
        session.shown = session.shown.max(heartbeat.shown);
        session.info.disk = session.disk.map_or(member.info.disk, |disk| settings.disk_level(disk));
        let has_reported = heartbeat.newer.is_empty() && session.shown >= self.restored_in;
        self.is_changed |= is_new || member.info != session.info || session.has_reported != has_reported;
        member.info.clone_from(&session.info);
        session.has_reported = has_reported;
        was_silent
    }

    /// The witnesses that confirm a record must remember the count, so that any later confirmation has a higher one.
    pub fn on_restoration(&mut self, update: u64) {
        self.restored_in = update;
        self.sessions.values_mut().for_each(|session| session.has_reported = false);
    }

    pub fn on_disk(&mut self, node: NodeId, disk: DiskUsage) {
        if let Some(session) = self.sessions.get_mut(&node) {
            session.disk = Some(disk);
        }
    }

    pub fn on_refused(&mut self, node: NodeId, address: SocketAddr, cx: &mut Context) {
        let info = self.sessions.get(&node).map(|session| &session.info).or(self.members.get(&node).map(|m| &m.info));
        if info.is_some_and(|info| info.address == Some(address)) {
            self.lose(node, Loss::Refused, cx);
        }
    }

    pub fn lose(&mut self, node: NodeId, loss: Loss, cx: &mut Context) {
        if let Some(session) = self.sessions.remove(&node).filter(|session| session.echo.is_some()) {
            cx.tell(session.info.holder(node), ToMember::Dropped);
        }
        let Some(member) = self.members.get_mut(&node).filter(|member| member.info.is_live()) else { return };
        let loss = if member.info.presence == Presence::Leaving { Loss::Departed } else { loss };
        (member.info.presence, member.loss) = (Presence::Gone, Some(loss));
        (member.gone_at, member.real_gone_at) = (cx.now, cx.real_now);
        self.is_changed = true;
        let name = &member.info.name;
        match loss {
            Loss::Silent => cx.warn(format!("node [{name}] is gone: it does not answer")),
            Loss::Refused => cx.warn(format!("node [{name}] is gone: it refuses connections")),
            Loss::Departed => cx.inform(format!("node [{name}] has left")),
        }
    }

    pub fn on_tick(&mut self, holds_copies: impl Fn(NodeId) -> bool, cx: &mut Context) {
        let now = cx.now;
        let silent = self.members.iter().filter(|(_, m)| m.info.is_live() && now.since(m.heard_at) >= SILENCE);
        for node in silent.map(|(&node, _)| node).collect::<Vec<_>>() {
            self.lose(node, Loss::Silent, cx);
        }
        self.sessions.retain(|_, session| session.echo.is_some() || now.since(session.joined_at) < SILENCE);
        let known = self.members.len();
        self.members.retain(|&node, m| m.info.is_live() || now.since(m.gone_at) < FORGET_AFTER || holds_copies(node));
        let has_gathered = self.is_gathering && now.since(self.started_at) >= SILENCE;
        self.is_gathering &= !has_gathered;
        self.is_changed |= has_gathered || self.members.len() < known;
    }

    /// Whether the node and the master have heard each other just now.
    pub fn is_heard(&self, node: NodeId, now: Moment) -> bool {
        self.members.get(&node).is_some_and(|member| member.is_heard(now))
    }

    /// How many nodes the master hears, itself included.
    pub fn party(&self, now: Moment) -> u32 {
        1 + self.others().filter(|(_, member)| member.is_heard(now)).count() as u32
    }

    /// Whether most of the cluster has just fallen out of hearing. More likely than not, the master is the one that
    /// is cut off, and failing over to its own copies would take shards away from the rest.
    pub fn is_outnumbered(&self, now: Moment) -> bool {
        let is_missed = |member: &Member| match member.loss {
            Some(Loss::Silent | Loss::Refused) => now.since(member.gone_at) < MINORITY_HOLD,
            Some(Loss::Departed) => false,
            None => member.info.is_live() && !member.is_heard(now),
        };
        let missed = || self.others().map(|(_, member)| member).filter(|member| is_missed(member));
        missed().count() as u32 > self.party(now) && missed().any(|member| member.info.has(Role::Master))
    }

    /// Until when, in real time, most nodes that could have taken the Lease since it was renewed follow this master.
    pub fn backed_until(&self, renewed_at: Moment) -> Moment {
        let is_rival = |member: &Member| {
            let may_run =
                member.info.is_live() || (member.loss == Some(Loss::Silent) && member.real_gone_at > renewed_at);
            may_run && member.info.has(Role::Master)
        };
        let rivals = self.others().filter(|(_, member)| is_rival(member));
        let mut echoes: Vec<_> = rivals.map(|(node, _)| self.sessions.get(&node).and_then(|s| s.echo)).collect();
        echoes.sort_unstable();
        match echoes.get(echoes.len() / 2) {
            Some(median) => median.map_or(Moment::default(), |echo| echo + SILENCE),
            None => Moment(Duration::MAX),
        }
    }

    /// The last update that every live node shows.
    pub fn shown_by_all(&self) -> u64 {
        let live = self.members.iter().filter(|(_, member)| member.info.is_live());
        live.map(|(node, _)| self.sessions.get(node).map_or(0, |session| session.shown)).min().unwrap_or(u64::MAX)
    }

    pub fn fleet<'a>(&'a self, catalog: &'a Catalog, settings: ClusterSettings, now: Moment) -> Fleet<'a> {
        let site = |node, member: &'a Member| {
            let session = self.sessions.get(node);
            let reported = session.is_some_and(|session| session.has_reported);
            let may_run = member.info.is_live() || (self.is_cold && member.loss.is_none());
            let awaited = self.is_gathering && may_run && !reported;
            Site { info: &member.info, reported, awaited, gone_at: member.gone_at, disk: session.and_then(|s| s.disk) }
        };
        let sites = self.members.iter().map(|(node, member)| (*node, site(node, member))).collect();
        let awaits_strangers = self.is_gathering && self.is_cold;
        Fleet { sites, catalog, settings, now, started_at: self.started_at, awaits_strangers }
    }

    fn others(&self) -> impl Iterator<Item = (NodeId, &Member)> {
        self.members.iter().map(|(&node, member)| (node, member)).filter(|(node, _)| *node != self.me)
    }
}

impl Member {
    fn new(info: NodeInfo, cx: &Context) -> Self {
        Self { info, heard_at: cx.now, loss: None, gone_at: cx.now, real_gone_at: cx.real_now, previous_run: None }
    }

    fn is_heard(&self, now: Moment) -> bool {
        self.info.is_live() && now.since(self.heard_at) < QUIET
    }
}
