//! The cluster's records, one `SearchState` each.

use std::io::{self, Read, Write};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use kube::api::{DeleteParams, ListParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use skerry_cluster::state::{Record, RecordKey};
use skerry_cluster::store::{Reply, StateCall, StateReply, StateStore, StoreError, Stored, Version};

use super::{CLUSTER_LABEL, metadata, unavailable, unless_outdated, version_of, within};
use crate::{SearchState, SearchStateSpec};

const FORMAT: i32 = 1;
/// etcd takes 1.5 MiB by default, and some providers only 1 MiB.
const MAX_DATA_BYTES: usize = 1000 << 10;
const LIST_PAGE_RECORDS: u32 = 500;

pub(super) struct Records {
    pub api: Api<SearchState>,
    pub cluster: String,
}

impl StateStore for Records {
    fn call(&self, call: StateCall, timeout: Duration) -> Reply<'_, StateReply> {
        Box::pin(within(timeout, async move {
            match call {
                StateCall::List => self.list().await,
                StateCall::Read(key) => self.read(key).await,
                StateCall::Write { record, expected } => self.write(record, expected).await,
                StateCall::Delete { key, expected } => self.delete(key, expected).await,
            }
        }))
    }
}

impl Records {
    fn name(&self, key: RecordKey) -> String {
        format!("{}-{key}", self.cluster)
    }

    /// The pages of one list are one snapshot.
    async fn list(&self) -> StateReply {
        let selector = format!("{CLUSTER_LABEL}={}", self.cluster);
        let (mut params, mut objects) = (ListParams::default().labels(&selector).limit(LIST_PAGE_RECORDS), Vec::new());
        loop {
            let page = self.api.list(&params).await.map_err(unavailable)?;
            objects.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return decode_all(objects).await;
            }
        }
    }

    async fn read(&self, key: RecordKey) -> StateReply {
        decode_all(self.api.get_opt(&self.name(key)).await.map_err(unavailable)?.into_iter().collect()).await
    }

    async fn write(&self, record: Record, expected: Option<Version>) -> StateReply {
        let (key, exists, copy) = (record.key(), expected.is_some(), record.clone());
        let spec = off_thread(move || encode(&copy)).await?;
        let object = SearchState { metadata: metadata(&self.cluster, self.name(key), expected), spec };
        let written = match exists {
            true => self.api.replace(&self.name(key), &PostParams::default(), &object).await,
            false => self.api.create(&PostParams::default(), &object).await,
        };
        match unless_outdated(written, exists)? {
            Some(object) => Ok(vec![Stored { value: record, version: version_of(&object.metadata) }]),
            None => self.read(key).await,
        }
    }

    async fn delete(&self, key: RecordKey, expected: Version) -> StateReply {
        let params =
            DeleteParams::default().preconditions(Preconditions { resource_version: Some(expected.0), uid: None });
        match unless_outdated(self.api.delete(&self.name(key), &params).await, true)? {
            Some(_) => Ok(Vec::new()),
            None => self.read(key).await,
        }
    }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| StoreError::Unavailable(error.to_string()))?
}

async fn decode_all(objects: Vec<SearchState>) -> StateReply {
    off_thread(move || objects.iter().map(decode).collect()).await
}

fn encode(record: &Record) -> Result<SearchStateSpec, StoreError> {
    let data = compress(record).map_err(|error| StoreError::Refused(error.to_string()))?;
    if data.len() > MAX_DATA_BYTES {
        let reason = format!("it takes {} bytes compressed, and a record may take {MAX_DATA_BYTES}", data.len());
        return Err(StoreError::Refused(reason));
    }
    let (index, revision) = (record.as_index().map(|index| index.name.clone()), record.revision());
    Ok(SearchStateSpec {
        format: FORMAT,
        data,
        index,
        counter: revision.counter as i64,
        epoch: revision.epoch.0 as i64,
    })
}

fn decode(object: &SearchState) -> Result<Stored<Record>, StoreError> {
    let (name, format) = (object.name_any(), object.spec.format);
    if format > FORMAT {
        return Err(StoreError::Unavailable(format!("SearchState {name} has format {format}, from a later release")));
    }
    let value = decompress(&object.spec.data).map_err(|error| {
        let advice = "delete it, and it is restored from the volumes";
        StoreError::Unavailable(format!("SearchState {name} is damaged ({error}): {advice}"))
    })?;
    Ok(Stored { value, version: version_of(&object.metadata) })
}

fn compress(record: &Record) -> io::Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&serde_json::to_vec(record)?)?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}

/// gzip checks the record's checksum.
fn decompress(data: &str) -> io::Result<Record> {
    let (compressed, mut json) = (BASE64_STANDARD.decode(data).map_err(io::Error::other)?, Vec::new());
    GzDecoder::new(&compressed[..]).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Map, json};
    use skerry_cluster::state::{Catalog, IndexRecord};
    use skerry_model::IndexUuid;
    use skerry_model::mapping::Mapping;
    use skerry_model::settings::IndexSettings;

    use super::*;

    fn index_with_fields(count: usize) -> Record {
        let settings = IndexSettings::parse(&json!({"mapping.total_fields.limit": 2 * count})).unwrap();
        let fields: Map<_, _> = (0..count).map(|n| (format!("metric_{n}"), json!({"type": "keyword"}))).collect();
        let mapping = Mapping::default().merged(&json!({"properties": fields}), &settings).unwrap();
        Record::Index(Arc::new(IndexRecord::new(IndexUuid(7), "beats".to_owned(), settings, mapping, 0)))
    }

    #[test]
    fn a_mapping_of_twenty_thousand_fields_fits_in_one_object() {
        let record = index_with_fields(20_000);
        let object = SearchState::new("demo-index", encode(&record).unwrap());
        assert!(object.spec.data.len() < MAX_DATA_BYTES / 4, "{} bytes", object.spec.data.len());
        assert_eq!(decode(&object).unwrap().value, record);
    }

    #[test]
    fn a_record_past_the_size_limit_is_refused_before_it_is_sent() {
        let uuid = |n: u128| IndexUuid(n.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835));
        let names = (0..50_000).map(|n| (format!("logs-{n}"), uuid(n))).collect();
        let catalog = Record::Catalog(Arc::new(Catalog { names, ..Catalog::default() }));
        assert!(matches!(encode(&catalog), Err(StoreError::Refused(reason)) if reason.contains("bytes compressed")));
    }

    #[test]
    fn a_damaged_record_and_one_from_a_later_release_are_named() {
        let sound = SearchState::new("demo-index", encode(&index_with_fields(3)).unwrap());
        let (mut damaged, mut later) = (sound.clone(), sound);
        damaged.spec.data.replace_range(40..44, "AAAA");
        later.spec.format = FORMAT + 1;
        assert!(decode(&damaged).unwrap_err().to_string().starts_with("SearchState demo-index is damaged"));
        assert!(decode(&later).unwrap_err().to_string().contains("later release"));
    }
}
