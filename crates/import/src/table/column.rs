//! Decides a column's type: the one way to read it, if there is one, that fits every value.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::TableOptions;
use super::date::{self, DateOrder};
use super::number::{self, DecimalMark};

/// Stand for "no value" among numbers, dates or booleans. Among text they are text.
const PLACEHOLDERS: [&str; 10] = ["-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none"];

const READINGS: [Reading; 5] = [
    Reading::Boolean,
    Reading::Number(DecimalMark::Point),
    Reading::Number(DecimalMark::Comma),
    Reading::Date(DateOrder::DayFirst),
    Reading::Date(DateOrder::MonthFirst),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reading {
    Boolean,
    Number(DecimalMark),
    Date(DateOrder),
}

impl Reading {
    fn json(self, cell: &str) -> Option<String> {
        match self {
            Self::Boolean => ["true", "false"].into_iter().find(|it| cell.eq_ignore_ascii_case(it)).map(str::to_owned),
            Self::Number(mark) => number::to_json(cell, mark),
            Self::Date(order) => date::to_iso(cell, order).map(|iso| format!("\"{iso}\"")),
        }
    }

    fn is_allowed_by(self, options: &TableOptions) -> bool {
        match self {
            Self::Boolean => true,
            Self::Number(mark) => options.decimal.is_none_or(|chosen| chosen == mark),
            Self::Date(order) => options.dates.is_none_or(|chosen| chosen == order),
        }
    }
}

/// Whether a cell holds a number, a date or a boolean.
pub fn is_data(cell: &str) -> bool {
    READINGS.iter().any(|reading| reading.json(cell).is_some())
}

fn is_placeholder(cell: &str) -> bool {
    PLACEHOLDERS.iter().any(|placeholder| cell.eq_ignore_ascii_case(placeholder))
}

/// What the values so far say of a column.
pub struct Survey {
    name: String,
    /// Those that fit every value.
    readings: Vec<Reading>,
    is_empty: bool,
    values_read: u64,
    /// The readings under which some value is not a whole number.
    fractional: Vec<Reading>,
    /// The first value on which two readings disagree.
    ambiguous: Option<(u64, String)>,
    doubt: Option<String>,
}

impl Survey {
    pub fn new(name: &str, options: &TableOptions) -> Self {
        let is_text = options.text.iter().any(|column| column == name);
        let readings = READINGS.into_iter().filter(|reading| !is_text && reading.is_allowed_by(options)).collect();
        let (name, fractional) = (name.to_owned(), Vec::new());
        Self { name, readings, is_empty: true, values_read: 0, fractional, ambiguous: None, doubt: None }
    }

    pub fn observe(&mut self, line: u64, cell: &str) {
        self.is_empty &= cell.is_empty();
        if self.readings.is_empty() || cell.is_empty() || is_placeholder(cell) {
            return;
        }
        let mut values = Vec::new();
        self.readings.retain(|reading| reading.json(cell).map(|value| values.push(value)).is_some());
        for (reading, value) in self.readings.iter().zip(&values) {
            if value.parse::<i64>().is_err() && !self.fractional.contains(reading) {
                self.fractional.push(*reading);
            }
        }
        match values.as_slice() {
            [] if self.values_read > 0 || number::is_decorated(cell) => {
                self.doubt = Some(format!("Column [{}] is text because line {line} holds [{cell}].", self.name));
            }
            [one, other] if one != other && self.ambiguous.is_none() => self.ambiguous = Some((line, cell.to_owned())),
            _ => {}
        }
        self.values_read += 1;
    }

    pub fn decide(self, delimiter: u8) -> Result<Column> {
        let reading = self.readings.first().copied().filter(|_| self.values_read > 0);
        if let ([first, _], Some((line, cell))) = (self.readings.as_slice(), &self.ambiguous) {
            let place = format!("line {line}, column [{}]: [{cell}]", self.name);
            match first {
                Reading::Date(_) => bail!("{place} could be two dates; pass --dates day-first or --dates month-first"),
                // Where a point groups thousands, a comma is the decimal mark and files use semicolons.
                _ if delimiter != b';' && !cell.contains(',') => {}
                _ => bail!("{place} could be two numbers; pass --decimal point or --decimal comma"),
            }
        }
        let field_type = match reading {
            _ if self.is_empty => None,
            None => Some("text"),
            Some(Reading::Boolean) => Some("boolean"),
            Some(Reading::Date(_)) => Some("date"),
            Some(number) if self.fractional.contains(&number) => Some("double"),
            Some(_) => Some("long"),
        };
        Ok(Column { name: self.name, reading, field_type, doubt: self.doubt })
    }
}

pub struct Column {
    pub name: String,
    /// None for text.
    reading: Option<Reading>,
    /// None when every cell is empty.
    field_type: Option<&'static str>,
    /// Why a column that looks like numbers or dates is text.
    pub doubt: Option<String>,
}

impl Column {
    /// None for a cell without a value.
    pub fn json(&self, cell: &str) -> Option<String> {
        match self.reading {
            Some(reading) => reading.json(cell),
            None => (!cell.is_empty()).then(|| Value::from(cell).to_string()),
        }
    }

    /// Text is mapped too, or a first value that looks like a date would make the field one.
    pub fn mapping(&self) -> Option<Value> {
        let keyword = json!({ "type": "keyword", "ignore_above": 256 });
        match self.field_type? {
            _ if self.name == "_id" => None,
            "text" => Some(json!({ "type": "text", "fields": { "keyword": keyword } })),
            other => Some(json!({ "type": other })),
        }
    }

    pub fn describe(&self) -> Option<String> {
        Some(format!("{} ({})", self.name, self.field_type?))
    }
}
