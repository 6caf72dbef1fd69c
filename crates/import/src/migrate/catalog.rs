//! Which of the source's indices and data streams are wanted.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::content::members;
use crate::Client;

/// How the names start of what Elasticsearch and OpenSearch keep for themselves.
const SYSTEM_PREFIXES: [&str; 4] = [".", "ilm-history-", "security-auditlog-", "top_queries-"];

#[derive(Debug, PartialEq)]
pub struct Catalog {
    pub entries: Vec<Entry>,
}

/// An index, or a data stream.
#[derive(Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    /// Oldest first.
    pub indices: Vec<String>,
    pub is_stream: bool,
}

#[derive(Deserialize)]
pub struct Stream {
    name: String,
    indices: Vec<BackingIndex>,
}

#[derive(Deserialize)]
struct BackingIndex {
    index_name: String,
}

impl Entry {
    pub fn subject(&self) -> String {
        format!("{} [{}]", if self.is_stream { "data stream" } else { "index" }, self.name)
    }
}

impl Catalog {
    pub async fn read(source: &Client, patterns: &[String]) -> Result<Self> {
        let everywhere = source.with_parameters(&[("expand_wildcards", "all")]);
        let expression = if patterns.is_empty() { "*".to_owned() } else { patterns.join(",") };
        let matches = everywhere.get(&[&expression, "_settings"]).await?;
        // OpenSearch has no hidden streams, and refuses to be asked for them.
        let mut streams = match everywhere.get_if_offered(&["_data_stream"]).await? {
            Value::Null => source.get_if_offered(&["_data_stream"]).await?,
            streams => streams,
        };
        let streams = serde_json::from_value::<Option<_>>(streams["data_streams"].take())?.unwrap_or_default();
        let catalog = Self::of(members(&matches).map(|(name, _)| name.clone()).collect(), streams, patterns);
        ensure!(patterns.is_empty() || !catalog.entries.is_empty(), "none matches --index {expression}");
        Ok(catalog)
    }

    /// A stream comes whole if any of its indices matches. What is the system's must be asked for by its prefix.
    pub fn of(mut matches: BTreeSet<String>, streams: Vec<Stream>, patterns: &[String]) -> Self {
        let mut entries = Vec::new();
        for Stream { name, indices } in streams {
            let indices: Vec<_> = indices.into_iter().map(|index| index.index_name).collect();
            if indices.iter().filter(|index| matches.remove(*index)).count() > 0 {
                entries.push(Entry { name, indices, is_stream: true });
            }
        }
        entries.extend(matches.into_iter().map(|name| Entry { indices: vec![name.clone()], name, is_stream: false }));
        let is_asked_for = |prefix| patterns.iter().any(|pattern| pattern.starts_with(prefix));
        entries.retain(|entry| system_prefix(&entry.name).is_none_or(is_asked_for));
        Self { entries }
    }
}

pub fn system_prefix(name: &str) -> Option<&'static str> {
    SYSTEM_PREFIXES.into_iter().find(|prefix| name.starts_with(prefix))
}
