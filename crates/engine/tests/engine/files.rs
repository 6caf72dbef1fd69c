//! Files on disk and between copies: their format, their damage and their removal.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::json;
use skerry_engine::{Error, Snapshot, Store, Writer};
use skerry_model::manifest::{FileRef, Manifest, SegmentRef};
use skerry_storage::{CrashingFileSystem, FileSystem, OsFileSystem};

use crate::history::{History, Primary, large_source};

/// Has a segment, a file of deletes and a file of tombstones.
fn flushed_primary() -> (Primary, Arc<Snapshot>) {
    let mut primary = Primary::new();
    (0..2).for_each(|id| primary.index(id, &json!({"text": "some words", "number": id})));
    primary.delete(0);
    let snapshot = primary.refresh();
    primary.store.flush(&snapshot).unwrap();
    assert_eq!((snapshot.manifest().files().count(), snapshot.stats().unflushed_bytes), (3, 0));
    (primary, snapshot)
}

fn follower() -> (Arc<Store>, Arc<Snapshot>) {
    Store::create(Arc::new(CrashingFileSystem::new(0)), Path::new("/follower")).unwrap()
}

fn send(store: &Arc<Store>, file: &FileRef, bytes: &[u8]) -> Result<(), Error> {
    let mut incoming = store.receive(file);
    incoming.write(bytes).and_then(|()| incoming.finish())
}

#[test]
fn a_flipped_byte_or_a_missing_file_is_damage_when_the_store_is_opened() {
    let (Primary { fs, .. }, _) = flushed_primary();
    let open = || Store::open(Arc::new(fs.clone()), Path::new(Primary::DIRECTORY)).map(drop);
    for (path, length) in fs.files() {
        for offset in 0..length {
            fs.flip_byte(&path, offset).unwrap();
            assert!(open().unwrap_err().is_damage(), "{path:?} at {offset}");
            fs.flip_byte(&path, offset).unwrap();
        }
        fs.rename(&path, Path::new("/aside")).unwrap();
        assert!(open().unwrap_err().is_damage(), "{path:?} is missing");
        fs.rename(Path::new("/aside"), &path).unwrap();
        open().unwrap();
    }
}

#[test]
fn a_follower_takes_only_whole_files_and_asks_for_each_once() {
    let ((_, source), (store, empty)) = (flushed_primary(), follower());
    for (sent, file) in source.manifest().files().enumerate() {
        let bytes = source.file(file).unwrap();
        let mut flipped = bytes.to_vec();
        flipped[bytes.len() / 2] ^= 1;
        for wrong in [&flipped, &bytes[1..], &[]] {
            assert!(send(&store, file, wrong).unwrap_err().is_damage());
        }
        assert!(source.manifest().files().skip(sent).eq(&store.missing(source.manifest())));
        assert!(store.install(source.manifest().clone(), &empty).is_err_and(|error| !error.is_damage()));
        send(&store, file, &bytes).unwrap();
    }
    let installed = store.install(source.manifest().clone(), &empty).unwrap();
    assert_eq!(installed.get("1").unwrap(), source.get("1").unwrap());
    assert_eq!(store.missing(source.manifest()), []);
}

#[test]
fn a_file_is_known_by_its_checksum_and_not_by_its_name_alone() {
    let (primary, held) = flushed_primary();
    let mut manifest = Manifest::clone(held.manifest());
    manifest.segments[0].file.checksum ^= 1;
    assert_eq!(primary.store.missing(&manifest), [manifest.segments[0].file.clone()]);
}

#[test]
fn a_follower_refuses_names_that_are_not_a_segment_files() {
    let (store, _) = follower();
    for name in ["../outside.seg", "/root.seg", "manifest", "", ".."] {
        assert!(send(&store, &FileRef { name: name.into(), length: 0, checksum: 0 }, &[]).is_err(), "{name}");
    }
}

#[test]
fn a_segment_of_a_newer_format_is_refused_by_name() {
    let ((_, source), (store, empty)) = (flushed_primary(), follower());
    let original = &source.manifest().segments[0].file;
    let mut bytes = source.file(original).unwrap().to_vec();
    bytes[original.length as usize - 8] = 2;
    let file = FileRef { checksum: crc32fast::hash(&bytes), ..original.clone() };
    send(&store, &file, &bytes).unwrap();
    let manifest = Manifest { segments: vec![SegmentRef { file, deletes: None }], ..Manifest::default() };
    assert!(matches!(store.install(Arc::new(manifest), &empty), Err(Error::NewerFormat { found: 2, .. })));
}

#[test]
fn a_merge_does_not_pass_on_damage_that_came_after_opening() {
    let (directory, mut history, mut rng) = (tempfile::tempdir().unwrap(), History::new(), Rng::with_seed(0));
    let (store, empty) = Store::create(Arc::new(OsFileSystem), directory.path()).unwrap();
    let mut writer = Writer::new(store, empty, history.term);
    for id in 0..7 {
        writer.apply(&history.index(&id.to_string(), None, &large_source(&mut rng)), None, &history.schema);
        writer.refresh(history.now_ms).unwrap().verify().unwrap();
    }
    let path = directory.path().join(&writer.snapshot().manifest().segments[3].file.name);
    std::fs::File::options().write(true).open(path).unwrap().write_all_at(b"!", 1000).unwrap();
    assert!(writer.snapshot().verify().unwrap_err().is_damage());
    assert!(writer.plan_merge().unwrap().run(&false.into()).is_err_and(|error| error.is_damage()));
}

#[test]
fn a_file_is_removed_once_neither_a_snapshot_nor_the_flushed_manifest_needs_it() {
    let (mut primary, mut rng) = (Primary::new(), Rng::with_seed(0));
    for id in 0..7 {
        primary.index(id, &large_source(&mut rng));
        let snapshot = primary.refresh();
        if id < 2 {
            primary.store.flush(&snapshot).unwrap();
        }
    }
    let (fs, held) = (primary.fs.clone(), primary.refresh());
    let segment_files = || fs.files().len() - 1;
    let merged = primary.merge_all();
    assert_eq!(segment_files(), 8);
    drop(held);
    primary.store.remove_unused_files();
    assert_eq!(segment_files(), 3);
    primary.store.flush(&merged).unwrap();
    assert_eq!(segment_files(), 1);
}

/// Much of a segment is written by tantivy. If an upgrade or a Cargo feature changes these bytes, files that users
/// already have may no longer be readable: make sure that they are, or raise the format's number.
#[test]
fn the_bytes_of_a_segment_are_pinned() {
    let mut primary = Primary::new();
    for id in 0..600 {
        let mut source = json!({"text": format!("all w{id} w{} all", id % 7), "tag": ["all", format!("t{}", id % 3)]});
        if id % 50 == 0 {
            source = json!({"counted": "twice twice", "number": [id, -1]});
        }
        primary.index(id, &source);
    }
    primary.delete(5);
    let snapshot = primary.refresh();
    let files: Vec<_> = snapshot.manifest().files().map(|file| (file.length, file.checksum)).collect();
    assert_eq!(files, [(30_863, 1_209_331_283), (101, 2_194_201_011), (181, 54_942_015)]);
}
