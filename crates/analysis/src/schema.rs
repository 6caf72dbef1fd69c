//! An index's mapping and settings, with the analyzers that they name.

use std::sync::Arc;

use skerry_model::MappingVersion;
use skerry_model::mapping::{AnalyzerName, Field, Mapping};
use skerry_model::settings::IndexSettings;

use crate::Analyzer;

/// All that indexing and searching need to know of an index, as of one mapping version.
#[derive(Debug)]
pub struct Schema {
    pub version: MappingVersion,
    pub mapping: Arc<Mapping>,
    pub settings: Arc<IndexSettings>,
}

impl Schema {
    pub fn new(version: MappingVersion, mapping: Arc<Mapping>, settings: Arc<IndexSettings>) -> Self {
        Self { version, mapping, settings }
    }

    /// What a field's values are indexed with. For any type but text, that is [`Analyzer::keyword`].
    pub fn analyzer(&self, field: &Field) -> &Analyzer {
        self.analyzer_named(field.analyzer)
    }

    /// What the text of a query on the field is analysed with.
    pub fn search_analyzer(&self, field: &Field) -> &Analyzer {
        self.analyzer_named(field.search_analyzer)
    }

    pub fn analyzer_named(&self, name: AnalyzerName) -> &Analyzer {
        match name {
            AnalyzerName::Standard => Analyzer::standard(),
            AnalyzerName::Keyword => Analyzer::keyword(),
        }
    }
}
