//! Values that are objects or arrays in a source: points, ranges, suggestions, and the fields that have keys.

use std::collections::BTreeMap;

use serde_json::Value;

use super::values::{Recorder, immense_term, unfit, unfit_because};
use super::{FieldValue, MAX_TERM_BYTES, StoredValue};
use crate::geo::{GeoPoint, MAX_GEOHASH_LENGTH};
use crate::mapping::{CompletionContext, Field, FieldKind, Form, Suggestion, feature_code, push_name};
use crate::source::{Reader, Scalar, ScalarKind, Token};
use crate::{ApiError, ErrorKind};

const MAX_REPEATED_BYTES: usize = 32 << 20;

impl Recorder<'_> {
    /// Reads the object or array that is next as the value of a field that takes objects.
    pub fn structured(&mut self, reader: &mut Reader<'_>, field: &Field) -> Result<(), ApiError> {
        if field.has_keys() {
            return self.keyed(reader, field, "");
        }
        match serde_json::from_str(reader.raw_value()?) {
            Ok(json) => self.index_json(field, &json),
            Err(error) => self.malformed(field, unfit(field, &error.to_string())),
        }
    }

    fn index_json(&mut self, field: &Field, json: &Value) -> Result<(), ApiError> {
        let is_point = matches!(field.kind, FieldKind::GeoPoint) && json[0].is_number();
        if let Some(elements) = json.as_array().filter(|_| !is_point) {
            return elements.iter().try_for_each(|element| self.index_json(field, element));
        }
        if !is_point && !json.is_object() {
            return self.index(field, Scalar::from_json(json).as_ref());
        }
        let texts = self.record_json(field, json).or_else(|error| self.malformed(field, error).map(|()| Vec::new()))?;
        let fields = self.mapping.fields();
        for other in field.multi_fields.iter().map(|id| &fields[id.index()]) {
            if std::mem::discriminant(&other.kind) == std::mem::discriminant(&field.kind) {
                self.index_json(other, json)?;
                continue;
            }
            for text in &texts {
                self.index(other, Some(&Scalar { kind: ScalarKind::String, text: text.into() }))?;
            }
        }
        field.copy_to.iter().filter_map(|target| self.mapping.field(target)).try_for_each(|target| {
            self.record_json(target, json).map(drop).or_else(|error| self.malformed(target, error))
        })
    }

    /// Records one point, range or set of suggestions. Returns the texts that multi-fields of other kinds get.
    pub fn record_json(&mut self, field: &Field, json: &Value) -> Result<Vec<String>, ApiError> {
        let misfit = |cause| unfit_because(&field.path, field.type_name, cause);
        match &field.kind {
            FieldKind::GeoPoint => {
                let (point, has_height) = GeoPoint::parse_with_height(json).map_err(misfit)?;
                if has_height && field.form == Form::FlatPoint {
                    return Err(unfit(field, "it has a third coordinate, and [ignore_z_value] is false"));
                }
                let point =
                    if self.ignores_malformed(field) { point.normalized() } else { point.checked().map_err(misfit)? };
                self.push(field, StoredValue::Number(point.encode()));
                Ok(field.multi_fields.first().map(|_| point.geohash(MAX_GEOHASH_LENGTH)).into_iter().collect())
            }
            FieldKind::Range(element) => {
                let (start, coerce) = (self.document.terms.len(), self.coerces(field));
                element.put_range_term(json, coerce, &mut self.document.terms).map_err(misfit)?;
                self.push(field, StoredValue::Term(start..self.document.terms.len()));
                Ok(Vec::new())
            }
            FieldKind::Completion(options) => {
                let (inputs, shared) = options.read_value(json).map_err(misfit)?;
                for input in &inputs {
                    if input.trim().is_empty() {
                        self.note_ignored(&field.path);
                        continue;
                    }
                    self.repeat(field, context_bytes(input, &shared.contexts))?;
                    self.push(field, StoredValue::Suggestion(self.document.suggestions.len()));
                    self.document.suggestions.push((field.id, Suggestion { input: input.clone(), ..shared.clone() }));
                }
                Ok(inputs)
            }
            _ => Err(unfit(field, if field.has_keys() { "it takes an object" } else { "found an object" })),
        }
    }

    /// Gives each suggestion the contexts that its field takes from other fields.
    pub fn add_path_contexts(&mut self) -> Result<(), ApiError> {
        let mut by_field = BTreeMap::new();
        // Until the mapping has grown, the fields that the paths name may have no values.
        let count = if self.new_fields.is_empty() { self.document.suggestions.len() } else { 0 };
        for index in 0..count {
            let field = &self.mapping.fields()[self.document.suggestions[index].0.index()];
            let FieldKind::Completion(options) = &field.kind else { continue };
            let at_paths = || options.contexts.iter().flat_map(|context| self.contexts_at_path(context)).collect();
            let found: &Vec<_> = by_field.entry(field.id).or_insert_with(at_paths);
            if let Err(error) = self.repeat(field, context_bytes(&self.document.suggestions[index].1.input, found)) {
                return self.refuse(error);
            }
            let contexts = &mut self.document.suggestions[index].1.contexts;
            contexts.extend_from_slice(found);
            if contexts.is_empty() && !options.contexts.is_empty() {
                let reason = format!("Contexts are mandatory in context enabled completion field [{}]", field.path);
                self.refuse(ErrorKind::IllegalArgument.because(reason))?;
            }
        }
        Ok(())
    }

    fn contexts_at_path(&self, context: &CompletionContext) -> impl Iterator<Item = (String, String)> {
        let id = context.path.as_ref().and_then(|path| self.mapping.field(path)).map(|field| field.id);
        self.document.values().filter(move |(field, _)| Some(*field) == id).filter_map(|(_, value)| {
            let text = match (value, context.geohash_length) {
                (FieldValue::Number(point), Some(length)) => GeoPoint::decode(point).geohash(length),
                (FieldValue::Text(text), None) => text.to_owned(),
                (FieldValue::Term(term), None) => String::from_utf8_lossy(term).into_owned(),
                _ => return None,
            };
            Some((context.name.clone(), text))
        })
    }

    /// Reads the next value as that of one key of a `flattened` or `rank_features` field, or with no key of it all.
    pub fn keyed(&mut self, reader: &mut Reader<'_>, field: &Field, key: &str) -> Result<(), ApiError> {
        self.keyed_within(reader, field, &mut key.to_owned(), 0)
    }

    fn keyed_within(
        &mut self,
        reader: &mut Reader<'_>,
        field: &Field,
        key: &mut String,
        depth: u32,
    ) -> Result<(), ApiError> {
        let leaf = match reader.token()? {
            Token::Array => return reader.elements(|reader| self.keyed_within(reader, field, key, depth)),
            Token::Object => {
                let limit = if let Form::Flattened { depth_limit } = field.form { depth_limit } else { 1 };
                if depth >= limit {
                    self.refuse(unfit(field, &format!("it exceeds the maximum depth limit of [{limit}]")))?;
                }
                return reader.members(|reader, name| {
                    let parent_length = key.len();
                    push_name(key, name);
                    self.keyed_within(reader, field, key, depth + 1).map(|()| key.truncate(parent_length))
                });
            }
            Token::Scalar(value) => Some(value),
            Token::Null => field.null_value.clone().filter(|_| !key.is_empty()),
        };
        leaf.map_or(Ok(()), |value| self.record_leaf(field, key, &value).or_else(|error| self.refuse(error)))
    }

    /// Counts bytes that a source has once and its terms have many times.
    fn repeat(&mut self, field: &Field, bytes: usize) -> Result<(), ApiError> {
        self.repeated_bytes += bytes;
        if self.repeated_bytes > MAX_REPEATED_BYTES {
            let fault = format!("its keys or contexts, repeated for each value, pass {MAX_REPEATED_BYTES} bytes");
            return Err(unfit(field, &fault));
        }
        Ok(())
    }

    fn record_leaf(&mut self, field: &Field, key: &str, value: &Scalar<'_>) -> Result<(), ApiError> {
        if key.is_empty() || key.contains('\0') {
            return Err(unfit(field, "it takes an object, whose keys are not empty and have no \\0"));
        }
        self.repeat(field, key.len())?;
        let code;
        let bytes = if let FieldKind::RankFeatures { positive_impact } = field.kind {
            let misfit = |cause| unfit_because(&field.path, field.type_name, cause);
            code = feature_code(value, positive_impact).map_err(misfit)?.to_be_bytes();
            &code
        } else if field.is_too_long(&value.text) {
            return Ok(());
        } else if key.len() + 1 + value.text.len() > MAX_TERM_BYTES {
            return Err(immense_term(&field.path, key.len() + 1 + value.text.len()));
        } else {
            let whole = StoredValue::Keyword(self.keep(&value.text));
            self.push(field, whole);
            value.text.as_bytes()
        };
        let (start, terms) = (self.document.terms.len(), &mut self.document.terms);
        [key.as_bytes(), &[0], bytes].iter().for_each(|part| terms.extend_from_slice(part));
        self.push(field, StoredValue::Keyed(start..self.document.terms.len()));
        Ok(())
    }
}

/// What a suggestion's contexts take in memory, as each has a term with the input in it.
fn context_bytes(input: &str, contexts: &[(String, String)]) -> usize {
    contexts.iter().map(|(name, value)| size_of::<(String, String)>() + input.len() + name.len() + value.len()).sum()
}
