//! The first reading of a table: what its columns hold, and which rows are not records.

use anyhow::Result;
use csv::StringRecord;

use super::column::{Survey, amount, is_data, is_placeholder};
use super::number::MAX_UNIT_CHARS;
use super::records::Records;

const TOTAL_LABELS: [&str; 10] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal", "合計"];

#[derive(Default)]
pub struct Asides {
    /// The lines of rows that describe the records.
    pub skipped: Vec<u64>,
    pub notes: Vec<String>,
}

/// Shows each column its values. A row of units below the header, and a row of totals, are left out.
pub fn survey(records: Records, columns: &mut [Survey]) -> Result<Asides> {
    let (mut asides, mut units, mut doubtful_total, mut is_first) = (Asides::default(), None, None, true);
    for record in records {
        let (line, Ok(cells)) = record? else { continue };
        if std::mem::take(&mut is_first) && may_be_units(&cells) {
            units = Some((line, cells));
            continue;
        }
        if is_labelled_total(&cells) {
            if asides.skipped.is_empty() && columns.iter().zip(&cells).any(|(column, cell)| column.adds_up_to(cell)) {
                asides.skip(line, "the totals of the rows above it");
                continue;
            }
            doubtful_total.get_or_insert(line);
        }
        observe(columns, line, &cells)?;
    }
    if let Some((line, cells)) = units {
        if columns.iter().zip(&cells).all(|(column, cell)| is_blank(cell) || column.holds_data()) {
            asides.skip(line, "the units of the columns");
        } else {
            observe(columns, line, &cells)?;
        }
    }
    let doubt =
        |line| format!("Line {line} is labelled as a total, and is loaded like any row: remove it if it is one.");
    asides.notes.extend(doubtful_total.map(doubt));
    Ok(asides)
}

impl Asides {
    fn skip(&mut self, line: u64, content: &str) {
        self.skipped.push(line);
        self.notes.push(format!("Line {line} is left out: it holds {content}."));
    }
}

fn observe(columns: &mut [Survey], line: u64, cells: &StringRecord) -> Result<()> {
    columns.iter_mut().zip(cells).try_for_each(|(column, cell)| column.observe(line, cell))
}

fn is_blank(cell: &str) -> bool {
    cell.is_empty() || is_placeholder(cell)
}

fn may_be_units(cells: &StringRecord) -> bool {
    let is_unit = |cell: &str| {
        cell.trim_matches(['(', ')', '[', ']']).chars().count() <= MAX_UNIT_CHARS
            && !is_data(cell)
            && amount(cell).is_none()
    };
    cells.iter().all(is_unit) && !cells.iter().all(is_blank)
}

fn is_labelled_total(cells: &StringRecord) -> bool {
    let label = cells.iter().find(|cell| !cell.is_empty()).unwrap_or_default().trim_end_matches(':');
    TOTAL_LABELS.iter().any(|total| label.eq_ignore_ascii_case(total))
}
