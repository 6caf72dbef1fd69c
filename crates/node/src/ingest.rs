//! An ingest node's part: runs the stored pipelines on the documents that coordinators send it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use skerry_cluster::state::{ClusterState, ResourceId, ResourceKind};
use skerry_ingest::{Catalog, Event, Figures, IndexPipelines, Pipeline, Plugin};
use skerry_model::{ApiError, ErrorKind};
use skerry_transport::{Call, Lane, Transport};

use crate::control::Control;
use crate::coordinator::{pipelines_of, wall_clock_ms};
use crate::pools::Pool;

const CACHED_PIPELINES: usize = 4096;
const CACHED_PLUGINS: usize = 256;

#[derive(Serialize, Deserialize)]
pub(crate) struct RunPipelines(pub Vec<(Event, IndexPipelines)>);

impl Call for RunPipelines {
    const NAME: &'static str = "ingest/run";
    const LANE: Lane = Lane::Request;
    /// `None` for a document that is dropped.
    type Reply = Result<Vec<Result<Option<Event>, ApiError>>, ApiError>;
}

pub(crate) struct Ingester {
    control: Control,
    pool: Pool,
    pipelines: Cache<ResourceId, Arc<Pipeline>>,
    plugins: Cache<ResourceId, Arc<Plugin>>,
    total: Figures,
}

/// The pipelines and plugins of one cluster state.
pub(crate) struct Stored {
    ingester: Arc<Ingester>,
    state: Arc<ClusterState>,
}

impl Ingester {
    pub fn start(transport: &Transport, control: Control, pool: Pool) -> Arc<Self> {
        let (pipelines, plugins) = (Cache::new(CACHED_PIPELINES), Cache::new(CACHED_PLUGINS));
        let ingester = Arc::new(Self { control, pool, pipelines, plugins, total: Figures::default() });
        let serving = ingester.clone();
        transport.on_call(move |_, RunPipelines(events)| {
            serving.with_catalog(|stored| events.into_iter().map(|event| stored.ingest(event)).collect::<Vec<_>>())
        });
        ingester
    }

    /// Runs a job off the async threads.
    pub fn with_catalog<T, F>(self: &Arc<Self>, job: F) -> impl Future<Output = Result<T, ApiError>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Stored) -> T + Send + 'static,
    {
        let stored = Stored { ingester: self.clone(), state: self.control.state() };
        self.pool.run(move || job(&stored))
    }

    /// The `ingest` section of a node's statistics.
    pub fn figures(&self) -> Value {
        let shown = |figures: &Figures| {
            json!({
                "count": figures.count.load(Relaxed),
                "time_in_millis": figures.nanos.load(Relaxed) / 1_000_000,
                "current": figures.current.load(Relaxed),
                "failed": figures.failed.load(Relaxed),
            })
        };
        let of = |id| self.pipelines.peek(&id).map_or_else(|| shown(&Figures::default()), |it| shown(&it.figures));
        let state = self.control.state();
        let each: Map<_, _> =
            state.resources(ResourceKind::Pipeline).map(|(name, it)| (name.to_owned(), of(it.id))).collect();
        json!({"total": shown(&self.total), "pipelines": each})
    }
}

impl Stored {
    fn ingest(&self, (event, pipelines): (Event, IndexPipelines)) -> Result<Option<Event>, ApiError> {
        let (started, total) = (Instant::now(), &self.ingester.total);
        total.begin();
        let result = skerry_ingest::ingest(event, pipelines, self, wall_clock_ms() as i64);
        total.end(started, result.is_err());
        result
    }
}

impl Catalog for Stored {
    fn pipeline(&self, name: &str) -> Result<Option<Arc<Pipeline>>, ApiError> {
        let Some(stored) = self.state.resource(ResourceKind::Pipeline, name) else { return Ok(None) };
        let compile = || Pipeline::compile(name, &stored.body).map(Arc::new);
        self.ingester.pipelines.get_or_insert_with(&stored.id, compile).map(Some)
    }

    fn plugin(&self, name: &str) -> Result<Option<Arc<Plugin>>, ApiError> {
        let Some(stored) = self.state.resource(ResourceKind::Plugin, name) else { return Ok(None) };
        let compile = || Plugin::compile(name, &module_in(&stored.body)?).map(Arc::new);
        self.ingester.plugins.get_or_insert_with(&stored.id, compile).map(Some)
    }

    fn pipelines_of(&self, index: &str) -> Result<IndexPipelines, ApiError> {
        pipelines_of(&self.state, index)
    }
}

/// A plugin is given, and stored, as `{"module": BASE64}`.
pub(crate) fn module_in(body: &Value) -> Result<Vec<u8>, ApiError> {
    let text = body["module"].as_str().filter(|_| body.as_object().is_some_and(|members| members.len() == 1));
    let module = text.and_then(|text| BASE64_STANDARD.decode(text.replace(char::is_whitespace, "")).ok());
    module.ok_or_else(|| ErrorKind::Parse.because("a plugin is an object whose one member, [module], is in Base64"))
}
