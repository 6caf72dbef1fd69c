//! Skerry's names, mappings, requests and answers, as types.
