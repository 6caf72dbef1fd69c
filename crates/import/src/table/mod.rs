//! CSV. The file is read twice: once to decide each column's type from all its values, and once to send it.

mod column;
mod date;
mod layout;
mod number;
mod records;

use anyhow::{Result, bail};
use csv::StringRecord;
use serde_json::{Map, Value, json};

use self::column::{Column, Survey};
use self::date::DateOrder;
use self::layout::Layout;
use self::number::DecimalMark;
use self::records::Records;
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
}

pub struct Table {
    layout: Layout,
    columns: Vec<Column>,
}

impl Table {
    pub fn survey(input: &Input, options: &TableOptions) -> Result<Self> {
        let layout = Layout::of(&input.head()?, options)?;
        if let Some(unknown) = options.text.iter().find(|name| !layout.names.contains(name)) {
            bail!("--text names [{unknown}], but the columns are [{}]", layout.names.join(", "));
        }
        let mut surveys: Vec<_> = layout.names.iter().map(|name| Survey::new(name, options)).collect();
        for record in Records::new(input.text()?, &layout) {
            if let (line, Ok(cells)) = record? {
                surveys.iter_mut().zip(&cells).for_each(|(survey, cell)| survey.observe(line, cell));
            }
        }
        let columns = surveys.into_iter().map(|survey| survey.decide(layout.delimiter)).collect::<Result<_>>()?;
        Ok(Self { layout, columns })
    }

    pub fn contents(self, input: &Input) -> Result<Contents> {
        let properties: Map<_, _> =
            self.columns.iter().filter_map(|column| Some((column.name.clone(), column.mapping()?))).collect();
        let notes = self.notes();
        let rows = Records::new(input.text()?, &self.layout).map(move |record| {
            let (line, cells) = record?;
            Ok(Row { line, document: cells.map(|cells| self.document(&cells)) })
        });
        Ok(Contents { rows: Box::new(rows), mapping: Some(json!({ "properties": properties })), notes })
    }

    fn notes(&self) -> Vec<String> {
        let types: Vec<_> = self.columns.iter().filter_map(Column::describe).collect();
        let mut notes = vec![format!("Columns, from line {}: {}.", self.layout.header_line, types.join(", "))];
        notes.extend(self.columns.iter().filter_map(|column| column.doubt.clone()));
        notes
    }

    fn document(&self, cells: &StringRecord) -> String {
        let fields = self.columns.iter().zip(cells).filter_map(|(column, cell)| {
            column.json(cell).map(|value| format!("{}:{value}", Value::from(column.name.as_str())))
        });
        format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
    }
}
