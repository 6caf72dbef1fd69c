//! Finds a table's delimiter and header from the start of the file.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;

use anyhow::{Context, Result, bail};
use csv::ByteRecord;

use super::records::{read_record, reader};
use super::{TableOptions, column};
use crate::input::NOT_UTF8;

/// In rising order of preference.
const DELIMITERS: [u8; 4] = *b"|,;\t";
const SAMPLE_ROWS: usize = 200;

#[derive(Clone)]
pub struct Layout {
    pub delimiter: u8,
    pub header_line: u64,
    pub header: ByteRecord,
    pub names: Vec<String>,
}

/// The rows that are not blank, with their lines.
type Sample = Vec<(u64, ByteRecord)>;

impl Layout {
    pub fn of(head: &[u8], options: &TableOptions) -> Result<Self> {
        let delimiter = match options.delimiter {
            Some(delimiter) if delimiter.is_ascii() => delimiter as u8,
            Some(delimiter) => bail!("--delimiter must be an ASCII character, and [{delimiter}] is not"),
            None => likeliest_delimiter(head),
        };
        let sample = sample(head, delimiter);
        let (header_line, header) = match options.header_line {
            Some(wanted) => sample.iter().find(|(line, _)| *line == wanted).context("--header-line names no row")?,
            None => find_header(&sample)?,
        };
        let names = names(header).with_context(|| format!("the header on line {header_line}"))?;
        Ok(Self { delimiter, header_line: *header_line, header: header.clone(), names })
    }
}

fn sample(head: &[u8], delimiter: u8) -> Sample {
    let mut reader = reader(head.chain(&b"\n"[..]), delimiter);
    let rows = std::iter::from_fn(|| read_record(&mut reader).ok()?);
    rows.filter(|(_, cells)| filled(cells) > 0).take(SAMPLE_ROWS).collect()
}

/// The one that gives the most rows the same number of cells, and then the most cells.
fn likeliest_delimiter(head: &[u8]) -> u8 {
    let fits = DELIMITERS.map(|delimiter| (usual_width(&sample(head, delimiter)), delimiter));
    let splitting = fits.into_iter().filter(|((_, width), _)| *width > 1);
    splitting.max_by_key(|(fit, _)| *fit).map_or(b',', |(_, delimiter)| delimiter)
}

/// How many rows have the commonest number of cells, and that number.
fn usual_width(sample: &Sample) -> (usize, usize) {
    let mut rows_by_width = BTreeMap::new();
    for (_, cells) in sample {
        *rows_by_width.entry(cells.len()).or_insert(0) += 1;
    }
    rows_by_width.into_iter().map(|(width, rows)| (rows, width)).max().unwrap_or_default()
}

/// A title is narrower than the table or, when a spreadsheet has padded it, mostly empty.
fn find_header(sample: &Sample) -> Result<&(u64, ByteRecord)> {
    let (_, width) = usual_width(sample);
    let is_used = |column: &usize| sample.iter().any(|(_, cells)| cells.len() == width && !cells[*column].is_empty());
    let used: Vec<_> = (0..width).filter(is_used).collect();
    let spans_table = |cells: &ByteRecord| used.last() < Some(&cells.len()) && filled(cells) * 2 > used.len();
    let row = sample.iter().find(|(_, cells)| spans_table(cells));
    let row @ (line, cells) = row.context("found no header; name its line with --header-line")?;
    if let Some(value) = cells.iter().filter_map(|cell| str::from_utf8(cell).ok()).find(|cell| column::is_data(cell)) {
        bail!("line {line} holds [{value}], so it looks like data: add a header, or name its line with --header-line");
    }
    Ok(row)
}

fn filled(cells: &ByteRecord) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

fn names(header: &ByteRecord) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    let name = |(position, cell)| {
        let Ok(name) = str::from_utf8(cell) else { bail!(NOT_UTF8) };
        // A dot separates an object from its field, so no name can begin or end with one.
        let name = match name.trim().trim_matches('.') {
            "" => format!("column_{position}"),
            name => name.to_owned(),
        };
        if !seen.insert(name.clone()) {
            bail!("names the column [{name}] twice");
        }
        Ok(name)
    };
    (1..).zip(header).map(name).collect()
}
