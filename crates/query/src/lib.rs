//! Finds and scores the documents that a query matches in a shard.
