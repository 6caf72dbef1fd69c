//! The tables of `_cat`: choosing columns, sorting rows, and writing them as text or JSON.

use std::cmp::Ordering;

use serde_json::{Map, Value};
use skerry_model::names::wildcard_match;
use skerry_model::{ApiError, ErrorKind, units};

use crate::rest::params::invalid;
use crate::rest::{Reply, Request};

pub struct Column<Row> {
    /// Its name and then its aliases, separated by commas.
    names: &'static str,
    help: &'static str,
    is_default: bool,
    cell: fn(&Row) -> Cell,
}

impl<Row> Column<Row> {
    pub const fn shown(names: &'static str, help: &'static str, cell: fn(&Row) -> Cell) -> Self {
        Self { names, help, is_default: true, cell }
    }

    /// A column that appears only when `h` asks for it.
    pub const fn optional(names: &'static str, help: &'static str, cell: fn(&Row) -> Cell) -> Self {
        Self { names, help, is_default: false, cell }
    }

    fn name(&self) -> &'static str {
        self.names.split_once(',').map_or(self.names, |(name, _)| name)
    }

    fn is_called(&self, wanted: &str) -> bool {
        self.names.split(',').any(|name| wildcard_match(wanted, name))
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Empty,
    Text(String),
    Count(u64),
    Bytes(u64),
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn count(count: impl Into<u64>) -> Self {
        Self::Count(count.into())
    }

    pub fn maybe<T>(value: Option<T>, cell: impl FnOnce(T) -> Self) -> Self {
        value.map_or(Self::Empty, cell)
    }

    fn render(&self, byte_unit: Option<u64>) -> Option<String> {
        Some(match self {
            Self::Empty => return None,
            Self::Text(text) => text.clone(),
            Self::Count(count) => count.to_string(),
            Self::Bytes(bytes) => byte_unit.map_or_else(|| units::format_bytes(*bytes), |it| (bytes / it).to_string()),
        })
    }
}

/// A table as the parameters `h`, `s`, `v`, `bytes`, `format` and `help` ask for it.
pub struct Table<Row: 'static> {
    all: &'static [Column<Row>],
    /// Each under the name by which it was asked for.
    chosen: Vec<(String, &'static Column<Row>)>,
    /// Each with whether it descends.
    sort: Vec<(&'static Column<Row>, bool)>,
    byte_unit: Option<u64>,
    with_header: bool,
    as_json: bool,
    as_help: bool,
}

impl<Row> Table<Row> {
    pub fn new(all: &'static [Column<Row>], request: &mut Request) -> Result<Self, ApiError> {
        request.reads_local_state()?;
        let params = &mut request.params;
        params.ignore(&["time"]);
        let byte_unit =
            |unit: String| units::byte_unit(&unit).ok_or_else(|| invalid("bytes", &unit, "b, kb, mb or gb"));
        Ok(Self {
            all,
            chosen: choose_columns(all, params.list("h")),
            sort: params.list("s").iter().map(|key| sort_key(all, key)).collect::<Result<_, _>>()?,
            byte_unit: params.text("bytes").map(byte_unit).transpose()?,
            with_header: params.flag("v")?,
            as_help: params.flag("help")?,
            as_json: request.prefers_json,
        })
    }

    pub fn reply(&self, mut rows: Vec<Row>) -> Reply {
        if self.as_help {
            return Reply::text(self.help());
        }
        rows.sort_by(|one, other| self.compare(one, other));
        let cells = rows.iter().map(|row| self.chosen.iter().map(|(_, column)| (column.cell)(row)).collect());
        let cells: Vec<Vec<Cell>> = cells.collect();
        if self.as_json { Reply::json(&self.json(&cells)) } else { Reply::text(self.text(cells)) }
    }

    fn compare(&self, one: &Row, other: &Row) -> Ordering {
        let by_key = self.sort.iter().map(|(column, descends)| {
            let order = (column.cell)(one).cmp(&(column.cell)(other));
            if *descends { order.reverse() } else { order }
        });
        by_key.fold(Ordering::Equal, Ordering::then)
    }

    fn json(&self, rows: &[Vec<Cell>]) -> Value {
        let member = |((name, _), cell): (&(String, _), &Cell)| (name.clone(), cell.render(self.byte_unit).into());
        rows.iter().map(|cells| self.chosen.iter().zip(cells).map(member).collect::<Map<_, _>>()).collect()
    }

    fn text(&self, rows: Vec<Vec<Cell>>) -> String {
        let header = self.with_header.then(|| self.chosen.iter().map(|(name, _)| Cell::text(name)).collect());
        align(&header.into_iter().chain(rows).collect::<Vec<_>>(), self.byte_unit)
    }

    fn help(&self) -> String {
        let row = |column: &Column<Row>| {
            let aliases = column.names.split_once(',').unwrap_or_default().1;
            [column.name(), "|", aliases, "|", column.help].map(Cell::text).into()
        };
        align(&self.all.iter().map(row).collect::<Vec<_>>(), None)
    }
}

/// As in Elasticsearch, a name that matches no column is passed over, so that one list serves many versions.
fn choose_columns<Row>(all: &[Column<Row>], wanted: Vec<String>) -> Vec<(String, &Column<Row>)> {
    let by_own_name = |column| (Column::name(column).to_owned(), column);
    if wanted.is_empty() {
        return all.iter().filter(|column| column.is_default).map(by_own_name).collect();
    }
    let mut chosen = Vec::new();
    for name in wanted {
        let mut matching = all.iter().filter(|column| column.is_called(&name));
        if name.contains('*') {
            chosen.extend(matching.map(by_own_name));
        } else {
            chosen.extend(matching.next().map(|column| (name.clone(), column)));
        }
    }
    chosen
}

fn sort_key<'a, Row>(all: &'a [Column<Row>], key: &str) -> Result<(&'a Column<Row>, bool), ApiError> {
    let name = key.trim_end_matches(":desc").trim_end_matches(":asc");
    let column = all.iter().find(|column| column.is_called(name));
    let unknown = || ErrorKind::IllegalArgument.because(format!("Unable to sort by unknown sort key `{name}`"));
    Ok((column.ok_or_else(unknown)?, key.ends_with(":desc")))
}

/// Columns of numbers go to the right, and the rest to the left.
fn align(rows: &[Vec<Cell>], byte_unit: Option<u64>) -> String {
    let mut lines = vec![String::new(); rows.len()];
    for at in 0..rows.first().map_or(0, Vec::len) {
        let is_numeric = rows.iter().any(|row| !matches!(row[at], Cell::Empty | Cell::Text(_)));
        let texts: Vec<_> = rows.iter().map(|row| row[at].render(byte_unit).unwrap_or_default()).collect();
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        for (line, text) in lines.iter_mut().zip(texts) {
            *line += &if is_numeric { format!("{text:>width$} ") } else { format!("{text:<width$} ") };
        }
    }
    lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
}
