//! A checksum would stop nearly every mutation, so these put a right one back.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use skerry_engine::Store;
use skerry_storage::{Log, OsFileSystem, read_record, write_record};
use tempfile::TempDir;

use super::{cases, mutate};
use crate::harness::Server;

/// Where a log file has the seed of its checksums, and where its first record starts.
const SALT: std::ops::Range<usize> = 8..12;
const HEADER_BYTES: usize = 33;

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The files in one folder of a real shard's directory.
async fn real_files(folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let server = Server::start().await;
    server.load("i", (0..8).map(|number| json!({"text": "some words", "number": number}))).await;
    server.call("DELETE /i/_doc/2").await.ok();
    server.call("POST /i/_flush").await.ok();
    server.send("PUT /i/_doc/9?routing=r", json!({})).await.ok();
    server.call("DELETE /i/_doc/3").await.ok();
    let shard = entries(&server.directory.path().join("data/shards")).remove(0);
    entries(&shard.join(folder))
        .iter()
        .map(|path| (path.file_name().unwrap().into(), fs::read(path).unwrap()))
        .collect()
}

fn laid_out(files: &[(PathBuf, Vec<u8>)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(directory.path().join(name), bytes).unwrap());
    directory
}

fn record_bodies(file: &[u8]) -> Vec<Vec<u8>> {
    let (mut rest, mut bodies) = (&file[HEADER_BYTES..], Vec::new());
    while let Some(length) = rest.first_chunk().map(|&it| u32::from_le_bytes(it) as usize).filter(|&length| length > 0)
    {
        bodies.push(rest[8..8 + length].to_vec());
        rest = &rest[8 + length..];
    }
    bodies
}

#[tokio::test]
async fn log_records() {
    let (real, mut opened) = (real_files("log").await, 0);
    for (_, mut random) in cases() {
        let mut files = real.clone();
        let (_, file) = files.iter_mut().max().unwrap();
        let (salt, mut bodies) = (u32::from_le_bytes(file[SALT].try_into().unwrap()), record_bodies(file));
        let chosen = random.usize(..bodies.len());
        mutate::bytes(&mut random, &mut bodies[chosen]);
        file.truncate(HEADER_BYTES);
        for body in bodies {
            let mut checksum = crc32fast::Hasher::new_with_initial(salt);
            checksum.update(&body);
            file.extend([&(body.len() as u32).to_le_bytes()[..], &checksum.finalize().to_le_bytes(), &body].concat());
        }
        if random.u8(..4) == 0 {
            mutate::bytes(&mut random, file);
        }
        let directory = laid_out(&files);
        if let Ok(log) = Log::open(Arc::new(OsFileSystem), directory.path()) {
            let (base, last) = (log.history().base().position, log.history().last().position);
            let read = if last > base { log.read(base.next(), u64::MAX).unwrap().len() } else { 0 };
            assert!(read as u64 <= last.0 - base.0);
            opened += 1;
        }
    }
    assert!(opened > 0);
}

#[tokio::test]
async fn manifests() {
    let (real, mut opened) = (real_files("segments").await, 0);
    let names: Vec<_> = real.iter().map(|(name, _)| name.to_str().unwrap()).chain(["../log", "/"]).collect();
    for (seed, mut random) in cases() {
        let directory = laid_out(&real);
        let path = directory.path().join("manifest");
        let manifest: Value = read_record(&OsFileSystem, &path).unwrap().unwrap();
        write_record(&OsFileSystem, &path, &mutate::json(&mut random, &[manifest], &names)).unwrap();
        if let Ok((_, segments)) = Store::open(Arc::new(OsFileSystem), directory.path()) {
            let source = segments.get("1").ok().flatten().map(|document| document.source);
            assert!(source.is_none_or(|source| source.starts_with(br#"{"text":"some words""#)), "seed {seed}");
            opened += 1;
        }
    }
    assert!(opened > 0);
}
