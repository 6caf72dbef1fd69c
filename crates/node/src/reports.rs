//! Requests and answers about the cluster itself. They build on its state, which `skerry_model::api` cannot see.

use std::cmp::Ordering;
use std::str::FromStr;
use std::time::Duration;

pub use skerry_cluster::command::StartFrom;
pub use skerry_cluster::placement::{Dependent, Disruption};
pub use skerry_cluster::reshard::Plan as ReshardPlan;
pub use skerry_cluster::state::{CopyState, Health, HealthStatus, NodeInfo, Role, SettingsUpdate, StoredSettings};
use skerry_dsl::ShardSummary;
use skerry_model::api::{DEFAULT_ADMIN_TIMEOUT, Figures, IndexDescription, IndexSelector};
use skerry_model::settings::ActiveShards;
use skerry_model::{ApiError, ErrorKind, NodeId};

use crate::shards::CopyDetails;

/// What `GET /` shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct About {
    pub node_name: String,
    pub cluster_name: String,
    /// `None` until the node has joined its cluster.
    pub cluster_uuid: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeReport {
    pub id: NodeId,
    pub is_master: bool,
    pub info: NodeInfo,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HealthRequest {
    pub indices: IndexSelector,
    /// Answer from this node's state, even if it has no master.
    pub local: bool,
    pub timeout: Duration,
    /// This status or a better one.
    pub wait_for_status: Option<HealthStatus>,
    pub wait_for_nodes: Option<NodeCount>,
    /// Counts the active copies of all the selected indices together.
    pub wait_for_active_shards: Option<ActiveShards>,
    pub wait_for_no_relocating_shards: bool,
    pub wait_for_no_initializing_shards: bool,
}

impl Default for HealthRequest {
    fn default() -> Self {
        Self {
            indices: IndexSelector::default(),
            local: false,
            timeout: DEFAULT_ADMIN_TIMEOUT,
            wait_for_status: None,
            wait_for_nodes: None,
            wait_for_active_shards: None,
            wait_for_no_relocating_shards: false,
            wait_for_no_initializing_shards: false,
        }
    }
}

/// `wait_for_nodes`: a number, or a comparison such as `>=3` or `ge(3)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeCount {
    side: Ordering,
    or_equal: bool,
    count: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterHealth {
    pub cluster_name: String,
    /// What was waited for did not come about. REST answers 408.
    pub timed_out: bool,
    pub has_master: bool,
    pub nodes: u32,
    pub data_nodes: u32,
    pub health: Health,
    /// By name.
    pub indices: Vec<IndexHealth>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexHealth {
    pub name: String,
    pub number_of_replicas: u32,
    pub health: Health,
    /// By shard number.
    pub shards: Vec<Health>,
}

impl ClusterHealth {
    pub fn active_shards_percent(&self) -> f64 {
        match self.health.active + self.health.initializing + self.health.unassigned {
            0 => 100.0,
            all => 100.0 * f64::from(self.health.active) / f64::from(all),
        }
    }
}

/// What `_cluster/state` shows of the indices.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterView {
    pub epoch: u64,
    /// Counts the changes that this node has seen.
    pub version: u64,
    /// They carry no figures.
    pub indices: Vec<IndexStats>,
}

/// What `_stats`, `_cat/indices` and `_cat/shards` show.
#[derive(Clone, Debug, PartialEq)]
pub struct StatsResponse {
    /// Counts copies.
    pub shards: ShardSummary,
    /// By name.
    pub indices: Vec<IndexStats>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexStats {
    pub index: IndexDescription,
    pub health: HealthStatus,
    /// Every copy that the index should have, by shard, each primary first.
    pub copies: Vec<CopyReport>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CopyReport {
    pub shard: u32,
    pub primary: bool,
    pub state: CopyState,
    pub node: Option<NodeReport>,
    /// `None` if the copy is not open, or its node did not answer.
    pub figures: Option<Figures>,
    /// Present only if they were asked for.
    pub details: Option<CopyDetails>,
}

impl IndexStats {
    pub fn primaries(&self) -> Figures {
        self.copies.iter().filter(|copy| copy.primary).filter_map(|copy| copy.figures).sum()
    }

    pub fn total(&self) -> Figures {
        self.copies.iter().filter_map(|copy| copy.figures).sum()
    }
}

/// Names the copy that `_cluster/allocation/explain` is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopyName {
    pub index: String,
    pub shard: u32,
    pub primary: bool,
    /// A node's name or id. Without it, a replica that is not started is preferred.
    pub current_node: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AllocationExplanation {
    pub index: String,
    /// It carries no figures.
    pub copy: CopyReport,
    /// What holds the copy up, and what will or could end that.
    pub summary: String,
    pub nodes: Vec<NodeDecision>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeDecision {
    pub node: NodeReport,
    pub can_hold: bool,
    pub reason: String,
}

/// One command of `_cluster/reroute`. Nodes go by name or id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reroute {
    Move {
        index: String,
        shard: u32,
        from_node: String,
        to_node: String,
    },
    /// `allocate_stale_primary` and `allocate_empty_primary`. It is refused unless `accept_data_loss` is set.
    AllocatePrimary {
        index: String,
        shard: u32,
        node: String,
        start_from: StartFrom,
        accept_data_loss: bool,
    },
}

impl NodeCount {
    pub fn is_met_by(self, nodes: u32) -> bool {
        let ordering = nodes.cmp(&self.count);
        ordering == self.side || (self.or_equal && ordering.is_eq())
    }
}

impl FromStr for NodeCount {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        let unreadable = || {
            ErrorKind::IllegalArgument.because(format!("[wait_for_nodes] takes a count such as 3 or >=3, not [{text}]"))
        };
        let (operator, digits) = text.split_at(text.find(|c: char| c.is_ascii_digit()).ok_or_else(unreadable)?);
        let (side, or_equal) = match operator {
            "" => (Ordering::Equal, true),
            ">=" | "ge(" => (Ordering::Greater, true),
            "<=" | "le(" => (Ordering::Less, true),
            ">" | "gt(" => (Ordering::Greater, false),
            "<" | "lt(" => (Ordering::Less, false),
            _ => return Err(unreadable()),
        };
        let digits = if operator.ends_with('(') { digits.strip_suffix(')') } else { Some(digits) };
        let count = digits.and_then(|digits| digits.parse().ok()).ok_or_else(unreadable)?;
        Ok(Self { side, or_equal, count })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_count_compares_as_it_is_written() {
        for (text, met_by) in [("2", "2"), (">=2", "23"), ("le(2)", "12"), (">2", "3"), ("lt(2)", "1")] {
            let wanted: NodeCount = text.parse().unwrap();
            let met: String = (1..=3).filter(|&nodes| wanted.is_met_by(nodes)).map(|n| n.to_string()).collect();
            assert_eq!(met, met_by, "{text}");
        }
        for text in ["", "many", "=2", "ge(2", "2)", "-1"] {
            assert!(text.parse::<NodeCount>().is_err(), "{text}");
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReshardStatus {
    pub phase: ReshardPhase,
    pub from_shards: u32,
    pub to_shards: u32,
    /// What the new layout's primaries hold, of what the old layout's do.
    pub documents: Fraction,
    pub bytes: Fraction,
    /// Until it is built, at its pace so far.
    pub time_left: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Fraction {
    pub done: u64,
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReshardPhase {
    None,
    Building,
    Following,
    Sealing,
    Done,
    Cancelled,
    Aborted(String),
}

impl ReshardPhase {
    pub fn name(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Building => "building",
            Self::Following => "following",
            Self::Sealing => "sealing",
            Self::Done => "done",
            Self::Cancelled => "cancelled",
            Self::Aborted(_) => "aborted",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        if let Self::Aborted(reason) = self { Some(reason) } else { None }
    }
}
