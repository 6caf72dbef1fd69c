//! Drives the log, the writer and two stores at random on a disk that fails, and compares them with the model.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fastrand::Rng;
use skerry_engine::{Error, Merge, Merged, Result, Snapshot, Store, Writer};
use skerry_model::Position;
use skerry_model::document::{Parsed, parse_document};
use skerry_model::log::LogEntry;
use skerry_storage::{CrashingFileSystem, Log};

use crate::checks::Checker;
use crate::history::{History, large_source, random_source};

const LOG: &str = "/log";

/// What outlives a crash.
struct World {
    rng: Rng,
    fs: CrashingFileSystem,
    history: History,
    checker: Checker,
    acknowledged: Position,
    /// The primary's, and the follower's.
    directories: [&'static str; 2],
    flushed: [Position; 2],
    finished_merges: u32,
}

struct Running {
    log: Log,
    store: Arc<Store>,
    writer: Writer,
    planned: Vec<Merge>,
    merged: Vec<Merged>,
    /// An earlier snapshot that a search still holds.
    held: Arc<Snapshot>,
    follower: (Arc<Store>, Arc<Snapshot>),
}

impl World {
    fn new(seed: u64) -> Self {
        let (fs, directories) = (CrashingFileSystem::new(seed), ["/a", "/b"]);
        Log::create(Arc::new(fs.clone()), Path::new(LOG)).unwrap();
        for directory in directories {
            Store::create(Arc::new(fs.clone()), Path::new(directory)).unwrap();
        }
        let (checker, acknowledged, flushed) = Default::default();
        let (rng, history) = (Rng::with_seed(seed), History::new());
        Self { rng, fs, history, checker, acknowledged, directories, flushed, finished_merges: 0 }
    }

    /// Opens what is on the disk, and replays the log on the primary.
    fn start(&mut self) -> Result<Running> {
        let log = Log::open(Arc::new(self.fs.clone()), Path::new(LOG))?;
        assert!(log.history().last().position >= self.acknowledged, "an acknowledged write is lost");
        self.history.truncate_after(log.history().last().position);
        self.acknowledged = log.history().last().position;
        let ((store, base), follower) = (self.open_store(0)?, self.open_store(1)?);
        let marker = self.history.start_term();
        let mut writer = Writer::new(store.clone(), base.clone(), self.history.term);
        for entry in log.read(base.manifest().point.position.next(), u64::MAX)? {
            writer.apply(&entry, None, &self.history.schema);
        }
        let mut running = Running { log, store, writer, planned: Vec::new(), merged: Vec::new(), held: base, follower };
        self.commit(&mut running, &[marker])?;
        self.refresh(&mut running).map(|()| running)
    }

    fn open_store(&mut self, copy: usize) -> Result<(Arc<Store>, Arc<Snapshot>)> {
        let (store, snapshot) = Store::open(Arc::new(self.fs.clone()), Path::new(self.directories[copy]))?;
        assert!(snapshot.manifest().point.position >= self.flushed[copy], "a flush is undone");
        self.checker.check(&snapshot, &self.history);
        let on_disk = self.fs.files().into_iter().filter(|(path, _)| path.starts_with(self.directories[copy]));
        assert_eq!(on_disk.count(), snapshot.manifest().files().count() + 1, "only the manifest and its files");
        Ok((store, snapshot))
    }

    /// Runs until the log or a store must be opened again. The engine's other failures must leave it usable.
    fn run(&mut self, running: &mut Running) -> Result<()> {
        for _ in 0..90 {
            let outcome = match self.rng.u8(..100) {
                0..30 => Ok(self.write(running)?),
                30..58 => self.refresh(running),
                58..82 => self.advance_merges(running),
                82..88 => self.flush(running),
                88..96 => self.follow(running),
                _ => {
                    self.revisit(running);
                    Ok(())
                }
            };
            match outcome {
                Err(Error::Io { .. } | Error::Cancelled) => {}
                other => other?,
            }
        }
        Ok(())
    }

    fn write(&mut self, running: &mut Running) -> Result<()> {
        let (count, ids) = if self.rng.u8(..40) == 0 { (180, 600) } else { (self.rng.u32(1..6), 60) };
        let write = |_| {
            let (id, routing) = (self.rng.u32(..ids).to_string(), ["r", "s"].get(self.rng.usize(..8)).copied());
            match self.rng.u8(..200) {
                0..40 => self.history.delete(&id),
                40 if count < 9 => self.history.index(&id, routing, &large_source(&mut self.rng)),
                _ => self.history.index(&id, routing, &random_source(&mut self.rng)),
            }
        };
        let entries: Vec<_> = (0..count).map(write).collect();
        self.commit(running, &entries)
    }

    fn commit(&mut self, running: &mut Running, entries: &[LogEntry]) -> Result<()> {
        running.log.append(entries)?;
        running.log.syncer().sync()?;
        for entry in entries {
            let source = entry.change().and_then(|change| change.source());
            let parsed = source.and_then(|source| {
                match parse_document(&self.history.schema.mapping, &self.history.schema.settings, source).unwrap() {
                    Parsed::Document(document) => Some(document),
                    Parsed::NeedsFields(_) => None,
                }
            });
            running.writer.apply(entry, parsed, &self.history.schema);
            self.acknowledged = entry.point.position;
        }
        Ok(())
    }

    fn refresh(&mut self, running: &mut Running) -> Result<()> {
        self.history.now_ms += self.rng.u64(..9_000);
        let snapshot = running.writer.refresh(self.history.now_ms)?;
        assert_eq!(snapshot.manifest().point.position, self.acknowledged);
        self.checker.check(&snapshot, &self.history);
        Ok(())
    }

    /// Moves each merge on by one stage, so that other steps fall between its stages.
    fn advance_merges(&mut self, running: &mut Running) -> Result<()> {
        if let Some(merged) = running.merged.pop() {
            let before = running.writer.snapshot().manifest().clone();
            let snapshot = running.writer.finish_merge(merged)?;
            assert!(snapshot.manifest().point == before.point && snapshot.manifest().id > before.id);
            self.checker.check(&snapshot, &self.history);
            self.finished_merges += 1;
        }
        if let Some(merge) = running.planned.pop() {
            running.merged.push(merge.run(&AtomicBool::new(self.rng.u8(..20) == 0))?);
        }
        running.planned.extend(running.writer.plan_merge());
        Ok(())
    }

    fn flush(&mut self, running: &mut Running) -> Result<()> {
        let snapshot = if self.rng.u8(..4) == 0 { &running.held } else { running.writer.snapshot() };
        running.store.flush(snapshot)?;
        self.flushed[0] = self.flushed[0].max(snapshot.manifest().point.position);
        running.log.trim_through(self.flushed[0].min(self.flushed[1]))
    }

    fn follow(&mut self, running: &mut Running) -> Result<()> {
        let ((store, current), source) = (&mut running.follower, running.writer.snapshot());
        for file in store.missing(source.manifest()) {
            let mut incoming = store.receive(&file);
            source.file(&file).unwrap().chunks(30_000).try_for_each(|chunk| incoming.write(chunk))?;
            if self.rng.u8(..30) == 0 {
                return Ok(());
            }
            incoming.finish()?;
        }
        *current = store.install(source.manifest().clone(), current)?;
        self.checker.check(current, &self.history);
        if self.rng.bool() {
            store.flush(current)?;
            self.flushed[1] = current.manifest().point.position;
        }
        Ok(())
    }

    fn revisit(&mut self, running: &mut Running) {
        self.checker.check(&running.held, &self.history);
        for (id, last) in self.history.state_at(running.held.manifest().point.position).into_iter().step_by(5) {
            assert_eq!(running.held.get(id).unwrap(), last.document());
        }
        running.held = running.writer.snapshot().clone();
    }

    /// Lives through one run of a process, which ends with a power cut or a kill, and perhaps a promotion.
    fn live_once(&mut self) {
        let (loses_power, operations) = (self.rng.bool(), self.rng.u64(..400));
        if loses_power {
            self.fs.stop_after(operations);
        } else {
            self.fs.fail_once_after(operations);
        }
        if let Err(error) = self.start().and_then(|mut running| self.run(&mut running)) {
            assert!(matches!(error, Error::Io { .. } | Error::Poisoned { .. }), "{error}");
        }
        if loses_power {
            self.fs.crash();
        }
        if self.rng.u8(..3) == 0 {
            self.directories.reverse();
            self.flushed.reverse();
        }
    }
}

/// `SKERRY_TEST_SEEDS` asks for a longer run.
#[test]
fn the_engine_agrees_with_the_model_across_merges_copies_and_crashes() {
    let seeds = std::env::var("SKERRY_TEST_SEEDS").map_or(12, |count| count.parse().unwrap());
    let mut finished_merges = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..6).for_each(|_| world.live_once());
        world.fs.crash();
        world.start().unwrap();
        finished_merges += u64::from(world.finished_merges);
    }
    assert!(finished_merges > 3 * seeds, "only {finished_merges} merges were tested");
}
