//! A processor's `if`: the part of Painless that is one expression over the document.

mod parse;

use std::borrow::Cow;
use std::cmp::Ordering;

use serde_json::Value;

use crate::document::{Document, METADATA, kind_of, text_of};
use crate::options::{Options, bad_option};
use crate::{Result, illegal};

pub(crate) struct Condition {
    pub source: String,
    expression: Expression,
}

enum Expression {
    Literal(Value),
    /// `ctx`.
    Document,
    /// A step marked `true` is written `?.`, and gives null for null.
    Member(Box<Expression>, Box<Expression>, bool),
    Call(Box<Expression>, Method, Option<Box<Expression>>, bool),
    Not(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
    Equal(Box<Expression>, Box<Expression>),
    Order(Box<Expression>, fn(Ordering) -> bool, Box<Expression>),
    Is(Box<Expression>, fn(&Value) -> bool),
}

#[derive(Clone, Copy, Debug)]
enum Method {
    Contains,
    ContainsKey,
    StartsWith,
    EndsWith,
    Equals,
    EqualsIgnoreCase,
    IsEmpty,
    Size,
    ToLowerCase,
    ToUpperCase,
    Trim,
}

impl Condition {
    /// Takes the source alone, or a script object with it.
    pub fn compile(given: Value) -> Result<Self> {
        let source = match given {
            Value::String(source) => source,
            script => {
                let mut options = Options::of("if", script)?;
                options.choice("lang", &[("painless", ())])?;
                let source = options.required_text("source")?;
                options.finish("[if]").map(|()| source)?
            }
        };
        let refuse = |fault| bad_option("if", format_args!("Skerry runs only simple conditions, not scripts: {fault}"));
        Ok(Self { expression: parse::parse(&source).map_err(refuse)?, source })
    }

    pub fn holds(&self, document: &Document) -> Result<bool> {
        self.expression
            .truth(document)
            .map_err(|error| illegal(format!("the condition [{}] failed: {error}", self.source)))
    }
}

impl Expression {
    fn truth(&self, document: &Document) -> Result<bool> {
        let value = self.value(document)?;
        value.as_bool().ok_or_else(|| illegal(format!("a value of type [{}] is not a boolean", kind_of(&value))))
    }

    fn any_is(parts: &[Self], wanted: bool, document: &Document) -> Result<bool> {
        for part in parts {
            if part.truth(document)? == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn value<'a>(&'a self, document: &'a Document) -> Result<Cow<'a, Value>> {
        let truth = match self {
            Self::Literal(value) => return Ok(Cow::Borrowed(value)),
            Self::Document => return Ok(Cow::Borrowed(&document.source)),
            Self::Member(owner, key, is_safe) => {
                let key = key.value(document)?;
                if let (Self::Document, Some(at)) = (&**owner, METADATA.iter().position(|name| *key == *name)) {
                    return Ok(Cow::Borrowed(&document.metadata[at]));
                }
                return match owner.value(document)? {
                    Cow::Borrowed(owner) => member(owner, &key, *is_safe),
                    Cow::Owned(owner) => member(&owner, &key, *is_safe).map(|it| Cow::Owned(it.into_owned())),
                };
            }
            Self::Call(owner, method, argument, is_safe) => {
                let owner = owner.value(document)?;
                if *is_safe && owner.is_null() {
                    return Ok(owner);
                }
                let argument = argument.as_ref().map(|it| it.value(document)).transpose()?.unwrap_or_default();
                let misfit = || illegal(format!("cannot call [{method:?}] on a value of type [{}]", kind_of(&owner)));
                return method.apply(&owner, &argument).map(Cow::Owned).ok_or_else(misfit);
            }
            Self::Not(inner) => !inner.truth(document)?,
            Self::All(parts) => !Self::any_is(parts, false, document)?,
            Self::Any(parts) => Self::any_is(parts, true, document)?,
            Self::Equal(left, right) => are_equal(&*left.value(document)?, &*right.value(document)?),
            Self::Order(left, is_wanted, right) => {
                let order = compare_numbers(&*left.value(document)?, &*right.value(document)?);
                is_wanted(order.ok_or_else(|| illegal("only numbers have an order"))?)
            }
            Self::Is(inner, is_of_type) => is_of_type(&*inner.value(document)?),
        };
        Ok(Cow::Owned(truth.into()))
    }
}

fn member<'a>(owner: &'a Value, key: &Value, is_safe: bool) -> Result<Cow<'a, Value>> {
    let found = match (owner, key) {
        (Value::Object(_), Value::String(name)) => Some(&owner[name]),
        (Value::Array(elements), Value::String(name)) if name == "length" => {
            return Ok(Cow::Owned(elements.len().into()));
        }
        (Value::Array(elements), _) => key.as_u64().and_then(|at| elements.get(at as usize)),
        (Value::Null, _) if is_safe => Some(owner),
        _ => None,
    };
    found
        .map(Cow::Borrowed)
        .ok_or_else(|| illegal(format!("a value of type [{}] has no [{}]", kind_of(owner), text_of(key))))
}

pub(crate) fn compare_numbers(left: &Value, right: &Value) -> Option<Ordering> {
    match (left.as_i64(), right.as_i64()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

fn are_equal(left: &Value, right: &Value) -> bool {
    compare_numbers(left, right).map_or_else(|| left == right, Ordering::is_eq)
}

impl Method {
    fn apply(self, owner: &Value, argument: &Value) -> Option<Value> {
        let size = || match owner {
            Value::Array(elements) => Some(elements.len()),
            Value::Object(members) => Some(members.len()),
            _ => owner.as_str().map(|text| text.encode_utf16().count()),
        };
        Some(match self {
            Self::Contains => match owner {
                Value::Array(elements) => elements.contains(argument).into(),
                _ => owner.as_str()?.contains(argument.as_str()?).into(),
            },
            Self::ContainsKey => owner.as_object()?.contains_key(argument.as_str()?).into(),
            Self::StartsWith => owner.as_str()?.starts_with(argument.as_str()?).into(),
            Self::EndsWith => owner.as_str()?.ends_with(argument.as_str()?).into(),
            Self::Equals => (!owner.is_null()).then(|| owner == argument)?.into(),
            Self::EqualsIgnoreCase => {
                (Some(owner.as_str()?.to_lowercase()) == argument.as_str().map(str::to_lowercase)).into()
            }
            Self::IsEmpty => (size()? == 0).into(),
            Self::Size => size()?.into(),
            Self::ToLowerCase => owner.as_str()?.to_lowercase().into(),
            Self::ToUpperCase => owner.as_str()?.to_uppercase().into(),
            Self::Trim => owner.as_str()?.trim().into(),
        })
    }
}
