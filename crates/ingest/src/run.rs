//! Takes a document through its pipelines.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skerry_model::json::write_value;
use skerry_model::{ApiError, ErrorKind};

use crate::document::{Document, Metadata};
use crate::options::Input;
use crate::pipeline::{Action, Pipeline, Step, blame};
use crate::{Object, Plugin, Result, illegal, simulate};

/// The name that stands for no pipeline.
pub const NO_PIPELINE: &str = "_none";
/// Pipelines that call each other, and loops within loops, multiply their work.
const MAX_STEPS: u32 = 1_000_000;
const MAX_NESTING: u32 = 64;
const MAX_TRACED_STEPS: usize = 2000;
const FAILURE_NOTES: [(&str, &str); 3] = [
    ("on_failure_processor_type", "processor_type"),
    ("on_failure_processor_tag", "processor_tag"),
    ("on_failure_pipeline", "pipeline_origin"),
];

/// What the cluster has stored.
pub trait Catalog {
    fn pipeline(&self, name: &str) -> Result<Option<Arc<Pipeline>>>;

    fn plugin(&self, name: &str) -> Result<Option<Arc<Plugin>>>;

    /// Those of the index that a write to this name goes to, or would create.
    fn pipelines_of(&self, index: &str) -> Result<IndexPipelines>;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexPipelines {
    pub first: Option<Arc<str>>,
    pub last: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub metadata: Metadata,
    pub source: Bytes,
}

pub fn no_such_pipeline(name: &str) -> ApiError {
    illegal(format!("pipeline with id [{name}] does not exist"))
}

/// The document as it is to be indexed, or `None` if it is dropped.
///
/// If the first pipeline changes the index, the last is the new index's. Only `reroute` also runs the new index's first.
pub fn ingest(
    event: Event,
    mut pipelines: IndexPipelines,
    catalog: &dyn Catalog,
    now_ms: i64,
) -> Result<Option<Event>> {
    let source: Object = serde_json::from_slice(&event.source)
        .map_err(|error| ErrorKind::MapperParsing.because(format!("failed to parse the document: {error}")))?;
    let mut visited = vec![event.metadata.index.clone()];
    let mut document = Document::new(event.metadata, source, event.source.len(), now_ms);
    let mut run = Run::new(catalog, None);
    while let Some(name) = pipelines.first.take() {
        let flow = run.stored(&name, &mut document)?;
        let index = document.index();
        if flow == Flow::Dropped {
            return Ok(None);
        } else if visited.last().is_some_and(|last| *last == index) {
            break;
        } else if visited.iter().any(|name| *name == index) || visited.len() > MAX_NESTING as usize {
            let reason = format!("index cycle detected while processing pipeline [{name}]: {visited:?}");
            return Err(ErrorKind::IllegalState.because(reason));
        }
        pipelines = catalog.pipelines_of(&index)?;
        pipelines.first.take_if(|_| flow != Flow::Rerouted);
        visited.push(index.into_owned());
    }
    if let Some(name) = pipelines.last {
        if run.stored(&name, &mut document)? == Flow::Dropped {
            return Ok(None);
        } else if visited.last().is_some_and(|last| *last != document.index()) {
            return Err(
                ErrorKind::IllegalState.because(format!("final pipeline [{name}] can't change the target index"))
            );
        }
    }
    let mut source = Vec::with_capacity(event.source.len() * 2);
    write_value(&document.source, &mut source);
    Ok(Some(Event { metadata: document.written_metadata()?, source: source.into() }))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// Ends the current pipeline alone.
    Terminated,
    Rerouted,
    Dropped,
}

/// The state of one document's run.
pub(crate) struct Run<'a> {
    catalog: &'a dyn Catalog,
    /// What each processor did, for a verbose simulation.
    pub trace: Option<Vec<Value>>,
    /// Whether the pipelines' figures count this run.
    pub is_counted: bool,
    pub missing_pipeline: Option<String>,
    callers: Vec<*const Pipeline>,
    steps_left: u32,
    nesting: u32,
}

impl<'a> Run<'a> {
    pub fn new(catalog: &'a dyn Catalog, trace: Option<Vec<Value>>) -> Self {
        let callers = Vec::new();
        Self { catalog, trace, is_counted: true, missing_pipeline: None, callers, steps_left: MAX_STEPS, nesting: 0 }
    }

    fn stored(&mut self, name: &str, document: &mut Document) -> Result<Flow> {
        self.pipeline(&*self.catalog.pipeline(name)?.ok_or_else(|| no_such_pipeline(name))?, document)
    }

    pub fn pipeline(&mut self, pipeline: &Pipeline, document: &mut Document) -> Result<Flow> {
        if self.callers.contains(&std::ptr::from_ref(pipeline)) {
            return Err(ErrorKind::IllegalState.because(format!("Cycle detected for pipeline: {}", pipeline.name)));
        }
        let (started, figures) = (Instant::now(), self.is_counted.then_some(&pipeline.figures));
        figures.inspect(|figures| figures.begin());
        self.callers.push(pipeline);
        let caller = document.swap_ingest("pipeline", Some(pipeline.name.as_str().into()));
        let result =
            self.steps(&pipeline.steps, document).map_err(|error| error.noting("pipeline_origin", &pipeline.name));
        let result = result.or_else(|error| self.recover(error, &pipeline.on_failure, document));
        document.swap_ingest("pipeline", caller);
        self.callers.pop();
        figures.inspect(|figures| figures.end(started, result.is_err()));
        result.map(|flow| if flow == Flow::Terminated { Flow::Next } else { flow })
    }

    fn steps(&mut self, steps: &[Step], document: &mut Document) -> Result<Flow> {
        for step in steps {
            let flow = self.step(step, document)?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn step(&mut self, step: &Step, document: &mut Document) -> Result<Flow> {
        let is_too_long = self.trace.as_ref().is_some_and(|trace| trace.len() > MAX_TRACED_STEPS);
        if self.steps_left == 0 || self.nesting == MAX_NESTING || is_too_long {
            return Err(illegal("the pipeline runs too many processors for one document, or nests them too deeply"));
        }
        (self.steps_left, self.nesting) = (self.steps_left - 1, self.nesting + 1);
        let position = self.trace.as_ref().map_or(0, Vec::len);
        let result = match step.condition.as_ref().map_or(Ok(true), |condition| condition.holds(document)) {
            Ok(true) => self.act(step, document).map(Some),
            Ok(false) => Ok(None),
            Err(error) => Err(error),
        };
        let result = result.map_err(|error| blame(error, &step.kind, step.tag.as_deref()));
        if let Some(trace) = &mut self.trace {
            simulate::record(trace, position, step, &result, document);
        }
        let result = match result {
            Ok(flow) => Ok(flow.unwrap_or(Flow::Next)),
            Err(_) if step.ignores_failure => Ok(Flow::Next),
            Err(error) => self.recover(error, &step.on_failure, document),
        };
        self.nesting -= 1;
        result
    }

    fn recover(&mut self, error: ApiError, handlers: &[Step], document: &mut Document) -> Result<Flow> {
        if handlers.is_empty() {
            return Err(error);
        }
        let error = error.noting("pipeline_origin", document.ingest["pipeline"].as_str().unwrap_or_default());
        let notes = FAILURE_NOTES.map(|(name, note)| (name, json!(error.note(note))));
        let told = notes.into_iter().chain([("on_failure_message", json!(error.reason))]);
        let outer: Vec<_> = told.map(|(name, value)| (name, document.swap_ingest(name, Some(value)))).collect();
        let result = self.steps(handlers, document);
        for (name, value) in outer {
            document.swap_ingest(name, value);
        }
        result
    }

    fn act(&mut self, step: &Step, document: &mut Document) -> Result<Flow> {
        match &step.action {
            Action::Change(change) => change(document).map(|()| Flow::Next),
            Action::Reroute(change) => change(document).map(|()| Flow::Rerouted),
            Action::Drop => Ok(Flow::Dropped),
            Action::Terminate => Ok(Flow::Terminated),
            Action::Each(input, step) => {
                // A simulation shows the loop as one step.
                let trace = self.trace.take();
                let result = self.each(input, step, document);
                self.trace = trace;
                result
            }
            Action::Call { name, ignores_missing } => {
                let name = name.render(document)?;
                match self.catalog.pipeline(&name)? {
                    Some(pipeline) => self.pipeline(&pipeline, document),
                    None if *ignores_missing => Ok(Flow::Next),
                    None => {
                        let reason = format!("Pipeline processor configured for non-existent pipeline [{name}]");
                        self.missing_pipeline = Some(name.into_owned());
                        Err(ErrorKind::IllegalState.because(reason))
                    }
                }
            }
            Action::Plugin(options) => {
                let missing = || illegal(format!("the plugin [{}] is not installed", step.kind));
                self.catalog.plugin(&step.kind)?.ok_or_else(missing)?.process(options, document)
            }
        }
    }

    /// The step finds each element in `_ingest._value`, and each member's name in `_ingest._key`.
    fn each(&mut self, input: &Input, step: &Step, document: &mut Document) -> Result<Flow> {
        let (is_array, mut entries): (_, Vec<_>) = match input.value(document)? {
            None => return Ok(Flow::Next),
            Some(Value::Array(elements)) => (true, elements.iter().map(|it| (None, it.clone())).collect()),
            Some(Value::Object(members)) => {
                (false, members.iter().map(|(name, it)| (Some(json!(name)), it.clone())).collect())
            }
            Some(other) => return Err(input.mismatch(other, "array or object")),
        };
        let mut flow = Flow::Next;
        for (key, value) in &mut entries {
            let outer = (document.swap_ingest("_key", key.take()), document.swap_ingest("_value", Some(value.take())));
            let result = self.step(step, document);
            *key = document.swap_ingest("_key", outer.0);
            *value = document.swap_ingest("_value", outer.1).unwrap_or_default();
            flow = result?;
            if flow != Flow::Next {
                break;
            }
        }
        let named =
            |(key, value): (Option<Value>, _)| Some((key?.as_str().filter(|it| !it.is_empty())?.to_owned(), value));
        let entries = entries.into_iter();
        let changed: Value =
            if is_array { entries.map(|it| it.1).collect() } else { entries.filter_map(named).collect() };
        document.set(&input.path, changed).map(|()| flow)
    }
}
