//! What a node does when its disk or its data directory is not as it should be.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use skerry_storage::OsFileSystem;
use tempfile::TempDir;

use crate::harness::{BINARY, Server, eventually};

/// Why a second node refuses to start on the server's directory.
fn refusal(server: &Server) -> String {
    let mut serve = Command::new(BINARY);
    serve
        .args(["serve", "--http=127.0.0.1:0", "--grpc=127.0.0.1:0", "--data"])
        .arg(server.directory.path().join("data"));
    let output = serve.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn a_directory_that_is_in_use_or_of_a_newer_format_is_refused_by_name() {
    let mut server = Server::start().await;
    server.load("i", [json!({})]).await;
    assert!(refusal(&server).contains("in use by another process"));

    server.kill();
    let path = server.directory.path().join("data/identity");
    let identity: Value = skerry_storage::read_record(&OsFileSystem, &path).unwrap().unwrap();
    let newer = format!("99\n{identity}\n");
    fs::write(&path, format!("skerry {:08x} {newer}", crc32fast::hash(newer.as_bytes()))).unwrap();
    assert!(refusal(&server).contains("has format 99"));
    skerry_storage::write_record(&OsFileSystem, &path, &identity).unwrap();
    server.crash_and_restart().await;
    assert_eq!(server.count("i").await, 1);
}

/// A real file system of a few megabytes, mounted until it is dropped.
struct SmallDisk(TempDir);

impl SmallDisk {
    fn mount() -> Self {
        let disk = Self(TempDir::new().unwrap());
        disk.run(&["-t", "tmpfs", "-o", "size=24m", "tmpfs"]);
        disk
    }

    fn run(&self, arguments: &[&str]) {
        assert!(Command::new("mount").args(arguments).arg(self.0.path()).status().unwrap().success());
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(self.0.path()).status().ok();
    }
}

/// Text that does not compress.
fn bulky(number: u64) -> Value {
    let mut random = fastrand::Rng::with_seed(number);
    json!({"blob": std::iter::repeat_with(|| random.alphanumeric()).take(100_000).collect::<String>()})
}

#[tokio::test]
#[ignore = "needs the right to mount a file system"]
async fn a_full_disk_refuses_writes_loses_nothing_and_heals_when_there_is_room() {
    for has_watermarks in [true, false] {
        let disk = SmallDisk::mount();
        let mut server = Server::start_in(TempDir::new_in(disk.0.path()).unwrap(), &[]).await;
        let settings = json!({"persistent": {"cluster.routing.allocation.disk.threshold_enabled": has_watermarks}});
        server.send("PUT /_cluster/settings", settings).await.ok();
        server.send("PUT /i", json!({"mappings": {"enabled": false}})).await.ok();
        let mut acknowledged = 0;
        let refusal = loop {
            match server.send(&format!("PUT /i/_doc/{acknowledged}?timeout=1s"), bulky(acknowledged)).await {
                answer if answer.status == 201 => acknowledged += 1,
                answer => break answer,
            }
        };
        assert!(acknowledged > 20 && matches!(refusal.status, 429 | 503), "{refusal:?}");
        let read =
            async |server: &Server, number| server.call(&format!("GET /i/_doc/{number}")).await.json["_source"].take();
        eventually("reads go on", async || {
            (read(&server, acknowledged - 1).await == bulky(acknowledged - 1)).then_some(())
        })
        .await;

        disk.run(&["-o", "remount,size=400m"]);
        let write = async || (server.send("PUT /i/_doc/later?timeout=1s", json!({})).await.status < 300).then_some(());
        eventually("writes are taken again", write).await;
        server.crash_and_restart().await;
        for number in 0..acknowledged {
            assert!(read(&server, number).await == bulky(number), "document {number}");
        }
    }
}

#[tokio::test]
async fn a_node_may_open_as_many_files_as_the_hard_limit_allows() {
    let given = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let Some(hard) = given.maximum else { return };
    // Every server that these tests start inherits it, and raises it again.
    let lowered = rustix::process::Rlimit { current: Some(hard - 1), ..given };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, lowered).unwrap();
    let server = Server::start().await;
    assert_eq!(server.call("GET /_cat/nodes?h=file_desc.max").await.text.trim(), hard.to_string());
}
