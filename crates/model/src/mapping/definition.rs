//! Reads a field's definition, and decides whether one definition may replace another.

use serde_json::{Map, Value};

use super::{AnalyzerName, Field, FieldId, FieldKind, IndexOptions, type_conflict, unparsable};
use crate::dates::DateFormat;
use crate::source::Scalar;
use crate::{ApiError, ErrorKind};

const DEFAULT_POSITION_GAP: u32 = 100;
const MAX_POSITION_GAP: u32 = 1_000_000;

/// Parameters that can change, since what is already indexed stays valid.
const UPDATABLE: [&str; 5] = ["ignore_above", "coerce", "search_analyzer", "meta", "eager_global_ordinals"];

impl Field {
    /// Reads a definition from which `fields` has been taken out.
    pub(super) fn define(
        id: FieldId,
        path: &str,
        parent: Option<FieldId>,
        definition: Map<String, Value>,
    ) -> Result<Self, ApiError> {
        let mut parameters = Parameters { path, unread: definition, shown: Map::new() };
        let kind = parameters.kind()?;
        let is_text = kind == FieldKind::Text;
        let mut field = Self {
            id,
            path: path.to_owned(),
            kind,
            indexed: parameters.flag("index", true)?,
            doc_values: !is_text && parameters.flag("doc_values", true)?,
            norms: false,
            index_options: IndexOptions::Docs,
            position_increment_gap: 0,
            analyzer: AnalyzerName::Keyword,
            search_analyzer: AnalyzerName::Keyword,
            multi_fields: Vec::new(),
            parent,
            ignore_above: None,
            null_value: None,
            coerce: true,
            definition: Map::new(),
        };
        match field.kind {
            FieldKind::Text => field.read_text_parameters(&mut parameters)?,
            FieldKind::Keyword => field.read_keyword_parameters(&mut parameters)?,
            FieldKind::Number(_) => field.coerce = parameters.flag("coerce", true)?,
            FieldKind::Boolean | FieldKind::Date(_) => {}
        }
        if !is_text {
            field.null_value = parameters.null_value(&field.kind)?;
        }
        field.definition = parameters.finish(&field.kind)?;
        Ok(field)
    }

    fn read_text_parameters(&mut self, parameters: &mut Parameters<'_>) -> Result<(), ApiError> {
        self.norms = parameters.flag("norms", true)?;
        self.index_options = parameters.index_options(IndexOptions::Positions)?;
        self.analyzer = parameters.analyzer("analyzer")?.unwrap_or(AnalyzerName::Standard);
        self.search_analyzer = parameters.analyzer("search_analyzer")?.unwrap_or(self.analyzer);
        let gap = parameters.count("position_increment_gap", MAX_POSITION_GAP)?;
        if gap.is_some() && self.index_options < IndexOptions::Positions {
            let path = &self.path;
            return Err(unparsable(format!("Cannot set position_increment_gap on field [{path}] without positions")));
        }
        self.position_increment_gap = gap.unwrap_or(DEFAULT_POSITION_GAP);
        Ok(())
    }

    fn read_keyword_parameters(&mut self, parameters: &mut Parameters<'_>) -> Result<(), ApiError> {
        self.norms = parameters.flag("norms", false)?;
        self.index_options = parameters.index_options(IndexOptions::Docs)?;
        self.ignore_above = parameters.count("ignore_above", i32::MAX as u32)?;
        // Only a hint about speed: no answer depends on it.
        parameters.flag("eager_global_ordinals", false).map(drop)
    }

    /// Replaces the definition, unless the new one conflicts with what is already indexed.
    pub(super) fn redefine(&mut self, definition: Map<String, Value>) -> Result<(), ApiError> {
        let new = Self::define(self.id, &self.path, self.parent, definition)?;
        if new.kind.name() != self.kind.name() {
            return Err(type_conflict(&self.path, self.kind.name(), new.kind.name()));
        }
        for name in self.definition.keys().chain(new.definition.keys()) {
            let (from, to) = (self.definition.get(name), new.definition.get(name));
            let may_change = UPDATABLE.contains(&name.as_str()) || (name == "norms" && !new.norms);
            if from != to && !may_change {
                return Err(parameter_conflict(&self.path, name, &describe(from, to), &describe(to, from)));
            }
        }
        *self = Self { multi_fields: std::mem::take(&mut self.multi_fields), ..new };
        Ok(())
    }
}

/// A definition as it is being read. Each parameter moves from `unread` to `shown`, in its normal form.
struct Parameters<'a> {
    path: &'a str,
    unread: Map<String, Value>,
    shown: Map<String, Value>,
}

impl Parameters<'_> {
    fn kind(&mut self) -> Result<FieldKind, ApiError> {
        let path = self.path;
        let name = self.text("type")?.ok_or_else(|| unparsable(format!("No type specified for field [{path}]")))?;
        let kind = FieldKind::named(&name).ok_or_else(|| {
            unparsable(format!("No handler for type [{name}] declared on field [{path}]: Skerry does not support it"))
        })?;
        self.show("type", name);
        if matches!(kind, FieldKind::Date(_))
            && let Some(text) = self.text("format")?
        {
            let format = DateFormat::parse(&text).map_err(|cause| self.invalid("format", cause))?;
            if format != DateFormat::default() {
                self.show("format", text);
            }
            return Ok(FieldKind::Date(format));
        }
        Ok(kind)
    }

    fn flag(&mut self, name: &str, default: bool) -> Result<bool, ApiError> {
        let Some(json) = self.unread.shift_remove(name) else { return Ok(default) };
        let flag = parse_flag(self.path, name, &json)?;
        if flag != default {
            self.show(name, flag);
        }
        Ok(flag)
    }

    fn count(&mut self, name: &str, most: u32) -> Result<Option<u32>, ApiError> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        let count = text.parse().ok().filter(|count| *count <= most);
        let count = count.ok_or_else(|| expected(self.path, name, &format!("from 0 to {most}"), &text))?;
        self.show(name, count);
        Ok(Some(count))
    }

    fn analyzer(&mut self, name: &str) -> Result<Option<AnalyzerName>, ApiError> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        let analyzer = AnalyzerName::parse(&text).map_err(|cause| self.invalid(name, cause))?;
        if text != "default" {
            self.show(name, text);
        }
        Ok(Some(analyzer))
    }

    fn index_options(&mut self, default: IndexOptions) -> Result<IndexOptions, ApiError> {
        let Some(text) = self.text("index_options")? else { return Ok(default) };
        let options = match text.as_str() {
            "docs" => IndexOptions::Docs,
            "freqs" => IndexOptions::Freqs,
            "positions" if default == IndexOptions::Positions => IndexOptions::Positions,
            _ => return Err(unsupported(self.path, &format!("index_options: {text}"))),
        };
        if options != default {
            self.show("index_options", text);
        }
        Ok(options)
    }

    fn null_value(&mut self, kind: &FieldKind) -> Result<Option<Scalar<'static>>, ApiError> {
        const NAME: &str = "null_value";
        let Some(json) = self.unread.shift_remove(NAME).filter(|json| !json.is_null()) else { return Ok(None) };
        let scalar = Scalar::from_json(&json).ok_or_else(|| expected(self.path, NAME, "a single value", &json))?;
        let encoded = kind.is_numeric().then(|| kind.encode_scalar(&scalar, true)).transpose();
        let normal = match (kind, encoded.map_err(|cause| self.invalid(NAME, cause))?) {
            (FieldKind::Number(_), Some(encoded)) => kind.sort_value(encoded),
            (FieldKind::Boolean, _) => (scalar.text == "true").into(),
            _ => scalar.text.into(),
        };
        let null_value = Scalar::from_json(&normal).map(Scalar::into_owned);
        self.show(NAME, normal);
        Ok(null_value)
    }

    /// Refuses whatever is left, unless it only spells out what Skerry does anyway.
    fn finish(mut self, kind: &FieldKind) -> Result<Map<String, Value>, ApiError> {
        for (name, json) in self.unread {
            let text = Scalar::from_json(&json).map(|scalar| scalar.text);
            match (name.as_str(), text.as_deref()) {
                ("meta", _) if json.as_object().is_some_and(|meta| meta.values().all(Value::is_string)) => {
                    self.shown.insert(name, json);
                }
                ("meta", _) => return Err(expected(self.path, &name, "an object of strings", &json)),
                ("store" | "doc_values" | "fielddata" | "ignore_malformed", Some("false"))
                | ("similarity", Some("BM25"))
                | ("term_vector", Some("no")) => {}
                _ => {
                    let (path, kind) = (self.path, kind.name());
                    return Err(unparsable(format!(
                        "unknown parameter [{name}] on mapper [{path}] of type [{kind}]: Skerry does not support it"
                    )));
                }
            }
        }
        Ok(self.shown)
    }

    fn text(&mut self, name: &str) -> Result<Option<String>, ApiError> {
        let Some(json) = self.unread.shift_remove(name) else { return Ok(None) };
        let scalar = Scalar::from_json(&json).ok_or_else(|| expected(self.path, name, "a single value", &json))?;
        Ok(Some(scalar.text.into_owned()))
    }

    fn show(&mut self, name: &str, value: impl Into<Value>) {
        self.shown.insert(name.to_owned(), value.into());
    }

    fn invalid(&self, name: &str, cause: ApiError) -> ApiError {
        unparsable(format!("Error parsing [{name}] on field [{}]: {cause}", self.path)).caused_by(cause)
    }
}

/// One side of a changed parameter. A side that is missing has its default, which for a flag is the other's opposite.
fn describe(side: Option<&Value>, other: Option<&Value>) -> String {
    match (side.and_then(Scalar::from_json), other) {
        (Some(scalar), _) => scalar.text.into_owned(),
        (None, Some(Value::Bool(flag))) => (!flag).to_string(),
        (None, _) => "default".to_owned(),
    }
}

pub(super) fn parse_flag(path: &str, name: &str, json: &Value) -> Result<bool, ApiError> {
    let flag = json.as_bool().or_else(|| json.as_str()?.parse().ok());
    flag.ok_or_else(|| expected(path, name, "true or false", json))
}

pub(super) fn expected(path: &str, name: &str, wanted: &str, found: &impl std::fmt::Display) -> ApiError {
    unparsable(format!("[{name}] on mapper [{path}] must be {wanted}, not [{found}]"))
}

pub(super) fn unsupported(path: &str, what: &str) -> ApiError {
    unparsable(format!("Skerry does not support [{what}] on mapper [{path}]"))
}

pub(super) fn parameter_conflict(path: &str, name: &str, from: &str, to: &str) -> ApiError {
    ErrorKind::IllegalArgument.because(format!(
        "Mapper for [{path}] conflicts with existing mapper:\n\tCannot update parameter [{name}] from [{from}] to [{to}]"
    ))
}
