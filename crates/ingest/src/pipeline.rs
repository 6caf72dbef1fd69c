//! Compiles a pipeline's JSON into steps.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use serde_json::Value;
use skerry_model::ErrorKind;

use crate::condition::Condition;
use crate::options::{Input, Options, bad_option, required};
use crate::processors::{self, Change};
use crate::template::Template;
use crate::{Result, illegal};

const MAX_STEPS_IN_A_LIST: usize = 1000;
/// Elasticsearch's processors that Skerry lacks.
const UNSUPPORTED: &str = "attachment circle community_id enrich geo_grid geoip inference ip_location \
                           network_direction redact registered_domain script set_security_user";
const CONTROLS: [&str; 6] = ["drop", "foreach", "pipeline", "reroute", "terminate", "on_failure"];

pub struct Pipeline {
    pub(crate) name: String,
    pub(crate) steps: Vec<Step>,
    pub(crate) on_failure: Vec<Step>,
    /// The types of its processors that are not built in.
    pub plugins: BTreeSet<String>,
    pub figures: Figures,
}

/// Counts the documents that something has run for.
#[derive(Default)]
pub struct Figures {
    pub count: AtomicU64,
    pub current: AtomicU64,
    pub failed: AtomicU64,
    pub nanos: AtomicU64,
}

impl Figures {
    pub fn begin(&self) {
        self.current.fetch_add(1, Relaxed);
    }

    pub fn end(&self, started: Instant, has_failed: bool) {
        self.current.fetch_sub(1, Relaxed);
        self.count.fetch_add(1, Relaxed);
        self.failed.fetch_add(has_failed.into(), Relaxed);
        self.nanos.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
    }
}

pub(crate) struct Step {
    pub kind: String,
    pub tag: Option<String>,
    pub description: Option<String>,
    pub condition: Option<Condition>,
    pub ignores_failure: bool,
    pub on_failure: Vec<Step>,
    pub action: Action,
}

pub(crate) enum Action {
    Change(Change),
    Drop,
    Terminate,
    Reroute(Change),
    Each(Input, Box<Step>),
    Call {
        name: Template,
        ignores_missing: bool,
    },
    /// With its options, as JSON.
    Plugin(String),
}

pub(crate) fn is_reserved(kind: &str) -> bool {
    processors::compiler(kind).is_some() || CONTROLS.contains(&kind) || is_unsupported(kind)
}

fn is_unsupported(kind: &str) -> bool {
    UNSUPPORTED.split(' ').any(|name| name == kind)
}

impl Pipeline {
    /// Any unknown type of processor is taken for a plugin, which [`Self::check_plugins`] then looks for.
    pub fn compile(name: &str, body: &Value) -> Result<Self> {
        let (mut options, mut plugins) = (Options::of("pipeline", body.clone())?, BTreeSet::new());
        options.text("description")?;
        options.parsed("version", |text| text.parse::<i64>().map_err(|_| illegal("must be a whole number")))?;
        options.flag("deprecated")?;
        options.value("_meta");
        let steps = steps("processors", required("processors", options.value("processors"))?, &mut plugins)?;
        let on_failure = handlers(&mut options, &mut plugins)?;
        options.finish(&format!("pipeline [{name}]"))?;
        Ok(Self { name: name.to_owned(), steps, on_failure, plugins, figures: Figures::default() })
    }

    pub fn check_plugins(&self, is_installed: impl Fn(&str) -> bool) -> Result<()> {
        self.plugins.iter().find(|name| !is_installed(name)).map_or(Ok(()), |name| {
            let reason = format!("No processor type exists with name [{name}]");
            Err(ErrorKind::Parse.because(reason).noting("processor_type", name))
        })
    }
}

fn handlers(options: &mut Options, plugins: &mut BTreeSet<String>) -> Result<Vec<Step>> {
    match options.value("on_failure").map(|list| steps("on_failure", list, plugins)).transpose()? {
        Some(steps) if steps.is_empty() => Err(bad_option("on_failure", "processors list cannot be empty")),
        steps => Ok(steps.unwrap_or_default()),
    }
}

fn steps(name: &str, list: Value, plugins: &mut BTreeSet<String>) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    match list {
        Value::Array(entries) if entries.len() <= MAX_STEPS_IN_A_LIST => {
            for entry in entries {
                for (kind, options) in Options::of(name, entry)?.0 {
                    steps.push(Step::compile(&kind, options, plugins)?);
                }
            }
            Ok(steps)
        }
        _ => Err(bad_option(name, format_args!("must be a list of at most {MAX_STEPS_IN_A_LIST} processors"))),
    }
}

impl Step {
    fn compile(kind: &str, options: Value, plugins: &mut BTreeSet<String>) -> Result<Self> {
        let mut options = Options::of(kind, options)?;
        let tag = options.text("tag")?;
        let mut compile = |mut options: Options| {
            let step = Self {
                kind: kind.to_owned(),
                tag: tag.clone(),
                description: options.text("description")?,
                condition: options.value("if").map(Condition::compile).transpose()?,
                ignores_failure: options.flag("ignore_failure")?,
                on_failure: handlers(&mut options, plugins)?,
                action: Action::compile(kind, &mut options, plugins)?,
            };
            options.finish(&format!("processor [{kind}]")).map(|()| step)
        };
        compile(options).map_err(|error| blame(error, kind, tag.as_deref()))
    }
}

/// Names the processor in an error, unless one within it is named already.
pub(crate) fn blame(error: skerry_model::ApiError, kind: &str, tag: Option<&str>) -> skerry_model::ApiError {
    if error.note("processor_type").is_some() {
        return error;
    }
    tag.into_iter().fold(error.noting("processor_type", kind), |error, tag| error.noting("processor_tag", tag))
}

impl Action {
    fn compile(kind: &str, options: &mut Options, plugins: &mut BTreeSet<String>) -> Result<Self> {
        if let Some(compile) = processors::compiler(kind) {
            return compile(options).map(Self::Change);
        }
        Ok(match kind {
            "drop" => Self::Drop,
            "terminate" => Self::Terminate,
            "reroute" => Self::Reroute(processors::reroute(options)?),
            "pipeline" => Self::Call {
                name: options.required("name", Template::parse)?,
                ignores_missing: options.flag("ignore_missing_pipeline")?,
            },
            "foreach" => {
                let entry = required("processor", options.value("processor"))?;
                let only = <[Step; 1]>::try_from(steps("processor", vec![entry].into(), plugins)?);
                let [step] = only.map_err(|_| bad_option("processor", "must name exactly one processor"))?;
                Self::Each(options.input()?, Box::new(step))
            }
            _ if is_unsupported(kind) => {
                return Err(illegal(format!("Skerry does not support the [{kind}] processor")));
            }
            _ => {
                plugins.insert(kind.to_owned());
                Self::Plugin(Value::from(std::mem::take(&mut options.0)).to_string())
            }
        })
    }
}
