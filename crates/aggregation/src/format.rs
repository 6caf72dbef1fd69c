//! How keys and values are shown.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use skerry_dsl::{DecimalFormat, java_double};
use skerry_model::dates::{DateFormat, Zone};
use skerry_model::mapping::FieldKind;

use crate::Result;
use crate::key::Key;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Format {
    #[default]
    Raw,
    Decimal(Box<DecimalFormat>),
    Date(DateFormat, Zone),
    Boolean,
    Ip,
    Binary,
}

impl Format {
    pub fn decimal(pattern: Option<&str>) -> Result<Self> {
        Ok(pattern.map(DecimalFormat::parse).transpose()?.map_or(Self::Raw, |format| Self::Decimal(Box::new(format))))
    }

    /// What goes under `value_as_string` or `key_as_string`, if anything.
    pub fn number(&self, number: f64) -> Option<String> {
        match self {
            Self::Decimal(format) => Some(format.format(number)),
            Self::Date(format, zone) => Some(format.format(number as i64, zone)),
            Self::Boolean => Some((number != 0.0).to_string()),
            Self::Raw | Self::Ip | Self::Binary => None,
        }
    }

    /// Like [`Self::number`], for a key that may be a term, which is its own text.
    pub fn key_as_string(&self, key: &Key) -> Option<String> {
        if matches!(key, Key::Null | Key::Term(_)) { None } else { self.number(key.as_f64()) }
    }

    pub fn text(&self, key: &Key) -> String {
        self.key_as_string(key).unwrap_or_else(|| match (key, self) {
            (Key::Term(term), Self::Ip) => FieldKind::Ip.term_text(term).into_owned(),
            (Key::Term(term), Self::Binary) => FieldKind::Binary.term_text(term).into_owned(),
            (Key::Term(term), _) => String::from_utf8_lossy(term).into_owned(),
            (Key::Double(number), _) => java_double(*number),
            _ => key.as_integer().to_string(),
        })
    }

    /// What goes under `key`.
    pub fn plain(&self, key: &Key) -> Value {
        match *key {
            Key::Long(number) => number.into(),
            Key::Unsigned(number) => number.into(),
            Key::Double(number) => json_number(number),
            Key::Term(_) => self.text(key).into(),
            Key::Null | Key::List(_) => Value::Null,
        }
    }

    /// A part of a key of several fields, which has no `key_as_string` of its own.
    pub fn part(&self, key: &Key) -> Value {
        match (self, key) {
            (Self::Boolean, Key::Long(flag)) => (*flag != 0).into(),
            _ => self.key_as_string(key).map_or_else(|| self.plain(key), Value::from),
        }
    }
}

/// JSON has no infinities and no NaN, so they are written as strings.
pub fn json_number(number: f64) -> Value {
    if number.is_finite() { number.into() } else { java_double(number).into() }
}
