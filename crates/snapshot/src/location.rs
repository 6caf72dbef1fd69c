//! A repository's settings, and the store that they lead to.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skerry_model::ApiError;
use skerry_model::settings::{FlatSettings, flatten_settings};
use skerry_model::units::parse_rate;

use crate::repository::failure;
use crate::{invalid, parse};

/// Elasticsearch's.
const DEFAULT_SNAPSHOT_BYTES_PER_SECOND: u64 = 40 << 20;
/// They tune how Elasticsearch packs its own files.
const WITHOUT_EFFECT: [&str; 3] = ["compress", "chunk_size", "buffer_size"];
/// Without one of these the client would ask the machine's metadata service, which nobody has told it to do.
const CREDENTIAL_SOURCES: [AmazonS3ConfigKey; 5] = [
    AmazonS3ConfigKey::AccessKeyId,
    AmazonS3ConfigKey::WebIdentityTokenFile,
    AmazonS3ConfigKey::ContainerCredentialsRelativeUri,
    AmazonS3ConfigKey::ContainerCredentialsFullUri,
    AmazonS3ConfigKey::MetadataEndpoint,
];
const S3_RETRIES: usize = 6;
const S3_RETRY_TIME: Duration = Duration::from_secs(60);
/// For one part, over a slow link.
const S3_REQUEST_TIMEOUT: &str = "5m";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepositorySettings {
    location: Location,
    pub is_read_only: bool,
    /// For each node. Zero is no limit.
    pub snapshot_bytes_per_second: u64,
    pub restore_bytes_per_second: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Location {
    Directory(PathBuf),
    Bucket(Bucket),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Bucket {
    name: String,
    base_path: String,
    endpoint: Option<String>,
    region: Option<String>,
    is_path_style: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    #[serde(rename = "type")]
    kind: String,
    settings: Option<Value>,
}

/// The settings that have not been taken yet.
struct Untaken(FlatSettings);

impl RepositorySettings {
    /// Reads the body of `PUT _snapshot/NAME`, and also returns it as it is stored and shown.
    pub fn parse(body: &Value) -> Result<(Self, Value), ApiError> {
        let Given { kind, settings } = parse(body)?;
        let flat = flatten_settings(&settings.unwrap_or_else(|| json!({})))?;
        let given: FlatSettings = flat.into_iter().filter_map(|(name, text)| Some((name, text?))).collect();
        let mut rest = Untaken(given.clone());
        let settings = Self {
            location: match kind.as_str() {
                "fs" => Location::Directory(rest.required("location")?.into()),
                "s3" => Location::Bucket(Bucket::take_from(&mut rest)?),
                other => return Err(invalid(format!("repository type [{other}] does not exist: use [fs] or [s3]"))),
            },
            is_read_only: rest.flag("readonly")?.unwrap_or(false),
            snapshot_bytes_per_second: rest.rate("max_snapshot_bytes_per_sec", DEFAULT_SNAPSHOT_BYTES_PER_SECOND)?,
            restore_bytes_per_second: rest.rate("max_restore_bytes_per_sec", 0)?,
        };
        match rest.0.keys().map(String::as_str).find(|name| !WITHOUT_EFFECT.contains(name)) {
            None => Ok((settings, json!({"type": kind, "settings": given}))),
            Some(name @ ("access_key" | "secret_key" | "session_token")) => Err(invalid(format!(
                "[{name}] would be kept in the cluster's state: give the nodes AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            ))),
            Some(name) => {
                Err(invalid(format!("Skerry does not support the setting [{name}] of an [{kind}] repository")))
            }
        }
    }

    /// It blocks. `root` is the directory that holds this node's file repositories.
    pub(crate) fn open(&self, root: Option<&Path>) -> Result<Arc<dyn ObjectStore>, ApiError> {
        match (&self.location, root) {
            (Location::Bucket(bucket), _) => bucket.open(),
            (Location::Directory(location), Some(root)) => open_directory(location, root),
            (Location::Directory(_), None) => {
                Err(invalid("an [fs] repository needs --snapshot-root, on a volume that all members share"))
            }
        }
    }
}

fn open_directory(location: &Path, root: &Path) -> Result<Arc<dyn ObjectStore>, ApiError> {
    let outside =
        || invalid(format!("location [{}] is outside the snapshot root [{}]", location.display(), root.display()));
    let unusable = |error| failure(format!("cannot use the directory [{}]: {error}", location.display()));
    let real_root = std::fs::create_dir_all(root).and_then(|()| root.canonicalize()).map_err(unusable)?;
    let directory = root.join(location);
    // A link may lead out as well, so what exists of the path is resolved before anything is made.
    let existing = directory.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    let climbs = location.components().any(|part| part == Component::ParentDir);
    if climbs || !existing.is_some_and(|existing| existing.starts_with(&real_root)) {
        return Err(outside());
    }
    std::fs::create_dir_all(&directory).map_err(unusable)?;
    Ok(Arc::new(LocalFileSystem::new_with_prefix(directory).map_err(failure)?.with_fsync(true)))
}

impl Bucket {
    fn take_from(rest: &mut Untaken) -> Result<Self, ApiError> {
        if let Some(client) = rest.0.remove("client").filter(|client| client != "default") {
            return Err(invalid(format!("there is no S3 client [{client}]: Skerry has only [default]")));
        }
        let protocol = rest.0.remove("protocol").unwrap_or_else(|| "https".to_owned());
        let endpoint =
            rest.0.remove("endpoint").map(|it| if it.contains("://") { it } else { format!("{protocol}://{it}") });
        let is_url = |text: &String| {
            let url = text.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
            url.is_some_and(|url| url.authority().is_some_and(|authority| !authority.as_str().contains('@')))
        };
        if !endpoint.iter().all(is_url) {
            return Err(invalid("[endpoint] must look like https://s3.example.com:9000"));
        }
        let (name, region) = (rest.required("bucket")?, rest.0.remove("region"));
        let is_word = |text: &String| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if !is_word(&name) || !region.iter().all(is_word) {
            return Err(invalid("[bucket] and [region] may hold only letters, digits, '-', '.' and '_'"));
        }
        let base_path = rest.0.remove("base_path").unwrap_or_default();
        Ok(Self { name, base_path, endpoint, region, is_path_style: rest.flag("path_style_access")? })
    }

    fn open(&self) -> Result<Arc<dyn ObjectStore>, ApiError> {
        let mut builder = AmazonS3Builder::from_env();
        if CREDENTIAL_SOURCES.iter().all(|key| builder.get_config_value(key).is_none()) {
            return Err(invalid("this node has no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
        }
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, self.address_at(endpoint));
        }
        if self.endpoint.as_ref().is_some_and(|endpoint| endpoint.starts_with("http:")) {
            // Otherwise the system's authorities are loaded, and a small image has none.
            let without_authorities = AmazonS3ConfigKey::Client(ClientConfigKey::NoSystemCertificates);
            builder = builder.with_allow_http(true).with_config(without_authorities, "true");
        }
        if let Some(region) = &self.region {
            builder = builder.with_region(region);
        }
        if let Some(is_path_style) = self.is_path_style {
            builder = builder.with_virtual_hosted_style_request(!is_path_style);
        }
        let store = builder
            .with_bucket_name(&self.name)
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), S3_REQUEST_TIMEOUT)
            .with_retry(RetryConfig { max_retries: S3_RETRIES, retry_timeout: S3_RETRY_TIME, ..RetryConfig::default() })
            .build();
        Ok(Arc::new(PrefixStore::new(store.map_err(failure)?, self.base_path.as_str())))
    }

    /// The client adds the bucket to a path, but not to a host's name.
    fn address_at(&self, endpoint: &str) -> String {
        match self.is_path_style {
            Some(false) => endpoint.replacen("://", &format!("://{}.", self.name), 1),
            _ => endpoint.to_owned(),
        }
    }
}

impl Untaken {
    fn required(&mut self, name: &str) -> Result<String, ApiError> {
        let text = self.0.remove(name).filter(|text| !text.is_empty());
        text.ok_or_else(|| invalid(format!("the repository needs the setting [{name}]")))
    }

    fn flag(&mut self, name: &str) -> Result<Option<bool>, ApiError> {
        let read = |text: String| text.parse().map_err(|_| invalid(format!("[{name}] must be true or false")));
        self.0.remove(name).map(read).transpose()
    }

    fn rate(&mut self, name: &str, default: u64) -> Result<u64, ApiError> {
        self.0.remove(name).map_or(Ok(default), |text| parse_rate(name, &text))
    }
}
