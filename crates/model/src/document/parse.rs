//! Walks a source beside its mapping, in one pass, and finds the place of each value.

use super::values::{Recorder, unfit, unfit_because};
use super::{Parsed, ParsedDocument, as_document_error};
use crate::mapping::{
    Dynamic, DynamicKind, Field, FieldKind, MAX_DEPTH, Mapping, Node, NumberKind, Object, push_name,
    refuse_metadata_field, split_key, split_path, unparsable,
};
use crate::settings::IndexSettings;
use crate::source::{Reader, Scalar, Token};
use crate::{ApiError, ErrorKind};

pub fn parse_document(mapping: &Mapping, settings: &IndexSettings, source: &[u8]) -> Result<Parsed, ApiError> {
    let recorder = Parser::run(mapping, settings, source, false).map_err(as_document_error)?;
    if recorder.new_fields.is_empty() {
        return Ok(Parsed::Document(recorder.document));
    }
    // What a template makes of an object, or copies elsewhere, shows only once its field is there.
    let mut fields = recorder.new_fields;
    for _ in 0..if mapping.has_templates() { MAX_DEPTH } else { 0 } {
        let wider = mapping.with_dynamic(&fields, settings)?;
        let more = Parser::run(&wider, settings, source, false).map_err(as_document_error)?.new_fields;
        if more.is_empty() {
            break;
        }
        fields.extend(more);
    }
    Ok(Parsed::NeedsFields(fields))
}

/// Parses a source that was accepted earlier, perhaps under an older mapping. Whatever no longer fits is left out.
pub fn reparse_document(mapping: &Mapping, settings: &IndexSettings, source: &[u8]) -> ParsedDocument {
    // Only a source that is not JSON fails here, and none such was ever accepted.
    Parser::run(mapping, settings, source, true).map(|recorder| recorder.document).unwrap_or_default()
}

struct Parser<'a> {
    mapping: &'a Mapping,
    /// The full name of the value being read.
    path: String,
    recorder: Recorder<'a>,
}

/// Where in the mapping a value falls.
#[derive(Clone, Copy)]
enum Place<'a> {
    Field(&'a Field),
    /// An object, and what the one around it does with new fields.
    Object(Object, Dynamic),
    /// A name that may join the mapping.
    New(Dynamic),
    DocCount,
    Ignored,
}

/// How the keys of one object are read.
#[derive(Clone, Copy)]
struct Scope {
    dynamic: Dynamic,
    flat: bool,
}

impl<'a> Parser<'a> {
    fn run(
        mapping: &'a Mapping,
        settings: &'a IndexSettings,
        source: &[u8],
        is_replay: bool,
    ) -> Result<Recorder<'a>, ApiError> {
        let recorder = Recorder::new(mapping, settings, source.len(), is_replay);
        let mut parser = Self { mapping, path: String::with_capacity(64), recorder };
        Reader::read_object(source, |reader| parser.object(reader, parser.root()))?;
        parser.recorder.finish().map(|()| parser.recorder)
    }

    fn root(&self) -> Place<'a> {
        Place::Object(self.mapping.root.object, Dynamic::default())
    }

    fn object(&mut self, reader: &mut Reader<'_>, place: Place<'a>) -> Result<(), ApiError> {
        self.within(place, |parser, scope| match scope {
            Some(scope) => reader.members(|reader, key| parser.member(reader, key, scope)),
            None => reader.skip(&Token::Object),
        })
    }

    /// Reads the inside of an object, which is a document of its own if it is nested.
    fn within(
        &mut self,
        place: Place<'a>,
        read: impl FnOnce(&mut Self, Option<Scope>) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let scope = self.scope(place)?;
        match place {
            Place::Object(object, _) if object.nested && scope.is_some() => {
                self.recorder.open_nested(&self.path)?;
                read(self, scope).map(|()| self.recorder.close_nested(object))
            }
            _ => read(self, scope),
        }
    }

    /// How an object's keys are read, or `None` if it is to be passed over.
    fn scope(&mut self, place: Place<'a>) -> Result<Option<Scope>, ApiError> {
        match place {
            Place::Object(Object { disabled: true, .. }, _) | Place::Ignored => Ok(None),
            Place::Object(Object { dynamic, flat, .. }, inherited) => {
                Ok(Some(Scope { dynamic: dynamic.unwrap_or(inherited), flat }))
            }
            Place::New(dynamic) => {
                let is_plain = self.add(DynamicKind::Object, dynamic)?;
                Ok(is_plain.then_some(Scope { dynamic, flat: false }))
            }
            Place::Field(field) => self.recorder.malformed(field, unfit(field, "found an object")).map(|()| None),
            Place::DocCount => Err(unparsable("Field [_doc_count] must be a positive integer".to_owned())),
        }
    }

    /// Reads the value of a key. `{"a.b": 1}` is read as `{"a": {"b": 1}}`, and in a flat scope the other way round.
    fn member(&mut self, reader: &mut Reader<'_>, key: &str, scope: Scope) -> Result<(), ApiError> {
        let (name, rest) = match split_key(key) {
            Ok(_) if scope.flat => (key, None),
            Ok(split) => split,
            Err(error) => return self.recorder.refuse(error).and_then(|()| self.value(reader, Place::Ignored)),
        };
        let parent_length = self.path.len();
        push_name(&mut self.path, name);
        if scope.flat && reader.is_at_object() && !self.mapping.field(&self.path).is_some_and(Field::takes_objects) {
            reader.token()?;
            reader.members(|reader, key| self.member(reader, key, scope))?;
        } else {
            match (self.place(scope.dynamic)?, rest) {
                (place, None) => self.value(reader, place)?,
                (Place::Field(field), Some(key)) if field.has_keys() => self.recorder.keyed(reader, field, key)?,
                (place, Some(rest)) => self.within(place, |parser, scope| match scope {
                    Some(scope) => parser.member(reader, rest, scope),
                    None => reader.raw_value().map(drop),
                })?,
            }
        }
        self.path.truncate(parent_length);
        Ok(())
    }

    fn place(&self, dynamic: Dynamic) -> Result<Place<'a>, ApiError> {
        match self.mapping.node(&self.path) {
            Some(Node::Field(id)) => Ok(Place::Field(&self.mapping.fields()[id.index()])),
            Some(Node::Object(object)) => Ok(Place::Object(object, dynamic)),
            None if self.path == "_doc_count" => Ok(Place::DocCount),
            _ if self.recorder.is_replay => Ok(Place::Ignored),
            Some(Node::Alias) => Err(unparsable(format!("Cannot write to a field alias [{}].", self.path))),
            None => refuse_metadata_field(&self.path).and_then(|()| match dynamic {
                Dynamic::Ignore => Ok(Place::Ignored),
                Dynamic::Refuse => Err(not_in_strict_mapping("strict", &self.path)),
                _ => Ok(Place::New(dynamic)),
            }),
        }
    }

    fn value(&mut self, reader: &mut Reader<'_>, place: Place<'a>) -> Result<(), ApiError> {
        if let Place::Field(field) = place
            && field.takes_objects()
            && reader.is_at_container()
        {
            return self.recorder.structured(reader, field);
        }
        match reader.token()? {
            Token::Scalar(value) => self.scalar(&value, place, true),
            Token::Object => self.object(reader, place),
            Token::Array => reader.elements(|reader| self.value(reader, place)),
            Token::Null => match place {
                Place::Field(field) => self.recorder.index(field, None),
                _ => Ok(()),
            },
        }
    }

    /// A value that is itself a copy is not copied on.
    fn scalar(&mut self, value: &Scalar<'_>, place: Place<'a>, may_copy: bool) -> Result<(), ApiError> {
        match place {
            Place::Field(field) => {
                self.recorder.index(field, Some(value))?;
                field.copy_to.iter().filter(|_| may_copy).try_for_each(|target| self.copy(value, target))
            }
            Place::New(dynamic) => self.add_field(value, dynamic),
            Place::Object(Object { disabled: true, .. }, _) | Place::Ignored => Ok(()),
            Place::Object(..) => self.recorder.refuse(not_an_object(&self.path)),
            Place::DocCount => self.recorder.doc_count(value),
        }
    }

    fn copy(&mut self, value: &Scalar<'_>, target: &str) -> Result<(), ApiError> {
        if let Some(field) = self.mapping.field(target) {
            return self.recorder.index(field, Some(value));
        }
        let (origin, mut place, mut rest) = (std::mem::take(&mut self.path), self.root(), Some(target));
        while let Some(key) = rest {
            let Some(scope) = self.scope(place)? else {
                place = Place::Ignored;
                break;
            };
            let name;
            (name, rest) = if scope.flat { (key, None) } else { split_key(key)? };
            push_name(&mut self.path, name);
            place = self.place(scope.dynamic)?;
        }
        self.scalar(value, place, false).map(|()| self.path = origin)
    }

    fn add_field(&mut self, value: &Scalar<'_>, dynamic: Dynamic) -> Result<(), ApiError> {
        let kind = self.mapping.detect(value);
        let number = match kind {
            DynamicKind::Long => Some(FieldKind::Number(NumberKind::Long)),
            DynamicKind::Float => Some(FieldKind::Number(NumberKind::Float)),
            _ => None,
        };
        // A document that is going to be refused must not change the mapping first.
        if let (true, Some(number)) = (self.add(kind, dynamic)?, number) {
            number.encode_scalar(value, true).map_err(|cause| unfit_because(&self.path, number.name(), cause))?;
        }
        Ok(())
    }

    /// Notes the current name as new, if the scope lets it join. Returns whether it joins without a template.
    fn add(&mut self, kind: DynamicKind, dynamic: Dynamic) -> Result<bool, ApiError> {
        let is_plain = self.mapping.template(&self.path, &kind).is_none();
        match dynamic {
            _ if self.recorder.skips_new_field(&self.path, &kind) => Ok(false),
            Dynamic::IgnoreWithoutTemplate if is_plain => Ok(false),
            Dynamic::RefuseWithoutTemplate if is_plain => {
                Err(not_in_strict_mapping("strict_allow_templates", &self.path))
            }
            _ => self.recorder.new_fields.add(self.mapping, &self.path, kind).map(|()| is_plain),
        }
    }
}

fn not_an_object(path: &str) -> ApiError {
    let name = split_path(path).1;
    unparsable(format!(
        "object mapping for [{path}] tried to parse field [{name}] as object, but found a concrete value"
    ))
}

fn not_in_strict_mapping(mode: &str, path: &str) -> ApiError {
    let (parent, name) = split_path(path);
    let parent = if parent.is_empty() { "_doc" } else { parent };
    ErrorKind::StrictDynamicMapping
        .because(format!("mapping set to {mode}, dynamic introduction of [{name}] within [{parent}] is not allowed"))
}
