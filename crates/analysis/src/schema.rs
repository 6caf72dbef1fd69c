//! An index's mapping and settings, with the analyzers that they name.

use std::sync::Arc;

use skerry_model::mapping::{Field, FieldKind, Mapping};
use skerry_model::settings::IndexSettings;
use skerry_model::{ApiError, ErrorKind, MappingVersion};

use crate::{Analyzer, Analyzers};

/// All that indexing and searching need to know of an index, as of one mapping version.
#[derive(Debug)]
pub struct Schema {
    pub version: MappingVersion,
    pub mapping: Arc<Mapping>,
    pub settings: Arc<IndexSettings>,
    pub analyzers: Arc<Analyzers>,
}

impl Schema {
    /// Takes a mapping and settings that have passed [`check`](Self::check).
    pub fn new(version: MappingVersion, mapping: Arc<Mapping>, settings: Arc<IndexSettings>) -> Self {
        Self { version, mapping, analyzers: Arc::new(Analyzers::new(&settings).unwrap_or_default()), settings }
    }

    /// Refuses analysis settings that make no sense, and a mapping that names an analyzer which they lack.
    pub fn check(mapping: &Mapping, settings: &IndexSettings) -> Result<(), ApiError> {
        let analyzers = Analyzers::new(settings)?;
        for field in mapping.fields().iter().chain(&mapping.template_fields()) {
            let refuse = |cause: ApiError| {
                let reason = format!("Failed to parse mapping: field [{}]: {cause}", field.path);
                ErrorKind::MapperParsing.because(reason).caused_by(cause)
            };
            for name in [&field.analyzer, &field.search_analyzer, &field.search_quote_analyzer].into_iter().flatten() {
                analyzers.analyzer(name).map_err(refuse)?;
            }
            field.normalizer.iter().try_for_each(|name| analyzers.normalizer(name).map(drop)).map_err(refuse)?;
        }
        Ok(())
    }

    /// What a field's values are indexed with. A field that is not analysed has its normalizer, or else
    /// [`Analyzer::keyword`].
    pub fn analyzer(&self, field: &Field) -> &Analyzer {
        self.chosen(field, [&field.analyzer], [])
    }

    /// What the text of a query on the field is analysed with.
    pub fn search_analyzer(&self, field: &Field) -> &Analyzer {
        self.chosen(field, [&field.search_analyzer, &field.analyzer], ["default_search"])
    }

    /// As [`search_analyzer`](Self::search_analyzer), for a phrase.
    pub fn search_quote_analyzer(&self, field: &Field) -> &Analyzer {
        let names = [&field.search_quote_analyzer, &field.search_analyzer, &field.analyzer];
        self.chosen(field, names, ["default_search_quoted", "default_search"])
    }

    /// The first analyzer that the field names, or else the first of the defaults that the index defines.
    fn chosen<const N: usize, const D: usize>(
        &self,
        field: &Field,
        names: [&Option<String>; N],
        defaults: [&str; D],
    ) -> &Analyzer {
        let found = match (names.into_iter().flatten().next(), &field.normalizer) {
            (Some(name), _) => self.analyzers.analyzer(name),
            (None, Some(name)) => self.analyzers.normalizer(name),
            (None, None) if !matches!(field.kind, FieldKind::Text) => Ok(Analyzer::keyword()),
            (None, None) => {
                let defined = defaults.iter().find_map(|name| self.analyzers.defined(name));
                defined.map_or_else(|| self.analyzers.analyzer("default"), Ok)
            }
        };
        found.unwrap_or(Analyzer::standard())
    }
}
