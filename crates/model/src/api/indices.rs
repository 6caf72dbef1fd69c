//! Creating, describing and changing indices.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::DEFAULT_ADMIN_TIMEOUT;
use crate::IndexUuid;
use crate::alias::Aliases;
use crate::mapping::Mapping;
use crate::settings::{ActiveShards, FlatSettings, IndexSettings};

#[derive(Clone, Debug, PartialEq)]
pub struct CreateIndex {
    pub name: String,
    /// As REST takes them: a JSON object each.
    pub settings: Value,
    pub mappings: Value,
    pub aliases: Aliases,
    /// `None`: the index's own setting.
    pub wait_for_active_shards: Option<ActiveShards>,
    pub master_timeout: Duration,
    /// How long to wait for the active shards.
    pub timeout: Duration,
}

impl CreateIndex {
    pub fn named(name: impl Into<String>) -> Self {
        let empty = || Value::Object(serde_json::Map::new());
        Self {
            name: name.into(),
            settings: empty(),
            mappings: empty(),
            aliases: Aliases::new(),
            wait_for_active_shards: None,
            master_timeout: DEFAULT_ADMIN_TIMEOUT,
            timeout: DEFAULT_ADMIN_TIMEOUT,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexCreated {
    /// With its date math worked out.
    pub name: String,
    /// Whether every live node knows of the index.
    pub acknowledged: bool,
    /// Whether enough copies became active in time. The index exists either way.
    pub shards_acknowledged: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexDescription {
    pub name: String,
    pub uuid: IndexUuid,
    pub created_ms: u64,
    pub settings: Arc<IndexSettings>,
    pub mapping: Arc<Mapping>,
    pub closed: bool,
    pub aliases: Aliases,
    pub data_stream: Option<String>,
}

impl IndexDescription {
    /// The settings that were given, with those that Elasticsearch always shows.
    pub fn shown_settings(&self) -> FlatSettings {
        let mut shown = self.settings.given().clone();
        let always = [
            ("index.number_of_shards", self.settings.number_of_shards.to_string()),
            ("index.number_of_replicas", self.settings.number_of_replicas.to_string()),
            ("index.uuid", self.uuid.to_string()),
            ("index.creation_date", self.created_ms.to_string()),
        ];
        shown.entry("index.provided_name".to_owned()).or_insert_with(|| self.name.clone());
        shown.extend(always.map(|(name, value)| (name.to_owned(), value)));
        shown
    }
}
