//! Fields that join a mapping because a document has them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Field, Form, Mapping, Template, check_new_path, split_path, type_conflict};
use crate::dates::DateFormat;
use crate::settings::IndexSettings;
use crate::source::{Scalar, ScalarKind};
use crate::{ApiError, ErrorKind};

/// Bounds the work on a document before `index.mapping.total_fields.limit` can judge it.
const MAX_NEW_FIELDS: usize = 100_000;

static DETECTED_FORMATS: LazyLock<[DateFormat; 2]> = LazyLock::new(|| {
    let slashed = DateFormat::parse("yyyy/MM/dd HH:mm:ss||yyyy/MM/dd||epoch_millis");
    [DateFormat::default(), slashed.expect("the built-in format is valid")]
});

/// What documents have and their mapping lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DynamicFields {
    /// Sorted by full name, an object comes before its contents.
    kinds: BTreeMap<String, DynamicKind>,
    /// The first value of each `constant_keyword` that has none yet.
    constants: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum DynamicKind {
    Object,
    Text,
    Long,
    Float,
    Boolean,
    /// With its format, unless that is the default.
    Date(Option<String>),
}

impl DynamicFields {
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty() && self.constants.is_empty()
    }

    /// Adds another document's fields. Where the two disagree, this one's stay.
    pub fn extend(&mut self, other: DynamicFields) {
        for (path, kind) in other.kinds {
            self.kinds.entry(path).or_insert(kind);
        }
        other.constants.iter().for_each(|(path, value)| self.add_constant(path, value));
    }

    /// Notes a field of one document, which must agree with itself: `[1, 1.5]` would otherwise lose its fraction.
    /// Where a template decides, the template's type judges the values instead.
    pub(crate) fn add(&mut self, mapping: &Mapping, path: &str, kind: DynamicKind) -> Result<(), ApiError> {
        match self.kinds.get(path) {
            Some(first) if first.type_name() != kind.type_name() && mapping.template(path, first).is_none() => {
                Err(type_conflict(path, first.type_name(), kind.type_name()))
            }
            Some(_) => Ok(()),
            None if self.kinds.len() == MAX_NEW_FIELDS => Err(ErrorKind::IllegalArgument.because(format!(
                "Limit of total fields has been exceeded: the document has more than {MAX_NEW_FIELDS} new fields"
            ))),
            None => {
                check_new_path(path)?;
                self.kinds.insert(path.to_owned(), kind);
                Ok(())
            }
        }
    }

    pub(crate) fn add_constant(&mut self, path: &str, value: &str) {
        self.constants.entry(path.to_owned()).or_insert_with(|| value.to_owned());
    }
}

impl DynamicKind {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Text => "text",
            Self::Long => "long",
            Self::Float => "float",
            Self::Boolean => "boolean",
            Self::Date(_) => "date",
        }
    }

    /// What `match_mapping_type` calls it.
    pub fn detected_type(&self) -> &'static str {
        match self {
            Self::Text => "string",
            Self::Float => "double",
            _ => self.type_name(),
        }
    }

    fn definition(&self) -> Value {
        match self {
            Self::Text => json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}),
            Self::Date(Some(format)) => json!({"type": "date", "format": format}),
            _ => json!({"type": self.type_name()}),
        }
    }
}

impl Mapping {
    /// This mapping with the new fields added. What is already here wins, so adding twice changes nothing.
    pub fn with_dynamic(&self, fields: &DynamicFields, settings: &IndexSettings) -> Result<Self, ApiError> {
        let mut grown = self.clone();
        for (path, kind) in &fields.kinds {
            let (parent, object) = grown.enclosing(path);
            let has_place = (object.flat || parent == split_path(path).0) && grown.node(path).is_none();
            let is_full = || grown.size() + self.size_of_new(path, kind) > settings.total_fields_limit as usize;
            if has_place && !(settings.mapping.ignore_dynamic_beyond_limit && is_full()) {
                grown.put_property(
                    parent,
                    path[parent.len()..].trim_start_matches('.'),
                    &self.definition_of(path, kind),
                )?;
            }
        }
        for (path, value) in &fields.constants {
            if let Some(field) = grown.field(path).filter(|field| field.form == Form::Constant(None)) {
                let (id, mut definition) = (field.id, field.definition.clone());
                definition.insert("value".to_owned(), value.as_str().into());
                grown.redefine_field(id, definition)?;
            }
        }
        if grown.nodes.len() > self.nodes.len() {
            grown.check(settings)?;
        }
        Ok(grown)
    }

    fn definition_of(&self, path: &str, kind: &DynamicKind) -> Value {
        self.template(path, kind).map_or_else(|| kind.definition(), |template| template.definition(path, kind))
    }

    /// What counts towards the limit on fields.
    pub(crate) fn size(&self) -> usize {
        self.nodes.len()
    }

    /// What a new field would add to that.
    pub(crate) fn size_of_new(&self, path: &str, kind: &DynamicKind) -> usize {
        1 + self.definition_of(path, kind)["fields"].as_object().map_or(0, |fields| fields.len())
    }

    /// A sample of the fields that each dynamic template makes.
    pub fn template_fields(&self) -> Vec<Field> {
        let templates = self.root.templates.iter().flatten().filter(|template| !template.depends_on_name());
        templates.filter_map(|template| template.sample().ok()).flat_map(|sample| sample.fields).collect()
    }

    pub(crate) fn has_templates(&self) -> bool {
        self.root.templates.as_ref().is_some_and(|templates| !templates.is_empty())
    }

    pub(crate) fn template(&self, path: &str, kind: &DynamicKind) -> Option<&Template> {
        self.root.templates.iter().flatten().find(|template| template.matches(path, kind))
    }

    /// The type that a new field gets from its first value.
    pub(crate) fn detect(&self, value: &Scalar<'_>) -> DynamicKind {
        match value.kind {
            ScalarKind::Boolean => DynamicKind::Boolean,
            ScalarKind::Integer => DynamicKind::Long,
            ScalarKind::Decimal => DynamicKind::Float,
            ScalarKind::String => self.detect_in_string(&value.text),
        }
    }

    fn detect_in_string(&self, text: &str) -> DynamicKind {
        let detects_numbers = self.root.numeric_detection.unwrap_or(false);
        // A number is never taken for a date, although `2015` is a year and any other is so many milliseconds.
        match text.parse::<f64>() {
            Ok(_) if detects_numbers && text.parse::<i64>().is_ok() => DynamicKind::Long,
            Ok(number) if detects_numbers && number.is_finite() => DynamicKind::Float,
            Err(_) if self.root.date_detection.unwrap_or(true) => {
                let formats = self.root.date_formats.as_deref().unwrap_or(&*DETECTED_FORMATS);
                formats.iter().find(|format| format.millis(text).is_ok()).map_or(DynamicKind::Text, |format| {
                    DynamicKind::Date((*format != DateFormat::default()).then(|| format.clone().into()))
                })
            }
            _ => DynamicKind::Text,
        }
    }
}
