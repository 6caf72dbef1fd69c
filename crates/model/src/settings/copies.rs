//! Settings that count the copies of a shard.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{MAX_REPLICAS, invalid};
use crate::ApiError;

/// `auto_expand_replicas`: as many replicas as the nodes can hold, within bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AutoExpandReplicas {
    pub min: u32,
    /// `None` is `all`.
    pub max: Option<u32>,
}

impl AutoExpandReplicas {
    pub(super) fn parse(text: &str) -> Result<Option<Self>, ApiError> {
        if text == "false" {
            return Ok(None);
        }
        let range = text.split_once('-').and_then(|(min, max)| {
            let max = if max == "all" { None } else { Some(max.parse().ok()?) };
            Some(Self { min: min.parse().ok()?, max })
        });
        range.filter(|range| range.min <= range.most()).map(Some).ok_or_else(|| {
            invalid(format!(
                "failed to parse [index.auto_expand_replicas] from value [{text}]: use false, 0-2 or 0-all"
            ))
        })
    }

    /// The number of replicas in a cluster with this many data nodes.
    pub fn replicas(self, data_nodes: u32) -> u32 {
        data_nodes.saturating_sub(1).min(self.most()).max(self.min)
    }

    fn most(self) -> u32 {
        self.max.unwrap_or(MAX_REPLICAS).min(MAX_REPLICAS)
    }
}

/// `wait_for_active_shards`: how many copies of a shard must be active before a request goes ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActiveShards {
    Count(u32),
    All,
}

impl ActiveShards {
    /// How many must be active when the shard should have `copies`, its primary included.
    pub fn required(self, copies: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::All => copies,
        }
    }
}

impl FromStr for ActiveShards {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        if text == "all" {
            return Ok(Self::All);
        }
        let refuse = |_| invalid(format!("[wait_for_active_shards] must be a count or [all], not [{text}]"));
        text.parse().map(Self::Count).map_err(refuse)
    }
}
