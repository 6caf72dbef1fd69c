//! The operator's probe and its Prometheus metrics. They name no resource, so they need no credentials.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::context::Managed;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type KindLabel = [(&'static str, String); 1];

pub struct Metrics {
    registry: Registry,
    pub is_leader: Gauge,
    passes: Family<KindLabel, Histogram>,
    failed_passes: Family<KindLabel, Counter>,
    writes: Family<KindLabel, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("skerry_operator"),
            is_leader: Gauge::default(),
            passes: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 3.0, 9))),
            failed_passes: Family::default(),
            writes: Family::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("leader", "1 while this pod is the leader", metrics.is_leader.clone());
        registry.register("pass_seconds", "How long passes over resources take", metrics.passes.clone());
        registry.register("failed_passes", "Passes that ended in an error", metrics.failed_passes.clone());
        registry.register("writes", "Changes made in Kubernetes or in a cluster", metrics.writes.clone());
        metrics
    }
}

impl Metrics {
    pub fn count_pass<K: Managed>(&self, took: Duration, has_failed: bool) {
        self.passes.get_or_create(&label::<K>()).observe(took.as_secs_f64());
        self.failed_passes.get_or_create(&label::<K>()).inc_by(has_failed.into());
    }

    pub fn count_write<K: Managed>(&self) {
        self.writes.get_or_create(&label::<K>()).inc();
    }
}

fn label<K: Managed>() -> KindLabel {
    [("kind", K::kind(&()).into_owned())]
}

/// The probe shares its one thread with the passes, so it stops answering if one of them blocks.
pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>) -> std::io::Result<()> {
    let show = move || {
        let mut text = String::new();
        let encoded = encode(&mut text, &metrics.registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        std::future::ready(encoded.map(|()| ([(header::CONTENT_TYPE, OPEN_METRICS)], text)))
    };
    axum::serve(listener, Router::new().route("/healthz", get(async || "ok\n")).route("/metrics", get(show))).await
}
