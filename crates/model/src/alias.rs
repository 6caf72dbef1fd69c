//! An alias's terms for one of the indices or data streams that it points at.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{ApiError, ErrorKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Alias {
    /// A query that every search through the alias must match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_routing: Option<String>,
    /// A comma-separated list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search_routing: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_write_index: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_hidden: Option<bool>,
}

/// By the name of the alias.
pub type Aliases = BTreeMap<String, Alias>;

impl Alias {
    /// Reads what REST takes. What it shows is the serialised form.
    pub fn parse(json: &Map<String, Value>) -> Result<Self, ApiError> {
        let (mut alias, mut routing) = (Self::default(), None);
        for (key, value) in json.iter().filter(|(_, value)| !value.is_null()) {
            let misfit = |shape| ErrorKind::Parse.because(format!("[{key}] of an alias must be {shape}"));
            let text = || match value {
                Value::String(text) => Ok(text.clone()),
                Value::Number(number) => Ok(number.to_string()),
                _ => Err(misfit("a string")),
            };
            let flag = || value.as_bool().or_else(|| value.as_str()?.parse().ok()).ok_or_else(|| misfit("a boolean"));
            match key.as_str() {
                "filter" => {
                    let is_empty = value.as_object().ok_or_else(|| misfit("a query"))?.is_empty();
                    alias.filter = (!is_empty).then(|| value.clone());
                }
                "routing" => routing = Some(text()?),
                "index_routing" | "indexRouting" | "index-routing" => alias.index_routing = Some(text()?),
                "search_routing" | "searchRouting" | "search-routing" => alias.search_routing = Some(text()?),
                "is_write_index" => alias.is_write_index = Some(flag()?),
                "is_hidden" => alias.is_hidden = Some(flag()?),
                _ => return Err(ErrorKind::Parse.because(format!("unknown field [{key}] in an alias"))),
            }
        }
        for own in [&mut alias.index_routing, &mut alias.search_routing] {
            *own = own.take().or_else(|| routing.clone()).filter(|routing| !routing.is_empty());
        }
        match &alias.index_routing {
            Some(routing) if routing.contains(',') => Err(ErrorKind::IllegalArgument
                .because(format!("an alias can have only one index routing value, not [{routing}]"))),
            _ => Ok(alias),
        }
    }

    /// Reads the `aliases` of a new index or of a template.
    pub fn parse_all(json: &Map<String, Value>) -> Result<Aliases, ApiError> {
        let parse = |(name, json): (&String, &Value)| match json {
            Value::Object(json) => Ok((name.clone(), Self::parse(json)?)),
            _ => Err(ErrorKind::Parse.because(format!("alias [{name}] must be an object"))),
        };
        json.iter().map(parse).collect()
    }
}
