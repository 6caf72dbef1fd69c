//! Aliases and data streams: the catalog's other names for indices, and the changes to them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_model::alias::Alias;
use skerry_model::{ApiError, ErrorKind, IndexUuid};

use super::Catalog;

/// What one alias points at, by name: either indices or data streams. It is never empty.
pub type AliasTargets = BTreeMap<String, Alias>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DataStream {
    /// Oldest first, and never empty. The last takes the writes.
    pub indices: Vec<String>,
    /// The number in the name of the last index that was made for it.
    pub generation: u64,
    pub hidden: bool,
    pub allow_custom_routing: bool,
    pub meta: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NameChange {
    AddAlias {
        name: String,
        target: String,
        alias: Alias,
    },
    RemoveAlias {
        name: String,
        target: String,
        must_exist: bool,
    },
    DeleteIndex(IndexUuid),
    /// Keeps two rollovers that start together from both happening.
    ExpectWriteIndex {
        name: String,
        index: String,
    },
    CreateStream {
        name: String,
        stream: DataStream,
    },
    /// Deletes its indices too.
    DeleteStream(String),
    /// Makes an index the stream's write index.
    RollStream {
        stream: String,
        index: String,
        generation: u64,
    },
    /// Makes an index the stream's oldest.
    AddBackingIndex {
        stream: String,
        index: String,
    },
    RemoveBackingIndex {
        stream: String,
        index: String,
    },
}

impl Catalog {
    /// Whether an index, an alias or a data stream has this name.
    pub fn knows(&self, name: &str) -> bool {
        self.names.contains_key(name) || self.aliases.contains_key(name) || self.streams.contains_key(name)
    }

    /// The aliases of an index or a data stream.
    pub fn aliases_of(&self, target: &str) -> impl Iterator<Item = (&String, &Alias)> {
        self.aliases.iter().filter_map(move |(name, targets)| Some((name, targets.get(target)?)))
    }

    pub fn stream_of(&self, index: &str) -> Option<&String> {
        self.streams.iter().find(|(_, stream)| stream.indices.iter().any(|it| it == index)).map(|(name, _)| name)
    }

    /// Which of an alias's targets takes its writes. A lone index does unless it says otherwise.
    pub fn write_target(&self, alias: &str) -> Option<(&String, &Alias)> {
        let targets = self.aliases.get(alias)?;
        let is_implied = |target: &str| targets.len() == 1 && !self.streams.contains_key(target);
        targets.iter().find(|(target, alias)| alias.is_write_index.unwrap_or_else(|| is_implied(target)))
    }

    /// Applies all of the changes or none. Only the result must be sound, so an alias can take over a name that a
    /// later change frees.
    pub(crate) fn changed(&self, changes: &[NameChange]) -> Result<Catalog, ApiError> {
        let mut changed = self.clone();
        changes.iter().try_for_each(|change| changed.apply(change))?;
        let added = changes.iter().filter_map(|change| match change {
            NameChange::AddAlias { name, .. } => Some(name),
            _ => None,
        });
        added.collect::<BTreeSet<_>>().into_iter().try_for_each(|alias| changed.check_alias(alias))?;
        changed.touch_aliases(changes.iter().filter_map(|change| match change {
            NameChange::AddAlias { name, .. } | NameChange::RemoveAlias { name, .. } => Some(name),
            _ => None,
        }));
        Ok(changed)
    }

    fn apply(&mut self, change: &NameChange) -> Result<(), ApiError> {
        match change {
            NameChange::AddAlias { name, target, alias } => {
                if !self.names.contains_key(target) && !self.streams.contains_key(target) {
                    return Err(ApiError::index_not_found(target));
                }
                self.aliases.entry(name.clone()).or_default().insert(target.clone(), alias.clone());
            }
            NameChange::RemoveAlias { name, target, must_exist } => {
                if self.aliases.get_mut(name).and_then(|targets| targets.remove(target)).is_none() && *must_exist {
                    return Err(ErrorKind::AliasesNotFound.because(format!("aliases [{name}] missing")));
                }
                if self.aliases.get(name).is_some_and(BTreeMap::is_empty) {
                    self.aliases.remove(name);
                }
            }
            NameChange::DeleteIndex(uuid) => self.delete_indices(&[*uuid])?,
            NameChange::ExpectWriteIndex { name, index } => {
                let of_stream = self.streams.get(name).and_then(|stream| stream.indices.last());
                if of_stream.or_else(|| Some(self.write_target(name)?.0)) != Some(index) {
                    let reason = format!("[{index}] is no longer the write index of [{name}]");
                    return Err(ErrorKind::VersionConflict.because(reason));
                }
            }
            NameChange::CreateStream { name, stream } => {
                if self.knows(name) {
                    let reason = format!("data_stream [{name}] cannot be created: the name is in use");
                    return Err(ErrorKind::IndexAlreadyExists.because(reason));
                }
                self.streams.insert(name.clone(), stream.clone());
            }
            NameChange::DeleteStream(name) => {
                let indices = self.streams.remove(name).into_iter().flat_map(|stream| stream.indices);
                self.bury(&indices.filter_map(|index| self.names.get(&index).copied()).collect::<Vec<_>>());
            }
            NameChange::RollStream { stream, index, generation } => {
                let stream = self.stream_mut(stream)?;
                stream.indices.push(index.clone());
                stream.generation = *generation;
            }
            NameChange::AddBackingIndex { stream, index } => self.add_backing_index(stream, index)?,
            NameChange::RemoveBackingIndex { stream, index } => {
                self.check_not_written_to(index)?;
                let indices = &mut self.stream_mut(stream)?.indices;
                let at = indices.iter().position(|it| it == index);
                indices.remove(at.ok_or_else(|| illegal(format!("index [{index}] is not in data stream [{stream}]")))?);
            }
        }
        Ok(())
    }

    fn stream_mut(&mut self, name: &str) -> Result<&mut DataStream, ApiError> {
        self.streams.get_mut(name).ok_or_else(|| illegal(format!("data stream [{name}] not found")))
    }

    fn add_backing_index(&mut self, stream: &str, index: &str) -> Result<(), ApiError> {
        if !self.names.contains_key(index) {
            return Err(ApiError::index_not_found(index));
        }
        let fault = match (self.stream_of(index), self.aliases_of(index).next()) {
            (Some(owner), _) if owner == stream => return Ok(()),
            (Some(owner), _) => format!("it is already in data stream [{owner}]"),
            (None, Some((alias, _))) => format!("it has the alias [{alias}]"),
            (None, None) => String::new(),
        };
        if !fault.is_empty() {
            return Err(illegal(format!("cannot add index [{index}] to data stream [{stream}]: {fault}")));
        }
        self.stream_mut(stream)?.indices.insert(0, index.to_owned());
        Ok(())
    }

    pub(crate) fn delete_indices(&mut self, indices: &[IndexUuid]) -> Result<(), ApiError> {
        let written_to = self.streams.values().filter_map(|stream| stream.indices.last());
        let mut doomed = written_to.filter(|index| self.names.get(*index).is_some_and(|uuid| indices.contains(uuid)));
        doomed.try_for_each(|index| self.check_not_written_to(index))?;
        self.bury(indices);
        Ok(())
    }

    fn check_not_written_to(&self, index: &str) -> Result<(), ApiError> {
        match self.streams.iter().find(|(_, stream)| stream.indices.last().is_some_and(|last| last == index)) {
            Some((name, _)) => Err(illegal(format!(
                "index [{index}] is the write index for data stream [{name}] and cannot be deleted"
            ))),
            None => Ok(()),
        }
    }

    /// Why a new index cannot have this name, unless it can.
    pub fn check_free(&self, name: &str) -> Result<(), ApiError> {
        let owner = match self.names.get(name) {
            Some(uuid) => {
                let reason = format!("index [{name}/{uuid}] already exists");
                return Err(ErrorKind::IndexAlreadyExists.because(reason).in_index(name));
            }
            None if self.aliases.contains_key(name) => "alias",
            None if self.streams.contains_key(name) => "data stream",
            None => return Ok(()),
        };
        let reason = format!("Invalid index name [{name}], already exists as {owner}");
        Err(ErrorKind::InvalidIndexName.because(reason).in_index(name))
    }

    fn check_alias(&self, name: &str) -> Result<(), ApiError> {
        let Some(targets) = self.aliases.get(name) else { return Ok(()) };
        if self.names.contains_key(name) || self.streams.contains_key(name) {
            return Err(ErrorKind::InvalidAliasName.because(format!(
                "Invalid alias name [{name}]: an index or data stream exists with the same name as the alias"
            )));
        }
        let count = |test: &dyn Fn(&str, &Alias) -> bool| targets.iter().filter(|(it, alias)| test(it, alias)).count();
        let is_mixed = |count: usize| 0 < count && count < targets.len();
        let fault = if count(&|_, alias| alias.is_write_index == Some(true)) > 1 {
            "has more than one write index"
        } else if is_mixed(count(&|target, _| self.streams.contains_key(target))) {
            "cannot point at both indices and data streams"
        } else if is_mixed(count(&|_, alias| alias.is_hidden == Some(true))) {
            "must have the same [is_hidden] on all of its indices"
        } else {
            return Ok(());
        };
        Err(illegal(format!("alias [{name}] {fault}")))
    }

    /// Drops the aliases and data streams of indices that are gone, and those whose name an index has.
    pub(super) fn drop_dangling_names(&mut self) {
        self.streams.retain(|name, stream| {
            stream.indices.retain(|index| self.names.contains_key(index));
            !stream.indices.is_empty() && !self.names.contains_key(name)
        });
        self.aliases.retain(|_, targets| {
            targets.retain(|target, _| self.names.contains_key(target) || self.streams.contains_key(target));
            !targets.is_empty()
        });
    }

    /// Takes from another history the aliases and data streams of the indices that only it had, and the aliases that
    /// it changed later.
    pub(super) fn absorb_names(&mut self, other: &Catalog, is_new: impl Fn(&str) -> bool) {
        let mut new_streams = BTreeSet::new();
        for (name, stream) in &other.streams {
            let recovered = stream.indices.iter().filter(|index| is_new(index)).cloned();
            if !self.knows(name) {
                new_streams.insert(name);
                self.streams.insert(name.clone(), DataStream { indices: recovered.collect(), ..stream.clone() });
            } else if let Some(own) = self.streams.get_mut(name) {
                own.indices.splice(..0, recovered);
            }
        }
        let mut newer = BTreeSet::new();
        for (name, &counter) in &other.aliases_changed {
            if self.is_behind_on(name, counter) {
                newer.insert(name);
                self.aliases_changed.insert(name.clone(), counter);
                if let Some(own) = self.aliases.get_mut(name) {
                    own.retain(|target, _| !other.knows(target));
                }
            }
        }
        for (name, targets) in other.aliases.iter().filter(|(name, _)| !self.names.contains_key(*name)) {
            let is_newer = newer.contains(name);
            for (target, alias) in targets.iter().filter(|(it, _)| is_newer || is_new(it) || new_streams.contains(it)) {
                let own = self.aliases.entry(name.clone()).or_default();
                let has_writer = own.values().any(|alias| alias.is_write_index == Some(true));
                let is_write_index = if has_writer { Some(false) } else { alias.is_write_index };
                own.insert(target.clone(), Alias { is_write_index, ..alias.clone() });
            }
        }
        self.drop_dangling_names();
    }
}

fn illegal(reason: String) -> ApiError {
    ErrorKind::IllegalArgument.because(reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn catalog(indices: &[&str]) -> Catalog {
        let names = indices.iter().zip(0..).map(|(&name, uuid)| (name.to_owned(), IndexUuid(uuid))).collect();
        Catalog { names, ..Catalog::default() }
    }

    fn add(name: &str, target: &str, is_write_index: Option<bool>) -> NameChange {
        NameChange::AddAlias {
            name: name.into(),
            target: target.into(),
            alias: Alias { is_write_index, ..Alias::default() },
        }
    }

    fn stream(name: &str, indices: &[&str]) -> NameChange {
        let indices = indices.iter().map(|&index| index.to_owned()).collect();
        NameChange::CreateStream { name: name.into(), stream: DataStream { indices, ..DataStream::default() } }
    }

    #[test]
    fn only_the_result_of_the_changes_must_be_sound() {
        let delete = |uuid| NameChange::DeleteIndex(IndexUuid(uuid));
        for (changes, fault) in [
            (vec![add("a", "b", None), delete(0)], ""),
            (vec![add("a", "b", None)], "same name"),
            (vec![add("x", "a", Some(true)), add("x", "b", Some(true)), add("x", "a", Some(false))], ""),
            (vec![add("x", "a", Some(true)), add("x", "b", Some(true))], "more than one write index"),
            (vec![delete(0), add("x", "a", None)], "no such index"),
            (vec![stream("s", &["a"]), add("x", "s", None), add("x", "b", None)], "both"),
            (vec![stream("s", &["a", "b"]), delete(0)], ""),
            (vec![stream("s", &["a", "b"]), delete(1)], "write index"),
        ] {
            let found = catalog(&["a", "b"]).changed(&changes).err().map(|error| error.reason.clone());
            assert!(found.as_ref().map_or(fault.is_empty(), |it| !fault.is_empty() && it.contains(fault)), "{found:?}");
        }
    }

    #[test]
    fn a_deleted_stream_takes_its_indices_and_aliases_along() {
        let before = catalog(&["a", "b"]).changed(&[stream("s", &["a"]), add("x", "s", None)]).unwrap();
        let after = before.changed(&[NameChange::DeleteStream("s".into())]).unwrap();
        assert!(["a", "s", "x"].iter().all(|name| before.knows(name) && !after.knows(name)) && after.knows("b"));
    }

    #[test]
    fn an_alias_that_moved_after_a_backup_stays_moved_however_long_the_new_history_is() {
        let mut backup = catalog(&["a", "b"]).changed(&[add("x", "a", None)]).unwrap();
        backup.revision.counter = 1;
        let remove = NameChange::RemoveAlias { name: "x".into(), target: "a".into(), must_exist: true };
        let mut lost = backup.changed(&[remove, add("x", "b", None)]).unwrap();
        lost.revision.counter = 2;
        backup.revision.counter = 9;
        assert!(!backup.covers(&lost));
        let merged = backup.merged(&lost);
        assert!(merged.covers(&lost) && merged.covers(&backup));
        assert_eq!(merged.aliases, lost.aliases);
    }

    #[test]
    fn a_restored_catalog_brings_back_aliases_and_streams() {
        let lost = catalog(&["a", "b"]).changed(&[stream("s", &["a"]), add("x", "b", Some(true))]).unwrap();
        let mut fresh = Catalog::default();
        fresh.revision.counter = 9;
        let merged = fresh.merged(&lost);
        assert_eq!((merged.aliases, merged.streams), (lost.aliases, lost.streams));
    }
}
