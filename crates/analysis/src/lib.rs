//! Turns text into the terms that Skerry indexes and searches.
