//! Decides what a restore makes of a snapshot: which indices, under which names, with which settings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use regex::Regex;
use serde_json::json;
use skerry_cluster::state::{DataStream, NameChange};
use skerry_model::alias::Aliases;
use skerry_model::mapping::Mapping;
use skerry_model::names::{is_explicit, is_listed, validate_alias_name, validate_index_name};
use skerry_model::settings::{IndexSettings, changes_in};
use skerry_model::{ApiError, ErrorKind};

use crate::record::{Ended, IndexContents, IndexSummary, StoredStream};
use crate::{RestoreOptions, invalid};

const BACKING_PREFIX: &str = ".ds-";

/// The part of a snapshot that a request names.
#[derive(Debug, Default)]
pub struct Selection {
    pub indices: BTreeMap<String, IndexSummary>,
    /// Each with all of its indices in `indices`.
    pub streams: BTreeMap<String, StoredStream>,
}

#[derive(Debug)]
pub struct RestoredIndex {
    pub name: String,
    pub settings: IndexSettings,
    pub mapping: Arc<Mapping>,
    /// Its aliases.
    pub changes: Vec<NameChange>,
}

impl Selection {
    pub fn of(snapshot: &Ended, wanted: &[String], ignore_unavailable: bool) -> Result<Self, ApiError> {
        let has = |name: &String| snapshot.indices.contains_key(name) || snapshot.streams.contains_key(name);
        if let Some(name) = wanted.iter().find(|name| is_explicit(name) && !has(name) && !ignore_unavailable) {
            return Err(ApiError::index_not_found(name));
        }
        let (mut indices, mut streams) = (snapshot.indices.clone(), snapshot.streams.clone());
        streams.retain(|name, _| is_listed(wanted, name));
        let backing = |streams: &BTreeMap<_, StoredStream>| -> BTreeSet<String> {
            streams.values().flat_map(|stored| stored.stream.indices.clone()).collect()
        };
        let (of_chosen, of_any) = (backing(&streams), backing(&snapshot.streams));
        // `*` must not bring back the indices of a stream that is excluded.
        let dotted: Vec<_> = wanted
            .iter()
            .filter(|it| it.trim_start_matches('-').starts_with('.') || is_explicit(it))
            .cloned()
            .collect();
        indices.retain(|name, _| match of_any.contains(name) {
            true => of_chosen.contains(name) || (!dotted.is_empty() && is_listed(&dotted, name)),
            false => is_listed(wanted, name),
        });
        Ok(Self { indices, streams })
    }
}

impl RestoreOptions {
    pub fn index(&self, name: &str, contents: &IndexContents) -> Result<RestoredIndex, ApiError> {
        if !self.partial && contents.shards.iter().any(Option::is_none) {
            let reason =
                format!("index [{name}] wasn't fully snapshotted: with [partial] its missing shards start empty");
            return Err(ErrorKind::SnapshotRestore.because(reason));
        }
        let new_name = self.renamed(name)?;
        let settings = self.settings(contents, new_name != name)?;
        let changes = self.aliases(&contents.aliases, &new_name)?;
        Ok(RestoredIndex { name: new_name, settings, mapping: contents.mapping.clone(), changes })
    }

    /// The stream's new name, and the changes that make it once its indices exist.
    pub fn stream(&self, name: &str, stored: &StoredStream) -> Result<(String, Vec<NameChange>), ApiError> {
        let indices = stored.stream.indices.iter().map(|index| self.renamed(index)).collect::<Result<_, _>>()?;
        let (name, stream) = (self.renamed(name)?, DataStream { indices, ..stored.stream.clone() });
        let mut changes = vec![NameChange::CreateStream { name: name.clone(), stream }];
        changes.extend(self.aliases(&stored.aliases, &name)?);
        Ok((name, changes))
    }

    /// A backing index keeps its prefix.
    fn renamed(&self, name: &str) -> Result<String, ApiError> {
        let (prefix, stem) = name.strip_prefix(BACKING_PREFIX).map_or(("", name), |stem| (BACKING_PREFIX, stem));
        let renamed = format!("{prefix}{}", replaced(stem, self.rename.as_ref())?);
        validate_index_name(&renamed).map(|()| renamed)
    }

    fn aliases(&self, aliases: &Aliases, target: &str) -> Result<Vec<NameChange>, ApiError> {
        let wanted = aliases.clone().into_iter().filter(|_| self.include_aliases);
        let add = |(name, alias): (String, _)| {
            let name = replaced(&name, self.rename_alias.as_ref())?;
            validate_alias_name(&name).map(|()| NameChange::AddAlias { name, target: target.to_owned(), alias })
        };
        wanted.map(add).collect()
    }

    fn settings(&self, contents: &IndexContents, is_renamed: bool) -> Result<IndexSettings, ApiError> {
        let mut given = contents.settings.given().clone();
        given.insert("index.creation_date".to_owned(), contents.created_ms.to_string());
        given.retain(|name, _| !(is_renamed && name == "index.provided_name"));
        let mut settings = IndexSettings::try_from(given)?;
        let removals = self.ignore_index_settings.iter().map(|name| (name.clone(), serde_json::Value::Null)).collect();
        for changes in [changes_in(&removals)?, changes_in(&self.index_settings)?] {
            if !changes.is_empty() {
                settings = settings.updated(&json!(changes))?;
            }
        }
        if !settings.indexes_like(&contents.settings) {
            return Err(invalid("a restore cannot change how documents are analysed: use [_reshard] afterwards"));
        }
        Ok(settings)
    }
}

fn replaced(name: &str, rule: Option<&(String, String)>) -> Result<String, ApiError> {
    let Some((pattern, replacement)) = rule else { return Ok(name.to_owned()) };
    let compile = |pattern| Regex::new(pattern).map_err(|error| invalid(format!("invalid rename pattern: {error}")));
    // In `$1_old`, Java's group ends after the digit.
    let replacement = compile(r"\$(\d)")?.replace_all(replacement, "$${$1}");
    Ok(compile(pattern)?.replace_all(name, &*replacement).into_owned())
}
