//! The analyzers and normalizers of one index.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use skerry_model::ApiError;
use skerry_model::settings::FlatSettings;

use crate::analyzer::Chain;
use crate::char_filters::CharFilter;
use crate::filters::{Filter, Role};
use crate::params::{ANY_COUNT, POSITIVE, Params, invalid};
use crate::text::push_lower_case;
use crate::tokenizers::Tokenizer;
use crate::{Analyzer, built_in};

const CACHED_SETTINGS: usize = 64;
const MAX_STEPS: usize = 64;
/// Each of these multiplies the tokens of the one before.
const MAX_MULTIPLYING_FILTERS: usize = 4;

#[derive(Debug)]
pub(crate) struct Limits {
    pub max_ngram_diff: usize,
    pub max_shingle_diff: usize,
    /// Of one `_analyze` request.
    pub max_token_count: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_ngram_diff: 1, max_shingle_diff: 3, max_token_count: 10_000 }
    }
}

/// The default knows the built-in names alone.
#[derive(Debug, Default)]
pub struct Analyzers {
    pub(crate) limits: Limits,
    /// By section, such as `filter`, and then by name.
    definitions: BTreeMap<String, BTreeMap<String, Params>>,
    analyzers: BTreeMap<String, Analyzer>,
    normalizers: BTreeMap<String, Analyzer>,
}

impl Analyzers {
    /// Builds all that `index.analysis` defines, or says what is wrong with it. Indices and mapping versions with the
    /// same analysis settings share the result, which takes long to build when there are many synonyms.
    pub fn shared(settings: &FlatSettings) -> Result<Arc<Self>, ApiError> {
        static BUILT: LazyLock<Cache<FlatSettings, Arc<Analyzers>>> = LazyLock::new(|| Cache::new(CACHED_SETTINGS));
        let bears =
            |key: &str| key.starts_with("index.analy") || key.starts_with("index.max_") && key.ends_with("_diff");
        let own =
            settings.iter().filter(|(key, _)| bears(key)).map(|(key, text)| (key.clone(), text.clone())).collect();
        BUILT.get_or_insert_with(&own, || Self::new(&own).map(Arc::new))
    }

    fn new(settings: &FlatSettings) -> Result<Self, ApiError> {
        let mut index = Self::default();
        let mut others = Params { name: "settings".to_owned(), ..Params::default() };
        for (key, text) in settings {
            match key.strip_prefix("index.analysis.") {
                Some(key) => index.define(key, text)?,
                None => others = others.with(key, text),
            }
        }
        let Limits { max_ngram_diff, max_shingle_diff, max_token_count } = index.limits;
        index.limits = Limits {
            max_ngram_diff: others.number("index.max_ngram_diff", max_ngram_diff, ANY_COUNT)?,
            max_shingle_diff: others.number("index.max_shingle_diff", max_shingle_diff, ANY_COUNT)?,
            max_token_count: others.number("index.analyze.max_token_count", max_token_count, POSITIVE)?,
        };
        index.analyzers = index.build_all("analyzer", |params| index.build_analyzer(params))?;
        index.normalizers = index.build_all("normalizer", |params| index.build_normalizer(params))?;
        // A mistake in a part that no analyzer uses yet is reported too.
        index.build_all("char_filter", CharFilter::new)?;
        index.build_all("tokenizer", |params| Tokenizer::new(params, &index.limits))?;
        let plain = Chain::new(Tokenizer::keyword());
        index.build_all("filter", |params| Filter::new(params, &index.limits, &plain))?;
        Ok(index)
    }

    /// One that the index defines, or else a built-in one. `default` always exists.
    pub fn analyzer(&self, name: &str) -> Result<&Analyzer, ApiError> {
        let found = self.defined(name).or_else(|| built_in::named(name));
        found.ok_or_else(|| invalid(format!("failed to find analyzer [{name}]")))
    }

    /// Only one that the index itself defines, such as `default_search`.
    pub fn defined(&self, name: &str) -> Option<&Analyzer> {
        self.analyzers.get(name)
    }

    pub fn normalizer(&self, name: &str) -> Result<&Analyzer, ApiError> {
        static LOWERCASE: LazyLock<Analyzer> =
            LazyLock::new(|| Chain::new(Tokenizer::keyword()).then(Filter::normalizing(push_lower_case)).into());
        let found = self.normalizers.get(name).or_else(|| (name == "lowercase").then(|| &*LOWERCASE));
        found.ok_or_else(|| invalid(format!("failed to find normalizer [{name}]")))
    }

    fn define(&mut self, key: &str, text: &str) -> Result<(), ApiError> {
        let mut parts = key.splitn(3, '.');
        let (
            Some(section @ ("analyzer" | "normalizer" | "tokenizer" | "filter" | "char_filter")),
            Some(name),
            Some(key),
        ) = (parts.next(), parts.next(), parts.next())
        else {
            return Err(invalid(format!("unknown setting [index.analysis.{key}]")));
        };
        let params = self.definitions.entry(section.to_owned()).or_default().entry(name.to_owned()).or_default();
        params.name = name.to_owned();
        params.values.insert(key.to_owned(), text.to_owned());
        Ok(())
    }

    fn build_all<T>(
        &self,
        section: &str,
        build: impl Fn(&Params) -> Result<T, ApiError>,
    ) -> Result<BTreeMap<String, T>, ApiError> {
        let definitions = self.definitions.get(section).into_iter().flatten();
        definitions.map(|(name, params)| Ok((name.clone(), build(params)?))).collect()
    }

    /// The settings of the index's own component of this name, or else of the built-in one.
    pub(crate) fn definition(&self, section: &str, name: &str) -> Params {
        match self.definitions.get(section).and_then(|defined| defined.get(name)) {
            Some(params) => params.clone(),
            None if (section, name) == ("filter", "edge_ngram") => Params::built_in(name).with("max_gram", "1"),
            None => Params::built_in(name),
        }
    }

    /// Whether the analyzer of this name is put together from parts.
    pub(crate) fn is_custom(&self, name: &str) -> bool {
        self.defined(name).is_some() && matches!(self.definition("analyzer", name).text("type"), None | Some("custom"))
    }

    fn listed(&self, params: &Params, section: &str) -> Vec<Params> {
        params.list(section).unwrap_or_default().iter().map(|name| self.definition(section, name)).collect()
    }

    fn build_analyzer(&self, params: &Params) -> Result<Analyzer, ApiError> {
        if params.name.starts_with('_') {
            return Err(invalid(format!("analyzer name must not start with '_'. got \"{}\"", params.name)));
        }
        if !matches!(params.text("type"), None | Some("custom")) {
            return built_in::configured(params);
        }
        if params.text("position_increment_gap").is_some_and(|gap| gap != "100") {
            return Err(params.error("has [position_increment_gap], which Skerry takes only in a field's mapping"));
        }
        let tokenizer = self.definition("tokenizer", params.required("tokenizer")?);
        self.assemble(&self.listed(params, "char_filter"), Some(&tokenizer), &self.listed(params, "filter"))
    }

    fn build_normalizer(&self, params: &Params) -> Result<Analyzer, ApiError> {
        if params.text("tokenizer").is_some() {
            return Err(params.error("is a normalizer, and cannot have a [tokenizer]"));
        }
        match params.text("type") {
            None | Some("custom") => {
                self.assemble(&self.listed(params, "char_filter"), None, &self.listed(params, "filter"))
            }
            Some(kind) => self.normalizer(kind).cloned(),
        }
    }

    /// With no tokenizer, this makes a normalizer.
    pub(crate) fn assemble(
        &self,
        char_filters: &[Params],
        tokenizer: Option<&Params>,
        filters: &[Params],
    ) -> Result<Analyzer, ApiError> {
        if char_filters.len() + filters.len() > MAX_STEPS {
            return Err(invalid(format!("an analyzer may have at most {MAX_STEPS} filters")));
        }
        let check = |normalizes: bool, params: &Params| match normalizes || tokenizer.is_some() {
            true => Ok(()),
            false => Err(invalid(format!("Custom normalizer may not use filter [{}]", params.name))),
        };
        let splitter = tokenizer.map(|params| Tokenizer::new(params, &self.limits)).transpose()?;
        let mut chain = Chain::new(splitter.unwrap_or_else(Tokenizer::keyword));
        for params in char_filters {
            let filter = CharFilter::new(params)?;
            check(filter.normalizes(), params)?;
            chain.char_filters.push(Arc::new(filter));
        }
        for params in filters {
            let filter = Filter::new(params, &self.limits, &chain)?;
            check(filter.role == Role::Normalizes, params)?;
            chain = chain.then(filter);
            let multiplying =
                chain.filters.iter().filter(|filter| matches!(filter.role, Role::Multiplies | Role::Overlaps));
            if multiplying.count() > MAX_MULTIPLYING_FILTERS {
                return Err(
                    params.error(format!("is more than {MAX_MULTIPLYING_FILTERS} filters that make grams or shingles"))
                );
            }
        }
        Ok(chain.into())
    }
}
