//! The settings that bear on mappings: limits, defaults for field parameters, and similarities.

use std::collections::BTreeMap;

use super::{IndexSettings, MAX_INTEGER, invalid, parse_integer};
use crate::ApiError;
use crate::mapping::Field;

#[derive(Clone, Debug, PartialEq)]
pub struct MappingSettings {
    pub nested_fields_limit: u32,
    pub nested_objects_limit: u32,
    pub field_name_length_limit: u32,
    /// A new field that would pass the limit on fields is left out, and its document accepted.
    pub ignore_dynamic_beyond_limit: bool,
    /// For the fields that do not say.
    pub ignore_malformed: bool,
    pub coerce: bool,
    similarities: BTreeMap<String, NamedSimilarity>,
}

/// How a term's frequency and a field's length make a score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Similarity {
    Bm25 {
        k1: f32,
        b: f32,
    },
    /// Each matching term scores its boost.
    Boolean,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct NamedSimilarity {
    is_boolean: bool,
    k1: Option<f32>,
    b: Option<f32>,
}

impl Default for MappingSettings {
    fn default() -> Self {
        Self {
            nested_fields_limit: 50,
            nested_objects_limit: 10_000,
            field_name_length_limit: MAX_INTEGER,
            ignore_malformed: false,
            ignore_dynamic_beyond_limit: false,
            coerce: true,
            similarities: BTreeMap::new(),
        }
    }
}

impl MappingSettings {
    /// Takes a setting under `index.mapping` or `index.similarity`.
    pub(super) fn set(&mut self, name: &str, text: &str) -> Result<(), ApiError> {
        let integer = || parse_integer(name, text, 0..=MAX_INTEGER);
        let flag = || text.parse().map_err(|_| invalid(format!("setting [{name}] must be true or false")));
        match name.strip_prefix("index.").unwrap_or(name) {
            "mapping.nested_fields.limit" => self.nested_fields_limit = integer()?,
            "mapping.nested_objects.limit" => self.nested_objects_limit = integer()?,
            "mapping.field_name_length.limit" => {
                self.field_name_length_limit = integer().or_else(|error| match text.parse::<u64>() {
                    Ok(_) => Ok(MAX_INTEGER),
                    Err(_) => Err(error),
                })?;
            }
            "mapping.ignore_malformed" => self.ignore_malformed = flag()?,
            "mapping.coerce" => self.coerce = flag()?,
            "mapping.total_fields.ignore_dynamic_beyond_limit" => self.ignore_dynamic_beyond_limit = flag()?,
            other => match other.strip_prefix("similarity.").and_then(|rest| rest.rsplit_once('.')) {
                Some((similarity, parameter)) => {
                    let set = self.similarities.entry(similarity.to_owned()).or_default().set(parameter, text);
                    set.ok_or_else(|| invalid(format!("Skerry does not support [{name}: {text}]: {SIMILARITIES}")))?;
                }
                None => return Err(invalid(format!("unknown setting [{name}]: Skerry does not support it"))),
            },
        }
        Ok(())
    }

    pub(crate) fn similarity_named(&self, name: &str) -> Option<Similarity> {
        let built_in = NamedSimilarity { is_boolean: name == "boolean", ..NamedSimilarity::default() };
        let built_in = ["default", "BM25", "boolean"].contains(&name).then_some(built_in);
        let NamedSimilarity { is_boolean, k1, b } = self.similarities.get(name).copied().or(built_in)?;
        let bm25 = Similarity::Bm25 { k1: k1.unwrap_or(1.2), b: b.unwrap_or(0.75) };
        Some(if is_boolean { Similarity::Boolean } else { bm25 })
    }
}

const SIMILARITIES: &str = "a similarity is [boolean], or [BM25] with a [k1] of 0 or more and a [b] from 0 to 1";

impl NamedSimilarity {
    fn set(&mut self, parameter: &str, text: &str) -> Option<()> {
        let up_to = |most: f32| text.parse().ok().filter(|number| (0.0..=most).contains(number));
        match (parameter, text) {
            ("type", "BM25" | "LegacyBM25") | ("discount_overlaps", "true") => {}
            ("type", "boolean") => self.is_boolean = true,
            ("k1", _) => self.k1 = Some(up_to(f32::MAX)?),
            ("b", _) => self.b = Some(up_to(1.0)?),
            _ => return None,
        }
        Some(())
    }
}

impl IndexSettings {
    pub fn similarity(&self, field: &Field) -> Similarity {
        // A mapping is accepted only if its similarities exist.
        self.mapping.similarity_named(field.similarity.as_deref().unwrap_or("default")).unwrap_or(Similarity::Boolean)
    }
}
