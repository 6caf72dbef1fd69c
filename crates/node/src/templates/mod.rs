//! Index, component and legacy templates: what they hold, and what they make of a new index. Nothing here does I/O.
//!
//! A template is stored as it serialises, which is also how REST shows it, but for settings being flat.

mod choice;
mod mappings;
#[cfg(test)]
mod tests;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use skerry_cluster::state::ResourceKind;
use skerry_model::alias::{Alias, Aliases};
use skerry_model::settings::{SettingChanges, changes_in};
use skerry_model::{ApiError, ErrorKind};

pub(crate) use self::choice::{Library, check_patterns, check_template_name};
pub(crate) use self::mappings::Precedence;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemplateKind {
    Index,
    Component,
    Legacy,
}

/// What a template, or a request, gives a new index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Content {
    #[serde(deserialize_with = "settings", skip_serializing_if = "SettingChanges::is_empty")]
    pub settings: SettingChanges,
    #[serde(deserialize_with = "typeless", skip_serializing_if = "Map::is_empty")]
    pub mappings: Map<String, Value>,
    #[serde(deserialize_with = "aliases", skip_serializing_if = "Aliases::is_empty")]
    pub aliases: Aliases,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ComponentTemplate {
    pub template: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    _meta: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecated: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct IndexTemplate {
    #[serde(deserialize_with = "one_or_many")]
    pub index_patterns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<Content>,
    #[serde(default)]
    pub composed_of: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub _meta: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_stream: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_auto_create: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore_missing_component_templates: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecated: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StreamOptions {
    pub hidden: bool,
    pub allow_custom_routing: bool,
    /// OpenSearch names it.
    #[serde(skip_serializing)]
    #[serde(rename = "timestamp_field")]
    _timestamp_field: Option<TimestampField>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "name")]
enum TimestampField {
    #[serde(rename = "@timestamp")]
    Usual,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LegacyTemplate {
    #[serde(default)]
    pub order: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i64>,
    #[serde(deserialize_with = "one_or_many")]
    pub index_patterns: Vec<String>,
    #[serde(default, deserialize_with = "settings")]
    settings: SettingChanges,
    #[serde(default, deserialize_with = "typeless")]
    mappings: Map<String, Value>,
    #[serde(default, deserialize_with = "aliases")]
    aliases: Aliases,
}

/// What an index would be made of.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulation {
    /// `None` if no template applies.
    pub content: Option<Content>,
    /// The other templates that match too, each with its patterns.
    pub overlapping: Vec<(String, Vec<String>)>,
}

impl TemplateKind {
    pub(crate) fn stored_as(self) -> ResourceKind {
        match self {
            Self::Index => ResourceKind::IndexTemplate,
            Self::Component => ResourceKind::ComponentTemplate,
            Self::Legacy => ResourceKind::LegacyTemplate,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Index => "index template",
            Self::Component => "component template",
            Self::Legacy => "legacy template",
        }
    }
}

impl Content {
    /// Lays what outranks this on top of it.
    pub(crate) fn overlay(&mut self, upper: Content, precedence: Precedence) {
        self.settings.extend(upper.settings);
        mappings::overlay(&mut self.mappings, upper.mappings, precedence);
        self.aliases.extend(upper.aliases);
    }
}

impl LegacyTemplate {
    pub fn into_content(self) -> Content {
        Content { settings: self.settings, mappings: self.mappings, aliases: self.aliases }
    }
}

pub(crate) fn parse<T: DeserializeOwned>(json: &Value) -> Result<T, ApiError> {
    T::deserialize(json).map_err(|error| ErrorKind::Parse.because(format!("cannot read the template: {error}")))
}

/// Reads a string, or an array of them.
pub fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(one) => Ok(vec![one]),
        many => Vec::deserialize(many).map_err(D::Error::custom),
    }
}

fn settings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SettingChanges, D::Error> {
    changes_in(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
}

fn aliases<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Aliases, D::Error> {
    Alias::parse_all(&Option::deserialize(deserializer)?.unwrap_or_default()).map_err(D::Error::custom)
}

/// Old templates wrap their mappings in the name of the one type.
fn typeless<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    let mappings: Map<_, _> = Option::deserialize(deserializer)?.unwrap_or_default();
    Ok(match mappings.get("_doc") {
        Some(Value::Object(inner)) if mappings.len() == 1 => inner.clone(),
        _ => mappings,
    })
}
