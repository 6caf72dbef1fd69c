//! A JSON value in memory that keeps its keys' order and its numbers' digits.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::{Reader, Scalar, ScalarKind, Token};
use crate::ApiError;
use crate::json::{Object, write_array, write_value};

/// Two objects are equal whatever the order of their keys.
pub(crate) type Members<'a> = IndexMap<Cow<'a, str>, Tree<'a>>;

#[derive(Debug, PartialEq)]
pub(crate) enum Tree<'a> {
    Object(Members<'a>),
    Array(Vec<Tree<'a>>),
    Null,
    Scalar(Scalar<'a>),
}

impl<'a> Tree<'a> {
    pub fn parse_object(source: &'a [u8]) -> Result<Members<'a>, ApiError> {
        Reader::read_object(source, Self::read_members)
    }

    fn read(reader: &mut Reader<'a>) -> Result<Self, ApiError> {
        Ok(match reader.token()? {
            Token::Object => Self::Object(Self::read_members(reader)?),
            Token::Array => {
                let mut elements = Vec::new();
                reader.elements(|reader| Self::read(reader).map(|element| elements.push(element)))?;
                Self::Array(elements)
            }
            Token::Null => Self::Null,
            Token::Scalar(scalar) => Self::Scalar(scalar),
        })
    }

    fn read_members(reader: &mut Reader<'a>) -> Result<Members<'a>, ApiError> {
        let mut members = Members::new();
        reader.members(|reader, key| {
            members.insert(key.clone(), Self::read(reader)?);
            Ok(())
        })?;
        Ok(members)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Object(members) => Object::write(out, |object| {
                members.iter().for_each(|(key, value)| value.write(object.escaped_key(key)));
            }),
            Self::Array(elements) => write_array(out, elements, Self::write),
            Self::Null => out.extend_from_slice(b"null"),
            Self::Scalar(Scalar { kind: ScalarKind::String, text }) => write_value(text, out),
            Self::Scalar(scalar) => out.extend_from_slice(scalar.text.as_bytes()),
        }
    }
}
