//! CSV. The file is read twice: once to decide each column's type from all its values, and once to send it.

mod column;
mod date;
mod layout;
mod number;
mod records;
mod survey;

use anyhow::{Result, bail};
use csv::StringRecord;
use serde_json::{Map, Value, json};

pub use self::column::is_data;
use self::column::{Column, Survey};
use self::date::DateOrder;
use self::layout::Layout;
use self::number::DecimalMark;
use self::records::Records;
use self::survey::Asides;
use crate::input::Input;
use crate::{Contents, Row};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "CSV")]
pub struct TableOptions {
    /// The character between cells [default: whichever of , ; tab and | fits the file]
    #[arg(long, env = "SKERRY_DELIMITER")]
    delimiter: Option<char>,
    /// The line that names the columns [default: the first that is as wide as the table]
    #[arg(long, env = "SKERRY_HEADER_LINE", value_name = "LINE")]
    header_line: Option<u64>,
    /// The decimal mark, for a file whose numbers could be read either way
    #[arg(long, env = "SKERRY_DECIMAL")]
    decimal: Option<DecimalMark>,
    /// How to read 01/02/2024, for a file whose dates could be read either way
    #[arg(long, env = "SKERRY_DATES")]
    dates: Option<DateOrder>,
    /// A column to keep as text, whatever it looks like; may be repeated
    #[arg(long, env = "SKERRY_TEXT", value_name = "COLUMN")]
    text: Vec<String>,
    /// A column of amounts such as $5, 3.5 m or (20) to read as numbers, without their unit; may be repeated
    #[arg(long, env = "SKERRY_NUMBER", value_name = "COLUMN")]
    number: Vec<String>,
    /// A column of dates as a spreadsheet counts them, in which 45730 is 2025-03-14; may be repeated
    #[arg(long, env = "SKERRY_SERIAL_DATES", value_name = "COLUMN")]
    serial_dates: Vec<String>,
}

pub struct Table {
    layout: Layout,
    columns: Vec<Column>,
    asides: Asides,
}

impl Table {
    pub fn survey(input: &Input, options: &TableOptions) -> Result<Self> {
        let layout = Layout::of(&input.head()?, options)?;
        for (flag, named) in
            [("text", &options.text), ("number", &options.number), ("serial-dates", &options.serial_dates)]
        {
            if let Some(unknown) = named.iter().find(|name| !layout.names.contains(name)) {
                bail!("--{flag} names [{unknown}], but the columns are [{}]", layout.names.join(", "));
            }
        }
        let mut surveys: Vec<_> = layout.names.iter().map(|name| Survey::new(name, options)).collect();
        let asides = survey::survey(Records::new(input.text()?, &layout), &mut surveys)?;
        let columns = surveys.into_iter().map(|survey| survey.decide(layout.delimiter)).collect::<Result<_>>()?;
        Ok(Self { layout, columns, asides })
    }

    pub fn contents(self, input: &Input) -> Result<Contents> {
        let properties: Map<_, _> =
            self.columns.iter().filter_map(|column| Some((column.name.clone(), column.mapping()?))).collect();
        let notes = self.notes();
        let skipped = self.asides.skipped.clone();
        let records = Records::new(input.text()?, &self.layout);
        let rows =
            records.filter(move |it| !matches!(it, Ok((line, _)) if skipped.contains(line))).map(move |record| {
                let (line, cells) = record?;
                Ok(Row { line, document: cells.map(|cells| self.document(&cells)) })
            });
        Ok(Contents { rows: Box::new(rows), mapping: Some(json!({ "properties": properties })), notes })
    }

    fn notes(&self) -> Vec<String> {
        let types: Vec<_> = self.columns.iter().filter_map(Column::describe).collect();
        let mut notes = vec![format!("Columns, from line {}: {}.", self.layout.header_line, types.join(", "))];
        notes.extend(self.columns.iter().filter_map(|column| column.doubt.clone()));
        notes.extend_from_slice(&self.asides.notes);
        notes
    }

    fn document(&self, cells: &StringRecord) -> String {
        let fields = self.columns.iter().zip(cells).filter_map(|(column, cell)| {
            column.json(cell).map(|value| format!("{}:{value}", Value::from(column.name.as_str())))
        });
        format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
    }
}
