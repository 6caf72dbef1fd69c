//! Templates, pipelines and lifecycle policies.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result, bail};
use reqwest::Method;
use serde_json::{Map, Value, json};
use skerry_model::names::wildcard_match;

use super::Migration;
use super::catalog::system_prefix;
use super::content::{elements, members, portable_settings};
use super::fit::{Fitter, refusal};
use super::unit::Unit;
use crate::Client;

/// In an order in which they can be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Policy,
    Pipeline,
    Component,
    Template,
    Legacy,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(pub Kind, pub String);

/// Each as it would be stored, with a template's content under `template` and its settings by their dotted names.
pub type Resources = BTreeMap<Name, Value>;

const KINDS: [Kind; 5] = [Kind::Policy, Kind::Pipeline, Kind::Component, Kind::Template, Kind::Legacy];
const POLICY_SETTING: &str = "index.lifecycle.name";
const CONTENT: [&str; 3] = ["settings", "mappings", "aliases"];
/// Shown by some versions, and taken by none.
const TIMESTAMPS: [&str; 4] = ["created_date", "created_date_millis", "modified_date", "modified_date_millis"];

impl Kind {
    fn path(self) -> &'static [&'static str] {
        match self {
            Self::Policy => &["_ilm", "policy"],
            Self::Pipeline => &["_ingest", "pipeline"],
            Self::Component => &["_component_template"],
            Self::Template => &["_index_template"],
            Self::Legacy => &["_template"],
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Policy => "lifecycle policy",
            Self::Pipeline => "pipeline",
            Self::Component => "component template",
            Self::Template => "index template",
            Self::Legacy => "legacy template",
        }
    }

    async fn read(self, client: &Client) -> Result<Resources> {
        Ok(self.listed_in(&client.get_if_offered(self.path()).await?))
    }

    pub fn listed_in(self, answer: &Value) -> Resources {
        let listed = |list, key| elements(&answer[list]).filter_map(move |it| Some((it["name"].as_str()?, &it[key])));
        let found: Vec<(&str, &Value)> = match self {
            Self::Component => listed("component_templates", "component_template").collect(),
            Self::Template => listed("index_templates", "index_template").collect(),
            _ => members(answer).map(|(name, body)| (name.as_str(), body)).collect(),
        };
        found.into_iter().map(|(name, shown)| (Name(self, name.to_owned()), self.normalised(shown))).collect()
    }

    fn normalised(self, shown: &Value) -> Value {
        let mut body = json!({});
        for (key, value) in members(shown).filter(|(key, _)| !TIMESTAMPS.contains(&key.as_str())) {
            match self {
                Self::Policy if key != "policy" => {}
                Self::Legacy if CONTENT.contains(&key.as_str()) => body["template"][key] = value.clone(),
                _ => body[key] = value.clone(),
            }
        }
        if let Some(settings) = body.pointer_mut("/template/settings") {
            *settings = portable_settings(settings).into();
        }
        body
    }
}

impl Name {
    pub async fn create(&self, target: &Client, body: &Value) -> Result<()> {
        let Self(kind, name) = self;
        let mut body = body.clone();
        if let (Kind::Legacy, Value::Object(body)) = (kind, &mut body)
            && let Some(Value::Object(content)) = body.shift_remove("template")
        {
            body.extend(content);
        }
        target.json(Method::PUT, &[kind.path(), &[name]].concat(), &body).await.map(drop)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.0.noun(), self.1)
    }
}

/// What the target lacks, in the form in which it takes it.
pub async fn plan(
    migration: &Migration,
    fitter: &mut Fitter<'_>,
    units: &mut [Unit],
    only_used: bool,
) -> Result<Resources> {
    let Migration { source, target, report, .. } = migration;
    let (mut offered, mut present) = (Resources::new(), Resources::new());
    for kind in KINDS {
        let subject = format!("every {}", kind.noun());
        offered.extend(report.unless_failed(&subject, kind.read(source).await).into_iter().flatten());
        present.extend(kind.read(target).await.with_context(|| format!("cannot list {subject} of Skerry"))?);
    }
    let names: Vec<_> = units.iter().map(|unit| (unit.name.as_str(), unit.is_stream)).collect();
    let needed = units.iter().flat_map(|unit| &unit.indices).flat_map(|index| named_in(&index.last_settings));
    let wanted = wanted(offered, &names, needed.collect(), only_used);

    let settings = wanted.values().flat_map(|body| members(&body["template"]["settings"]));
    let analysis = settings.filter(|(name, _)| name.starts_with("index.analysis."));
    let mut fitter = fitter.assuming(analysis.map(|(name, it)| (name.clone(), it.clone())).collect()).await?;
    let mut missing = Resources::new();
    for (name, body) in wanted {
        let Some(body) = report.unless_failed(&name, fitted(migration, &mut fitter, &name, body).await) else {
            continue;
        };
        match present.get(&name) {
            Some(own) if leaves(own) == leaves(&body) => {}
            // It might delete them sooner than the source's would.
            Some(_) if name.0 == Kind::Policy => {
                report.problem(&name, "Skerry has a different one of this name, so the copied indices get no policy");
                for index in units.iter_mut().flat_map(|unit| &mut unit.indices) {
                    index.last_settings.retain(|setting, value| setting != POLICY_SETTING || *value != name.1);
                }
            }
            Some(_) => report.problem(&name, "not copied: Skerry has a different one of this name"),
            None => drop(missing.insert(name, body)),
        }
    }
    Ok(missing)
}

async fn fitted(migration: &Migration, fitter: &mut Fitter<'_>, name: &Name, mut body: Value) -> Result<Value> {
    let trial = match name.0 {
        Kind::Pipeline => {
            Some((vec!["_ingest", "pipeline", "_simulate"], json!({ "pipeline": body, "docs": [{ "_source": {} }] })))
        }
        // Its components are not there yet, and its content is tried below.
        Kind::Template => {
            let frame = members(&body).filter(|(key, _)| !["template", "composed_of"].contains(&key.as_str()));
            Some((vec!["_index_template", "_simulate", &name.1], frame.map(|(key, it)| (key, it.clone())).collect()))
        }
        Kind::Policy | Kind::Component | Kind::Legacy => None,
    };
    if let Some((path, trial)) = trial
        && let Some(why) = refusal(&migration.target, &path, &trial).await?
    {
        bail!(why);
    }
    if let Some(content) = body.get_mut("template") {
        let fitted = fitter.fit(content).await?;
        fitted.losses.iter().for_each(|loss| migration.report.problem(name, loss));
        *content = fitted.content;
    }
    Ok(body)
}

/// The user's own, and whatever those, the indices and the streams need. `names` says of each whether it is a stream's.
pub fn wanted(mut offered: Resources, names: &[(&str, bool)], mut needed: Vec<Name>, only_used: bool) -> Resources {
    let matches = |body: &Value, name| patterns(body).any(|pattern| wildcard_match(pattern, name));
    let is_used = |body: &Value| names.iter().any(|(name, _)| matches(body, name));
    let own = offered.iter().filter(|(name, body)| !is_built_in(name, body) && (!only_used || is_used(body)));
    needed.extend(own.map(|(name, _)| name.clone()));
    for (stream, _) in names.iter().filter(|(_, is_stream)| *is_stream) {
        let matching = offered.iter().filter(|(name, body)| name.0 == Kind::Template && matches(body, stream));
        needed.extend(matching.max_by_key(|(_, body)| body["priority"].as_u64()).map(|(name, _)| name.clone()));
    }
    let mut wanted = Resources::new();
    while let Some(name) = needed.pop() {
        if let Some(body) = offered.remove(&name) {
            let components = elements(&body["composed_of"]).filter_map(Value::as_str);
            needed.extend(components.map(|name| Name(Kind::Component, name.to_owned())));
            needed.extend(body["template"]["settings"].as_object().into_iter().flat_map(named_in));
            let called = leaves(&body).into_iter().filter(|(path, _)| path.ends_with(".pipeline.name"));
            needed.extend(called.map(|(_, name)| Name(Kind::Pipeline, name)));
            wanted.insert(name, body);
        }
    }
    wanted
}

fn patterns(body: &Value) -> impl Iterator<Item = &str> {
    elements(&body["index_patterns"]).filter_map(Value::as_str)
}

/// Every policy counts, since version 7 does not mark its own.
fn is_built_in(Name(kind, name): &Name, body: &Value) -> bool {
    let is_for_system = patterns(body).next().is_some() && patterns(body).all(|it| system_prefix(it).is_some());
    *kind == Kind::Policy
        || body["_meta"]["managed"] == true
        || name.starts_with('.')
        || name.starts_with("xpack_monitoring_")
        || is_for_system
}

fn named_in(settings: &Map<String, Value>) -> impl Iterator<Item = Name> {
    let naming = [
        (POLICY_SETTING, Kind::Policy),
        ("index.default_pipeline", Kind::Pipeline),
        ("index.final_pipeline", Kind::Pipeline),
    ];
    naming.into_iter().filter_map(|(setting, kind)| Some(Name(kind, settings.get(setting)?.as_str()?.to_owned())))
}

/// Each value as text, by its path, without the defaults that one server shows and another does not.
fn leaves(body: &Value) -> BTreeSet<(String, String)> {
    const DEFAULTS: [(&str, &str); 4] = [
        (".order", "0"),
        (".data_stream.hidden", "false"),
        (".data_stream.allow_custom_routing", "false"),
        (".data_stream.timestamp_field.name", "@timestamp"),
    ];
    let (mut leaves, mut unvisited) = (BTreeSet::new(), vec![(String::new(), body)]);
    while let Some((path, value)) = unvisited.pop() {
        match value {
            Value::Object(all) => unvisited.extend(all.iter().map(|(key, it)| (format!("{path}.{key}"), it))),
            Value::Array(all) => unvisited.extend(all.iter().enumerate().map(|(at, it)| (format!("{path}.{at}"), it))),
            Value::String(text) => drop(leaves.insert((path, text.clone()))),
            Value::Null => {}
            other => drop(leaves.insert((path, other.to_string()))),
        }
    }
    leaves.retain(|(path, text)| !DEFAULTS.contains(&(path, text)));
    leaves
}
