//! Queries and aggregations over a shard's segments, and the merging of their results.
