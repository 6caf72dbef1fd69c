//! Decides a column's type: the one way to read it, if there is one, that fits every value.

use std::borrow::Cow;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::TableOptions;
use super::date::{self, DateOrder};
use super::number::{self, Amount, DecimalMark};

/// Stand for "no value" among numbers, dates or booleans. Among text they are text.
const PLACEHOLDERS: [&str; 10] = ["-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none"];

/// How many values of a column of text are searched for a sign that it was meant to be something else.
const VALUES_SEARCHED: u64 = 100;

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
    /// Only on request, since it cannot be told from a number.
    SerialDate,
}

impl Reading {
    fn json(self, cell: &str) -> Option<String> {
        let cell = &*narrowed(cell);
        match self {
            Self::Boolean => ["true", "false"].into_iter().find(|it| cell.eq_ignore_ascii_case(it)).map(str::to_owned),
            Self::Number(mark) => number::to_json(cell, mark),
            Self::Date(order) => date::to_iso(cell, order).map(|iso| format!("\"{iso}\"")),
            Self::SerialDate => date::serial_to_iso(cell).map(|iso| format!("\"{iso}\"")),
        }
    }

    fn is_allowed_by(self, options: &TableOptions) -> bool {
        match self {
            Self::Boolean | Self::SerialDate => true,
            Self::Number(mark) => options.decimal.is_none_or(|chosen| chosen == mark),
            Self::Date(order) => options.dates.is_none_or(|chosen| chosen == order),
        }
    }
}

/// With the full-width digits and signs of East Asian keyboards as ASCII.
fn narrowed(cell: &str) -> Cow<'_, str> {
    let narrow = |c| match c {
        '！'..='～' => char::from((u32::from(c) - u32::from('！')) as u8 + b'!'),
        '\u{3000}' => ' ',
        other => other,
    };
    if cell.is_ascii() { cell.into() } else { cell.chars().map(narrow).collect() }
}

pub fn amount(cell: &str) -> Option<Amount> {
    Amount::parse(&narrowed(cell))
}

/// Whether a cell holds a number, a date or a boolean.
pub fn is_data(cell: &str) -> bool {
    READINGS.iter().any(|reading| reading.json(cell).is_some())
}

pub fn is_placeholder(cell: &str) -> bool {
    PLACEHOLDERS.iter().any(|placeholder| cell.eq_ignore_ascii_case(placeholder))
}

/// What the values so far say of a column.
#[derive(Default)]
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
    /// The first value that no reading fits.
    misfit: Option<(u64, String)>,
    /// How many of the first values are numbers, dates or booleans, and how many are amounts.
    data_values: u64,
    amounts: u64,
    /// Whether the user has asked for its amounts as numbers, and the unit that they have.
    drops_unit: bool,
    unit: Option<String>,
    /// Under the first reading that fits each value.
    sum: f64,
    /// The first value, for as long as every one could be a spreadsheet's date.
    likely_serial: Option<String>,
}

impl Survey {
    pub fn new(name: &str, options: &TableOptions) -> Self {
        let is_among = |columns: &[String]| columns.iter().any(|column| column == name);
        let readings = match () {
            () if is_among(&options.text) => Vec::new(),
            () if is_among(&options.serial_dates) => vec![Reading::SerialDate],
            () => READINGS.into_iter().filter(|reading| reading.is_allowed_by(options)).collect(),
        };
        Self {
            name: name.to_owned(),
            readings,
            is_empty: true,
            drops_unit: is_among(&options.number),
            ..Self::default()
        }
    }

    pub fn observe(&mut self, line: u64, cell: &str) -> Result<()> {
        self.is_empty &= cell.is_empty();
        if cell.is_empty() || is_placeholder(cell) {
            return Ok(());
        }
        self.values_read += 1;
        if self.values_read <= VALUES_SEARCHED {
            let is_data = is_data(cell);
            self.data_values += u64::from(is_data);
            self.amounts += u64::from(!is_data && amount(cell).is_some());
        }
        if self.readings.is_empty() {
            return Ok(());
        }
        let was_requested = self.drops_unit || self.readings == [Reading::SerialDate];
        let bare = self.without_unit(line, cell)?;
        let mut values = Vec::new();
        self.readings.retain(|reading| reading.json(&bare).map(|value| values.push(value)).is_some());
        for (reading, value) in self.readings.iter().zip(&values) {
            if value.parse::<i64>().is_err() && !self.fractional.contains(reading) {
                self.fractional.push(*reading);
            }
        }
        match values.as_slice() {
            [] if was_requested => bail!("line {line}, column [{}]: [{cell}] is not such a number", self.name),
            [] => self.misfit = Some((line, cell.to_owned())),
            [one, other] if one != other && self.ambiguous.is_none() => self.ambiguous = Some((line, cell.to_owned())),
            _ => {}
        }
        let number = values.first().and_then(|value| value.parse().ok());
        self.sum += number.unwrap_or(0.0);
        if !number.is_some_and(|number| date::LIKELY_SERIALS.contains(&number)) {
            self.likely_serial = None;
        } else if self.values_read == 1 {
            self.likely_serial = values.into_iter().next();
        }
        Ok(())
    }

    fn without_unit<'a>(&mut self, line: u64, cell: &'a str) -> Result<Cow<'a, str>> {
        let Some(Amount { number, unit }) = self.drops_unit.then(|| amount(cell)).flatten() else {
            return Ok(cell.into());
        };
        if !unit.is_empty() {
            let first = self.unit.get_or_insert_with(|| unit.clone());
            if *first != unit {
                bail!("line {line}, column [{}]: [{cell}] is not in [{first}], as the values above it are", self.name);
            }
        }
        Ok(number.into())
    }

    /// Whether the cell holds the sum of the values so far, give or take their rounding.
    pub fn adds_up_to(&self, cell: &str) -> bool {
        let Some(Amount { number, .. }) = amount(cell) else { return false };
        let mut totals = self.readings.iter().filter_map(|reading| reading.json(&number)?.parse::<f64>().ok());
        self.values_read > 0 && totals.any(|total| (total - self.sum).abs() <= self.sum.abs() / 1000.0)
    }

    /// Whether it has values, and none of them is text.
    pub fn holds_data(&self) -> bool {
        self.values_read > 0 && !self.readings.is_empty()
    }

    fn doubt(&self) -> Option<String> {
        let (name, searched) = (&self.name, self.values_read.min(VALUES_SEARCHED));
        if let Some(serial) = self.likely_serial.as_ref().filter(|_| self.holds_data() && !self.drops_unit) {
            let date = date::serial_to_iso(serial)?;
            return Some(format!(
                "Column [{name}] is numbers. If they are a spreadsheet's dates, and {serial} is {date}, pass \
                 --serial-dates '{name}'."
            ));
        }
        let (line, cell) = self.misfit.as_ref()?;
        let cause = format!("Column [{name}] is text because line {line} holds [{cell}].");
        if self.amounts > 0 && self.amounts + self.data_values == searched {
            return Some(format!(
                "{cause} To read such amounts as numbers, without their unit, pass --number '{name}'."
            ));
        }
        // Digits alone are a code, which is meant to be text.
        ((self.data_values + self.amounts) * 2 >= searched && !number::is_digits(cell)).then_some(cause)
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
            Some(Reading::Date(_) | Reading::SerialDate) => Some("date"),
            Some(number) if self.fractional.contains(&number) => Some("double"),
            Some(_) => Some("long"),
        };
        Ok(Column { doubt: self.doubt(), name: self.name, reading, drops_unit: self.drops_unit, field_type })
    }
}

pub struct Column {
    pub name: String,
    /// None for text.
    reading: Option<Reading>,
    drops_unit: bool,
    /// None when every cell is empty.
    field_type: Option<&'static str>,
    /// Why it may not have the type that was meant.
    pub doubt: Option<String>,
}

impl Column {
    /// None for a cell without a value.
    pub fn json(&self, cell: &str) -> Option<String> {
        match self.reading {
            Some(reading) if self.drops_unit => reading.json(amount(cell).as_ref().map_or(cell, |it| &it.number)),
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
