//! Storing, reading, deleting and trying out templates.

use std::time::Duration;

use serde_json::{Value, json};
use skerry_cluster::state::{ClusterState, Replacing};
use skerry_model::api::invalid_request;
use skerry_model::mapping::Mapping;
use skerry_model::names::wildcard_match;
use skerry_model::settings::IndexSettings;
use skerry_model::{ApiError, ErrorKind};

use super::aliases::check_alias;
use super::creation::{named_aliases, schema_of};
use crate::Node;
use crate::templates::{
    ComponentTemplate, Content, IndexTemplate, LegacyTemplate, Library, Simulation, TemplateKind, check_patterns,
    check_template_name, parse,
};

/// Stands in for the name of an index, or of a template, that does not exist.
const IMAGINED: &str = "simulated";

/// Those that return a `bool` say whether every live node has acknowledged the change.
impl Node {
    pub async fn put_template(
        &self,
        (kind, name): (TemplateKind, &str),
        body: &Value,
        must_be_new: bool,
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        check_template_name(name)?;
        let stored = checked(&*self.state_within(timeout).await?, kind, name, body)?;
        let replacing = if must_be_new { Replacing::Nothing } else { Replacing::Anything };
        self.put_resource(kind.stored_as(), name, stored, replacing, timeout).await
    }

    /// Those that match a name or a pattern, with flat settings. No pattern means all.
    pub async fn templates(&self, kind: TemplateKind, patterns: &[String]) -> Result<Vec<(String, Value)>, ApiError> {
        let stored = self.resources(kind.stored_as(), patterns).await?;
        Ok(stored.into_iter().map(|(name, resource)| (name, resource.body.clone())).collect())
    }

    /// Deletes none if any is missing or in use.
    pub async fn delete_templates(
        &self,
        kind: TemplateKind,
        patterns: &[String],
        timeout: Duration,
    ) -> Result<bool, ApiError> {
        if patterns.is_empty() {
            return Err(invalid_request("name is missing"));
        }
        let (state, mut names) = (self.state_within(timeout).await?, Vec::new());
        let library = Library::of(&state);
        for pattern in patterns {
            let before = names.len();
            names.extend(library.all(kind).map(|(name, _)| name).filter(|name| wildcard_match(pattern, name)));
            if names.len() == before && pattern != "*" {
                return Err(ErrorKind::IndexTemplateMissing.because(format!("{} [{pattern}] missing", kind.name())));
            }
        }
        if let Some((name, user)) = uses(&state, kind)?.into_iter().find(|(name, _)| names.contains(&name.as_str())) {
            let reason = format!("{} [{name}] cannot be removed: it is in use by {user}", kind.name());
            return Err(ErrorKind::IllegalArgument.because(reason));
        }
        self.delete_resources(kind.stored_as(), names.into_iter().map(str::to_owned).collect(), timeout).await
    }

    /// What the index templates, with perhaps one more, would make of an index of this name.
    pub async fn simulate_index(&self, index: &str, added: Option<&Value>) -> Result<Simulation, ApiError> {
        let state = self.current_state().await?;
        let added = added.map(|body| checked(&state, TemplateKind::Index, IMAGINED, body)).transpose()?;
        let library = added.iter().fold(Library::of(&state), |all, body| all.with(TemplateKind::Index, IMAGINED, body));
        match library.winner(index, false)? {
            Some((name, template)) => simulate(library, (name, &template), index),
            None => Ok(Simulation { content: None, overlapping: Vec::new() }),
        }
    }

    /// What an index template makes of an index: the one that is given, or else the stored one of this name.
    pub async fn simulate_template(&self, name: Option<&str>, body: Option<&Value>) -> Result<Simulation, ApiError> {
        let (state, name) = (self.current_state().await?, name.unwrap_or(IMAGINED));
        let library = Library::of(&state);
        let missing = || ErrorKind::IllegalArgument.because("give a template, or the name of one that exists");
        let template = match body {
            Some(body) => parse(&checked(&state, TemplateKind::Index, name, body)?)?,
            None => parse(library.get(TemplateKind::Index, name).ok_or_else(missing)?)?,
        };
        simulate(library, (name, &template), IMAGINED)
    }
}

fn simulate(library: Library, template: (&str, &IndexTemplate), index: &str) -> Result<Simulation, ApiError> {
    let mut content = library.composed(template.1)?;
    if let Value::Object(shown) = schema_of(&content)?.1.to_json() {
        content.mappings = shown;
    }
    content.aliases = named_aliases(content.aliases, index)?;
    let others = [TemplateKind::Legacy, TemplateKind::Index].into_iter();
    let others = others.flat_map(|kind| library.overlapping(kind, template));
    let overlapping = others.map(|(name, body)| Ok((name.to_owned(), parse(&body["index_patterns"])?)));
    Ok(Simulation { content: Some(content), overlapping: overlapping.collect::<Result<_, ApiError>>()? })
}

/// The form in which a template is stored, provided that every index that it touches could still be created.
fn checked(state: &ClusterState, kind: TemplateKind, name: &str, body: &Value) -> Result<Value, ApiError> {
    let stored = match kind {
        TemplateKind::Index => json!(parse::<IndexTemplate>(body)?),
        TemplateKind::Component => json!(parse::<ComponentTemplate>(body)?),
        TemplateKind::Legacy => json!(parse::<LegacyTemplate>(body)?),
    };
    let library = Library::of(state).with(kind, name, &stored);
    match kind {
        TemplateKind::Index => {
            let template: IndexTemplate = parse(&stored)?;
            check_patterns(&template.index_patterns)?;
            library.check_priority(name, &template)?;
            check_whole(library, &template)?;
            check_streams_keep_a_template(state, library)?;
        }
        TemplateKind::Component => {
            check_part(&parse::<ComponentTemplate>(&stored)?.template)?;
            for (user, body) in library.all(TemplateKind::Index) {
                let template: IndexTemplate = parse(body)?;
                if template.composed_of.iter().any(|component| component == name) {
                    let reason = format!("component template [{name}] would make index template [{user}] invalid");
                    check_whole(library, &template)
                        .map_err(|cause| ErrorKind::IllegalArgument.because(reason).caused_by(cause))?;
                }
            }
        }
        TemplateKind::Legacy => {
            let template: LegacyTemplate = parse(&stored)?;
            check_patterns(&template.index_patterns)?;
            check_part(&template.into_content())?;
        }
    }
    Ok(stored)
}

fn check_whole(library: Library, template: &IndexTemplate) -> Result<(), ApiError> {
    let content = library.composed(template)?;
    schema_of(&content)?;
    check_aliases(&content)
}

/// A part may name an analyzer that another part defines.
fn check_part(content: &Content) -> Result<(), ApiError> {
    Mapping::default().merged(&json!(content.mappings), &IndexSettings::parse(&json!(content.settings))?)?;
    check_aliases(content)
}

fn check_aliases(content: &Content) -> Result<(), ApiError> {
    named_aliases(content.aliases.clone(), IMAGINED)?.iter().try_for_each(|(name, alias)| check_alias(name, alias))
}

fn check_streams_keep_a_template(state: &ClusterState, after: Library) -> Result<(), ApiError> {
    let has_one = |library: Library, stream| {
        library.winner(stream, false).map(|winner| winner.is_some_and(|(_, template)| template.data_stream.is_some()))
    };
    for stream in state.catalog.streams.keys() {
        if !has_one(after, stream)? && has_one(Library::of(state), stream)? {
            let reason = format!("the template would leave data stream [{stream}] with no data stream template");
            return Err(ErrorKind::IllegalArgument.because(reason));
        }
    }
    Ok(())
}

/// The templates of a kind that something depends on, each with what does.
fn uses(state: &ClusterState, kind: TemplateKind) -> Result<Vec<(String, String)>, ApiError> {
    let (library, mut uses) = (Library::of(state), Vec::new());
    match kind {
        TemplateKind::Index => {
            for stream in state.catalog.streams.keys() {
                let winner = library.winner(stream, false)?;
                uses.extend(winner.map(|(name, _)| (name.to_owned(), format!("data stream [{stream}]"))));
            }
        }
        TemplateKind::Component => {
            for (user, body) in library.all(TemplateKind::Index) {
                let IndexTemplate { composed_of, ignore_missing_component_templates: optional, .. } = parse(body)?;
                let needed = composed_of.into_iter().filter(|name| !optional.contains(name));
                uses.extend(needed.map(|name| (name, format!("index template [{user}]"))));
            }
        }
        TemplateKind::Legacy => {}
    }
    Ok(uses)
}
