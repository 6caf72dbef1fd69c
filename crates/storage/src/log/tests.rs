use fastrand::Rng;
use skerry_model::log::{Change, Content, Operation, Stamp};
use skerry_model::{MappingVersion, SeqNo, Term};

use super::*;
use crate::{CrashingFileSystem, OsFileSystem};

const DIRECTORY: &str = "/shard/log";

fn create(seed: u64) -> (CrashingFileSystem, Log) {
    let fs = CrashingFileSystem::new(seed);
    (fs.clone(), Log::create(Arc::new(fs), Path::new(DIRECTORY)).unwrap())
}

fn open(fs: &CrashingFileSystem) -> Result<Log> {
    Log::open(Arc::new(fs.clone()), Path::new(DIRECTORY))
}

fn entries(rng: &mut Rng, after: LogPoint, count: u64, max_source_bytes: usize) -> Vec<LogEntry> {
    let term = Term(after.term.0 + rng.u64(..2));
    let entry = |offset| {
        let source = vec![rng.u8(..); rng.usize(..max_source_bytes)].into();
        let content = match rng.u8(..4) {
            0 => Content::Deleted { at_ms: rng.u64(..) },
            _ => Content::Source { source, mapping_version: MappingVersion(rng.u64(..300)) },
        };
        let stamp = Stamp { version: rng.u64(..), seq_no: SeqNo(rng.u64(..999)), primary_term: term };
        let routing = rng.bool().then(|| "é".repeat(rng.usize(..3)));
        let change = Change { id: rng.u32(..).to_string(), routing, stamp, replaces: rng.bool(), content };
        let operation = if rng.u8(..10) == 0 { Operation::TermMarker } else { Operation::Change(change) };
        LogEntry { point: LogPoint { term, position: Position(after.position.0 + offset) }, operation }
    };
    (1..=count).map(entry).collect()
}

fn append_synced(log: &mut Log, count: u64, max_source_bytes: usize) -> Vec<LogEntry> {
    let batch = entries(&mut Rng::with_seed(count), log.history().last(), count, max_source_bytes);
    log.append(&batch).and_then(|()| log.syncer().sync()).unwrap();
    batch
}

fn read_all(log: &Log) -> Vec<LogEntry> {
    log.read(log.history().base().position.next(), u64::MAX).unwrap()
}

/// What the log may hold, and what it must.
#[derive(Default)]
struct Model {
    /// Every entry that may be there. The log holds a run of them.
    entries: Vec<LogEntry>,
    durable: Position,
    trimmed: Position,
    /// A reset that may or may not have happened.
    resetting_to: Option<LogPoint>,
}

impl Model {
    fn step(&mut self, rng: &mut Rng, log: &mut Log, syncers: &mut Vec<(LogSyncer, Position)>) -> Result<()> {
        let (base, last) = (log.history().base(), log.history().last());
        let somewhere = Position(rng.u64(base.position.0..=last.position.0));
        match rng.u8(..40) {
            0..20 => {
                let (count, max_source_bytes) = (rng.u64(1..6), [50, 900, 20_000][rng.usize(..3)]);
                let batch = entries(rng, last, count, max_source_bytes);
                self.entries.extend(batch.clone());
                log.append(&batch)?;
            }
            20..27 => syncers.push((log.syncer(), last.position)),
            27..34 if !syncers.is_empty() => {
                let (syncer, position) = syncers.swap_remove(rng.usize(..syncers.len()));
                syncer.sync()?;
                self.durable = self.durable.max(position);
            }
            34..36 => {
                self.durable = self.durable.min(somewhere);
                syncers.iter_mut().for_each(|(_, position)| *position = somewhere.min(*position));
                log.truncate_after(somewhere)?;
                self.entries.retain(|entry| entry.point.position <= somewhere);
            }
            36 => {
                self.trimmed = self.trimmed.max(somewhere);
                log.trim_through(somewhere)?;
            }
            37 => {
                let point = LogPoint { term: last.term.next(), position: Position(rng.u64(..99)) };
                self.resetting_to = Some(point);
                log.reset(point)?;
                syncers.iter_mut().for_each(|(_, position)| *position = Position(0));
                self.check_recovered(log);
            }
            _ => {
                let expected = self.entries.iter().filter(|entry| entry.point.position > somewhere);
                let read = log.read(somewhere.next(), rng.u64(..60_000))?;
                assert!(read.iter().eq(expected.take(read.len().max(1))));
            }
        }
        Ok(())
    }

    fn check_recovered(&mut self, log: &Log) {
        let (base, last) = (log.history().base(), log.history().last());
        if self.resetting_to.take() == Some(base) {
            *self = Self { trimmed: base.position, ..Self::default() };
        }
        assert!(base.position <= self.trimmed && self.durable <= last.position);
        self.entries.retain(|entry| base.position < entry.point.position && entry.point.position <= last.position);
        assert!(read_all(log) == self.entries);
        assert!(self.entries.iter().all(|entry| log.history().holds(entry.point)));
        self.durable = last.position;
    }
}

#[test]
fn whatever_fails_the_log_keeps_all_that_was_synced_and_invents_nothing() {
    for seed in 0..150 {
        println!("seed {seed}");
        let ((fs, mut log), mut rng, mut model) = (create(seed), Rng::with_seed(seed), Model::default());
        for _ in 0..6 {
            let (loses_power, mut syncers) = (rng.bool(), Vec::new());
            if loses_power {
                fs.stop_after(rng.u64(..90));
            } else {
                fs.fail_once_after(rng.u64(..90));
            }
            while model.step(&mut rng, &mut log, &mut syncers).is_ok() {}
            if loses_power {
                fs.crash();
                fs.stop_after(rng.u64(..12));
                drop(open(&fs));
                fs.crash();
            }
            log = open(&fs).unwrap();
            model.check_recovered(&log);
        }
    }
}

#[test]
fn a_flipped_byte_in_a_synced_entry_is_damage_and_never_a_torn_tail() {
    let logged = || {
        let (fs, mut log) = create(0);
        let written = [append_synced(&mut log, 3, 20), append_synced(&mut log, 2, 20)].concat();
        (fs, log, written)
    };
    let (_, intact, _) = logged();
    for offset in 0..intact.tail.end() + 9 {
        let (fs, log, written) = logged();
        fs.flip_byte(&log.active.path, offset as usize).unwrap();
        match open(&fs) {
            Ok(reopened) => assert!(offset >= log.active.end && read_all(&reopened) == written, "offset {offset}"),
            Err(error) => assert!(offset < log.active.end && error.is_damage(), "offset {offset}: {error}"),
        }
    }
}

#[test]
fn a_missing_file_or_directory_is_damage() {
    let (fs, mut log) = create(0);
    while log.sealed.len() < 2 {
        append_synced(&mut log, 10, 9_000);
    }
    fs.remove(&log.sealed[1].path).unwrap();
    assert!(open(&fs).is_err_and(|error| error.is_damage()));
    fs.remove_dir_all(Path::new(DIRECTORY)).unwrap();
    assert!(open(&fs).is_err_and(|error| error.is_damage()));
}

#[test]
fn a_failed_sync_poisons_the_log() {
    let (fs, mut log) = create(0);
    let batch = entries(&mut Rng::with_seed(0), LogPoint::default(), 2, 20);
    log.append(&batch[..1]).unwrap();
    fs.fail_once_after(0);
    assert!(matches!(log.syncer().sync(), Err(Error::Io { .. })));
    assert!(matches!(log.syncer().sync(), Err(Error::Poisoned { .. })));
    assert!(matches!(log.append(&batch[1..]), Err(Error::Poisoned { .. })));
}

#[test]
fn entries_that_do_not_follow_on_are_refused() {
    let (_, mut log) = create(0);
    let batch = entries(&mut Rng::with_seed(0), LogPoint::default(), 2, 20);
    assert!(matches!(log.append(&batch[1..]), Err(Error::OutOfRange(Position(2)))));
    log.append(&batch).unwrap();
}

#[test]
fn trimming_everything_on_a_real_disk_leaves_one_header() {
    let (fs, scratch) = (Arc::new(OsFileSystem), tempfile::tempdir().unwrap());
    let mut log = Log::create(fs.clone(), scratch.path()).unwrap();
    let written: Vec<_> = (0..4).flat_map(|_| append_synced(&mut log, 20, 9_000)).collect();
    let mut log = Log::open(fs.clone(), scratch.path()).unwrap();
    assert_eq!(read_all(&log), written);
    let last = log.history().last();
    log.trim_through(last.position).unwrap();
    assert_eq!((log.size_bytes(), fs.list(scratch.path()).unwrap().len()), (HEADER_BYTES as u64, 1));
    assert_eq!(Log::open(fs, scratch.path()).unwrap().history(), &TermHistory::starting_after(last));
}
