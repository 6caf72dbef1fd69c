//! Collects, sorts, merges and fetches the hits of a search.
