//! Green, yellow and red, and the state of each copy as users see it.

use skerry_model::{CopyId, NodeId};

use super::{ClusterState, IndexRecord, ShardRecord};

/// Worse is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum HealthStatus {
    #[default]
    Green,
    /// Every shard serves, or is new and about to, but some copy is missing.
    Yellow,
    /// Some shard has no primary.
    Red,
}

impl HealthStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Green => "green",
            Self::Yellow => "yellow",
            Self::Red => "red",
        }
    }
}

/// The health of a shard, or summed over several. The counts are of copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub status: HealthStatus,
    pub active_primaries: u32,
    pub active: u32,
    pub relocating: u32,
    pub initializing: u32,
    pub unassigned: u32,
    /// Those of the unassigned that wait for their node to return.
    pub delayed_unassigned: u32,
}

impl std::iter::Sum for Health {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            status: sum.status.max(part.status),
            active_primaries: sum.active_primaries + part.active_primaries,
            active: sum.active + part.active,
            relocating: sum.relocating + part.relocating,
            initializing: sum.initializing + part.initializing,
            unassigned: sum.unassigned + part.unassigned,
            delayed_unassigned: sum.delayed_unassigned + part.delayed_unassigned,
        })
    }
}

/// One row of `_cat/shards`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyStatus {
    pub primary: bool,
    pub state: CopyState,
    /// None while it is unassigned.
    pub node: Option<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyState {
    Started,
    Relocating {
        to: NodeId,
    },
    Initializing,
    /// It is delayed while its node may still return.
    Unassigned {
        delayed: bool,
    },
}

impl CopyState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Started => "STARTED",
            Self::Relocating { .. } => "RELOCATING",
            Self::Initializing => "INITIALIZING",
            Self::Unassigned { .. } => "UNASSIGNED",
        }
    }

    pub fn is_active(self) -> bool {
        matches!(self, Self::Started | Self::Relocating { .. })
    }
}

impl ClusterState {
    pub fn health(&self) -> Health {
        let mut health: Health = self.indices.values().map(|index| self.index_health(index)).sum();
        if self.indices.len() < self.catalog.names.len() {
            // The record of some index is on no volume that has reported.
            health.status = HealthStatus::Red;
        }
        health
    }

    pub fn index_health(&self, index: &IndexRecord) -> Health {
        index.layout.shards.iter().map(|shard| self.shard_health(index, shard)).sum()
    }

    pub fn shard_health(&self, index: &IndexRecord, shard: &ShardRecord) -> Health {
        self.copy_statuses(index, shard).iter().map(CopyStatus::health).sum()
    }

    /// The primary, then the replicas, then as many unassigned copies as the shard lacks. The target of a move
    /// has no row of its own.
    pub fn copy_statuses(&self, index: &IndexRecord, shard: &ShardRecord) -> Vec<CopyStatus> {
        let mut rows = Vec::with_capacity(index.wanted_copies());
        if self.live_primary(shard).is_some() {
            rows.extend(shard.copies.keys().filter_map(|&copy| self.assigned_status(shard, copy)));
            rows.sort_by_key(|row| (!row.primary, row.node));
        }
        let awaited = shard.copies.values().filter(|copy| !copy.overdue && !self.is_live(copy.node));
        let mut delayed = awaited.map(|_| true);
        while rows.len() < index.wanted_copies() {
            let primary = rows.is_empty();
            let state = CopyState::Unassigned { delayed: !primary && delayed.next().is_some() };
            rows.push(CopyStatus { primary, state, node: None });
        }
        rows
    }

    fn assigned_status(&self, shard: &ShardRecord, copy: CopyId) -> Option<CopyStatus> {
        let record = &shard.copies[&copy];
        let primary = shard.is_primary(copy);
        if !self.is_live(record.node) || (record.replaces.is_some() && !primary) {
            return None;
        }
        let state = match shard.replacement_of(copy) {
            _ if !shard.in_sync.contains(&copy) => CopyState::Initializing,
            Some(target) => CopyState::Relocating { to: shard.copies[&target].node },
            None => CopyState::Started,
        };
        Some(CopyStatus { primary, state, node: Some(record.node) })
    }
}

impl CopyStatus {
    fn health(&self) -> Health {
        let is_unassigned = matches!(self.state, CopyState::Unassigned { .. });
        let status = match self.state {
            CopyState::Started | CopyState::Relocating { .. } => HealthStatus::Green,
            CopyState::Unassigned { .. } if self.primary => HealthStatus::Red,
            CopyState::Initializing | CopyState::Unassigned { .. } => HealthStatus::Yellow,
        };
        Health {
            status,
            active_primaries: (self.primary && self.state.is_active()).into(),
            active: self.state.is_active().into(),
            relocating: matches!(self.state, CopyState::Relocating { .. }).into(),
            initializing: (self.state == CopyState::Initializing).into(),
            unassigned: is_unassigned.into(),
            delayed_unassigned: (self.state == CopyState::Unassigned { delayed: true }).into(),
        }
    }
}
