//! Reads a field's definition, and decides whether one definition may replace another.

use serde_json::{Map, Value, json};

use super::parameters::{Parameters, expected, parameter_conflict, parse_names, unsupported};
use super::{CompletionOptions, Field, FieldId, FieldKind, Form, IndexOptions, NumberKind, Shingles};
use super::{type_conflict, unparsable};
use crate::ApiError;
use crate::dates::DateFormat;
use crate::geo::GeoPoint;
use crate::source::Scalar;

const DEFAULT_POSITION_GAP: u32 = 100;
const MAX_POSITION_GAP: u32 = 1_000_000;
const MAX_INTEGER: u32 = i32::MAX as u32;

/// Parameters that can change, since what is already indexed stays valid.
const UPDATABLE: [&str; 13] = [
    "ignore_above",
    "ignore_malformed",
    "ignore_z_value",
    "coerce",
    "copy_to",
    "depth_limit",
    "max_input_length",
    "search_analyzer",
    "search_quote_analyzer",
    "split_queries_on_whitespace",
    "fielddata",
    "meta",
    "eager_global_ordinals",
];

const TERM_VECTORS: [&str; 7] = [
    "no",
    "yes",
    "with_positions",
    "with_offsets",
    "with_positions_offsets",
    "with_positions_payloads",
    "with_positions_offsets_payloads",
];

impl Field {
    /// Reads a definition from which `fields` has been taken out.
    pub(super) fn define(id: FieldId, path: &str, definition: Map<String, Value>) -> Result<Self, ApiError> {
        let mut parameters = Parameters::new(path, definition);
        let name = parameters.name("type")?;
        let name = name.ok_or_else(|| unparsable(format!("No type specified for field [{path}]")))?;
        let (type_name, kind) = FieldKind::of_type(&name).ok_or_else(|| {
            unparsable(format!("No handler for type [{name}] declared on field [{path}]: Skerry does not support it"))
        })?;
        let mut field = Self { type_name, ..Self::plain(id, path, kind) };
        field.read_parameters(&mut parameters)?;
        field.definition = parameters.finish(type_name)?;
        Ok(field)
    }

    fn read_parameters(&mut self, parameters: &mut Parameters<'_>) -> Result<(), ApiError> {
        self.store = parameters.flag("store", false)?;
        if let Some(json) = parameters.take("copy_to") {
            self.copy_to = parse_names(&self.path, "copy_to", &json)?;
            if !self.copy_to.is_empty() {
                parameters.show("copy_to", self.copy_to.clone());
            }
        }
        match &mut self.kind {
            FieldKind::Text => return self.read_text(parameters),
            FieldKind::Completion(_) => return self.read_completion(parameters),
            FieldKind::RankFeature { positive_impact } | FieldKind::RankFeatures { positive_impact } => {
                *positive_impact = parameters.flag("positive_score_impact", true)?;
                self.doc_values = false;
                return Ok(());
            }
            FieldKind::Binary => {
                (self.indexed, self.doc_values) = (false, parameters.flag("doc_values", false)?);
                if parameters.flag("index", false)? {
                    return Err(unsupported(&self.path, "index: true"));
                }
                return Ok(());
            }
            FieldKind::Keyword => self.read_keyword(parameters)?,
            FieldKind::Number(_) => self.read_number(parameters)?,
            FieldKind::Date(format) | FieldKind::DateNanos(format) => *format = read_date_format(parameters)?,
            FieldKind::Range(element) => {
                self.coerce = parameters.explicit_flag("coerce")?;
                if let FieldKind::Date(format) = &mut **element {
                    *format = read_date_format(parameters)?;
                }
            }
            FieldKind::GeoPoint if !parameters.flag("ignore_z_value", true)? => self.form = Form::FlatPoint,
            FieldKind::GeoPoint | FieldKind::Ip | FieldKind::Boolean => {}
        }
        self.indexed = parameters.flag("index", true)?;
        self.doc_values = parameters.flag("doc_values", true)?;
        if self.kind != FieldKind::Keyword {
            self.ignore_malformed = parameters.explicit_flag("ignore_malformed")?;
        }
        self.read_null_value(parameters)
    }

    fn read_text(&mut self, parameters: &mut Parameters<'_>) -> Result<(), ApiError> {
        self.read_analyzers(parameters)?;
        self.indexed = parameters.flag("index", true)?;
        self.doc_values = parameters.flag("fielddata", false)? && self.indexed;
        self.read_scoring(parameters, true, &["positions", "docs", "freqs", "offsets"])?;
        let gap = parameters.count("position_increment_gap", 0, MAX_POSITION_GAP)?;
        if gap.is_some() && self.index_options < IndexOptions::Positions {
            let path = &self.path;
            return Err(unparsable(format!("Cannot set position_increment_gap on field [{path}] without positions")));
        }
        self.position_increment_gap = gap.unwrap_or(DEFAULT_POSITION_GAP);
        // These only trade space for speed in Elasticsearch: the same documents match without them.
        parameters.choice("term_vector", &TERM_VECTORS)?;
        parameters.flag("index_phrases", false)?;
        if let Some(json) = parameters.take("index_prefixes") {
            let given = json.as_object().ok_or_else(|| expected(&self.path, "index_prefixes", "an object", &json))?;
            let mut lengths = Parameters::new(&self.path, given.clone());
            let least = lengths.count("min_chars", 1, 19)?.unwrap_or(2);
            let most = lengths.count("max_chars", least, 19)?.unwrap_or(5);
            lengths.finish("index_prefixes")?;
            parameters.show("index_prefixes", json!({"min_chars": least, "max_chars": most}));
        }
        if self.type_name == "match_only_text" {
            (self.norms, self.similarity) = (false, Some("boolean".to_owned()));
        } else if self.type_name == "search_as_you_type" {
            parameters.show("doc_values", false);
            let size = parameters.count("max_shingle_size", 2, 4)?.unwrap_or(3);
            parameters.show("max_shingle_size", size);
        }
        Ok(())
    }

    fn read_analyzers(&mut self, parameters: &mut Parameters<'_>) -> Result<(), ApiError> {
        self.analyzer = parameters.text("analyzer")?.filter(|name| name != "default");
        self.search_analyzer = parameters.text("search_analyzer")?;
        self.search_quote_analyzer = parameters.text("search_quote_analyzer")?;
        if matches!(self.kind, FieldKind::Completion(_)) {
            self.analyzer.get_or_insert_with(|| "simple".to_owned());
        }
        // Each is shown if it differs from the one before it, and brings the first with it.
        let index = self.analyzer.as_deref().unwrap_or("default");
        let search = self.search_analyzer.as_deref().unwrap_or(index);
        let quote = self.search_quote_analyzer.as_deref().unwrap_or(search);
        for (name, analyzer, is_shown) in [
            ("analyzer", index, index != "default" || search != index || quote != index),
            ("search_analyzer", search, search != index || quote != search),
            ("search_quote_analyzer", quote, quote != search),
        ] {
            if is_shown {
                parameters.show(name, analyzer);
            }
        }
        Ok(())
    }

    fn read_scoring(
        &mut self,
        parameters: &mut Parameters<'_>,
        has_norms: bool,
        index_options: &[&'static str],
    ) -> Result<(), ApiError> {
        self.norms = parameters.flag("norms", has_norms)?;
        self.similarity = parameters.name("similarity")?;
        self.index_options = match parameters.choice("index_options", index_options)? {
            "docs" => IndexOptions::Docs,
            "freqs" => IndexOptions::Freqs,
            _ => IndexOptions::Positions,
        };
        // Only a hint about speed: no answer depends on it.
        parameters.flag("eager_global_ordinals", false).map(drop)
    }

    fn read_keyword(&mut self, parameters: &mut Parameters<'_>) -> Result<(), ApiError> {
        if self.type_name == "constant_keyword" {
            (self.form, self.similarity) = (Form::Constant(parameters.name("value")?), Some("boolean".to_owned()));
            return Ok(());
        }
        self.read_scoring(parameters, false, &["docs", "freqs"])?;
        self.ignore_above = parameters.count("ignore_above", 0, MAX_INTEGER)?;
        self.split_queries_on_whitespace = parameters.flag("split_queries_on_whitespace", false)?;
        match self.type_name {
            "keyword" => self.normalizer = parameters.name("normalizer")?,
            "wildcard" => {
                (self.normalizer, self.similarity) = (parameters.name("normalizer")?, Some("boolean".to_owned()));
            }
            _ => {
                let depth_limit = parameters.count("depth_limit", 0, MAX_INTEGER)?.unwrap_or(20);
                self.form = Form::Flattened { depth_limit };
            }
        }
        Ok(())
    }

    fn read_number(&mut self, parameters: &mut Parameters<'_>) -> Result<(), ApiError> {
        if self.type_name == "token_count" {
            self.analyzer = Some(parameters.name("analyzer")?.ok_or_else(|| parameters.missing("analyzer"))?);
            self.form = Form::TokenCount;
            return parameters.flag("enable_position_increments", true).map(drop);
        }
        self.coerce = parameters.explicit_flag("coerce")?;
        if let FieldKind::Number(NumberKind::ScaledFloat(factor)) = &mut self.kind {
            const NAME: &str = "scaling_factor";
            let text = parameters.text(NAME)?.ok_or_else(|| parameters.missing(NAME))?;
            let parsed = text.parse().ok().filter(|factor: &f64| factor.is_normal() && *factor > 0.0);
            *factor = parsed.ok_or_else(|| expected(&self.path, NAME, "a positive number", &text))?;
            parameters.show(NAME, *factor);
        }
        Ok(())
    }

    fn read_completion(&mut self, parameters: &mut Parameters<'_>) -> Result<(), ApiError> {
        self.doc_values = false;
        self.kind = FieldKind::Completion(CompletionOptions::read(parameters)?);
        self.read_analyzers(parameters)
    }

    fn read_null_value(&mut self, parameters: &mut Parameters<'_>) -> Result<(), ApiError> {
        const NAME: &str = "null_value";
        let Some(json) = parameters.take(NAME) else { return Ok(()) };
        let invalid = |cause| parameters.invalid(NAME, cause);
        let (shown, value) = match (&self.kind, Scalar::from_json(&json)) {
            (FieldKind::GeoPoint, _) => {
                let GeoPoint { lat, lon } = GeoPoint::parse(&json).map_err(invalid)?;
                (json!({"lat": lat, "lon": lon}), Some(format!("{lat},{lon}").into()))
            }
            (FieldKind::Range(_), _) => return Err(unsupported(&self.path, NAME)),
            (_, None) => return Err(expected(&self.path, NAME, "a single value", &json)),
            (kind, Some(scalar)) if kind.is_numeric() => {
                let encoded = kind.encode_scalar(&scalar, true).map_err(invalid)?;
                (if kind.date_format().is_some() { scalar.text.into() } else { kind.plain_value(encoded) }, None)
            }
            (kind, Some(scalar)) => (kind.term(&json).map(|_| scalar.text.into()).map_err(invalid)?, None),
        };
        self.null_value = Scalar::from_json(value.as_ref().unwrap_or(&shown)).map(Scalar::into_owned);
        parameters.show(NAME, shown);
        Ok(())
    }

    /// The name and shape of each subfield that a `search_as_you_type` field brings.
    pub(super) fn shingle_fields(&self) -> Vec<(String, Shingles)> {
        let Some(most) = self.parameter("max_shingle_size").and_then(Value::as_u64) else { return Vec::new() };
        let grams = (2..=most as u8).map(|size| (format!("_{size}gram"), Shingles { size, prefixes: false }));
        grams.chain([("_index_prefix".to_owned(), Shingles { size: most as u8, prefixes: true })]).collect()
    }

    pub(super) fn shingle_field(&self, id: FieldId, name: &str, shingles: Shingles) -> Self {
        Self {
            id,
            path: format!("{}.{name}", self.path),
            shingles: Some(shingles),
            parent: Some(self.id),
            norms: self.norms && !shingles.prefixes,
            doc_values: false,
            store: false,
            multi_fields: Vec::new(),
            copy_to: Vec::new(),
            ..self.clone()
        }
    }

    /// The field under a new definition, unless that conflicts with what is already indexed.
    pub(super) fn redefined(&self, mut definition: Map<String, Value>) -> Result<Self, ApiError> {
        if let Some(value) = self.constant().filter(|_| definition.get("type") == self.parameter("type")) {
            definition.entry("value").or_insert_with(|| value.into());
        }
        let new = Self::define(self.id, &self.path, definition)?;
        if new.type_name != self.type_name {
            return Err(type_conflict(&self.path, self.type_name, new.type_name));
        }
        for name in self.definition.keys().chain(new.definition.keys()) {
            let (from, to) = (self.definition.get(name), new.definition.get(name));
            let may_change = match name.as_str() {
                "norms" => !new.norms,
                "analyzer" => new.analyzer == self.analyzer,
                "value" => from.is_none(),
                name => UPDATABLE.contains(&name),
            };
            if from != to && !may_change {
                return Err(parameter_conflict(&self.path, name, &describe(from, to), &describe(to, from)));
            }
        }
        Ok(Self { multi_fields: self.multi_fields.clone(), parent: self.parent, nested: self.nested.clone(), ..new })
    }
}

fn read_date_format(parameters: &mut Parameters<'_>) -> Result<DateFormat, ApiError> {
    let is_english = |locale: &String| ["", "ROOT", "en"].contains(&locale.split(['_', '-']).next().unwrap_or(""));
    if let Some(locale) = parameters.name("locale")?.filter(|locale| !is_english(locale)) {
        return Err(unsupported(parameters.path, &format!("locale: {locale}")));
    }
    let Some(text) = parameters.text("format")? else { return Ok(DateFormat::default()) };
    let format = DateFormat::parse(&text).map_err(|cause| parameters.invalid("format", cause))?;
    if format != DateFormat::default() {
        parameters.show("format", text);
    }
    Ok(format)
}

/// One side of a changed parameter. A side that is missing has its default, which for a flag is the other's opposite.
fn describe(side: Option<&Value>, other: Option<&Value>) -> String {
    match (side, other) {
        (Some(Value::String(text)), _) => text.clone(),
        (Some(json), _) => json.to_string(),
        (None, Some(Value::Bool(flag))) => (!flag).to_string(),
        (None, _) => "default".to_owned(),
    }
}
