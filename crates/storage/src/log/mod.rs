//! The write-ahead log: numbered files, of which only the last is written to.
//!
//! A file is synced before the next is created, and files are created and removed one at a time and durably.
//! So a crash can tear only the end of the last file, and any other fault is damage.

mod file;
mod format;
mod tail;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use skerry_model::Position;
use skerry_model::log::{LogEntry, LogPoint, TermHistory};

use self::file::LogFile;
use self::format::{HEADER_BYTES, Header};
pub use self::tail::LogSyncer;
use self::tail::Tail;
use crate::fs::replace_file;
use crate::{AtPath, Error, FileSystem, Result};

/// A file takes no more entries once it is this long.
const FILE_BYTES: u64 = if cfg!(test) { 100 << 10 } else { 32 << 20 };

/// After any failure to change it, a log refuses to work until it is opened again.
pub struct Log {
    fs: Arc<dyn FileSystem>,
    directory: PathBuf,
    history: TermHistory,
    sealed: Vec<LogFile>,
    active: LogFile,
    tail: Arc<Tail>,
}

impl Log {
    /// Makes an empty log in a directory of its own, in place of any that is there.
    pub fn create(fs: Arc<dyn FileSystem>, directory: &Path) -> Result<Self> {
        Self::create_after(fs, directory, LogPoint::default())
    }

    fn create_after(fs: Arc<dyn FileSystem>, directory: &Path, base: LogPoint) -> Result<Self> {
        fs.create_dir_all(directory).at(directory)?;
        let old = file_numbers(&*fs, directory)?;
        let (active, tail) = create_file(&*fs, directory, old.last().map_or(0, |last| last + 1), base, true)?;
        let history = TermHistory::starting_after(base);
        let log = Self { fs, directory: directory.into(), history, sealed: Vec::new(), active, tail };
        old.into_iter().try_for_each(|number| remove_file(&*log.fs, directory, number))?;
        Ok(log)
    }

    /// Cuts off a torn tail, and makes the rest durable.
    pub fn open(fs: Arc<dyn FileSystem>, directory: &Path) -> Result<Self> {
        // A killed process may have left changes to the directory that are not yet durable.
        fs.sync_dir(directory).required_at(directory)?;
        let mut sealed = current_files(&*fs, directory)?;
        let mut history = TermHistory::starting_after(sealed.first().map(|file| file.header.base).unwrap_or_default());
        let mut contents = Bytes::new();
        for file in &mut sealed {
            contents = fs.read(&file.path).required_at(&file.path)?.into();
            file.scan(&contents, &mut history)?;
        }
        let active = sealed.pop().ok_or_else(|| Error::damaged(directory, "it holds no log"))?;
        // What a failed fsync missed is still readable, but only writing it again gets it to the disk.
        let synced = active.header.synced_offset(&contents).clamp(HEADER_BYTES as u64, active.end);
        let tail = resume_file(&*fs, &active, &contents[synced as usize..active.end as usize])?;
        Ok(Self { fs, directory: directory.into(), history, sealed, active, tail })
    }

    pub fn history(&self) -> &TermHistory {
        &self.history
    }

    pub fn size_bytes(&self) -> u64 {
        self.sealed.iter().map(|file| file.end).sum::<u64>() + self.tail.end()
    }

    /// Adds entries, which must follow on from the last, in one write. They are durable once synced.
    pub fn append(&mut self, entries: &[LogEntry]) -> Result<()> {
        let mut expected = (self.history.last().position.0 + 1..).map(Position);
        if let Some(entry) = entries.iter().find(|entry| Some(entry.point.position) != expected.next()) {
            return Err(Error::OutOfRange(entry.point.position));
        }
        if entries.is_empty() {
            return Ok(());
        }
        if self.active.end >= FILE_BYTES {
            self.change(Self::roll)?;
        }
        let mut records = Vec::with_capacity(entries.iter().map(LogEntry::weight_bytes).sum::<u64>() as usize);
        let encode = |entry| {
            let start = records.len() as u64;
            self.active.header.put_entry(&mut records, entry);
            start..records.len() as u64
        };
        let ranges: Vec<_> = entries.iter().map(encode).collect();
        let offset = self.tail.append(records)?;
        for (entry, range) in entries.iter().zip(ranges) {
            self.history.push(entry.point);
            self.active.note_entry(entry.point.position, offset + range.start..offset + range.end);
        }
        Ok(())
    }

    pub fn syncer(&self) -> LogSyncer {
        LogSyncer(self.tail.clone())
    }

    /// Entries from a position on, up to a total `weight_bytes`. Gives at least one, unless the log ends before `from`.
    pub fn read(&self, mut from: Position, max_bytes: u64) -> Result<Vec<LogEntry>> {
        self.tail.check()?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while from <= self.history.last().position {
            for (_, entry) in self.read_chunk(from)? {
                bytes += entry.weight_bytes();
                if bytes > max_bytes && !entries.is_empty() {
                    return Ok(entries);
                }
                from = entry.point.position.next();
                entries.push(entry);
            }
        }
        Ok(entries)
    }

    fn read_chunk(&self, from: Position) -> Result<Vec<(u64, LogEntry)>> {
        if from > self.active.header.base.position {
            return self.active.read_chunk(self.tail.file(), from);
        }
        let file = self.sealed.iter().rfind(|file| from > file.header.base.position).ok_or(Error::OutOfRange(from))?;
        file.read_chunk(&*self.fs.open(&file.path).required_at(&file.path)?, from)
    }

    /// Durably drops the entries after a position.
    pub fn truncate_after(&mut self, position: Position) -> Result<()> {
        if position < self.history.base().position {
            return Err(Error::OutOfRange(position));
        }
        if position >= self.history.last().position {
            return self.tail.check();
        }
        self.change(|log| {
            let (offset, _) = log.read_chunk(position.next())?[0];
            log.tail.sync()?;
            while position < log.active.header.base.position {
                let previous = log.sealed.pop().ok_or(Error::OutOfRange(position))?;
                remove_file(&*log.fs, &log.directory, std::mem::replace(&mut log.active, previous).number)?;
            }
            log.active.forget_from(offset);
            log.tail = resume_file(&*log.fs, &log.active, &[])?;
            log.history.truncate_after(position);
            Ok(())
        })
    }

    /// Removes the files that hold nothing after a position.
    pub fn trim_through(&mut self, position: Position) -> Result<()> {
        self.change(|log| {
            // Sealing the active file lets this trim or the next one remove it.
            if position.min(log.history.last().position) > log.active.header.base.position {
                log.roll()?;
            }
            while !log.sealed.is_empty() {
                let next_base = log.sealed.get(1).unwrap_or(&log.active).header.base.position;
                if next_base > position {
                    break;
                }
                remove_file(&*log.fs, &log.directory, log.sealed.remove(0).number)?;
                log.history.trim_through(next_base);
            }
            Ok(())
        })
    }

    /// Durably replaces the log with an empty one that continues after a point.
    pub fn reset(&mut self, base: LogPoint) -> Result<()> {
        self.change(|log| {
            *log = Self::create_after(log.fs.clone(), &log.directory, base)?;
            Ok(())
        })
    }

    fn roll(&mut self) -> Result<()> {
        self.tail.sync()?;
        let (file, tail) = create_file(&*self.fs, &self.directory, self.active.number + 1, self.history.last(), false)?;
        self.sealed.push(std::mem::replace(&mut self.active, file));
        self.tail = tail;
        Ok(())
    }

    /// Runs steps that leave the files in an unknown state if they fail.
    fn change(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.tail.check()?;
        steps(self).inspect_err(|_| self.tail.poison())
    }
}

fn file_numbers(fs: &dyn FileSystem, directory: &Path) -> Result<Vec<u64>> {
    Ok(fs.list(directory).at(directory)?.iter().filter_map(|name| LogFile::number_of(name)).collect())
}

/// The log's files, oldest first. Removes those that an interrupted reset left behind.
fn current_files(fs: &dyn FileSystem, directory: &Path) -> Result<Vec<LogFile>> {
    let mut files: Vec<LogFile> = Vec::new();
    for number in file_numbers(fs, directory)?.into_iter().rev() {
        if files.last().is_some_and(|newer| newer.header.starts_log) {
            remove_file(fs, directory, number)?;
            continue;
        }
        let (path, mut header) = (LogFile::path(directory, number), [0; HEADER_BYTES]);
        match fs.open(&path).at(&path)?.read_at(0, &mut header) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Err(Error::damaged(&path, error)),
            read => read.at(&path),
        }?;
        files.push(LogFile::new(directory, number, Header::decode(&path, &header)?));
    }
    files.reverse();
    Ok(files)
}

fn create_file(
    fs: &dyn FileSystem,
    directory: &Path,
    number: u64,
    base: LogPoint,
    starts_log: bool,
) -> Result<(LogFile, Arc<Tail>)> {
    let file = LogFile::new(directory, number, Header { base, starts_log, salt: fastrand::u32(..) });
    let handle = replace_file(fs, &file.path, &file.header.encode())?;
    let tail = Tail::new(file.path.clone(), file.header, handle, file.end);
    Ok((file, tail))
}

/// Cuts a file after its last entry, writes the bytes before that again, and makes it all durable.
fn resume_file(fs: &dyn FileSystem, file: &LogFile, last_bytes: &[u8]) -> Result<Arc<Tail>> {
    let handle = fs.open(&file.path).required_at(&file.path)?;
    handle.truncate(file.end).at(&file.path)?;
    handle.write_at(file.end - last_bytes.len() as u64, last_bytes).at(&file.path)?;
    handle.sync().at(&file.path)?;
    let tail = Tail::new(file.path.clone(), file.header, handle, file.end);
    tail.mark_synced(file.end).map(|()| tail)
}

fn remove_file(fs: &dyn FileSystem, directory: &Path, number: u64) -> Result<()> {
    let path = LogFile::path(directory, number);
    fs.remove(&path).and_then(|()| fs.sync_dir(directory)).at(&path)
}
