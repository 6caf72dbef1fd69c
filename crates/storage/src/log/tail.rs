//! The file that is being appended to, shared between the log and its syncers.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::format::Header;
use crate::{AtPath, Error, File, Result};

/// A small write that grows the file is followed by this many zeros. The next ones overwrite them, and their
/// fsyncs then need no commit of the file system's journal.
const PADDING_BYTES: usize = 64 << 10;
const SMALL_WRITE_BYTES: usize = PADDING_BYTES / 8;

pub struct Tail {
    path: PathBuf,
    header: Header,
    file: Box<dyn File>,
    /// Held across an fsync. The kernel reports a failure to only one caller, and the others must learn of it.
    syncing: Mutex<()>,
    state: Mutex<State>,
}

struct State {
    /// Where the next record goes.
    end: u64,
    /// The file's length, padding included.
    length: u64,
    has_unsynced_entries: bool,
    poisoned: bool,
}

impl Tail {
    /// Takes over a file that is durable and ends with a whole record.
    pub fn new(path: PathBuf, header: Header, file: Box<dyn File>, end: u64) -> Arc<Self> {
        let state = Mutex::new(State { end, length: end, has_unsynced_entries: false, poisoned: false });
        Arc::new(Self { path, header, file, syncing: Mutex::new(()), state })
    }

    pub fn file(&self) -> &dyn File {
        &*self.file
    }

    pub fn end(&self) -> u64 {
        self.state.lock().end
    }

    pub fn poison(&self) {
        self.state.lock().poisoned = true;
    }

    pub fn check(&self) -> Result<()> {
        if self.state.lock().poisoned { Err(Error::Poisoned { path: self.path.clone() }) } else { Ok(()) }
    }

    /// Writes records, and returns their offset.
    pub fn append(&self, mut records: Vec<u8>) -> Result<u64> {
        let mut state = self.state.lock();
        let (start, length) = (state.end, records.len());
        if length <= SMALL_WRITE_BYTES && start + length as u64 > state.length {
            records.extend_from_slice(&[0; PADDING_BYTES]);
        }
        state.has_unsynced_entries = true;
        self.write(&mut state, &records, length).map(|()| start)
    }

    /// Notes in the file that it is durable up to an offset. The note itself is not synced.
    pub fn mark_synced(&self, offset: u64) -> Result<()> {
        let record = self.header.synced_record(offset);
        self.write(&mut self.state.lock(), &record, record.len())
    }

    fn write(&self, state: &mut State, bytes: &[u8], record_bytes: usize) -> Result<()> {
        if state.poisoned {
            return Err(Error::Poisoned { path: self.path.clone() });
        }
        self.file.write_at(state.end, bytes).at(&self.path).inspect_err(|_| state.poisoned = true)?;
        state.length = state.length.max(state.end + bytes.len() as u64);
        state.end += record_bytes as u64;
        Ok(())
    }

    /// Makes every entry durable. After this, and until the next append, syncers leave the file alone.
    pub fn sync(&self) -> Result<()> {
        let _syncing = self.syncing.lock();
        self.check()?;
        let unsynced_end = {
            let mut state = self.state.lock();
            std::mem::take(&mut state.has_unsynced_entries).then_some(state.end)
        };
        let Some(end) = unsynced_end else { return Ok(()) };
        self.file.sync().at(&self.path).inspect_err(|_| self.poison())?;
        self.mark_synced(end)
    }
}

/// Makes a log durable, without holding it.
#[must_use]
pub struct LogSyncer(pub(super) Arc<Tail>);

impl LogSyncer {
    /// Returns once everything that was appended before this syncer was made is on disk.
    pub fn sync(self) -> Result<()> {
        self.0.sync()
    }
}
