//! The segments of one shard copy: writing, merging, flushing and copying them.
