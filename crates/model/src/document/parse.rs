//! Reads a source against its mapping, in one pass.

use std::ops::Range;

use super::{MAX_TERM_BYTES, Parsed, ParsedDocument, StoredValue, as_document_error};
use crate::mapping::{
    AnalyzerName, Dynamic, DynamicFields, DynamicKind, Field, FieldKind, Mapping, Node, Object, push_name,
    refuse_metadata_field, split_key, split_path, unparsable,
};
use crate::source::{Reader, Scalar, Token};
use crate::{ApiError, ErrorKind};

const MAX_POSITIONS: u64 = i32::MAX as u64;

pub fn parse_document(mapping: &Mapping, source: &[u8]) -> Result<Parsed, ApiError> {
    let mut parser = Parser::new(mapping, source, false);
    parser.source(source).map_err(as_document_error)?;
    Ok(if parser.new_fields.is_empty() {
        Parsed::Document(parser.document)
    } else {
        Parsed::NeedsFields(parser.new_fields)
    })
}

/// Parses a source that was accepted earlier, perhaps under an older mapping. Whatever no longer fits is left out.
pub fn reparse_document(mapping: &Mapping, source: &[u8]) -> ParsedDocument {
    let mut parser = Parser::new(mapping, source, true);
    // Only a source that is not JSON fails here, and none such was ever accepted.
    parser.source(source).map(|()| parser.document).unwrap_or_default()
}

struct Parser<'a> {
    mapping: &'a Mapping,
    /// The document was accepted before, so nothing in it is refused and nothing joins the mapping.
    is_replay: bool,
    /// The full name of the value being read.
    path: String,
    /// No less than the positions that any one text field has taken up.
    positions: u64,
    document: ParsedDocument,
    new_fields: DynamicFields,
}

/// Where in the mapping a value falls.
#[derive(Clone, Copy)]
enum Place<'a> {
    Field(&'a Field),
    /// An object, and what becomes of new fields in it.
    Object(Dynamic),
    /// A name that is to join the mapping.
    New,
    Ignored,
}

impl Place<'_> {
    fn of_object(object: Object, inherited: Dynamic) -> Self {
        if object.disabled { Self::Ignored } else { Self::Object(object.dynamic.unwrap_or(inherited)) }
    }
}

impl<'a> Parser<'a> {
    fn new(mapping: &'a Mapping, source: &[u8], is_replay: bool) -> Self {
        let document = ParsedDocument { strings: String::with_capacity(source.len()), values: Vec::with_capacity(16) };
        let path = String::with_capacity(64);
        Self { mapping, is_replay, path, positions: 0, document, new_fields: DynamicFields::default() }
    }

    fn source(&mut self, source: &[u8]) -> Result<(), ApiError> {
        let root = Place::of_object(self.mapping.root.object, Dynamic::default());
        Reader::read_object(source, |reader| self.object(reader, root))
    }

    fn object(&mut self, reader: &mut Reader<'_>, place: Place<'a>) -> Result<(), ApiError> {
        match self.enter(place)? {
            Some(dynamic) => reader.members(|reader, key| self.member(reader, key, dynamic)),
            None => reader.skip(&Token::Object),
        }
    }

    /// Goes into an object. Returns what becomes of new fields there, or `None` if it is to be passed over.
    fn enter(&mut self, place: Place<'a>) -> Result<Option<Dynamic>, ApiError> {
        match place {
            Place::Object(dynamic) => Ok(Some(dynamic)),
            Place::New => self.new_fields.add(&self.path, DynamicKind::Object).map(|()| Some(Dynamic::Add)),
            Place::Field(field) => self.refuse(unfit(&field.path, &field.kind, "found an object"), None),
            Place::Ignored => Ok(None),
        }
    }

    /// Reads the value of a key. `{"a.b": 1}` is read as `{"a": {"b": 1}}`.
    fn member(&mut self, reader: &mut Reader<'_>, key: &str, dynamic: Dynamic) -> Result<(), ApiError> {
        let (name, rest) = match split_key(key) {
            Ok(split) => split,
            Err(error) => return self.refuse(error, ()).and_then(|()| self.value(reader, Place::Ignored)),
        };
        let parent_length = self.path.len();
        push_name(&mut self.path, name);
        let place = self.place(dynamic)?;
        match rest {
            None => self.value(reader, place)?,
            Some(rest) => match self.enter(place)? {
                Some(dynamic) => self.member(reader, rest, dynamic)?,
                None => self.value(reader, Place::Ignored)?,
            },
        }
        self.path.truncate(parent_length);
        Ok(())
    }

    fn place(&self, dynamic: Dynamic) -> Result<Place<'a>, ApiError> {
        match self.mapping.node(&self.path) {
            Some(Node::Field(id)) => Ok(Place::Field(&self.mapping.fields()[id.index()])),
            Some(Node::Object(object)) => Ok(Place::of_object(object, dynamic)),
            None if self.is_replay => Ok(Place::Ignored),
            None => refuse_metadata_field(&self.path).and_then(|()| match dynamic {
                Dynamic::Add => Ok(Place::New),
                Dynamic::Ignore => Ok(Place::Ignored),
                Dynamic::Refuse => Err(not_in_strict_mapping(&self.path)),
            }),
        }
    }

    fn value(&mut self, reader: &mut Reader<'_>, place: Place<'a>) -> Result<(), ApiError> {
        match (reader.token()?, place) {
            (Token::Scalar(value), Place::Field(field)) => self.index(field, Some(&value), &mut None),
            (Token::Null, Place::Field(field)) => self.index(field, None, &mut None),
            (Token::Object, _) => self.object(reader, place),
            (Token::Array, _) => reader.elements(|reader| self.value(reader, place)),
            (Token::Scalar(value), Place::New) => self.add_field(&value),
            (Token::Scalar(_), Place::Object(_)) => self.refuse(not_an_object(&self.path), ()),
            (Token::Null, _) | (_, Place::Ignored) => Ok(()),
        }
    }

    fn add_field(&mut self, value: &Scalar<'_>) -> Result<(), ApiError> {
        let kind = self.mapping.detect(value);
        // A document that is going to be refused must not change the mapping first.
        if let Some(number) = kind.number_kind() {
            number.encode_scalar(value, true).map_err(|cause| unfit_because(&self.path, &number, cause))?;
        }
        self.new_fields.add(&self.path, kind)
    }

    /// Records a value, or a null, for a field and its multi-fields. `copy` is where its text is, once it is kept.
    fn index(
        &mut self,
        field: &Field,
        value: Option<&Scalar<'_>>,
        copy: &mut Option<Range<usize>>,
    ) -> Result<(), ApiError> {
        let takes_empty_for_null = matches!(field.kind, FieldKind::Number(_)) && field.coerce;
        let stored = match (value.filter(|value| !(takes_empty_for_null && value.text.is_empty())), &field.null_value) {
            (Some(value), _) => self.convert(field, value, copy),
            (None, Some(null_value)) => self.convert(field, null_value, &mut None),
            (None, None) => Ok(None),
        };
        if let Some(stored) = stored.or_else(|error| self.refuse(error, None))? {
            self.document.values.push((field.id, stored));
        }
        let fields = self.mapping.fields();
        field.multi_fields.iter().try_for_each(|id| self.index(&fields[id.index()], value, copy))
    }

    fn convert(
        &mut self,
        field: &Field,
        value: &Scalar<'_>,
        copy: &mut Option<Range<usize>>,
    ) -> Result<Option<StoredValue>, ApiError> {
        let text = &*value.text;
        if field.kind.is_numeric() {
            let encoded = field.kind.encode_scalar(value, field.coerce);
            let encoded = encoded.map_err(|cause| unfit_because(&field.path, &field.kind, cause))?;
            return Ok(Some(StoredValue::Number(encoded)));
        }
        let is_used = field.indexed || field.doc_values;
        if !is_used || field.ignore_above.is_some_and(|limit| is_longer_than(text, limit as usize)) {
            return Ok(None);
        }
        if field.analyzer == AnalyzerName::Keyword && text.len() > MAX_TERM_BYTES {
            return Err(immense_term(&field.path, text));
        }
        let range = copy.get_or_insert_with(|| self.keep(text)).clone();
        if field.kind == FieldKind::Keyword {
            return Ok(Some(StoredValue::Keyword(range)));
        }
        self.positions += text.len() as u64 + 1 + u64::from(field.position_increment_gap);
        if self.positions > MAX_POSITIONS {
            return Err(unfit(&field.path, &field.kind, "the document has too many values to number their words"));
        }
        Ok(Some(StoredValue::Text(range)))
    }

    fn keep(&mut self, text: &str) -> Range<usize> {
        let start = self.document.strings.len();
        self.document.strings.push_str(text);
        start..start + text.len()
    }

    /// Refuses the document, or in a replay carries on with `instead`.
    fn refuse<T>(&self, error: ApiError, instead: T) -> Result<T, ApiError> {
        if self.is_replay { Ok(instead) } else { Err(error) }
    }
}

/// `ignore_above` counts UTF-16 code units, as Java does. There are never more of those than bytes.
fn is_longer_than(text: &str, limit: usize) -> bool {
    text.len() > limit && (text.is_ascii() || text.encode_utf16().nth(limit).is_some())
}

fn unfit(path: &str, kind: &FieldKind, fault: &str) -> ApiError {
    unparsable(format!("failed to parse field [{path}] of type [{}]: {fault}", kind.name()))
}

fn unfit_because(path: &str, kind: &FieldKind, cause: ApiError) -> ApiError {
    unfit(path, kind, &cause.reason).caused_by(cause)
}

fn not_an_object(path: &str) -> ApiError {
    let name = split_path(path).1;
    unparsable(format!(
        "object mapping for [{path}] tried to parse field [{name}] as object, but found a concrete value"
    ))
}

fn not_in_strict_mapping(path: &str) -> ApiError {
    let (parent, name) = split_path(path);
    let parent = if parent.is_empty() { "_doc" } else { parent };
    ErrorKind::StrictDynamicMapping
        .because(format!("mapping set to strict, dynamic introduction of [{name}] within [{parent}] is not allowed"))
}

fn immense_term(path: &str, text: &str) -> ApiError {
    ErrorKind::IllegalArgument.because(format!(
        "Document contains at least one immense term in field=\"{path}\": it has {} bytes, and the most is {MAX_TERM_BYTES}",
        text.len()
    ))
}
