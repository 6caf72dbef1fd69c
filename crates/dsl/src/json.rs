//! Writes a response as Elasticsearch's JSON, straight into a buffer, with each `_source` copied as it is.

use serde_json::{Value, json};

use crate::{AggregationResult, AggregationValue, Bucket, Hit, KeyType, Scalar, SearchResponse, ShardSummary};
use skerry_model::ApiError;
use skerry_model::json::{Object, write_array, write_value};

/// The URL parameters that change the form of a response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JsonOptions {
    /// `rest_total_hits_as_int`.
    pub total_hits_as_int: bool,
    /// Prefixes the name of each aggregation with its type.
    pub typed_keys: bool,
}

/// Roughly what a hit takes apart from its `_source`.
const HIT_OVERHEAD_BYTES: usize = 128;

impl SearchResponse {
    pub fn write_json(&self, options: JsonOptions, out: &mut Vec<u8>) {
        out.reserve(self.hits.iter().map(|hit| HIT_OVERHEAD_BYTES + hit.source.as_ref().map_or(0, |s| s.len())).sum());
        Object::write(out, |body| {
            body.put("took", &self.took_ms);
            body.put("timed_out", &self.timed_out);
            self.shards.write_json(body.key("_shards"));
            Object::write(body.key("hits"), |hits| self.write_hits(options, hits));
            if !self.aggregations.is_empty() {
                Object::write(body.key("aggregations"), |all| write_aggregations(&self.aggregations, options, all));
            }
        });
    }

    /// What REST gives under `aggregations`.
    pub fn aggregations_json(&self) -> Option<String> {
        let mut out = Vec::new();
        Object::write(&mut out, |all| write_aggregations(&self.aggregations, JsonOptions::default(), all));
        String::from_utf8(out).ok().filter(|_| !self.aggregations.is_empty())
    }

    fn write_hits(&self, options: JsonOptions, hits: &mut Object) {
        match self.total {
            total if options.total_hits_as_int => hits.put("total", &total.map_or(-1, |total| total.value as i64)),
            Some(total) => Object::write(hits.key("total"), |object| {
                object.put("value", &total.value);
                object.put("relation", if total.is_exact { "eq" } else { "gte" });
            }),
            None => {}
        }
        hits.put("max_score", &self.max_score);
        write_array(hits.key("hits"), &self.hits, |hit, out| Object::write(out, |object| write_hit(hit, object)));
    }
}

impl ShardSummary {
    /// Writes the value of `_shards`.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        Object::write(out, |shards| {
            shards.put("total", &self.total);
            shards.put("successful", &self.successful);
            shards.put("skipped", &self.skipped);
            shards.put("failed", &self.failures.len());
            if !self.failures.is_empty() {
                shards.put("failures", &self.failures.iter().map(shard_failure).collect::<Value>());
            }
        });
    }
}

fn shard_failure(error: &ApiError) -> Value {
    let reason = json!({"type": error.kind.type_name(), "reason": error.reason});
    json!({"shard": error.shard, "index": error.index, "reason": reason})
}

fn write_hit(hit: &Hit, object: &mut Object) {
    object.put("_index", &hit.index);
    object.put("_id", &hit.id);
    object.put_some("_version", &hit.version);
    if let Some((seq_no, primary_term)) = &hit.seq_no_primary_term {
        object.put("_seq_no", seq_no);
        object.put("_primary_term", primary_term);
    }
    object.put("_score", &hit.score);
    object.put_some("_routing", &hit.routing);
    if let Some(source) = &hit.source {
        object.key("_source").extend_from_slice(source);
    }
    if !hit.sort.is_empty() {
        write_array(object.key("sort"), &hit.sort, write_scalar);
    }
}

fn write_aggregations(aggregations: &[AggregationResult], options: JsonOptions, parent: &mut Object) {
    for aggregation in aggregations {
        let AggregationValue::Terms(terms) = &aggregation.value;
        let prefix = match terms.key_type {
            _ if !options.typed_keys => "",
            KeyType::Text => "sterms#",
            KeyType::Long => "lterms#",
            KeyType::Double => "dterms#",
        };
        Object::write(parent.escaped_key(&format!("{prefix}{}", aggregation.name)), |object| {
            object.put_some("meta", &aggregation.meta);
            object.put("doc_count_error_upper_bound", &terms.doc_count_error_upper_bound);
            object.put("sum_other_doc_count", &terms.sum_other_doc_count);
            write_array(object.key("buckets"), &terms.buckets, |bucket, out| write_bucket(bucket, options, out));
        });
    }
}

fn write_bucket(bucket: &Bucket, options: JsonOptions, out: &mut Vec<u8>) {
    Object::write(out, |object| {
        write_scalar(&bucket.key, object.key("key"));
        object.put_some("key_as_string", &bucket.key_as_string);
        object.put("doc_count", &bucket.doc_count);
        object.put_some("doc_count_error_upper_bound", &bucket.doc_count_error_upper_bound);
        write_aggregations(&bucket.aggregations, options, object);
    });
}

fn write_scalar(scalar: &Scalar, out: &mut Vec<u8>) {
    match scalar {
        Scalar::Text(text) => write_value(text, out),
        other => write_value(&other.to_json(), out),
    }
}
