//! Checks documents against a shard's mapping, and has the master record the fields that they add.

use std::time::Duration;

use bytes::Bytes;
use skerry_analysis::Schema;
use skerry_cluster::command::Command;
use skerry_model::document::{Parsed, ParsedDocument, parse_document};
use skerry_model::mapping::{DynamicFields, Mapping};
use skerry_model::{ApiError, ErrorKind, ShardId};

use super::context::Context;

const MAPPING_TIMEOUT: Duration = Duration::from_secs(30);

/// Checks documents in turn, each against the mapping as those before it would leave it.
pub(super) struct Checker<'a> {
    pub schema: &'a Schema,
    /// That mapping and what it adds, once a document has needed new fields.
    wider: Option<(Mapping, DynamicFields)>,
}

impl<'a> Checker<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, wider: None }
    }

    pub fn needs_fields(&self) -> bool {
        self.wider.is_some()
    }

    pub fn take_new_fields(&mut self) -> Option<DynamicFields> {
        self.wider.take().map(|(_, fields)| fields)
    }

    pub fn check(&mut self, source: &Bytes) -> Result<ParsedDocument, ApiError> {
        let mapping = self.wider.as_ref().map_or(&*self.schema.mapping, |(mapping, _)| mapping);
        let fields = match parse_document(mapping, &self.schema.settings, source)? {
            Parsed::Document(document) => return Ok(document),
            Parsed::NeedsFields(fields) => fields,
        };
        // A document that is refused adds no fields.
        let wider = mapping.with_dynamic(&fields, &self.schema.settings)?;
        let Parsed::Document(document) = parse_document(&wider, &self.schema.settings, source)? else {
            return Err(ErrorKind::MapperParsing.because("the document's new fields contradict each other"));
        };
        let mut added = self.wider.take().map(|(_, added)| added).unwrap_or_default();
        added.extend(fields);
        self.wider = Some((wider, added));
        Ok(document)
    }
}

/// Returns the master's refusal, if another request's fields came first. Checking again then blames only the
/// documents at fault.
pub(super) async fn record_fields(
    context: &Context,
    shard: ShardId,
    fields: DynamicFields,
) -> Result<Option<ApiError>, ApiError> {
    let command = Command::AddDynamicFields { index: shard.index, layout: shard.layout, fields };
    match context.control.submit(command, MAPPING_TIMEOUT).await {
        Ok(_) => Ok(None),
        Err(error) if error.status().0 == 400 => Ok(Some(error)),
        Err(error) => Err(error),
    }
}

/// Why a new layout cannot hold a document.
pub(super) fn rejected(id: &str, error: &ApiError) -> String {
    format!("the new mapping rejects document [{id}]: {error}")
}
