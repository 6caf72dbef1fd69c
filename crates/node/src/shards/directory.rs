//! Where a copy's files live, and how its directory is made, opened and removed.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skerry_engine::{Snapshot, Store};
use skerry_model::{CopyId, LayoutId, ShardId};
use skerry_storage::{AtPath, Error, FileSystem, Log, OsFileSystem, Result, read_record, write_record};

const MARKER: &str = "copy";
const LOG: &str = "log";
const SEGMENTS: &str = "segments";

/// Names a copy, and its directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct CopyKey {
    pub shard: ShardId,
    pub copy: CopyId,
}

impl fmt::Display for CopyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.shard, self.copy)
    }
}

impl CopyKey {
    fn parse(name: &str) -> Option<Self> {
        let [index, layout, number, copy] = name.split('-').collect::<Vec<_>>().try_into().ok()?;
        let (index, layout, number) = (index.parse().ok()?, LayoutId(layout.parse().ok()?), number.parse().ok()?);
        Some(Self { shard: ShardId { index, layout, number }, copy: copy.parse().ok()? })
    }
}

pub(super) struct CopyFiles {
    pub log: Log,
    pub store: Arc<Store>,
    pub snapshot: Arc<Snapshot>,
}

pub(super) struct Directories {
    fs: Arc<dyn FileSystem>,
    shards: PathBuf,
    set_aside: PathBuf,
}

impl Directories {
    pub fn new(data_dir: &Path) -> Self {
        Self { fs: Arc::new(OsFileSystem), shards: data_dir.join("shards"), set_aside: data_dir.join("set-aside") }
    }

    fn path(&self, key: CopyKey) -> PathBuf {
        self.shards.join(key.to_string())
    }

    pub fn list(&self) -> Result<Vec<CopyKey>> {
        let names = self.fs.create_dir_all(&self.shards).and_then(|()| self.fs.list(&self.shards)).at(&self.shards)?;
        Ok(names.iter().filter_map(|name| CopyKey::parse(name)).collect())
    }

    /// A copy that is in sync holds acknowledged writes, so it is never made afresh: its absence is damage.
    pub fn open(&self, key: CopyKey, is_in_sync: bool) -> Result<CopyFiles> {
        let path = self.path(key);
        if read_record::<CopyKey>(&*self.fs, &path.join(MARKER))? != Some(key) {
            if is_in_sync {
                return Err(Error::damaged(path.join(MARKER), "it is missing"));
            }
            self.create(key)?;
            self.mark_whole(key)?;
        }
        let (store, snapshot) = Store::open(self.fs.clone(), &path.join(SEGMENTS))?;
        Ok(CopyFiles { log: Log::open(self.fs.clone(), &path.join(LOG))?, store, snapshot })
    }

    /// Makes an empty copy in place of whatever is there. It does not count until it is marked whole.
    pub fn create(&self, key: CopyKey) -> Result<Arc<Store>> {
        let path = self.path(key);
        self.remove(key)?;
        let (store, _) = Store::create(self.fs.clone(), &path.join(SEGMENTS))?;
        Log::create(self.fs.clone(), &path.join(LOG)).map(|_| store)
    }

    pub fn mark_whole(&self, key: CopyKey) -> Result<()> {
        write_record(&*self.fs, &self.path(key).join(MARKER), &key)
    }

    pub fn remove(&self, key: CopyKey) -> Result<()> {
        let path = self.path(key);
        match self.fs.remove_dir_all(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.at(&path),
        }
    }

    /// Moves a copy to where nothing deletes it, and returns its new path.
    pub fn set_aside(&self, key: CopyKey) -> Result<PathBuf> {
        let path = self.set_aside.join(key.to_string());
        self.fs.create_dir_all(&self.set_aside).and_then(|()| self.fs.rename(&self.path(key), &path)).at(&path)?;
        self.fs.sync_dir(&self.set_aside).and_then(|()| self.fs.sync_dir(&self.shards)).at(&path)?;
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use skerry_model::IndexUuid;

    use super::*;

    const KEY: CopyKey =
        CopyKey { shard: ShardId { index: IndexUuid(7), layout: LayoutId(2), number: 11 }, copy: CopyId(0xabc) };

    #[test]
    fn a_copy_is_found_again_until_it_is_set_aside() {
        let data = tempfile::tempdir().unwrap();
        let directories = Directories::new(data.path());
        drop(directories.open(KEY, false).unwrap());
        assert_eq!(directories.list().unwrap(), [KEY]);
        drop(directories.open(KEY, true).unwrap());
        assert!(directories.set_aside(KEY).unwrap().join("copy").exists());
        assert_eq!(directories.list().unwrap(), []);
    }

    #[test]
    fn a_missing_copy_that_is_in_sync_is_damage_and_is_not_made_afresh() {
        let data = tempfile::tempdir().unwrap();
        let directories = Directories::new(data.path());
        assert!(directories.open(KEY, true).is_err_and(|error| error.is_damage()));
        assert_eq!(directories.list().unwrap(), []);
    }
}
