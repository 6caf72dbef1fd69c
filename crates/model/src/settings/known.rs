//! Every index setting that Skerry takes: what its value must be, its default, and when it may change.

use super::{MAX_INTEGER, invalid, parse_integer};
use crate::ApiError;
use crate::names::wildcard_match;
use crate::units::{parse_bytes, parse_optional_duration};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Changes {
    AtAnyTime,
    WhileClosed,
    Never,
}

#[derive(Clone, Copy)]
enum Shape {
    /// Checked by whatever reads it.
    Any,
    Flag,
    AtLeast(u32),
    Span,
    Size,
    OneOf(&'static [&'static str]),
}

pub(super) struct Known {
    /// Without `index.`. A `*` stands for anything.
    pub name: &'static str,
    shape: Shape,
    /// Empty if there is none.
    pub default: &'static str,
    pub changes: Changes,
}

const fn dynamic(name: &'static str, shape: Shape, default: &'static str) -> Known {
    Known { name, shape, default, changes: Changes::AtAnyTime }
}

const fn closed(name: &'static str, shape: Shape, default: &'static str) -> Known {
    Known { name, shape, default, changes: Changes::WhileClosed }
}

const fn fixed(name: &'static str, shape: Shape, default: &'static str) -> Known {
    Known { name, shape, default, changes: Changes::Never }
}

use Shape::*;

pub(super) const HONOURED: &[Known] = &[
    fixed("number_of_shards", Any, "1"),
    fixed("number_of_routing_shards", Any, ""),
    fixed("creation_date", Any, ""),
    fixed("provided_name", Any, ""),
    dynamic("number_of_replicas", Any, "1"),
    dynamic("auto_expand_replicas", Any, "false"),
    dynamic("unassigned.node_left.delayed_timeout", Any, "1m"),
    dynamic("routing.allocation.*", Any, ""),
    dynamic("write.wait_for_active_shards", Any, "1"),
    dynamic("refresh_interval", Any, "1s"),
    dynamic("gc_deletes", Any, "60s"),
    dynamic("hidden", Flag, "false"),
    dynamic("blocks.read", Flag, "false"),
    dynamic("blocks.write", Flag, "false"),
    dynamic("blocks.metadata", Flag, "false"),
    dynamic("blocks.read_only", Flag, "false"),
    dynamic("blocks.read_only_allow_delete", Flag, "false"),
    dynamic("max_result_window", Any, "10000"),
    dynamic("max_inner_result_window", AtLeast(1), "100"),
    dynamic("max_rescore_window", AtLeast(1), "10000"),
    dynamic("max_docvalue_fields_search", AtLeast(0), "100"),
    dynamic("max_slices_per_scroll", AtLeast(1), "1024"),
    dynamic("max_terms_count", Any, "65536"),
    dynamic("max_regex_length", AtLeast(1), "1000"),
    dynamic("highlight.max_analyzed_offset", AtLeast(1), "1000000"),
    dynamic("query.default_field", Any, "[\"*\"]"),
    closed("query_string.lenient", Flag, "false"),
    closed("similarity.*", Any, ""),
    closed("analysis.*", Any, ""),
    dynamic("max_ngram_diff", AtLeast(0), "1"),
    dynamic("max_shingle_diff", AtLeast(0), "3"),
    dynamic("analyze.max_token_count", AtLeast(1), "10000"),
    dynamic("mapping.total_fields.limit", Any, "1000"),
    dynamic("mapping.total_fields.ignore_dynamic_beyond_limit", Flag, "false"),
    dynamic("mapping.depth.limit", Any, "20"),
    dynamic("mapping.nested_fields.limit", AtLeast(0), "50"),
    dynamic("mapping.nested_objects.limit", AtLeast(0), "10000"),
    dynamic("mapping.field_name_length.limit", AtLeast(1), ""),
    closed("mapping.ignore_malformed", Flag, "false"),
    closed("mapping.coerce", Flag, "true"),
    dynamic("default_pipeline", Any, "_none"),
    dynamic("final_pipeline", Any, "_none"),
    dynamic("lifecycle.*", Any, ""),
    dynamic("migration", Any, ""),
    dynamic("search.slowlog.threshold.query.info", Any, "500ms"),
    dynamic("search.slowlog.threshold.fetch.info", Any, "500ms"),
    dynamic("search.slowlog.*", Any, ""),
    dynamic("indexing.slowlog.source", Any, "1000"),
    dynamic("indexing.slowlog.*", Any, ""),
];

/// These tune Lucene or the JVM. They are kept and shown, so that existing templates load, and change no answer.
pub(super) const WITHOUT_EFFECT: &[Known] = &[
    dynamic("translog.durability", OneOf(&["request", "async"]), "request"),
    dynamic("translog.sync_interval", Span, ""),
    dynamic("translog.flush_threshold_size", Size, ""),
    dynamic("translog.retention.*", Any, ""),
    closed("codec", OneOf(&["default", "best_compression", "lucene_default", "zstd", "zstd_no_dict"]), "default"),
    fixed("mode", OneOf(&["standard", "logsdb"]), "standard"),
    fixed("routing_partition_size", OneOf(&["1"]), "1"),
    fixed("soft_deletes.enabled", Flag, ""),
    dynamic("soft_deletes.retention*", Any, ""),
    fixed("replication.type", Any, ""),
    dynamic("merge.*", Any, ""),
    closed("store.*", Any, ""),
    closed("shard.check_on_startup", Any, ""),
    closed("load_fixed_bitset_filters_eagerly", Flag, ""),
    closed("queries.cache.enabled", Flag, ""),
    dynamic("requests.cache.enable", Flag, ""),
    dynamic("search.idle.after", Span, ""),
    dynamic("priority", AtLeast(0), "1"),
    dynamic("allocation.max_retries", AtLeast(0), ""),
    dynamic("routing.rebalance.enable", Any, ""),
    dynamic("max_refresh_listeners", AtLeast(0), ""),
    dynamic("max_script_fields", AtLeast(0), ""),
];

/// By its full name.
pub(super) fn find(name: &str) -> Result<&'static Known, ApiError> {
    let short = name.strip_prefix("index.").unwrap_or(name);
    let known = HONOURED.iter().chain(WITHOUT_EFFECT).find(|known| wildcard_match(known.name, short));
    known.ok_or_else(|| invalid(format!("unknown setting [{name}]: Skerry does not support it")))
}

impl Known {
    pub fn check(&self, name: &str, text: &str) -> Result<(), ApiError> {
        let one_of = |choices: &[&str]| match choices.iter().any(|choice| choice.eq_ignore_ascii_case(text)) {
            true => Ok(()),
            false => Err(invalid(format!(
                "Failed to parse value [{text}] for setting [{name}]: it must be one of [{}]",
                choices.join(", ")
            ))),
        };
        match self.shape {
            Any => Ok(()),
            Flag => one_of(&["true", "false"]),
            AtLeast(least) => parse_integer(name, text, least..=MAX_INTEGER).map(drop),
            Span => parse_optional_duration(name, text).map(drop),
            Size => parse_bytes(name, text).map(drop),
            OneOf(choices) => one_of(choices),
        }
    }
}
