//! Compiles the patterns of Java's `DateTimeFormatter`, with English names and ISO weeks.

use std::iter::Peekable;
use std::str::Chars;

const MAX_OPTIONAL_NESTING: usize = 16;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Java,
    /// A named format: a fraction has any number of digits, and a zone is an offset in any form or a name.
    Strict,
    /// Like `Strict`, and numbers may lack their leading zeros.
    Lenient,
}

/// A number that a date can spell out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Year,
    WeekYear,
    Month,
    Week,
    DayOfYear,
    Day,
    Weekday,
    /// 1 before noon, and 2 from then on.
    HalfOfDay,
    Hour,
    /// From 1 to 12.
    ClockHour,
    Minute,
    Second,
}

impl Part {
    pub const COUNT: usize = Self::Second as usize + 1;
}

#[derive(Debug)]
pub(super) enum Item {
    Literal(char),
    /// Written with `width` digits or more.
    Number {
        part: Part,
        width: usize,
        least_digits: usize,
        most_digits: usize,
    },
    /// A year from 2000 to 2099, in two digits.
    ShortYear(Part),
    /// The names of the values from 1 up.
    Name {
        part: Part,
        names: Vec<&'static str>,
    },
    /// Of a second. It is written with `width` digits, of which those past `kept_zeros` are dropped if they are zeros.
    Fraction {
        width: usize,
        kept_zeros: usize,
        least_digits: usize,
        most_digits: usize,
    },
    /// A point, or when reading also a comma.
    DecimalMark,
    Zone(ZoneStyle),
    Optional(Vec<Item>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ZoneStyle {
    /// `zulu`: UTC is `Z`. `short`: whole hours are written without minutes.
    Offset { separator: &'static str, zulu: bool, short: bool },
    /// Reads a name or any offset, and writes an offset.
    Any,
    /// Reads a name or any offset, and writes the name if there is one.
    Name,
}

/// The error is what is wrong with the pattern.
pub(super) fn compile(pattern: &str, dialect: Dialect) -> Result<Vec<Item>, String> {
    section(&mut pattern.chars().peekable(), dialect, 0)
}

fn section(pattern: &mut Peekable<Chars<'_>>, dialect: Dialect, nesting: usize) -> Result<Vec<Item>, String> {
    let mut items = Vec::new();
    while let Some(next) = pattern.next() {
        match next {
            '[' if nesting == MAX_OPTIONAL_NESTING => return Err("optional sections are nested too deeply".to_owned()),
            '[' => items.push(Item::Optional(section(pattern, dialect, nesting + 1)?)),
            ']' if nesting > 0 => break,
            ']' | '{' | '}' | '#' => return Err(format!("unexpected [{next}]")),
            '\'' => items.extend(quoted(pattern)?.chars().map(Item::Literal)),
            '.' if dialect != Dialect::Java => items.push(Item::DecimalMark),
            'a'..='z' | 'A'..='Z' => {
                let count = 1 + std::iter::from_fn(|| pattern.next_if_eq(&next)).count();
                let unknown = || format!("Skerry does not support [{}] in a pattern", next.to_string().repeat(count));
                items.push(letters(next, count, dialect).ok_or_else(unknown)?);
            }
            _ => items.push(Item::Literal(next)),
        }
    }
    Ok(items)
}

/// Reads up to a closing quote. Two quotes in a row stand for one.
fn quoted(pattern: &mut Peekable<Chars<'_>>) -> Result<String, String> {
    let mut text = String::new();
    loop {
        match pattern.next().ok_or("a quote is not closed")? {
            '\'' if pattern.next_if_eq(&'\'').is_none() => return Ok(if text.is_empty() { "'".into() } else { text }),
            other => text.push(other),
        }
    }
}

fn letters(letter: char, count: usize, dialect: Dialect) -> Option<Item> {
    let number = |part, most_digits| {
        let least_digits = if dialect == Dialect::Lenient { 1 } else { count };
        (count <= most_digits).then_some(Item::Number { part, width: count, least_digits, most_digits })
    };
    let name = |part, names: &[&'static str]| {
        let names = names.iter().map(|name| if count < 4 { &name[..name.len().min(3)] } else { name }).collect();
        (count <= 4).then_some(Item::Name { part, names })
    };
    match (letter, count) {
        ('y' | 'u', 2) => Some(Item::ShortYear(Part::Year)),
        ('Y', 2) => Some(Item::ShortYear(Part::WeekYear)),
        ('y' | 'u', _) => number(Part::Year, 4),
        ('Y', _) => number(Part::WeekYear, 4),
        ('M' | 'L', 1 | 2) => number(Part::Month, 2),
        ('M' | 'L', _) => name(Part::Month, &MONTHS),
        ('w', _) => number(Part::Week, 2),
        ('D', _) => number(Part::DayOfYear, 3),
        ('d', _) => number(Part::Day, 2),
        ('e', 1 | 2) => number(Part::Weekday, count),
        ('E' | 'e', _) => name(Part::Weekday, &WEEKDAYS),
        ('a', 1) => name(Part::HalfOfDay, &["AM", "PM"]),
        ('H', _) => number(Part::Hour, 2),
        ('h', _) => number(Part::ClockHour, 2),
        ('m', _) => number(Part::Minute, 2),
        ('s', _) => number(Part::Second, 2),
        ('S', ..=9) if dialect == Dialect::Java => {
            Some(Item::Fraction { width: count, kept_zeros: count, least_digits: count, most_digits: count })
        }
        ('S', ..=9) => Some(Item::Fraction { width: count, kept_zeros: 3, least_digits: 1, most_digits: 9 }),
        _ => zone_style(letter, count, dialect).map(Item::Zone),
    }
}

fn zone_style(letter: char, count: usize, dialect: Dialect) -> Option<ZoneStyle> {
    let offset = |separator, zulu, short| Some(ZoneStyle::Offset { separator, zulu, short });
    match (letter, count) {
        ('X', _) if dialect != Dialect::Java => Some(ZoneStyle::Any),
        ('X' | 'x', 1 | 2 | 4) => offset("", letter == 'X', count == 1),
        ('X' | 'x', 3 | 5) => offset(":", letter == 'X', false),
        ('Z', ..=3) => offset("", false, false),
        ('Z', 5) => offset(":", true, false),
        ('V', 2) | ('z', ..=3) => Some(ZoneStyle::Name),
        _ => None,
    }
}
