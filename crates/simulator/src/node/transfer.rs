//! A copy's part in a reshard, as a real node plays it: the seed of a target, and the following of its sources.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use skerry_cluster::command::Command;
use skerry_cluster::replication::{Fault, Outcome, Refusal, Ticket};
use skerry_cluster::reshard::{Pulled, Report, ReshardCommand, Share, next_report};
use skerry_cluster::state::{Seal, Stage};
use skerry_model::log::{Content, LogPoint};
use skerry_model::manifest::{Manifest, ManifestId};
use skerry_model::write::RefreshPolicy;
use skerry_model::{Position, RunId, ShardId, Term};

use super::Context;
use super::copy::Machine;
use crate::coverage::Path;
use crate::disk::Contents;
use crate::network::Packet;
use crate::world::Sabotage;

/// A pass whose pulls have not all been answered by then is given up.
const PULL_TIMEOUT: Duration = Duration::from_secs(1);

/// The sources' segments that a target's first copy has borrowed so far.
#[derive(Default)]
pub struct Seeding(pub BTreeMap<u32, Contents>);

impl Seeding {
    /// Asks for those that it lacks, or makes the seed if it has them all.
    pub fn advance(&self, cx: &mut Context, target: ShardId) -> Option<Contents> {
        let (origin, share) = cx.state.share_of(target)?;
        for source in share.sources().filter(|number| !self.0.contains_key(number)) {
            ask_source(cx, origin.shard(source), Packet::Lend { source: origin.shard(source), target });
        }
        (self.0.len() == share.sources().len()).then(|| self.cut(&share, cx.world.draw_number()))
    }

    fn cut(&self, share: &Share, seed: u64) -> Contents {
        let manifest = Manifest {
            id: ManifestId { term: Term(0), generation: 1 },
            point: LogPoint { term: Term(0), position: Position(1) },
            next_seq_no: self.0.values().map(|source| source.manifest.next_seq_no).max().unwrap_or_default(),
            followed: self.0.iter().map(|(&number, source)| (number, source.position())).collect(),
            ..Manifest::default()
        };
        let held = self.0.values().flat_map(|source| source.documents.values()).filter(|change| share.holds(change));
        let documents = held.map(|change| (change.id.clone(), change.clone())).collect();
        Contents { manifest: Arc::new(manifest), documents: Rc::new(documents), seed }
    }
}

fn ask_source(cx: &mut Context, source: ShardId, packet: Packet) {
    if let Some(node) = cx.state.shard(source).and_then(|record| cx.state.live_primary(record)) {
        cx.send(node, packet);
    }
}

/// One pull from each source.
struct Pass {
    number: u64,
    started_at: Duration,
    term: Term,
    share: Share,
    seal: Seal,
    recorded: Stage,
    pulls: BTreeMap<u32, Pulled>,
}

#[derive(Default)]
pub struct Following {
    pass: Option<Pass>,
    /// What was logged and is not yet committed, and what may be reported once it is.
    logged: Option<(Ticket, Option<Command>)>,
}

impl Following {
    /// Starts a pass if one is due. Says when to look again, unless the shard is no longer a target.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        target: ShardId,
        opening: RunId,
        machine: &Machine,
    ) -> Option<Duration> {
        let state = cx.state.clone();
        let index = state.indices.get(&target.index)?;
        let reshard = index.reshard.as_ref().filter(|reshard| reshard.target.layout.id == target.layout)?;
        let ((origin, share), seal, recorded) =
            (state.share_of(target)?, index.seal(), reshard.stages[target.number as usize]);
        self.pass.take_if(|pass| pass.started_at + PULL_TIMEOUT < cx.world.now);
        if machine.is_primary() && recorded < Stage::Complete && self.pass.is_none() && self.logged.is_none() {
            let (number, started_at, term) = (cx.world.draw_number(), cx.world.now, machine.term());
            self.pass = Some(Pass { number, started_at, term, share, seal, recorded, pulls: BTreeMap::new() });
            for (source, after) in machine.followed() {
                let source = origin.shard(source);
                ask_source(cx, source, Packet::Pull { source, target, opening, number, share, after });
            }
        }
        Some(Duration::from_millis(if seal.holds() { 20 } else { 100 }))
    }

    pub fn on_pulled(
        &mut self,
        cx: &mut Context,
        target: ShardId,
        machine: &mut Machine,
        (number, pulled): (u64, Result<Pulled, Refusal>),
    ) -> Result<(), Fault> {
        let Some(mut pass) = self.pass.take_if(|pass| pass.number == number) else { return Ok(()) };
        match pulled {
            Ok(pulled) => _ = pass.pulls.insert(pulled.source, pulled),
            Err(Refusal::Trimmed) => {
                cx.hit(Path::SourceLogTrimmed);
                cx.commands.push(pass.report(target, Report::MustRebuild));
                return Ok(());
            }
            Err(_) => return Ok(()),
        }
        if pass.pulls.len() < pass.share.sources().len() {
            self.pass = Some(pass);
            return Ok(());
        }
        self.logged = pass.log(cx, target, machine)?;
        Ok(())
    }

    /// Says whether the ticket was this one's.
    pub fn on_answer(&mut self, cx: &mut Context, ticket: Ticket, outcome: Outcome) -> bool {
        let Some((_, report)) = self.logged.take_if(|(own, _)| *own == ticket) else { return false };
        cx.commands.extend(report.filter(|_| outcome == Outcome::Confirmed));
        true
    }
}

impl Pass {
    fn report(&self, target: ShardId, report: Report) -> Command {
        Command::Reshard(target.index, ReshardCommand::Report { target, term: self.term, report })
    }

    fn log(
        &self,
        cx: &mut Context,
        target: ShardId,
        machine: &mut Machine,
    ) -> Result<Option<(Ticket, Option<Command>)>, Fault> {
        let mut pulls: Vec<_> = self.pulls.values().cloned().collect();
        if cx.world.is_sabotaged(Sabotage::ForgetDeletes) {
            pulls.iter_mut().for_each(|pull| pull.changes.retain(|(_, change)| change.source().is_some()));
        }
        let (report, followed) = (next_report(&pulls, self.seal, self.recorded), machine.followed());
        let is_mapped = |content: &Content| match content {
            Content::Source { mapping_version, .. } => Some(*mapping_version) <= cx.mapping_version(target),
            Content::Deleted { .. } => true,
        };
        let can_log = |pull: &Pulled| {
            followed.get(&pull.source) == Some(&pull.after) && pull.changes.iter().all(|(_, it)| is_mapped(&it.content))
        };
        let is_news = report.is_some() || pulls.iter().any(|pull| pull.through > pull.after);
        if !(is_news && machine.has_room() && pulls.iter().all(can_log)) {
            return Ok(None);
        }
        let ticket = Ticket(cx.world.draw_number());
        let refresh = if report.is_some() { RefreshPolicy::Immediate } else { RefreshPolicy::No };
        let logged = machine.write(cx.now, self.term, refresh, ticket, |batch| {
            pulls.iter().try_for_each(|pull| {
                batch.follow(&self.share, pull, 0).map(|found| assert_eq!(found, None, "no id has two shards"))
            })
        })?;
        Ok(logged.ok().map(|()| (ticket, report.map(|report| self.report(target, report)))))
    }
}
