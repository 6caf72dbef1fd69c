//! Aggregations over a shard's columns, and the merging of their results.
