//! A real S3-compatible server on loopback: SeaweedFS, whose `weed` must be on the `PATH`.

use std::fs::{self, File};
use std::process::Child;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tools::{command, free_addresses, try_run, wait_for};

pub(crate) const CREDENTIALS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test-secret")];
const BUCKET: &str = "backups";

/// Dropping it stops the server.
pub struct ObjectStorage {
    server: Child,
    endpoint: String,
    _directory: TempDir,
}

impl ObjectStorage {
    /// Returns once its one bucket takes objects.
    pub fn start() -> Self {
        let (directory, [(_, key), (_, secret)]) = (TempDir::new().expect("a directory can be made"), CREDENTIALS);
        let identity =
            json!({"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]});
        let config = json!({ "identities": [identity] }).to_string();
        fs::write(directory.path().join("s3.json"), config).expect("a temporary file can be written");

        let mut weed = command(
            "weed server -dir=. -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=40 \
             -volume.minFreeSpace=0 -s3 -s3.config=s3.json -s3.port.iceberg=0",
        );
        let addresses: [_; 8] = free_addresses();
        for (part, pair) in ["s3", "master", "volume", "filer"].into_iter().zip(addresses.chunks(2)) {
            weed.args([format!("-{part}.port={}", pair[0].port()), format!("-{part}.port.grpc={}", pair[1].port())]);
        }
        let log = File::create(directory.path().join("log")).expect("a log can be made");
        weed.current_dir(&directory).stdout(log.try_clone().expect("a file can be shared")).stderr(log);
        let (server, endpoint) = (weed.spawn().expect("weed can start"), format!("http://{}", addresses[0]));
        let storage = Self { server, endpoint, _directory: directory };
        for path in [BUCKET.to_owned(), format!("{BUCKET}/first")] {
            let curl = format!(
                "curl -sSf --noproxy * -X PUT --aws-sigv4 aws:amz:us-east-1:s3 -u {key}:{secret} -H x-amz-content-sha256:UNSIGNED-PAYLOAD"
            );
            wait_for("the S3 server", || try_run(command(&curl).arg(format!("{}/{path}", storage.endpoint)), ""));
        }
        storage
    }

    /// The body that registers its bucket as a repository, with some more settings.
    pub fn repository(&self, mut settings: Value) -> String {
        (settings["bucket"], settings["endpoint"]) = (BUCKET.into(), self.endpoint.as_str().into());
        json!({"type": "s3", "settings": settings}).to_string()
    }
}

impl Drop for ObjectStorage {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}
