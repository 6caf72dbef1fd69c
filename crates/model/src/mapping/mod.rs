//! What fields an index has, and how each is indexed.

mod field;
mod number;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use field::{AnalyzerName, Field, FieldId, FieldKind, IndexOptions, NumberKind};
pub use number::{decode_f64, decode_i64, encode_f64, encode_i64};

use crate::ApiError;
use crate::settings::IndexSettings;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mapping {
    #[serde(skip)]
    fields: Vec<Field>,
}

impl Mapping {
    /// A mapping from JSON as `PUT _mapping` takes it, under default settings.
    pub fn parse(json: &Value) -> Result<Self, ApiError> {
        Self::default().merged(json, &IndexSettings::default())
    }
    /// The field or multi-field with this full name.
    pub fn field(&self, _path: &str) -> Option<&Field> {
        todo!()
    }
    /// Every field, in the order of their numbers: `fields()[id.index()]` has that id.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }
    /// The fields that a name or wildcard pattern means to `exists`: an object stands for all the fields inside it.
    pub fn fields_within(&self, _pattern: &str) -> Vec<&Field> {
        todo!()
    }
    pub fn routing_required(&self) -> bool {
        false
    }
    /// The mapping as `GET _mapping` shows it under `mappings`.
    pub fn to_json(&self) -> Value {
        todo!()
    }
    pub fn merged(&self, _json: &Value, _settings: &IndexSettings) -> Result<Self, ApiError> {
        todo!()
    }
    pub fn with_dynamic(&self, _fields: &DynamicFields, _settings: &IndexSettings) -> Result<Self, ApiError> {
        todo!()
    }
}

/// Fields that documents have and their mapping lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DynamicFields {}

impl DynamicFields {
    pub fn is_empty(&self) -> bool {
        todo!()
    }
    pub fn extend(&mut self, _other: DynamicFields) {
        todo!()
    }
}

pub const MAX_DEPTH: usize = 50;
