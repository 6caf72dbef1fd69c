//! Writes a response as Elasticsearch's JSON, straight into a buffer, with each `_source` copied as it is.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{AggregationResult, Explanation, Hit, HitDetails, Hits, SearchResponse, ShardSummary, SortValue};
use crate::{Suggestion, SuggestionOption};
use skerry_model::ApiError;
use skerry_model::json::{Object, write_array, write_value};

/// The URL parameters that change the form of a response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JsonOptions {
    /// `rest_total_hits_as_int`.
    pub total_hits_as_int: bool,
    /// Prefixes the name of each aggregation and suggestion with its type.
    pub typed_keys: bool,
    /// `include_named_queries_score`.
    pub named_query_scores: bool,
}

/// Roughly what a response takes apart from its hits, and a hit apart from its `_source`.
const OVERHEAD_BYTES: usize = 192;

impl SearchResponse {
    /// Roughly how long the JSON is, apart from aggregations.
    pub fn expected_bytes(&self) -> usize {
        let sources = self.hits.hits.iter().map(|hit| OVERHEAD_BYTES + hit.source.as_ref().map_or(0, |it| it.len()));
        OVERHEAD_BYTES + sources.sum::<usize>()
    }

    /// Writes into an object that the caller may add to.
    pub fn write_members(&self, options: JsonOptions, body: &mut Object) {
        body.put_some("_scroll_id", &self.scroll_id);
        body.put_some("pit_id", &self.point_in_time_id);
        body.put("took", &self.took_ms);
        body.put("timed_out", &self.timed_out);
        body.put_some("terminated_early", &self.terminated_early);
        self.shards.write_json(body.key("_shards"));
        self.hits.write_json(options, body.key("hits"));
        if !self.aggregations.is_empty() {
            AggregationResult::write_all(&self.aggregations, options, body.key("aggregations"));
        }
        if !self.suggestions.is_empty() {
            Suggestion::write_all(&self.suggestions, options, body.key("suggest"));
        }
    }

    pub fn write_json(&self, options: JsonOptions, out: &mut Vec<u8>) {
        out.reserve(self.expected_bytes());
        Object::write(out, |body| self.write_members(options, body));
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

impl Hits {
    pub fn write_json(&self, options: JsonOptions, out: &mut Vec<u8>) {
        Object::write(out, |hits| {
            match self.total {
                total if options.total_hits_as_int => hits.put("total", &total.map_or(-1, |total| total.value as i64)),
                Some(total) => Object::write(hits.key("total"), |object| {
                    object.put("value", &total.value);
                    object.put("relation", if total.is_exact { "eq" } else { "gte" });
                }),
                None => {}
            }
            hits.put("max_score", &self.max_score);
            write_array(hits.key("hits"), &self.hits, |hit, out| Object::write(out, |it| hit.write(options, it)));
        });
    }
}

impl Hit {
    fn write(&self, options: JsonOptions, object: &mut Object) {
        let details = self.details.as_deref();
        if let Some((shard, node)) = details.and_then(|details| details.origin.as_ref()) {
            object.put("_shard", &format!("[{}][{shard}]", self.index));
            object.put("_node", node);
        }
        object.put("_index", &self.index);
        if !self.id.is_empty() {
            object.put("_id", &self.id);
        }
        if let Some(details) = details {
            write_nesting(&details.nested, object);
        }
        object.put_some("_version", &self.version);
        if let Some((seq_no, primary_term)) = &self.seq_no_primary_term {
            object.put("_seq_no", seq_no);
            object.put("_primary_term", primary_term);
        }
        object.put("_score", &self.score);
        object.put_some("_routing", &self.routing);
        if let Some(source) = &self.source {
            object.key("_source").extend_from_slice(source);
        }
        if !self.sort.is_empty() {
            write_array(object.key("sort"), &self.sort, |value, out| match value {
                SortValue::Text(text) => write_value(text, out),
                other => write_value(&other.to_json(), out),
            });
        }
        if let Some(details) = details {
            details.write(options, object);
        }
    }
}

fn write_nesting(levels: &[(String, u32)], parent: &mut Object) {
    let Some(((field, offset), inner)) = levels.split_first() else { return };
    Object::write(parent.key("_nested"), |object| {
        object.put("field", field);
        object.put("offset", offset);
        write_nesting(inner, object);
    });
}

impl HitDetails {
    /// Writes the members that follow a hit's `_source`.
    pub fn write(&self, options: JsonOptions, object: &mut Object) {
        if !self.ignored.is_empty() {
            object.put("_ignored", &self.ignored);
        }
        put_map(object, "fields", &self.fields);
        put_map(object, "highlight", &self.highlight);
        if options.named_query_scores {
            put_map(object, "matched_queries", &self.matched_queries);
        } else if !self.matched_queries.is_empty() {
            write_array(object.key("matched_queries"), &self.matched_queries, |(name, _), out| write_value(name, out));
        }
        if let Some(explanation) = &self.explanation {
            explanation.write_json(object.key("_explanation"));
        }
        if !self.inner_hits.is_empty() {
            Object::write(object.key("inner_hits"), |all| {
                for (name, hits) in &self.inner_hits {
                    Object::write(all.escaped_key(name), |inner| hits.write_json(options, inner.key("hits")));
                }
            });
        }
    }
}

/// Leaves out a map that is empty.
fn put_map(parent: &mut Object, name: &'static str, members: &[(String, impl Serialize)]) {
    if !members.is_empty() {
        Object::write(parent.key(name), |map| {
            members.iter().for_each(|(name, value)| write_value(value, map.escaped_key(name)));
        });
    }
}

impl Explanation {
    pub fn write_json(&self, out: &mut Vec<u8>) {
        Object::write(out, |object| {
            object.put("value", &self.value);
            object.put("description", &self.description);
            write_array(object.key("details"), &self.details, Self::write_json);
        });
    }
}

impl Suggestion {
    /// Writes the value of `suggest`.
    pub fn write_all(suggestions: &[Self], options: JsonOptions, out: &mut Vec<u8>) {
        Object::write(out, |all| suggestions.iter().for_each(|suggestion| suggestion.write(options, all)));
    }

    fn write(&self, options: JsonOptions, parent: &mut Object) {
        let prefix = match (options.typed_keys, self.is_completion) {
            (false, _) => "",
            (true, false) => "term#",
            (true, true) => "completion#",
        };
        write_array(parent.escaped_key(&format!("{prefix}{}", self.name)), &self.entries, |entry, out| {
            Object::write(out, |object| {
                object.put("text", &entry.text);
                object.put("offset", &entry.offset);
                object.put("length", &entry.length);
                write_array(object.key("options"), &entry.options, |option, out| option.write(options, out));
            });
        });
    }
}

impl SuggestionOption {
    fn write(&self, options: JsonOptions, out: &mut Vec<u8>) {
        Object::write(out, |object| {
            object.put("text", &self.text);
            match &self.hit {
                Some(hit) => hit.write(options, object),
                None => {
                    object.put("score", &self.score);
                    object.put("freq", &self.freq);
                }
            }
            put_map(object, "contexts", &self.contexts);
        });
    }
}
