//! Tests of the whole server, through its public ports. Each test has a server of its own.

#![allow(clippy::unwrap_used)]

mod aggregations;
mod aliases;
mod analysis;
mod by_query;
mod console;
mod documents;
mod faults;
mod formats;
mod fuzz;
mod grpc;
mod harness;
mod import;
mod indices;
mod ingest;
mod lifecycle;
mod limits;
mod mappings;
mod migrate;
mod monitoring;
mod paging;
mod placement;
mod queries;
mod ranking;
mod resharding;
mod rest;
mod results;
mod security;
mod shippers;
mod snapshots;
mod streams;
mod templates;
