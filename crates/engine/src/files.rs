//! The immutable files of one store. Small ones live in memory until a flush; large ones are written at once,
//! without an fsync, and mapped.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use skerry_model::Term;
use skerry_model::manifest::FileRef;
use skerry_storage::{AtPath, Error, File, FileSystem, Result};

/// Files up to this size are held in memory. Beyond it, building one costs far more than writing it out.
pub const SMALL_FILE_BYTES: usize = 64 << 10;
const WRITE_BYTES: usize = 256 << 10;

pub struct Files {
    pub fs: Arc<dyn FileSystem>,
    pub directory: PathBuf,
    /// Keeps names apart even if a term is ever granted twice.
    nonce: u64,
    next_number: AtomicU64,
    known: Mutex<BTreeMap<String, Known>>,
}

struct Known {
    file: Weak<SealedFile>,
    on_disk: bool,
}

/// A finished file. It stays on disk for as long as anything holds it.
pub struct SealedFile {
    pub reference: FileRef,
    pub path: PathBuf,
    pub bytes: Bytes,
    pub durable: AtomicBool,
}

impl SealedFile {
    pub fn verify(&self) -> Result<()> {
        check(&self.path, &self.reference, self.bytes.len() as u64, crc32fast::hash(&self.bytes))
    }

    pub fn damaged(&self, reason: impl ToString) -> Error {
        Error::damaged(&self.path, reason)
    }

    pub fn is_small(&self) -> bool {
        self.bytes.len() <= SMALL_FILE_BYTES
    }
}

fn check(path: &Path, expected: &FileRef, length: u64, checksum: u32) -> Result<()> {
    if length != expected.length {
        return Err(Error::damaged(path, format!("it has {length} bytes, not {}", expected.length)));
    }
    if checksum != expected.checksum {
        return Err(Error::damaged(path, "its checksum is wrong"));
    }
    Ok(())
}

impl Files {
    pub fn new(fs: Arc<dyn FileSystem>, directory: &Path) -> Arc<Self> {
        let (nonce, next_number, known) = (fastrand::u64(..), AtomicU64::new(0), Mutex::default());
        Arc::new(Self { fs, directory: directory.into(), nonce, next_number, known })
    }

    /// Starts a file under a name that no other copy or term will use.
    pub fn create(self: &Arc<Self>, term: Term, extension: &str) -> FileWriter {
        self.writer(format!("{term}-{}.{extension}", self.unique_stem()), SMALL_FILE_BYTES)
    }

    /// Starts a file that stays in memory up to a size, and is removed when it is dropped unless it is adopted.
    pub fn scratch(self: &Arc<Self>, memory_bytes: usize) -> FileWriter {
        self.writer(format!("{}.tmp", self.unique_stem()), memory_bytes)
    }

    fn unique_stem(&self) -> String {
        format!("{}-{:016x}", self.next_number.fetch_add(1, Ordering::Relaxed), self.nonce)
    }

    fn writer(self: &Arc<Self>, name: String, buffer_bytes: usize) -> FileWriter {
        let (files, path, checksum) = (self.clone(), self.directory.join(&name), crc32fast::Hasher::new());
        FileWriter { files, name, path, buffer: Vec::new(), buffer_bytes, disk: None, written: 0, checksum }
    }

    /// Reads and verifies a file of the flushed manifest.
    pub fn load(&self, reference: &FileRef) -> Result<Arc<SealedFile>> {
        let path = self.path_of(reference)?;
        let is_small = reference.length <= SMALL_FILE_BYTES as u64;
        let bytes = if is_small { self.fs.read(&path).map(Bytes::from) } else { self.fs.map(&path) };
        let bytes = bytes.required_at(&path)?;
        let file = Arc::new(SealedFile { reference: reference.clone(), path, bytes, durable: true.into() });
        file.verify()?;
        self.known.lock().insert(reference.name.clone(), Known { file: Arc::downgrade(&file), on_disk: true });
        Ok(file)
    }

    /// Names come from other nodes, so they must not lead out of the directory.
    pub fn path_of(&self, FileRef { name, .. }: &FileRef) -> Result<PathBuf> {
        let is_word = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        match name.split_once('.') {
            Some((stem, extension)) if is_word(stem) && is_word(extension) => Ok(self.directory.join(name)),
            _ => Err(Error::damaged(&self.directory, format!("[{name}] is not the name of a segment file"))),
        }
    }

    pub fn get(&self, reference: &FileRef) -> Option<Arc<SealedFile>> {
        self.known.lock().get(&reference.name)?.file.upgrade().filter(|file| file.reference == *reference)
    }

    /// Opens a file so that it can be synced, writing it first if it has been only in memory.
    pub fn write_out(&self, file: &SealedFile) -> Result<Box<dyn File>> {
        if !file.is_small() {
            return self.fs.open(&file.path).required_at(&file.path);
        }
        self.known.lock().entry(file.reference.name.clone()).and_modify(|known| known.on_disk = true);
        let handle = self.fs.create(&file.path).at(&file.path)?;
        handle.write_at(0, &file.bytes).at(&file.path).map(|()| handle)
    }

    /// Removes the files that nothing holds any more.
    pub fn sweep(&self) {
        for (name, known) in self.known.lock().extract_if(.., |_, known| known.file.strong_count() == 0) {
            if known.on_disk {
                self.discard(&self.directory.join(name));
            }
        }
    }

    /// A file that cannot be removed only wastes space, until the store is next opened.
    fn discard(&self, path: &Path) {
        match self.fs.remove(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!(path = %path.display(), %error, "cannot remove an unused file");
            }
            _ => {}
        }
    }
}

/// A file being written. Dropping it removes it.
pub struct FileWriter {
    files: Arc<Files>,
    name: String,
    path: PathBuf,
    buffer: Vec<u8>,
    buffer_bytes: usize,
    disk: Option<Box<dyn File>>,
    written: u64,
    checksum: crc32fast::Hasher,
}

impl FileWriter {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn files(&self) -> &Arc<Files> {
        &self.files
    }

    pub fn position(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).at(&self.path)
    }

    #[cold]
    fn spill(&mut self, more: &[u8]) -> io::Result<()> {
        let disk = match &self.disk {
            Some(disk) => disk,
            None => self.disk.insert(self.files.fs.create(&self.path)?),
        };
        for bytes in [&self.buffer, more].into_iter().filter(|bytes| !bytes.is_empty()) {
            disk.write_at(self.written, bytes)?;
            self.checksum.update(bytes);
            self.written += bytes.len() as u64;
        }
        self.buffer.clear();
        self.buffer_bytes = WRITE_BYTES;
        Ok(())
    }

    /// All that was written. Nothing may be written after this.
    pub fn contents(&mut self) -> Result<Bytes> {
        if self.disk.is_some() {
            return self.spill(&[]).and_then(|()| self.files.fs.map(&self.path)).at(&self.path);
        }
        self.checksum.update(&self.buffer);
        Ok(std::mem::take(&mut self.buffer).into_boxed_slice().into())
    }

    pub fn finish(mut self) -> Result<Arc<SealedFile>> {
        let bytes = self.contents()?;
        let checksum = self.checksum.clone().finalize();
        let reference = FileRef { name: self.name.clone(), length: bytes.len() as u64, checksum };
        self.seal(reference, bytes)
    }

    /// Finishes a scratch file as another copy's file, which it must equal.
    pub fn adopt(mut self, reference: FileRef) -> Result<Arc<SealedFile>> {
        let bytes = self.contents()?;
        check(&self.files.path_of(&reference)?, &reference, bytes.len() as u64, self.checksum.clone().finalize())?;
        self.seal(reference, bytes)
    }

    fn seal(&mut self, reference: FileRef, bytes: Bytes) -> Result<Arc<SealedFile>> {
        let (path, mut known) = (self.files.path_of(&reference)?, self.files.known.lock());
        let earlier = known.get(&reference.name);
        if let Some(held) = earlier.and_then(|earlier| earlier.file.upgrade()) {
            return check(&path, &held.reference, reference.length, reference.checksum).map(|()| held);
        }
        if self.disk.is_some() && path != self.path {
            self.files.fs.rename(&self.path, &path).at(&path)?;
        }
        let on_disk = self.disk.take().is_some() || earlier.is_some_and(|earlier| earlier.on_disk);
        let file = Arc::new(SealedFile { reference, path, bytes, durable: false.into() });
        known.insert(file.reference.name.clone(), Known { file: Arc::downgrade(&file), on_disk });
        Ok(file)
    }
}

impl Write for FileWriter {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() + bytes.len() > self.buffer_bytes {
            self.spill(bytes)?;
        } else {
            self.buffer.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for FileWriter {
    fn drop(&mut self) {
        if self.disk.is_some() {
            self.files.discard(&self.path);
        }
    }
}
