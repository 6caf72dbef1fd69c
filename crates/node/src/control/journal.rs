//! The cluster's records on this node's volume: one file for each change, and now and then one that holds them all.
//!
//! However many records change together, saving them costs one file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skerry_cluster::control::Saved;
use skerry_storage::{AtPath, FileSystem, Result, read_record, write_record};

/// The files are combined once they hold this many records more than they need, and twice as many.
const MIN_SUPERSEDED_RECORDS: usize = 64;

pub(super) struct Journal {
    fs: Arc<dyn FileSystem>,
    dir: PathBuf,
    /// The number and content of each file, oldest first.
    files: Vec<(u64, Saved)>,
}

impl Journal {
    pub fn open(fs: Arc<dyn FileSystem>, dir: &Path) -> Result<Self> {
        fs.create_dir_all(dir).at(dir)?;
        let mut journal = Self { fs, dir: dir.to_owned(), files: Vec::new() };
        for number in journal.fs.list(dir).at(dir)?.iter().filter_map(|name| name.parse().ok()) {
            let change = read_record(&*journal.fs, &journal.path(number))?;
            journal.files.extend(change.map(|change| (number, change)));
        }
        // The last run may have died between naming a file and making the name durable.
        journal.fs.sync_dir(dir).at(dir)?;
        Ok(journal)
    }

    pub fn saved(&self) -> Saved {
        Saved::combined(self.files.iter().map(|(_, change)| change.clone()))
    }

    pub fn append(&mut self, change: Saved) -> Result<()> {
        let number = self.files.last().map_or(1, |(last, _)| last + 1);
        let is_long = self.is_long();
        let content = if is_long { Saved::combined([self.saved(), change]) } else { change };
        write_record(&*self.fs, &self.path(number), &content)?;
        if is_long {
            for (number, _) in std::mem::take(&mut self.files) {
                // A file that stays behind only repeats what the new one overrides.
                self.fs.remove(&self.path(number)).ok();
            }
        }
        self.files.push((number, content));
        Ok(())
    }

    fn is_long(&self) -> bool {
        let mut sizes = self.files.iter().map(|(_, change)| change.records.len().max(1));
        sizes.next().is_some_and(|first| sizes.sum::<usize>() >= first.max(MIN_SUPERSEDED_RECORDS))
    }

    fn path(&self, number: u64) -> PathBuf {
        self.dir.join(format!("{number:020}"))
    }
}

#[cfg(test)]
mod tests {
    use skerry_cluster::state::{Catalog, Record, Revision};
    use skerry_storage::CrashingFileSystem;

    use super::*;

    fn change(counter: u64) -> Saved {
        let catalog = Catalog { revision: Revision { counter, ..Revision::default() }, ..Catalog::default() };
        Saved { records: vec![Record::Catalog(Arc::new(catalog))], nodes: None }
    }

    #[test]
    fn a_crash_keeps_every_change_that_was_saved_in_a_bounded_number_of_files() {
        for seed in 0..60 {
            let (fs, dir) = (Arc::new(CrashingFileSystem::new(seed)), Path::new("/state"));
            let mut journal = Journal::open(fs.clone(), dir).unwrap();
            fs.stop_after(10 + seed * 17);
            let saved = (1..).take_while(|&counter| journal.append(change(counter)).is_ok()).count() as u64;
            fs.crash();
            let found = Journal::open(fs.clone(), dir).unwrap().saved();
            assert!(found == change(saved) || found == change(saved + 1), "seed {seed}");
            assert!(fs.list(dir).unwrap().len() < 3 * MIN_SUPERSEDED_RECORDS, "seed {seed}");
        }
    }
}
