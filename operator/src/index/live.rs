//! What the cluster says of one index.

use serde::Deserialize;
use serde_json::{Map, Value};
use skerry_kubernetes::IndexFigures;
use skerry_model::units::{format_bytes, format_duration};
use std::time::Duration;

use crate::admin::{Admin, segment};
use crate::conditions::{Obstacle, obstacle};

#[derive(Clone, Debug, Default)]
pub struct Live {
    /// By their dotted names.
    pub settings: Map<String, Value>,
    pub mappings: Value,
    pub aliases: Value,
    pub health: Option<String>,
    pub primaries: i32,
    pub documents: Option<i64>,
    pub primary_bytes: Option<u64>,
    pub reshard: Reshard,
}

/// The rolling reindex that is running, or else the last one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reshard {
    pub phase: String,
    pub reason: Option<String>,
    pub to_shards: Option<i32>,
    pub documents: Share,
    pub time_left_in_millis: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Share {
    pub done: u64,
    pub total: u64,
}

impl Reshard {
    pub fn is_running(&self) -> bool {
        !matches!(self.phase.as_str(), "" | "none" | "done" | "aborted" | "cancelled")
    }

    fn progress(&self) -> String {
        let Share { done, total } = self.documents;
        let percent = done.saturating_mul(100).checked_div(total).unwrap_or(0).min(100);
        let left = self.time_left_in_millis.map(|left| format_duration(Duration::from_secs(left.div_ceil(1000))));
        format!("{} {percent}%{}", self.phase, left.map(|left| format!(", {left} left")).unwrap_or_default())
    }
}

impl Live {
    /// None if there is no such index.
    pub async fn read(admin: &Admin, name: &str) -> Result<Option<Self>, Obstacle> {
        let (path, failed) =
            (segment(name).to_string(), |failure: crate::admin::Failure| failure.to_obstacle("read the index"));
        // First, so that a reindex that is reported as done is never paired with the definition from before it.
        let Some(reshard) = admin.find(&format!("/{path}/_reshard")).await.map_err(failed)? else { return Ok(None) };
        let mut indices: Value = admin.get(&format!("/{path}?flat_settings=true")).await.map_err(failed)?;
        let Some(index) = indices.get_mut(name).filter(|index| index.is_object()) else {
            return obstacle("Conflict", format!("{name} is an alias or a data stream, not an index"));
        };
        let columns = "format=json&bytes=b&h=health,docs.count,pri.store.size";
        let rows: Value = admin.get(&format!("/_cat/indices/{path}?{columns}")).await.map_err(failed)?;
        Ok(Some(Self {
            primaries: number(&index["settings"]["index.number_of_shards"]).unwrap_or(1),
            settings: serde_json::from_value(index["settings"].take()).unwrap_or_default(),
            mappings: index["mappings"].take(),
            aliases: index["aliases"].take(),
            health: rows[0]["health"].as_str().map(String::from),
            documents: number(&rows[0]["docs.count"]),
            primary_bytes: number(&rows[0]["pri.store.size"]),
            reshard: serde_json::from_value(reshard).map_err(|error| Obstacle::new("ClusterNotReady", error))?,
        }))
    }

    pub fn figures(&self) -> IndexFigures {
        IndexFigures {
            health: self.health.clone(),
            primaries: Some(self.primaries),
            documents: self.documents,
            size: self.primary_bytes.map(format_bytes),
            progress: self.reshard.is_running().then(|| self.reshard.progress()),
        }
    }
}

/// Settings and `_cat` tables write their numbers as text.
fn number<T: std::str::FromStr>(text: &Value) -> Option<T> {
    text.as_str()?.parse().ok()
}
