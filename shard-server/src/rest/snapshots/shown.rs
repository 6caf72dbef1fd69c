//! A snapshot as REST shows it.

use serde_json::{Value, json};
use skerry_model::dates::{DateFormat, Zone};
use skerry_snapshot::{Begun, Ended, IndexSummary, Snapshot, State, Tally};

pub struct Listed {
    pub repository: String,
    pub begun: Begun,
    /// While it runs, its progress so far.
    pub ended: Ended,
}

impl Listed {
    pub fn new(repository: &str, Snapshot { begun, ended }: Snapshot) -> Self {
        Self { repository: repository.to_owned(), begun, ended: ended.unwrap_or_default() }
    }

    pub fn duration_ms(&self) -> u64 {
        let now_ms = || jiff::Timestamp::now().as_millisecond().unsigned_abs();
        let end_ms = if self.ended.state == State::InProgress { now_ms() } else { self.ended.ended_ms };
        end_ms.saturating_sub(self.begun.started_ms)
    }

    pub fn info(&self, verbose: bool) -> Value {
        let Self { repository, begun, ended } = self;
        let mut json = json!({
            "snapshot": begun.name,
            "uuid": begun.id,
            "repository": repository,
            "indices": ended.indices.keys().collect::<Vec<_>>(),
            "data_streams": ended.streams.keys().collect::<Vec<_>>(),
            "state": ended.state,
        });
        if !verbose {
            return json;
        }
        let [total, successful, failed] = ended.shard_counts();
        let failures = ended.indices.iter().flat_map(|(index, summary)| {
            summary.failures.iter().map(move |it| json!({"index": index, "shard_id": it.shard, "reason": it.reason}))
        });
        for (name, value) in [
            ("version", json!(begun.version)),
            ("include_global_state", json!(begun.has_cluster_state)),
            ("metadata", json!(begun.metadata)),
            ("reason", json!(ended.reason)),
            ("start_time", json!(date(begun.started_ms))),
            ("start_time_in_millis", json!(begun.started_ms)),
            ("end_time", json!(date(ended.ended_ms))),
            ("end_time_in_millis", json!(ended.ended_ms)),
            ("duration_in_millis", json!(self.duration_ms())),
            ("failures", failures.collect()),
            ("shards", json!({"total": total, "failed": failed, "successful": successful})),
            ("feature_states", json!([])),
        ] {
            if !value.is_null() {
                json[name] = value;
            }
        }
        json
    }

    /// A shard's files count once it is done.
    pub fn status(&self) -> Value {
        let Self { repository, begun, ended } = self;
        let mut json = figures(ended.indices.values());
        json["stats"]["start_time_in_millis"] = begun.started_ms.into();
        json["stats"]["time_in_millis"] = self.duration_ms().into();
        json["snapshot"] = begun.name.as_str().into();
        json["repository"] = repository.as_str().into();
        json["uuid"] = json!(begun.id);
        json["state"] = if ended.state == State::InProgress { "STARTED" } else { ended.state.name() }.into();
        json["include_global_state"] = begun.has_cluster_state.into();
        json["indices"] = ended.indices.iter().map(|(name, index)| (name, figures([index].into_iter()))).collect();
        json
    }
}

fn figures<'a>(indices: impl Iterator<Item = &'a IndexSummary>) -> Value {
    let (mut shards, mut done, mut failed, mut total, mut added) = (0, 0, 0, Tally::default(), Tally::default());
    for index in indices {
        (shards, done, failed) =
            (shards + index.shards, done + index.stored_shards, failed + index.failures.len() as u32);
        total += index.total;
        added += index.added;
    }
    let tally = |it: Tally| json!({"file_count": it.files, "size_in_bytes": it.bytes});
    let started = shards.saturating_sub(done + failed);
    json!({
        "shards_stats": {"initializing": 0, "started": started, "finalizing": 0, "done": done, "failed": failed, "total": shards},
        "stats": {"incremental": tally(added), "total": tally(total)},
    })
}

/// Zero is no time.
pub fn date(time_ms: u64) -> Option<String> {
    (time_ms > 0).then(|| DateFormat::default().format(time_ms as i64, &Zone::UTC))
}
