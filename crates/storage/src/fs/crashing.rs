//! A disk in memory that keeps only the promises that POSIX makes.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::{File, FileSystem, directory_of};

/// A write reaches the disk in pieces of this size, in any order.
const SECTOR_BYTES: usize = 512;

/// A file system for tests. Clones share one disk, and one seed always gives the same crashes.
#[derive(Clone)]
pub struct CrashingFileSystem(Arc<Mutex<Disk>>);

struct Disk {
    rng: Rng,
    directories: BTreeSet<PathBuf>,
    names: Names,
    durable_names: Names,
    unsynced_names: Vec<NameChange>,
    inodes: Vec<Inode>,
    /// Files that were opened before a crash cannot be used after it.
    crashes: u64,
    operations: u64,
    failing: Range<u64>,
}

type Names = BTreeMap<PathBuf, usize>;

/// A creation, a removal or, with both parts, a rename.
struct NameChange {
    removed: Option<PathBuf>,
    added: Option<(PathBuf, usize)>,
}

#[derive(Default)]
struct Inode {
    contents: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Edit>,
}

enum Edit {
    Write { offset: usize, bytes: Vec<u8> },
    Truncate(usize),
}

impl CrashingFileSystem {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Disk {
            rng: Rng::with_seed(seed),
            directories: BTreeSet::new(),
            names: Names::new(),
            durable_names: Names::new(),
            unsynced_names: Vec::new(),
            inodes: Vec::new(),
            crashes: 0,
            operations: 0,
            failing: 0..0,
        })))
    }

    /// Cuts the power and restores it. Any part of what was not synced may be lost. Planned failures are forgotten.
    pub fn crash(&self) {
        let disk = &mut *self.0.lock();
        let mut survives = survival(&mut disk.rng);
        for change in disk.unsynced_names.drain(..).filter(|_| survives()) {
            change.apply(&mut disk.durable_names);
        }
        disk.names = disk.durable_names.clone();
        for inode in disk.inodes.iter_mut() {
            inode.write_back(survival(&mut disk.rng));
            inode.contents.clone_from(&inode.durable);
        }
        disk.crashes += 1;
        disk.failing = 0..0;
    }

    /// Lets this many operations succeed, and fails the next one only.
    pub fn fail_once_after(&self, operations: u64) {
        let mut disk = self.0.lock();
        disk.failing = disk.operations + operations..disk.operations + operations + 1;
    }

    /// Lets this many operations succeed, and fails all others until the next crash.
    pub fn stop_after(&self, operations: u64) {
        let mut disk = self.0.lock();
        disk.failing = disk.operations + operations..u64::MAX;
    }

    /// Every file's path and length.
    pub fn files(&self) -> Vec<(PathBuf, usize)> {
        let disk = self.0.lock();
        disk.names.iter().map(|(path, &inode)| (path.clone(), disk.inodes[inode].contents.len())).collect()
    }

    /// Changes a byte, as a failing disk might. Doing it again restores the byte.
    pub fn flip_byte(&self, path: &Path, offset: usize) -> io::Result<()> {
        let mut disk = self.0.lock();
        let number = disk.inode_at(path)?;
        let Inode { contents, durable, .. } = &mut disk.inodes[number];
        [contents, durable].into_iter().filter_map(|bytes| bytes.get_mut(offset)).for_each(|byte| *byte ^= 0x11);
        Ok(())
    }

    fn operate(&self) -> io::Result<MutexGuard<'_, Disk>> {
        let mut disk = self.0.lock();
        disk.count_operation().map(|()| disk)
    }

    fn handle(&self, disk: &Disk, inode: usize) -> Box<dyn File> {
        Box::new(Handle { fs: self.clone(), inode, crashes: disk.crashes })
    }
}

/// Decides which of some unsynced changes reach the disk: none, all, or some.
fn survival(rng: &mut Rng) -> impl FnMut() -> bool + use<> {
    let (chance, mut rng) = ([0.0, 0.5, 0.9, 1.0][rng.usize(..4)], rng.fork());
    move || rng.f64() < chance
}

impl Disk {
    fn count_operation(&mut self) -> io::Result<()> {
        let fails = self.failing.contains(&self.operations);
        self.operations += 1;
        if fails { Err(io::Error::other("a planned failure")) } else { Ok(()) }
    }

    fn inode_at(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    fn check_directory(&self, path: &Path) -> io::Result<()> {
        if self.directories.contains(path) { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    fn change_names(&mut self, removed: Option<&Path>, added: Option<(&Path, usize)>) {
        let change =
            NameChange { removed: removed.map(Into::into), added: added.map(|(path, inode)| (path.into(), inode)) };
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }
}

impl NameChange {
    fn apply(&self, names: &mut Names) {
        if let Some(path) = &self.removed {
            names.remove(path);
        }
        names.extend(self.added.clone());
    }

    fn is_in(&self, directory: &Path) -> bool {
        self.added.iter().map(|(path, _)| path).chain(&self.removed).all(|path| directory_of(path) == directory)
    }
}

impl Inode {
    fn edit(&mut self, edit: Edit) {
        edit.apply(&mut self.contents, || true);
        self.unsynced.push(edit);
    }

    fn write_back(&mut self, mut survives: impl FnMut() -> bool) {
        self.unsynced.drain(..).for_each(|edit| edit.apply(&mut self.durable, &mut survives));
    }
}

impl Edit {
    fn apply(&self, contents: &mut Vec<u8>, mut survives: impl FnMut() -> bool) {
        match *self {
            Self::Truncate(length) if survives() => contents.truncate(length),
            Self::Truncate(_) => {}
            Self::Write { mut offset, ref bytes } => {
                let (head, rest) = bytes.split_at(bytes.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
                for piece in [head].into_iter().chain(rest.chunks(SECTOR_BYTES)) {
                    let end = offset + piece.len();
                    if survives() {
                        contents.extend_from_slice(&vec![0; end.saturating_sub(contents.len())]);
                        contents[offset..end].copy_from_slice(piece);
                    }
                    offset = end;
                }
            }
        }
    }
}

impl FileSystem for CrashingFileSystem {
    fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        self.operate()?.directories.extend(path.ancestors().map(Into::into));
        Ok(())
    }

    fn remove_dir_all(&self, path: &Path) -> io::Result<()> {
        let mut disk = self.operate()?;
        disk.check_directory(path)?;
        disk.directories.retain(|directory| !directory.starts_with(path));
        let files: Vec<_> = disk.names.keys().filter(|file| file.starts_with(path)).cloned().collect();
        files.iter().for_each(|file| disk.change_names(Some(file), None));
        Ok(())
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        let disk = &mut *self.operate()?;
        disk.check_directory(path)?;
        for change in disk.unsynced_names.extract_if(.., |change| change.is_in(path)) {
            change.apply(&mut disk.durable_names);
        }
        Ok(())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let disk = self.operate()?;
        disk.check_directory(path)?;
        let children = disk.names.keys().chain(&disk.directories).filter(|child| child.parent() == Some(path));
        let names: BTreeSet<_> = children.filter_map(|child| child.file_name()?.to_str()).collect();
        Ok(names.into_iter().map(Into::into).collect())
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let mut disk = self.operate()?;
        disk.check_directory(directory_of(path))?;
        let inode = disk.inode_at(path).unwrap_or(disk.inodes.len());
        if inode == disk.inodes.len() {
            disk.inodes.push(Inode::default());
            disk.change_names(None, Some((path, inode)));
        }
        disk.inodes[inode].edit(Edit::Truncate(0));
        Ok(self.handle(&disk, inode))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let disk = self.operate()?;
        Ok(self.handle(&disk, disk.inode_at(path)?))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let disk = self.operate()?;
        Ok(disk.inodes[disk.inode_at(path)?].contents.clone())
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        self.read(path).map(Bytes::from)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut disk = self.operate()?;
        let inode = disk.inode_at(from)?;
        disk.change_names(Some(from), Some((to, inode)));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut disk = self.operate()?;
        disk.inode_at(path)?;
        disk.change_names(Some(path), None);
        Ok(())
    }
}

struct Handle {
    fs: CrashingFileSystem,
    inode: usize,
    crashes: u64,
}

impl Handle {
    /// The disk, and whether this operation is to fail.
    fn begin(&self) -> io::Result<(MutexGuard<'_, Disk>, io::Result<()>)> {
        let mut disk = self.fs.0.lock();
        if disk.crashes != self.crashes {
            return Err(io::Error::other("the file was opened before a crash"));
        }
        let outcome = disk.count_operation();
        Ok((disk, outcome))
    }
}

impl File for Handle {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (disk, outcome) = self.begin()?;
        outcome?;
        let mut rest = disk.inodes[self.inode].contents.get(offset as usize..).unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }

    /// A write that fails may have written some of its bytes.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (mut disk, outcome) = self.begin()?;
        let length = if outcome.is_ok() { bytes.len() } else { disk.rng.usize(..=bytes.len()) };
        disk.inodes[self.inode].edit(Edit::Write { offset: offset as usize, bytes: bytes[..length].to_vec() });
        outcome
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        let (mut disk, outcome) = self.begin()?;
        outcome.map(|()| disk.inodes[self.inode].edit(Edit::Truncate(length as usize)))
    }

    /// As on Linux, the writes that a failed sync misses stay readable, and no later sync writes them.
    fn sync(&self) -> io::Result<()> {
        let (mut disk, outcome) = self.begin()?;
        let mut survives = survival(&mut disk.rng);
        disk.inodes[self.inode].write_back(|| outcome.is_ok() || survives());
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a file holds after a crash, for many seeds.
    fn outcomes(finish: impl Fn(&CrashingFileSystem, &dyn File)) -> BTreeSet<Option<Vec<u8>>> {
        let outcome = |seed| {
            let fs = CrashingFileSystem::new(seed);
            fs.create_dir_all(Path::new("/d")).unwrap();
            let file = fs.create(Path::new("/d/f")).unwrap();
            file.write_at(0, &[1; 2 * SECTOR_BYTES]).unwrap();
            finish(&fs, &*file);
            fs.crash();
            Some(fs.read(Path::new("/d/f")).ok()?.into_iter().step_by(SECTOR_BYTES).collect())
        };
        (0..200).map(outcome).collect()
    }

    #[test]
    fn a_crash_spares_only_what_was_synced() {
        let sync_name = |fs: &CrashingFileSystem| fs.sync_dir(Path::new("/d")).unwrap();
        let torn = [vec![], vec![1], vec![0, 1], vec![1, 1]].map(Some);
        assert_eq!(outcomes(|fs, _| sync_name(fs)), torn.into());
        assert_eq!(outcomes(|_, file| file.sync().unwrap()), [None, Some(vec![1, 1])].into());
        assert_eq!(outcomes(|fs, file| file.sync().map(|()| sync_name(fs)).unwrap()), [Some(vec![1, 1])].into());
    }
}
