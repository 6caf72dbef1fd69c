//! Checks each value against its field, and records it in the document or nested document that it belongs to.

use std::ops::Range;

use super::{MAX_TERM_BYTES, Nested, ParsedDocument, StoredValue};
use crate::mapping::{
    DynamicFields, DynamicKind, Field, FieldId, FieldKind, Form, Mapping, NumberKind, Object, decode_i64, feature_code,
    feature_of_code, metadata, parse_binary, parse_ip, unparsable,
};
use crate::settings::{IndexSettings, MappingSettings};
use crate::source::{Scalar, ScalarKind};
use crate::{ApiError, ErrorKind};

const MAX_POSITIONS: u64 = i32::MAX as u64;

pub(super) struct Recorder<'a> {
    pub mapping: &'a Mapping,
    pub settings: &'a MappingSettings,
    total_fields_limit: usize,
    /// The document was accepted before, so nothing in it is refused and nothing joins the mapping.
    pub is_replay: bool,
    pub document: ParsedDocument,
    pub new_fields: DynamicFields,
    pub repeated_bytes: usize,
    /// The nested documents that are being read, outermost first.
    open: Vec<Nested>,
    /// No less than the positions that any one text field has taken up.
    positions: u64,
}

impl<'a> Recorder<'a> {
    pub fn new(mapping: &'a Mapping, settings: &'a IndexSettings, source_bytes: usize, is_replay: bool) -> Self {
        let (strings, values) = (String::with_capacity(source_bytes), Vec::with_capacity(24));
        let document = ParsedDocument { strings, values, ..ParsedDocument::default() };
        let total_fields_limit = settings.total_fields_limit as usize;
        let (settings, new_fields) = (&settings.mapping, DynamicFields::default());
        Self {
            mapping,
            settings,
            total_fields_limit,
            is_replay,
            document,
            new_fields,
            repeated_bytes: 0,
            open: Vec::new(),
            positions: 0,
        }
    }

    pub fn open_nested(&mut self, path: &str) -> Result<(), ApiError> {
        let limit = self.settings.nested_objects_limit;
        if self.document.nested.len() + self.open.len() >= limit as usize {
            self.refuse(unparsable(format!(
                "The number of nested documents has exceeded the allowed limit of [{limit}]. This limit can be set by \
                 changing the [index.mapping.nested_objects.limit] index level setting."
            )))?;
        }
        let path = self.keep(path);
        self.open.push(Nested { path, values: Vec::new() });
        Ok(())
    }

    pub fn close_nested(&mut self, object: Object) {
        self.add_constants();
        let Some(nested) = self.open.pop() else { return };
        let to_parent = object.include_in_parent == Some(true);
        if let Some(parent) = self.open.last_mut().filter(|_| to_parent) {
            parent.values.extend_from_slice(&nested.values);
        }
        // A parent that is included in the root brings these values there itself.
        let strings = &self.document.strings;
        let via_parent =
            to_parent && self.open.last().is_some_and(|parent| self.mapping.joins_root(&strings[parent.path.clone()]));
        if (object.include_in_root == Some(true) && !via_parent) || (to_parent && self.open.is_empty()) {
            self.document.values.extend_from_slice(&nested.values);
        }
        self.document.nested.push(nested);
    }

    /// Adds what follows from the document as a whole.
    pub fn finish(&mut self) -> Result<(), ApiError> {
        self.add_constants();
        if self.mapping.root.timestamp_required && self.new_fields.is_empty() {
            let id = self.mapping.field("@timestamp").map(|field| field.id);
            if self.document.values.iter().filter(|(field, _)| Some(*field) == id).count() != 1 {
                self.refuse(unparsable("data stream timestamp field [@timestamp] must have one value".to_owned()))?;
            }
        }
        self.add_path_contexts()
    }

    fn add_constants(&mut self) {
        for field in self.mapping.constants.iter().map(|id| &self.mapping.fields()[id.index()]) {
            let innermost = self.open.last().map(|nested| &self.document.strings[nested.path.clone()]);
            if let Some(value) = field.constant().filter(|_| field.nested.as_deref() == innermost) {
                let value = StoredValue::Keyword(self.keep(value));
                self.push(field, value);
            }
        }
    }

    /// Whether a new field is left out, and noted as ignored, because the mapping is full.
    pub fn skips_new_field(&mut self, path: &str, kind: &DynamicKind) -> bool {
        let is_skipped = self.settings.ignore_dynamic_beyond_limit
            && self.mapping.size() + self.mapping.size_of_new(path, kind) > self.total_fields_limit;
        if is_skipped {
            self.note_ignored(path);
        }
        is_skipped
    }

    pub fn doc_count(&mut self, value: &Scalar<'_>) -> Result<(), ApiError> {
        let count = FieldKind::Number(NumberKind::Long).encode_scalar(value, false).map(decode_i64);
        let is_first = self.document.values.iter().all(|(field, _)| *field != metadata::DOC_COUNT);
        match count {
            Ok(count @ 1..) if is_first => {
                self.document.values.push((metadata::DOC_COUNT, StoredValue::Number(count as u64)))
            }
            _ => self.refuse(unparsable("Field [_doc_count] must be one positive integer".to_owned()))?,
        }
        Ok(())
    }

    /// Records a value, or a null, for a field and its multi-fields.
    pub fn index(&mut self, field: &Field, value: Option<&Scalar<'_>>) -> Result<(), ApiError> {
        self.index_sharing(field, value, &mut None)
    }

    /// `copy` is where the value's text is, once it is kept.
    fn index_sharing(
        &mut self,
        field: &Field,
        value: Option<&Scalar<'_>>,
        copy: &mut Option<Range<usize>>,
    ) -> Result<(), ApiError> {
        let is_null = |value: &Scalar<'_>| {
            value.text.is_empty()
                && matches!(field.kind, FieldKind::Number(_))
                && field.form == Form::Plain
                && self.coerces(field)
        };
        let recorded = match (value.filter(|value| !is_null(value)), &field.null_value) {
            (Some(value), _) => self.record(field, value, copy),
            (None, Some(null_value)) if !field.is_flattened() => self.record(field, null_value, &mut None),
            (None, _) => Ok(()),
        };
        recorded.or_else(|error| self.malformed(field, error))?;
        let fields = self.mapping.fields();
        field.multi_fields.iter().try_for_each(|id| self.index_sharing(&fields[id.index()], value, copy))
    }

    fn record(&mut self, field: &Field, value: &Scalar<'_>, copy: &mut Option<Range<usize>>) -> Result<(), ApiError> {
        let (text, misfit) = (&*value.text, |cause| unfit_because(&field.path, field.type_name, cause));
        let stored = match &field.kind {
            FieldKind::Text | FieldKind::Keyword => return self.record_text(field, text, copy),
            FieldKind::Number(_) if field.form == Form::TokenCount => return self.record_text(field, text, copy),
            kind if kind.is_numeric() => {
                StoredValue::Number(kind.encode_scalar(value, self.coerces(field)).map_err(misfit)?)
            }
            FieldKind::Ip => self.keep_term(&parse_ip(text).map_err(misfit)?),
            // Only its presence is kept, for `exists`.
            FieldKind::Binary if !field.doc_values => self.keep_term(&[0]),
            FieldKind::Binary => self.keep_term(&parse_binary(text).map_err(misfit)?),
            FieldKind::RankFeature { .. } if self.values_of(field).iter().any(|(id, _)| *id == field.id) => {
                return Err(unfit(field, "it takes one value in each document"));
            }
            FieldKind::RankFeature { positive_impact } => {
                StoredValue::Number(feature_of_code(feature_code(value, *positive_impact).map_err(misfit)?))
            }
            FieldKind::GeoPoint if value.kind != ScalarKind::String => return Err(unfit(field, "it is not a point")),
            _ => return self.record_json(field, &text.into()).map(drop),
        };
        self.push(field, stored);
        Ok(())
    }

    fn record_text(&mut self, field: &Field, text: &str, copy: &mut Option<Range<usize>>) -> Result<(), ApiError> {
        match &field.form {
            Form::Constant(Some(constant)) if constant == text => return Ok(()),
            Form::Constant(Some(constant)) => return Err(unfit(field, &format!("it only accepts [{constant}]"))),
            Form::Constant(None) => {
                self.new_fields.add_constant(&field.path, text);
                return Ok(());
            }
            Form::Flattened { .. } => return Err(unfit(field, "it takes an object")),
            _ if !(field.indexed || field.doc_values) || field.is_too_long(text) => return Ok(()),
            _ => {}
        }
        if text.len() > MAX_TERM_BYTES && (field.type_name == "keyword" || field.analyzer.as_deref() == Some("keyword"))
        {
            return Err(immense_term(&field.path, text.len()));
        }
        let range = copy.get_or_insert_with(|| self.keep(text)).clone();
        if matches!(field.kind, FieldKind::Keyword) && field.normalizer.is_none() {
            self.push(field, StoredValue::Keyword(range));
            return Ok(());
        }
        self.positions += text.len() as u64 + 1 + u64::from(field.position_increment_gap);
        if self.positions > MAX_POSITIONS {
            return Err(unfit(field, "the document has too many values to number their words"));
        }
        self.push(field, StoredValue::Text(range));
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, field: &Field, value: StoredValue) {
        self.values_of(field).push((field.id, value));
    }

    /// The values of the document that a field is in. For a copied value, that may be further out than the current one.
    #[inline]
    fn values_of(&mut self, field: &Field) -> &mut Vec<(FieldId, StoredValue)> {
        let ParsedDocument { strings, values, .. } = &mut self.document;
        let is_its_own = |nested: &&mut Nested| field.nested.as_deref() == Some(&strings[nested.path.clone()]);
        self.open.iter_mut().rfind(is_its_own).map_or(values, |nested| &mut nested.values)
    }

    pub fn keep(&mut self, text: &str) -> Range<usize> {
        let start = self.document.strings.len();
        self.document.strings.push_str(text);
        start..start + text.len()
    }

    fn keep_term(&mut self, term: &[u8]) -> StoredValue {
        let start = self.document.terms.len();
        self.document.terms.extend_from_slice(term);
        StoredValue::Term(start..start + term.len())
    }

    pub fn coerces(&self, field: &Field) -> bool {
        field.coerce.unwrap_or(self.settings.coerce)
    }

    pub fn ignores_malformed(&self, field: &Field) -> bool {
        let may_ignore = field.kind.is_numeric() || matches!(field.kind, FieldKind::Ip | FieldKind::GeoPoint);
        field.ignore_malformed.unwrap_or(self.settings.ignore_malformed && may_ignore)
    }

    /// Refuses the document for a value that does not fit, unless the field would rather leave the value out.
    pub fn malformed(&mut self, field: &Field, error: ApiError) -> Result<(), ApiError> {
        if !self.ignores_malformed(field) {
            return self.refuse(error);
        }
        self.note_ignored(&field.path);
        Ok(())
    }

    pub fn note_ignored(&mut self, path: &str) {
        let name = StoredValue::Keyword(self.keep(path));
        self.document.values.push((metadata::IGNORED, name));
    }

    /// Refuses the document, or in a replay carries on.
    pub fn refuse(&self, error: ApiError) -> Result<(), ApiError> {
        if self.is_replay { Ok(()) } else { Err(error) }
    }
}

pub(super) fn unfit(field: &Field, fault: &str) -> ApiError {
    unparsable(format!("failed to parse field [{}] of type [{}]: {fault}", field.path, field.type_name))
}

pub(super) fn unfit_because(path: &str, type_name: &str, cause: ApiError) -> ApiError {
    unparsable(format!("failed to parse field [{path}] of type [{type_name}]: {cause}")).caused_by(cause)
}

pub(super) fn immense_term(path: &str, bytes: usize) -> ApiError {
    ErrorKind::IllegalArgument.because(format!(
        "Document contains at least one immense term in field=\"{path}\": it has {bytes} bytes, and the most is {MAX_TERM_BYTES}"
    ))
}
