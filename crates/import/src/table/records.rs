//! The rows of a table below its header, each with its line.

use std::io::{Chain, Read, Take};

use anyhow::{Result, bail};
use csv::{ByteRecord, Reader, ReaderBuilder, StringRecord};

use super::layout::Layout;
use crate::MAX_ROW_BYTES;
use crate::input::{NOT_UTF8, Text};

/// A row added after the file's last. The CSV reader does not report a quote that is never closed, but such a quote
/// swallows this row.
const END_ROW: &[u8] = b"\n\0end\n";

pub fn reader<R: Read>(text: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

/// The next row, with its cells trimmed, and the line on which it starts. The text must end in a line break.
pub fn read_record<R: Read>(reader: &mut Reader<R>) -> csv::Result<Option<(u64, ByteRecord)>> {
    let mut cells = ByteRecord::new();
    if !reader.read_byte_record(&mut cells)? {
        return Ok(None);
    }
    // Counted back from the end, since the row's own position is that of any blank lines before it.
    let line_breaks = memchr::memchr_iter(b'\n', cells.as_slice()).count() as u64 + 1;
    cells.trim();
    Ok(Some((reader.position().line().saturating_sub(line_breaks), cells)))
}

/// A row's line, and its cells or what is wrong with them.
type Record = (u64, Result<StringRecord, String>);

pub struct Records {
    reader: Reader<Take<Chain<Text, &'static [u8]>>>,
    layout: Layout,
}

impl Records {
    pub fn new(text: Text, layout: &Layout) -> Self {
        Self { reader: reader(text.chain(END_ROW).take(0), layout.delimiter), layout: layout.clone() }
    }

    fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            self.reader.get_mut().set_limit(MAX_ROW_BYTES);
            let Some((line, cells)) = read_record(&mut self.reader)? else { return Ok(None) };
            if cells.as_slice() == END_ROW.trim_ascii() {
                return Ok(None);
            }
            if cells.as_slice().ends_with(END_ROW.trim_ascii()) || self.reader.get_ref().limit() == 0 {
                bail!("line {}: a quote opens here and is never closed", line + 1);
            }
            // Files that were joined together repeat their header.
            if line > self.layout.header_line && !cells.as_slice().is_empty() && cells != self.layout.header {
                return Ok(Some((line, self.checked(cells))));
            }
        }
    }

    fn checked(&self, cells: ByteRecord) -> Result<StringRecord, String> {
        let (width, header) = (cells.len(), &self.layout.header);
        let is_empty_after = |row: &ByteRecord, count| row.iter().skip(count).all(<[u8]>::is_empty);
        if !is_empty_after(&cells, header.len()) || !is_empty_after(header, width) {
            return Err(format!("has {width} cells where the header has {}", header.len()));
        }
        StringRecord::from_byte_record(cells).map_err(|_| NOT_UTF8.to_owned())
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_record().transpose()
    }
}
