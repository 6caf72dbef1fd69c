//! A shard copy's directory of segment files, and the manifest that says which of them are current.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use skerry_model::Position;
use skerry_model::manifest::{FileRef, Manifest, ManifestId};
use skerry_storage::{AtPath, Error, FileSystem, Result, read_record, write_record};

use crate::Snapshot;
use crate::files::{FileWriter, Files, SMALL_FILE_BYTES, SealedFile};

const MANIFEST: &str = "manifest";

pub struct Store {
    pub(crate) files: Arc<Files>,
    flushed: Mutex<Flushed>,
    /// Files gathered for a manifest that is not yet installed.
    gathered: Mutex<HashMap<FileRef, Arc<SealedFile>>>,
}

#[derive(Default)]
struct Flushed {
    order: (Position, ManifestId),
    /// Every file that the manifest on disk may name. Holding them keeps them there.
    files: Vec<Arc<SealedFile>>,
    poisoned: bool,
}

impl Store {
    /// Makes an empty store in a directory of its own, in place of any that is there.
    pub fn create(fs: Arc<dyn FileSystem>, directory: &Path) -> Result<(Arc<Self>, Arc<Snapshot>)> {
        fs.create_dir_all(directory).at(directory)?;
        write_record(&*fs, &directory.join(MANIFEST), &Manifest::default())?;
        Self::open(fs, directory)
    }

    /// Opens the last flushed snapshot, checks every byte of it, and removes all other files.
    pub fn open(fs: Arc<dyn FileSystem>, directory: &Path) -> Result<(Arc<Self>, Arc<Snapshot>)> {
        // A killed process may have left a manifest whose name is not yet durable.
        fs.sync_dir(directory).required_at(directory)?;
        let path = directory.join(MANIFEST);
        let manifest: Manifest = read_record(&*fs, &path)?.ok_or_else(|| Error::damaged(&path, "it is missing"))?;
        let files = Files::new(fs, directory);
        let snapshot = Snapshot::open(Arc::new(manifest), &Snapshot::default(), |file| files.load(file))?;
        remove_strays(&files, snapshot.manifest())?;
        let flushed = Flushed { order: order(&snapshot), files: snapshot.files().cloned().collect(), poisoned: false };
        Ok((Arc::new(Self { files, flushed: Mutex::new(flushed), gathered: Mutex::default() }), Arc::new(snapshot)))
    }

    /// Makes a snapshot of this store durable, unless a later one already is, and removes files that nothing needs.
    /// If an fsync fails, so does every later flush, until the store is opened again.
    pub fn flush(&self, snapshot: &Snapshot) -> Result<()> {
        let (Files { fs, directory, .. }, mut flushed) = (&*self.files, self.flushed.lock());
        if flushed.poisoned {
            return Err(Error::Poisoned { path: directory.clone() });
        }
        if order(snapshot) > flushed.order {
            for file in snapshot.files().filter(|file| !file.durable.load(Ordering::Relaxed)) {
                self.files.write_out(file)?.sync().at(&file.path).inspect_err(|_| flushed.poisoned = true)?;
                file.durable.store(true, Ordering::Relaxed);
            }
            fs.sync_dir(directory).at(directory).inspect_err(|_| flushed.poisoned = true)?;
            // Until the write is known to have worked, either manifest may be the one on disk.
            let superseded = flushed.files.len();
            flushed.files.extend(snapshot.files().cloned());
            write_record(&**fs, &directory.join(MANIFEST), &**snapshot.manifest())?;
            flushed.files.drain(..superseded);
            flushed.order = order(snapshot);
        }
        self.files.sweep();
        Ok(())
    }

    /// Removes the files that only dropped snapshots needed. Refreshing, installing and flushing do this too.
    pub fn remove_unused_files(&self) {
        self.files.sweep();
    }

    /// The files of a manifest that must be received before it can be installed. The others are kept until then.
    pub fn missing(&self, manifest: &Manifest) -> Vec<FileRef> {
        let held = manifest.files().filter_map(|file| Some((file.clone(), self.files.get(file)?)));
        let mut gathered = self.gathered.lock();
        gathered.extend(held);
        manifest.files().filter(|file| !gathered.contains_key(file)).cloned().collect()
    }

    pub fn receive(self: &Arc<Self>, file: &FileRef) -> Incoming {
        Incoming { store: self.clone(), expected: file.clone(), writer: self.files.scratch(SMALL_FILE_BYTES) }
    }

    /// Opens a manifest of which nothing is missing, sharing readers with the current snapshot. It is not yet durable.
    /// Files received for other manifests are forgotten, so a copy should fetch one manifest at a time.
    pub fn install(&self, manifest: Arc<Manifest>, current: &Snapshot) -> Result<Arc<Snapshot>> {
        let find = |file: &FileRef| match self.files.get(file) {
            Some(file) => Ok(file),
            None => Err(std::io::Error::other("it has not been received")).at(&self.files.path_of(file)?),
        };
        let snapshot = Snapshot::open(manifest, current, find)?;
        self.gathered.lock().clear();
        self.files.sweep();
        Ok(Arc::new(snapshot))
    }
}

/// A flush never moves back in the log, which is trimmed behind it.
fn order(snapshot: &Snapshot) -> (Position, ManifestId) {
    (snapshot.manifest().point.position, snapshot.manifest().id)
}

fn remove_strays(Files { fs, directory, .. }: &Files, manifest: &Manifest) -> Result<()> {
    let needed: HashSet<&str> = manifest.files().map(|file| file.name.as_str()).chain([MANIFEST]).collect();
    for name in fs.list(directory).at(directory)?.iter().filter(|name| !needed.contains(name.as_str())) {
        let path = directory.join(name);
        fs.remove(&path).at(&path)?;
    }
    Ok(())
}

/// A file arriving from another copy. Dropping it discards what has arrived.
pub struct Incoming {
    store: Arc<Store>,
    expected: FileRef,
    writer: FileWriter,
}

impl Incoming {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.put(bytes)
    }

    /// Fails with damage if the bytes are not the expected file's. That is the sender's damage, not this store's.
    pub fn finish(self) -> Result<()> {
        let file = self.writer.adopt(self.expected)?;
        self.store.gathered.lock().insert(file.reference.clone(), file);
        Ok(())
    }
}
