//! The few file operations that storage needs, so that tests can run it on a disk that crashes.

mod crashing;
mod os;

use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;

pub use self::crashing::CrashingFileSystem;
pub use self::os::{DirectoryLock, OsFileSystem, lock_directory};
use crate::{AtPath, Result};

/// A file's contents survive a crash once it is synced, and its name once its directory is.
pub trait FileSystem: Send + Sync {
    /// Creates a directory and any missing parents, durably.
    fn create_dir_all(&self, path: &Path) -> io::Result<()>;
    fn remove_dir_all(&self, path: &Path) -> io::Result<()>;
    fn sync_dir(&self, path: &Path) -> io::Result<()>;
    /// The names in a directory, sorted.
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;

    /// Creates a file, or empties the one that is there.
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>>;
    fn open(&self, path: &Path) -> io::Result<Box<dyn File>>;
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// Maps a file that will never be written again. The bytes stay readable after it is removed.
    fn map(&self, path: &Path) -> io::Result<Bytes>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
}

pub trait File: Send + Sync {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&self, length: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// Gives a file these contents, durably. A crash leaves either these or the old ones.
pub(crate) fn replace_file(fs: &dyn FileSystem, path: &Path, contents: &[u8]) -> Result<Box<dyn File>> {
    let mut temporary = PathBuf::from(path);
    temporary.as_mut_os_string().push(".tmp");
    let file = fs.create(&temporary).at(&temporary)?;
    file.write_at(0, contents).and_then(|()| file.sync()).at(&temporary)?;
    fs.rename(&temporary, path).at(path)?;
    fs.sync_dir(directory_of(path)).at(path)?;
    Ok(file)
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
