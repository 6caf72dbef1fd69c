//! Which templates apply to a name, and what they add up to.

use serde_json::{Value, json};
use skerry_cluster::state::ClusterState;
use skerry_model::api::invalid_request;
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind};

use super::{ComponentTemplate, Content, IndexTemplate, LegacyTemplate, Precedence, TemplateKind, parse};

/// The stored templates, or what they would be after one change.
#[derive(Clone, Copy)]
pub(crate) struct Library<'a> {
    state: &'a ClusterState,
    change: Option<(TemplateKind, &'a str, &'a Value)>,
}

impl<'a> Library<'a> {
    pub fn of(state: &'a ClusterState) -> Self {
        Self { state, change: None }
    }

    pub fn with(self, kind: TemplateKind, name: &'a str, body: &'a Value) -> Self {
        Self { change: Some((kind, name, body)), ..self }
    }

    pub fn all(self, kind: TemplateKind) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let changed = self.change.filter(|change| change.0 == kind).map(|(_, name, body)| (name, body));
        let stored = self.state.resources(kind.stored_as()).map(|(name, resource)| (name, &resource.body));
        stored.filter(move |(name, _)| changed.is_none_or(|(changed, _)| changed != *name)).chain(changed)
    }

    pub fn get(self, kind: TemplateKind, name: &str) -> Option<&'a Value> {
        self.all(kind).find(|(other, _)| *other == name).map(|(_, body)| body)
    }

    /// A template for every name does not apply to an index that is created hidden.
    fn matching(self, kind: TemplateKind, name: &str, is_hidden: bool) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let applies = move |pattern| wildcard_match(pattern, name) && !(is_hidden && pattern == "*");
        self.all(kind).filter(move |(_, body)| patterns(body).any(applies))
    }

    /// The index template of the highest priority for a name.
    pub fn winner(self, name: &str, is_hidden: bool) -> Result<Option<(&'a str, IndexTemplate)>, ApiError> {
        let winner = self.matching(TemplateKind::Index, name, is_hidden).max_by_key(|(_, body)| priority(body));
        winner.map(|(name, body)| Ok((name, parse(body)?))).transpose()
    }

    /// An index template's components in their order, and then its own part.
    pub fn composed(self, template: &IndexTemplate) -> Result<Content, ApiError> {
        let mut content = Content::default();
        if template.data_stream.is_some() {
            content.mappings.insert("properties".to_owned(), json!({"@timestamp": {"type": "date"}}));
        }
        for name in &template.composed_of {
            match self.get(TemplateKind::Component, name) {
                Some(body) => content.overlay(parse::<ComponentTemplate>(body)?.template, Precedence::Composable),
                None if template.ignore_missing_component_templates.contains(name) => {}
                None => {
                    let reason = format!("the index template names the component template [{name}], which is missing");
                    return Err(ErrorKind::InvalidIndexTemplate.because(reason));
                }
            }
        }
        content.overlay(template.template.clone().unwrap_or_default(), Precedence::Composable);
        if template.data_stream.is_some() {
            content.mappings.insert("_data_stream_timestamp".to_owned(), json!({"enabled": true}));
        }
        Ok(content)
    }

    /// What the legacy templates for a name add up to. They count only where no index template does.
    pub fn legacy(self, name: &str, is_hidden: bool) -> Result<Content, ApiError> {
        let matching = self.matching(TemplateKind::Legacy, name, is_hidden).map(|(_, body)| parse(body));
        let mut templates = matching.collect::<Result<Vec<LegacyTemplate>, _>>()?;
        templates.sort_by_key(|template| template.order);
        let mut content = Content::default();
        templates.into_iter().for_each(|template| content.overlay(template.into_content(), Precedence::Legacy));
        Ok(content)
    }

    /// The other templates of a kind that match some name that this index template does.
    pub fn overlapping(
        self,
        kind: TemplateKind,
        (name, template): (&str, &IndexTemplate),
    ) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let overlaps = |other| template.index_patterns.iter().any(|own| patterns_overlap(own, other));
        let others = self.all(kind).filter(move |(other, _)| kind != TemplateKind::Index || *other != name);
        others.filter(move |(_, body)| patterns(body).any(overlaps))
    }

    /// No name may have two winners.
    pub fn check_priority(self, name: &str, template: &IndexTemplate) -> Result<(), ApiError> {
        let own = template.priority.unwrap_or(0);
        match self.overlapping(TemplateKind::Index, (name, template)).find(|(_, body)| priority(body) == own) {
            None => Ok(()),
            Some((rival, body)) => Err(ErrorKind::IllegalArgument.because(format!(
                "index template [{name}] has index patterns matching patterns from existing template [{rival}] with \
                 patterns {} that has the same priority [{own}]: use a different priority",
                body["index_patterns"]
            ))),
        }
    }
}

fn patterns(body: &Value) -> impl Iterator<Item = &str> {
    body["index_patterns"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn priority(body: &Value) -> u64 {
    body["priority"].as_u64().unwrap_or(0)
}

/// Whether some name matches both. If each has a star, that can swallow the other's middle, so only the ends count.
pub(super) fn patterns_overlap(one: &str, other: &str) -> bool {
    fn ends(pattern: &str) -> Option<(&str, &str)> {
        Some((pattern.split_once('*')?.0, pattern.rsplit_once('*')?.1))
    }
    match ends(one).zip(ends(other)) {
        Some(((a, y), (b, z))) => (a.starts_with(b) || b.starts_with(a)) && (y.ends_with(z) || z.ends_with(y)),
        None => wildcard_match(one, other) || wildcard_match(other, one),
    }
}

pub(crate) fn check_template_name(name: &str) -> Result<(), ApiError> {
    let fault = if name.contains([' ', ',', '#', '*']) {
        "must not contain a space, ',', '#' or '*'"
    } else if name.starts_with('_') {
        "must not start with '_'"
    } else if name.to_lowercase() != name {
        "must be lower cased"
    } else {
        return Ok(());
    };
    Err(ErrorKind::InvalidIndexTemplate.because(format!("template [{name}] is invalid: its name {fault}")))
}

pub(crate) fn check_patterns(patterns: &[String]) -> Result<(), ApiError> {
    let is_invalid = |pattern: &&String| {
        pattern.starts_with('_') || pattern.contains([' ', ',', '#', ':', '\\', '/', '?', '"', '<', '>', '|'])
    };
    match patterns.iter().find(is_invalid) {
        Some(pattern) => {
            Err(ErrorKind::InvalidIndexTemplate.because(format!("no index name can match the pattern [{pattern}]")))
        }
        None if patterns.is_empty() => Err(invalid_request("index patterns are missing")),
        None => Ok(()),
    }
}
