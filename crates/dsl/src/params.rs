//! Reads the parameters of one clause of a search, as leniently as Elasticsearch does: `"5"` is a number.

use serde_json::{Map, Value};

use skerry_model::{ApiError, ErrorKind};

pub(super) fn malformed(reason: impl Into<String>) -> ApiError {
    ErrorKind::Parsing.because(reason)
}

pub(super) fn unsupported(what: impl std::fmt::Display) -> ApiError {
    ErrorKind::IllegalArgument.because(format!("Skerry does not support {what}"))
}

/// A value, with the names that an error about it should give.
#[derive(Clone, Copy)]
pub(super) struct Param<'a> {
    clause: &'a str,
    pub name: &'a str,
    pub value: &'a Value,
}

impl<'a> Param<'a> {
    pub fn new(clause: &'a str, name: &'a str, value: &'a Value) -> Self {
        Self { clause, name, value }
    }

    /// The members of an object, as the parameters of the clause that it is.
    pub fn members_of(self, clause: &'a str) -> Result<impl Iterator<Item = Param<'a>>, ApiError> {
        Ok(self.object()?.iter().map(move |(name, value)| Param::new(clause, name, value)))
    }

    /// The only member of an object, such as the field of a `term` query.
    pub fn only_member(self, what: &str) -> Result<Param<'a>, ApiError> {
        let mut members = self.members_of(self.name)?;
        match (members.next(), members.next()) {
            (Some(only), None) => Ok(only),
            (None, _) => Err(ErrorKind::IllegalArgument.because(format!("[{}] needs a {what}", self.name))),
            (Some(first), Some(second)) => Err(malformed(format!(
                "[{}] takes one {what}, found [{}] and [{}]",
                self.name, first.name, second.name
            ))),
        }
    }

    /// The elements of an array. Null stands for none, and any other value for itself.
    pub fn elements(self) -> impl Iterator<Item = Param<'a>> {
        let values = match self.value {
            Value::Array(values) => values.as_slice(),
            Value::Null => &[],
            value => std::slice::from_ref(value),
        };
        values.iter().map(move |value| Param { value, ..self })
    }

    pub fn object(self) -> Result<&'a Map<String, Value>, ApiError> {
        self.value.as_object().ok_or_else(|| self.expected("an object"))
    }

    pub fn scalar(self) -> Result<Value, ApiError> {
        match self.value {
            Value::String(_) | Value::Number(_) | Value::Bool(_) => Ok(self.value.clone()),
            _ => Err(self.expected("a string, a number or a boolean")),
        }
    }

    pub fn text(self) -> Result<String, ApiError> {
        Ok(match self.scalar()? {
            Value::String(text) => text,
            other => other.to_string(),
        })
    }

    pub fn flag(self) -> Result<bool, ApiError> {
        let parsed = self.value.as_bool().or_else(|| self.value.as_str()?.parse().ok());
        parsed.ok_or_else(|| self.expected("true or false"))
    }

    pub fn number(self) -> Result<f64, ApiError> {
        let parsed = self.value.as_f64().or_else(|| self.value.as_str()?.parse().ok());
        parsed.filter(|number| number.is_finite()).ok_or_else(|| self.expected("a number"))
    }

    /// A whole number from zero to the largest that Elasticsearch takes. A fraction is dropped.
    pub fn count(self) -> Result<u32, ApiError> {
        let number = self.number()?.trunc();
        if number < 0.0 {
            let reason = format!("[{}] parameter cannot be negative, found [{number}]", self.name);
            return Err(ErrorKind::IllegalArgument.because(reason));
        }
        if number > f64::from(i32::MAX) {
            return Err(self.expected("at most 2147483647"));
        }
        Ok(number as u32)
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<T, ApiError> {
        let text = self.text()?;
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text));
        chosen.map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            let (name, clause, names) = (self.name, self.clause, names.join(", "));
            ErrorKind::IllegalArgument
                .because(format!("[{name}] of [{clause}] must be one of [{names}], found [{text}]"))
        })
    }

    /// Accepts a switch that Skerry lacks for as long as it is in the position that changes nothing.
    pub fn must_be(self, harmless: bool) -> Result<(), ApiError> {
        if self.flag()? == harmless { Ok(()) } else { Err(self.unsupported()) }
    }

    pub fn expected(self, what: &str) -> ApiError {
        let found = match self.value {
            Value::Object(_) => "an object".to_owned(),
            Value::Array(_) => "an array".to_owned(),
            scalar => format!("[{scalar:.100}]"),
        };
        malformed(format!("[{}] of [{}] must be {what}, found {found}", self.name, self.clause))
    }

    pub fn unsupported(self) -> ApiError {
        unsupported(format_args!("[{}] in [{}]", self.name, self.clause))
    }

    /// Refuses a parameter, telling those that Elasticsearch has from mistakes.
    pub fn refuse(self, known_to_elasticsearch: &str) -> ApiError {
        if is_listed(self.name, known_to_elasticsearch) {
            return self.unsupported();
        }
        malformed(format!("[{}] has no parameter [{}]", self.clause, self.name))
    }
}

pub(super) fn is_listed(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

pub(super) fn required<T>(value: Option<T>, clause: &str, name: &str) -> Result<T, ApiError> {
    value.ok_or_else(|| malformed(format!("[{clause}] needs [{name}]")))
}
