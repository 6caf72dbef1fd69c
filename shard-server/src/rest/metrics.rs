//! `/metrics`: this node's figures for Prometheus. No label's value comes from a request or names an index.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::request::Parts;
use http::{Method, header};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use serde::Deserialize;
use skerry_cluster::state::{ClusterState, ResourceKind};
use skerry_model::api::Figures;
use skerry_model::{ApiError, ErrorKind};
use skerry_node::vitals::{CacheVitals, Events, PoolVitals, Vitals};
use skerry_snapshot::StoredPolicy;

use super::cluster::STATUSES;
use super::routes::Route;
use super::{Reply, Request};
use crate::work::meters::{GRPC_LATENCIES, REST_LATENCIES, SLOW_CLIENTS, SURPLUS_CONNECTIONS};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labelled<M> = Family<[(&'static str, String); 1], M>;

pub fn record(route: Option<&'static Route>, method: &Method, status: u16, took: Duration) {
    let (method, route) = route.and_then(|route| route.labels(method)).unwrap_or(("other", "other"));
    let status = match status {
        429 => "429",
        500.. => "5xx",
        400.. => "4xx",
        _ => "2xx",
    };
    REST_LATENCIES
        .get_or_create(&[("method", method), ("route", route), ("status", status)])
        .observe(took.as_secs_f64());
}

/// The path by which a request is routed. An index can be named `metrics`, so `GET /metrics` is a scrape only if it has
/// no parameters and does not ask for JSON.
pub fn routed_path(head: &Parts) -> &str {
    let wants_json =
        || head.headers.get(header::ACCEPT).is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("json")));
    match head.uri.path() {
        "/metrics" if head.method == Method::GET && head.uri.query().is_none() && !wants_json() => "/_skerry/metrics",
        path => path,
    }
}

pub async fn metrics(request: Request) -> Result<Reply, ApiError> {
    let node = request.node()?;
    let vitals = node.own_vitals().await?;
    let state = node.watch_state().borrow().clone();

    let mut page = Page(Registry::with_prefix("skerry"));
    page.0.register("http_request_duration_seconds", "Time to answer REST requests", REST_LATENCIES.clone());
    page.0.register("grpc_request_duration_seconds", "Time to answer gRPC calls", GRPC_LATENCIES.clone());
    page.cluster(&state);
    page.events(vitals.events);
    page.snapshot_policies(&state);
    page.limits(&vitals);
    page.copies(vitals.figures());
    page.caches(vitals.figures(), vitals.filter_cache);
    page.pools(&vitals.pools);
    page.process(&vitals);
    let mut text = String::new();
    encode(&mut text, &page.0).map_err(|_| ErrorKind::Internal.because("cannot write the metrics"))?;
    Ok(Reply::text(text).with_header(header::CONTENT_TYPE, OPEN_METRICS.to_owned()))
}

struct Page(Registry);

impl Page {
    /// A figure that is not known is left out.
    fn gauge(&mut self, name: &str, help: &str, value: impl Into<Option<u64>>) {
        if let Some(value) = value.into() {
            self.0.register(name, help, ConstGauge::new(value.cast_signed()));
        }
    }

    fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstCounter::new(value));
    }

    fn seconds(&mut self, name: &str, help: &str, time: Duration) {
        self.0.register(name, help, ConstCounter::new(time.as_secs_f64()));
    }

    fn gauges(&mut self, name: &str, help: &str, label: &'static str, values: &[(&str, u64)]) {
        let family = Labelled::<Gauge>::default();
        for &(key, value) in values {
            family.get_or_create(&[(label, key.to_owned())]).set(value.cast_signed());
        }
        self.0.register(name, help, family);
    }

    fn counters(&mut self, name: &str, help: &str, label: &'static str, values: &[(&str, u64)]) {
        let family = Labelled::<Counter>::default();
        for &(key, value) in values {
            family.get_or_create(&[(label, key.to_owned())]).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    fn cluster(&mut self, state: &ClusterState) {
        let health = state.health();
        let statuses = STATUSES.map(|(name, status)| (name, u64::from(status == health.status)));
        self.gauges("cluster_status", "1 for the status that this node sees", "status", &statuses);
        let copies = [
            ("started", health.active.saturating_sub(health.relocating)),
            ("relocating", health.relocating),
            ("initializing", health.initializing),
            ("unassigned", health.unassigned),
        ];
        let copies = copies.map(|(name, count)| (name, u64::from(count)));
        self.gauges("cluster_shards", "Shard copies in the cluster", "state", &copies);
        self.gauge("cluster_nodes", "Live nodes", state.live_nodes().count() as u64);
        self.gauge("cluster_indices", "Indices", state.indices.len() as u64);
        let reshards = state.indices.values().filter(|index| index.reshard.is_some()).count();
        self.gauge("cluster_reshards", "Reshards under way", reshards as u64);
        self.gauge("cluster_has_master", "1 if this node follows a master", u64::from(state.master.is_some()));
        self.gauge("cluster_epoch", "Rises with each election of a master", state.epoch.0);
    }

    fn events(&mut self, events: Events) {
        self.counter("elections", "Elections of a master that this node has seen", events.elections);
        let endings = [
            ("done", events.reshards_done),
            ("cancelled", events.reshards_cancelled),
            ("aborted", events.reshards_aborted),
        ];
        self.counters("reshards", "Reshards that this node has seen end", "outcome", &endings);
    }

    fn snapshot_policies(&mut self, state: &ClusterState) {
        let stored = state.resources(ResourceKind::SnapshotPolicy);
        let policies: Vec<_> =
            stored.flat_map(|(id, it)| StoredPolicy::deserialize(&it.body).map(|it| (id, it))).collect();
        let each = |figure: fn(&StoredPolicy) -> u64| -> Vec<_> {
            policies.iter().map(|(id, it)| (*id, figure(it))).collect()
        };
        let succeeded = each(|policy| policy.last_success.as_ref().map_or(0, |attempt| attempt.time / 1000));
        self.gauges("snapshot_policy_last_success_timestamp_seconds", "0 if it has had none", "policy", &succeeded);
        let failed = each(|policy| policy.last_failure.as_ref().map_or(0, |attempt| attempt.time / 1000));
        self.gauges("snapshot_policy_last_failure_timestamp_seconds", "0 if it has had none", "policy", &failed);
        self.counters("snapshot_policy_snapshots", "Snapshots taken", "policy", &each(|it| it.stats.snapshots_taken));
        self.counters(
            "snapshot_policy_failures",
            "Snapshots that failed",
            "policy",
            &each(|it| it.stats.snapshots_failed),
        );
    }

    fn limits(&mut self, vitals: &Vitals) {
        let memory = vitals.request_memory;
        self.gauge("request_memory_bytes", "Memory that requests have drawn", memory.used_bytes);
        self.gauge("request_memory_limit_bytes", "The most that they may", memory.limit_bytes);
        let rejections = [
            ("memory", memory.refusals),
            ("queue", vitals.pools.iter().map(|pool| pool.rejected).sum()),
            ("connections", SURPLUS_CONNECTIONS.load(Relaxed)),
            ("slow_client", SLOW_CLIENTS.load(Relaxed)),
        ];
        self.counters("rejections", "Work and connections that were refused", "reason", &rejections);
    }

    /// A count, and the time that what it counts has taken.
    fn timed(&mut self, (count, time): (&str, &str), what: &str, total: u64, micros: u64) {
        self.counter(count, &format!("Number of {what}"), total);
        self.seconds(time, &format!("Time in {what}"), Duration::from_micros(micros));
    }

    fn copies(&mut self, figures: Figures) {
        self.gauge("documents", "Searchable documents in this node's copies", figures.docs);
        self.gauge("deleted_documents", "Deleted documents that still take room", figures.deleted_docs);
        self.gauge("segments", "Segments", figures.segments);
        self.gauge("store_bytes", "Size of this node's copies", figures.store_bytes);
        self.gauge("log_bytes", "Size of their logs", figures.log_bytes);
        self.gauge("recovering_shards", "Copies that do not serve searches yet", figures.recovering);
        self.gauge("search_contexts", "Holds of scrolls and points in time on copies", figures.open_contexts);
        let writes =
            [("index", figures.index_total), ("delete", figures.delete_total), ("noop", figures.noop_update_total)];
        self.counters("writes", "Writes of documents", "operation", &writes);
        let gets = [("found", figures.get_found_total), ("missing", figures.get_missing_total)];
        self.counters("gets", "Reads of documents by id", "result", &gets);
        self.timed(
            ("search_queries", "search_query_seconds"),
            "query phases",
            figures.query_total,
            figures.query_micros,
        );
        self.timed(
            ("search_fetches", "search_fetch_seconds"),
            "fetch phases",
            figures.fetch_total,
            figures.fetch_micros,
        );
        self.timed(("refreshes", "refresh_seconds"), "refreshes", figures.refresh_total, figures.refresh_micros);
        self.timed(("flushes", "flush_seconds"), "flushes", figures.flush_total, figures.flush_micros);
        self.timed(("merges", "merge_seconds"), "merges", figures.merge_total, figures.merge_micros);
        self.timed(("fsyncs", "fsync_seconds"), "fsyncs of logs", figures.fsync_total, figures.fsync_micros);
        let help = "Log entries that the slowest followers of this node's primaries lack";
        self.gauge("replication_lag_operations", help, figures.replication_lag);
    }

    fn caches(&mut self, figures: Figures, filters: CacheVitals) {
        let hits = [("request", figures.request_cache_hits), ("filter", filters.hits)];
        self.counters("cache_hits", "Look-ups that a cache answered", "cache", &hits);
        let misses = [("request", figures.request_cache_misses), ("filter", filters.misses)];
        self.counters("cache_misses", "Look-ups that it did not", "cache", &misses);
        self.gauge("filter_cache_bytes", "Size of the filter cache", filters.bytes);
    }

    fn pools(&mut self, pools: &[PoolVitals]) {
        let each = |figure: fn(&PoolVitals) -> u64| -> Vec<_> {
            pools.iter().map(|pool| (pool.name.as_str(), figure(pool))).collect()
        };
        self.gauges("pool_threads", "Threads", "pool", &each(|pool| pool.threads));
        self.gauges("pool_active_jobs", "Jobs that are running", "pool", &each(|pool| pool.active));
        self.gauges("pool_queued_jobs", "Jobs that wait", "pool", &each(|pool| pool.queued));
        self.counters("pool_completed_jobs", "Jobs that have ended", "pool", &each(|pool| pool.completed));
        self.counters("pool_rejected_jobs", "Jobs refused by a full queue", "pool", &each(|pool| pool.rejected));
    }

    fn process(&mut self, vitals: &Vitals) {
        let host = &vitals.host;
        if let Some(cpu_ms) = host.cpu_ms {
            self.seconds("process_cpu_seconds", "User and system time", Duration::from_millis(cpu_ms));
        }
        self.gauge("process_uptime_seconds", "Time since the node began to serve", host.uptime_ms / 1000);
        self.gauge("process_resident_memory_bytes", "Resident memory, with mapped segments", host.resident_bytes);
        self.gauge(
            "memory_limit_bytes",
            "The container's memory, or the machine's",
            host.memory.map(|it| it.total_bytes),
        );
        self.gauge(
            "memory_used_bytes",
            "What is used of it, without idle cached files",
            host.memory.map(|it| it.used_bytes),
        );
        self.gauge("process_open_fds", "Open file descriptors", host.open_files);
        self.gauge("process_max_fds", "Limit on file descriptors", host.max_open_files);
        self.gauge("disk_size_bytes", "Size of the data volume", host.disk.map(|disk| disk.total_bytes));
        self.gauge("disk_available_bytes", "Room left on it", host.disk.map(|disk| disk.available_bytes));
        self.gauge("http_connections", "Open REST connections", vitals.open_connections);
        self.gauge("pending_changes", "Changes that this node waits on the master for", vitals.pending.len() as u64);
    }
}
