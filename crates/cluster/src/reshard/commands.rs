//! Starting a reshard, ending one, and what its targets report.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::mapping::Mapping;
use skerry_model::units::format_bytes;
use skerry_model::{ApiError, ErrorKind, ShardId, Term};

use crate::placement::Fleet;
use crate::state::{EndedReshard, Ending, IndexRecord, Layout, Origin, Reshard, Seal, ShardRecord, Stage};

/// A target may be started afresh this often, on average, before the reshard is given up.
const REBUILDS_FOR_EACH_TARGET: usize = 5;
/// A record has a size limit, and a reason comes from an error message.
const MAX_REASON_CHARS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ReshardCommand {
    Start(Plan),
    Throttle {
        bytes_per_second: u64,
    },
    Cancel,
    /// From the primary of `term` of a target. It may come late or twice.
    Report {
        target: ShardId,
        term: Term,
        report: Report,
    },
}

/// What the index should become. Whatever is `None` or null stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub shards: Option<u32>,
    /// Laid over the index's settings.
    pub settings: Value,
    /// In place of the index's mapping.
    pub mappings: Option<Value>,
    pub bytes_per_second: u64,
    /// The size of one copy of the index.
    pub source_bytes: u64,
    pub started_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// The target has reached a stage, under the seal that the sources had.
    Reached(Stage, Seal),
    /// A source no longer has the part of its log that the target lacks.
    MustRebuild,
    /// The new layout cannot hold the index's documents, for this reason.
    Impossible(String),
}

impl Plan {
    /// The index as the plan would leave it, with no copies yet.
    pub fn target_of(&self, index: &IndexRecord) -> Result<IndexRecord, ApiError> {
        let settings = index.settings.resharded(self.shards, &self.settings)?;
        let mapping = self.mappings.as_ref().map(|json| Mapping::default().merged(json, &settings)).transpose()?;
        // An equal mapping may number its fields differently, and the segments that are cut keep the old numbers.
        let mapping = mapping.filter(|mapping| mapping.to_json() != index.mapping.to_json());
        let reanalyse = mapping.is_some() || !settings.indexes_like(&index.settings);
        // Documents keep their terms, so the targets' own start above them.
        let shard = ShardRecord { term: index.highest_term(), ..ShardRecord::default() };
        let layout = Layout {
            id: index.newest_layout().next(),
            routing_shards: index.layout.routing_shards,
            shards: vec![shard; settings.number_of_shards as usize],
        };
        Ok(IndexRecord {
            settings: Arc::new(settings),
            mapping: mapping.map_or_else(|| index.mapping.clone(), Arc::new),
            layout,
            origin: Some(Origin { reanalyse, ..index.as_origin() }),
            reshard: None,
            last_reshard: None,
            recent_requests: Default::default(),
            ..index.clone()
        })
    }
}

impl ReshardCommand {
    pub(crate) fn apply(&self, index: &mut IndexRecord, fleet: &Fleet) -> Result<(), ApiError> {
        let none_running = || ErrorKind::ResourceNotFound.because("the index is not being resharded");
        match self {
            Self::Start(plan) => start(index, plan, fleet)?,
            Self::Throttle { bytes_per_second } => {
                index.reshard.as_mut().ok_or_else(none_running)?.bytes_per_second = *bytes_per_second;
            }
            Self::Cancel => _ = end(index, Ending::Cancelled).ok_or_else(none_running)?,
            Self::Report { target, term, report } => on_report(index, *target, *term, report, fleet),
        }
        Ok(())
    }
}

fn start(index: &mut IndexRecord, plan: &Plan, fleet: &Fleet) -> Result<(), ApiError> {
    if index.reshard.is_some() || index.is_being_seeded() {
        let reason = format!("index [{}] is already being resharded: wait for that, or cancel it", index.name);
        return Err(ErrorKind::ReshardInProgress.because(reason));
    }
    let mut target = plan.target_of(index)?;
    check_room(plan.source_bytes, &target, fleet)?;
    target.layout.shards.iter_mut().for_each(|shard| shard.confirmed_after = fleet.catalog.restorations);
    index.reshard = Some(Reshard {
        stages: vec![Stage::Behind; target.layout.shards.len()],
        target: Box::new(target),
        started_ms: plan.started_ms,
        bytes_per_second: plan.bytes_per_second,
        rebuilds: 0,
        failed_seals: 0,
    });
    Ok(())
}

/// The new layout takes about as much disk as the old, which stays until the switch.
fn check_room(source_bytes: u64, target: &IndexRecord, fleet: &Fleet) -> Result<(), ApiError> {
    let takers: Vec<_> =
        fleet.sites.keys().filter(|&&node| fleet.unfitness(node, &target.settings).is_none()).collect();
    if takers.is_empty() {
        return Err(ErrorKind::IllegalArgument.because("no node may hold a shard of the new layout"));
    }
    let room = takers.iter().map(|&&node| fleet.room_bytes(node)).fold(0, u64::saturating_add);
    let needed = source_bytes.saturating_mul(target.wanted_copies().min(takers.len()) as u64);
    if room == 0 || needed > room {
        let (needed, room) = (format_bytes(needed), format_bytes(room));
        let reason = format!("the new layout needs [{needed}] of disk, and [{room}] is free below the high watermark");
        return Err(ErrorKind::IllegalArgument.because(reason));
    }
    Ok(())
}

fn on_report(index: &mut IndexRecord, target: ShardId, term: Term, report: &Report, fleet: &Fleet) {
    let seal = index.seal();
    let Some(reshard) = &mut index.reshard else { return };
    let is_current = |shard: &ShardRecord| shard.term == term && shard.primary.is_some();
    if !reshard.target.shard(target).is_some_and(|shard| is_current(shard) && !fleet.catalog.doubts(shard)) {
        return;
    }
    match report {
        Report::Reached(stage, under) if *under == seal => {
            let recorded = &mut reshard.stages[target.number as usize];
            *recorded = (*stage).max(*recorded);
        }
        Report::Reached(..) => {}
        Report::MustRebuild => rebuild(index, target.number as usize),
        Report::Impossible(reason) => abort(index, reason),
    }
}

/// Gives up a target's copies, so that a new first primary builds it from the sources as they are now.
pub(super) fn rebuild(index: &mut IndexRecord, number: usize) {
    let Some(reshard) = &mut index.reshard else { return };
    let shard = &mut reshard.target.layout.shards[number];
    for (copy, _) in shard.holders().collect::<Vec<_>>() {
        shard.retire(copy, true);
    }
    shard.in_sync.clear();
    shard.in_sync_version += 1;
    reshard.stages[number] = Stage::Behind;
    reshard.rebuilds += 1;
    if reshard.rebuilds as usize > REBUILDS_FOR_EACH_TARGET * reshard.stages.len() {
        abort(index, "its new shards were lost, or fell too far behind the writes, again and again");
    }
}

pub(crate) fn abort(index: &mut IndexRecord, reason: &str) {
    end(index, Ending::Aborted(reason.chars().take(MAX_REASON_CHARS).collect()));
}

/// Returns the layout that was being built, if one was.
pub(super) fn end(index: &mut IndexRecord, ending: Ending) -> Option<Box<IndexRecord>> {
    let target = index.reshard.take()?.target;
    let (from_shards, to_shards) = (index.layout.division().shards, target.layout.division().shards);
    index.last_reshard = Some(EndedReshard { layout: target.layout.id, from_shards, to_shards, ending });
    index.set_seal(Seal { is_lifted: true, ..index.seal() });
    Some(target)
}
