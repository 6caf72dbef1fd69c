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
    /// By field id.
    fields: Vec<FieldAnalyzers>,
}

#[derive(Debug)]
struct FieldAnalyzers {
    index: Analyzer,
    search: Analyzer,
    quote: Analyzer,
}

impl Schema {
    /// Refuses analysis settings that are wrong, and a mapping that names an analyzer which they lack.
    pub fn check(mapping: &Mapping, settings: &IndexSettings) -> Result<(), ApiError> {
        let analyzers = Analyzers::shared(settings.given())?;
        mapping
            .fields()
            .iter()
            .chain(&mapping.template_fields())
            .try_for_each(|field| FieldAnalyzers::of(field, &analyzers).map(drop))
    }

    /// The mapping and settings have passed [`check`](Self::check). Where they would not, text is kept whole.
    pub fn new(version: MappingVersion, mapping: Arc<Mapping>, settings: Arc<IndexSettings>) -> Self {
        let analyzers = Analyzers::shared(settings.given()).unwrap_or_default();
        let of =
            |field| FieldAnalyzers::of(field, &analyzers).unwrap_or_else(|_| FieldAnalyzers::all(Analyzer::keyword()));
        let fields = mapping.fields().iter().map(of).collect();
        Self { version, mapping, settings, analyzers, fields }
    }

    /// What a field's values are indexed with. For a keyword, that is its normalizer or else [`Analyzer::keyword`].
    pub fn analyzer(&self, field: &Field) -> &Analyzer {
        self.fields.get(field.id.index()).map_or(Analyzer::keyword(), |analyzers| &analyzers.index)
    }

    /// What the text of a query on the field is analysed with.
    pub fn search_analyzer(&self, field: &Field) -> &Analyzer {
        self.fields.get(field.id.index()).map_or(Analyzer::keyword(), |analyzers| &analyzers.search)
    }

    /// What a phrase is analysed with.
    pub fn search_quote_analyzer(&self, field: &Field) -> &Analyzer {
        self.fields.get(field.id.index()).map_or(Analyzer::keyword(), |analyzers| &analyzers.quote)
    }

    pub fn analyzer_named(&self, name: &str) -> Result<&Analyzer, ApiError> {
        self.analyzers.analyzer(name)
    }
}

impl FieldAnalyzers {
    fn all(analyzer: &Analyzer) -> Self {
        Self { index: analyzer.clone(), search: analyzer.clone(), quote: analyzer.clone() }
    }

    fn of(field: &Field, analyzers: &Analyzers) -> Result<Self, ApiError> {
        let missing = |what: &str, name: &str| {
            let path = &field.path;
            ErrorKind::MapperParsing
                .because(format!("{what} [{name}] of field [{path}] is neither built in nor configured"))
        };
        let named = |name: &Option<String>| {
            name.as_deref().map(|name| analyzers.analyzer(name).map_err(|_| missing("analyzer", name))).transpose()
        };
        let (fallback, takes_defaults) = match field.kind {
            FieldKind::Text => (analyzers.analyzer("default")?, true),
            FieldKind::Completion(_) => (analyzers.analyzer("simple")?, false),
            FieldKind::Number(_) if let Some(counter) = named(&field.analyzer)? => return Ok(Self::all(counter)),
            _ => {
                let normalizer = match &field.normalizer {
                    Some(name) => analyzers.normalizer(name).map_err(|_| missing("normalizer", name))?,
                    None => Analyzer::keyword(),
                };
                let search =
                    if field.split_queries_on_whitespace { normalizer.on_whitespace() } else { normalizer.clone() };
                return Ok(Self { search, ..Self::all(normalizer) });
            }
        };
        let default = |name| analyzers.defined(name).filter(|_| takes_defaults);
        let index = named(&field.analyzer)?;
        let search = named(&field.search_analyzer)?.or(index);
        let quote = named(&field.search_quote_analyzer)?.or(search).or(default("default_search_quoted"));
        let search = search.or(default("default_search")).unwrap_or(fallback);
        let shingled = |analyzer: &Analyzer, is_indexed: bool| match &field.shingles {
            Some(shingles) => analyzer.shingled(shingles.size.into(), shingles.prefixes && is_indexed),
            None => analyzer.clone(),
        };
        Ok(Self {
            index: shingled(index.unwrap_or(fallback), true),
            search: shingled(search, false),
            quote: shingled(quote.unwrap_or(search), false),
        })
    }
}
