//! Fields that join a mapping because a document has them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{FieldKind, Mapping, Node, NumberKind, check_new_path, split_path, type_conflict};
use crate::dates::DateFormat;
use crate::settings::IndexSettings;
use crate::source::{Scalar, ScalarKind};
use crate::{ApiError, ErrorKind};

/// Bounds the work on a document before `index.mapping.total_fields.limit` can judge it.
const MAX_NEW_FIELDS: usize = 100_000;

const SLASHED_DATES: &str = "yyyy/MM/dd HH:mm:ss||yyyy/MM/dd||epoch_millis";
static SLASHED_FORMAT: LazyLock<DateFormat> =
    LazyLock::new(|| DateFormat::parse(SLASHED_DATES).expect("the built-in format is valid"));

/// Fields that documents have and their mapping lacks. Sorted by full name, an object comes before its contents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DynamicFields(BTreeMap<String, DynamicKind>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum DynamicKind {
    Object,
    Text,
    Long,
    Float,
    Boolean,
    Date,
    SlashedDate,
}

impl DynamicFields {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds another document's fields. Where the two disagree on a type, this one's stays.
    pub fn extend(&mut self, other: DynamicFields) {
        for (path, kind) in other.0 {
            self.0.entry(path).or_insert(kind);
        }
    }

    /// Notes a field of one document, which must agree with itself: `[1, 1.5]` would otherwise lose its fraction.
    pub(crate) fn add(&mut self, path: &str, kind: DynamicKind) -> Result<(), ApiError> {
        match self.0.get(path) {
            Some(first) if first.name() != kind.name() => Err(type_conflict(path, first.name(), kind.name())),
            Some(_) => Ok(()),
            None if self.0.len() == MAX_NEW_FIELDS => Err(ErrorKind::IllegalArgument.because(format!(
                "Limit of total fields has been exceeded: the document has more than {MAX_NEW_FIELDS} new fields"
            ))),
            None => {
                check_new_path(path)?;
                self.0.insert(path.to_owned(), kind);
                Ok(())
            }
        }
    }
}

impl DynamicKind {
    /// The kind that a value must fit, for those that some values they are detected from do not.
    pub fn number_kind(self) -> Option<FieldKind> {
        match self {
            Self::Long => Some(FieldKind::Number(NumberKind::Long)),
            Self::Float => Some(FieldKind::Number(NumberKind::Float)),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Text => "text",
            Self::Long => "long",
            Self::Float => "float",
            Self::Boolean => "boolean",
            Self::Date | Self::SlashedDate => "date",
        }
    }

    fn definition(self) -> Value {
        match self {
            Self::Text => json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}),
            Self::SlashedDate => json!({"type": "date", "format": SLASHED_DATES}),
            _ => json!({"type": self.name()}),
        }
    }
}

impl Mapping {
    /// This mapping with the new fields added. What is already here wins, so adding twice changes nothing.
    pub fn with_dynamic(&self, fields: &DynamicFields, settings: &IndexSettings) -> Result<Self, ApiError> {
        let mut grown = self.clone();
        for (path, kind) in &fields.0 {
            let parent = split_path(path).0;
            let has_place = parent.is_empty() || matches!(grown.node(parent), Some(Node::Object(_)));
            if has_place && grown.node(path).is_none() {
                grown.put_property(parent, split_path(path).1, &kind.definition())?;
            }
        }
        if grown.nodes.len() > self.nodes.len() {
            grown.check_limits(settings)?;
        }
        Ok(grown)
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
        let detects_dates = self.root.date_detection.unwrap_or(true);
        // A number is never taken for a date, although `2015` is a year and any other is so many milliseconds.
        match text.parse::<f64>() {
            Ok(_) if detects_numbers && text.parse::<i64>().is_ok() => DynamicKind::Long,
            Ok(number) if detects_numbers && number.is_finite() => DynamicKind::Float,
            Err(_) if detects_dates && DateFormat::default().millis(text).is_ok() => DynamicKind::Date,
            Err(_) if detects_dates && SLASHED_FORMAT.millis(text).is_ok() => DynamicKind::SlashedDate,
            _ => DynamicKind::Text,
        }
    }
}
